//! What can be said of a run's scripts without starting them.

use std::io::{self, IsTerminal};
use std::process::Command;

use super::Scripts;
use crate::words::{count, quote};

/// The shell's complaint, if it cannot read the line or find the program that it begins with.
pub(crate) fn mistake_in_a_shell_line(line: &str) -> Option<String> {
    if let Some(complaint) = complaint_of_the_shell(&["-n", "-c", line]) {
        return Some(complaint);
    }
    let program = line.split_whitespace().next()?;
    if quote(program) != program || program.contains('=') {
        // Only the shell can tell what this word stands for.
        return None;
    }
    let exists = if program.contains('/') {
        which::which(program).is_ok()
    } else {
        complaint_of_the_shell(&["-c", r#"command -v "$1""#, "sh", program]).is_none()
    };
    (!exists).then(|| format!("there is no executable file {program}"))
}

fn complaint_of_the_shell(arguments: &[&str]) -> Option<String> {
    match Command::new("/bin/sh").args(arguments).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Some(error.to_string()),
    }
}

impl Scripts {
    pub(super) fn command_line(&self) -> String {
        if !self.shows_arguments && !self.arguments.is_empty() {
            let program = self.program.to_string_lossy();
            return format!("{} with {}", quote(&program), count(self.arguments.len(), "argument"));
        }
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }

    /// One command at a time may ask on the terminal.
    pub(super) fn may_prompt(&self) -> bool {
        self.max_parallel == 1 && io::stdin().is_terminal()
    }

    /// Where to look after a command has failed.
    pub fn advice_on_a_failure(&self) -> Vec<String> {
        let mut advice = Vec::new();
        if let Some(folder) = &self.log_dir {
            advice.push(format!("each node's output is in {}", folder.display()));
        }
        if !self.may_prompt() && io::stdin().is_terminal() {
            advice.push(
                "if it failed at a prompt: a command has a terminal only with --max-parallel 1".to_owned(),
            );
        }
        advice
    }
}
