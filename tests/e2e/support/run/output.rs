//! What a command printed, and how it ended.

use std::fmt;

use serde_json::Value;

use crate::support::object::elements;

/// Its checks chain, and a failed one shows the command with all that it printed.
#[derive(Clone)]
pub struct Output {
    pub command: String,
    pub stdout: String,
    pub stderr: String,
    /// `None` if a signal ended it.
    pub exit: Option<i32>,
    pub signal: Option<i32>,
}

impl Output {
    /// Fails the test with `expectation` unless it `holds`.
    #[track_caller]
    pub fn check(self, holds: bool, expectation: &str) -> Self {
        assert!(holds, "expected {expectation}\n{self}");
        self
    }

    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        let holds = self.exit == Some(code);
        self.check(holds, &format!("exit code {code}"))
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        let holds = self.stdout.contains(text);
        self.check(holds, &format!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        let holds = self.stderr.contains(text);
        self.check(holds, &format!("{text:?} on stderr"))
    }

    /// `text` is on stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.mentions(text);
        self.check(holds, &format!("{text:?} in the output"))
    }

    /// `text` is on neither.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let holds = !self.mentions(text);
        self.check(holds, &format!("no {text:?} in the output"))
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self}"),
        }
    }

    /// The `items` of `-o json`.
    #[track_caller]
    pub fn items(&self) -> Vec<Value> {
        let json = self.json();
        assert!(json["items"].is_array(), "expected a list of items\n{self}");
        elements(&json["items"]).to_vec()
    }

    /// The item with this `name`.
    #[track_caller]
    pub fn item(&self, name: &str) -> Value {
        match self.items().into_iter().find(|item| item["name"] == name) {
            Some(item) => item,
            None => panic!("expected an item named {name}\n{self}"),
        }
    }

    /// One text field of every item, such as `code` or `name`.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<String> {
        let values: Option<_> =
            self.items().iter().map(|item| Some(item[field].as_str()?.to_owned())).collect();
        match values {
            Some(values) => values,
            None => panic!("expected the text field {field} in every item\n{self}"),
        }
    }
}

/// A transcript, also fit for a snapshot test.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}", self.command)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.trim_end_matches('\n'))?;
            }
        }
        match (self.exit, self.signal) {
            (Some(code), _) => write!(f, "--- exit {code}"),
            (_, Some(signal)) => write!(f, "--- signal {signal}"),
            _ => write!(f, "--- still running"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
