//! Writes a hint as a command that is safe to paste.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::{Hint, HintKind};
use crate::words::quote;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct NextStep {
    /// What the command is for, or the advice itself if there is no command. May be empty.
    pub purpose: String,
    /// Quoted for a POSIX shell.
    pub command: Option<String>,
}

/// The flags that make a pasted command look at what this one did.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shell {
    /// `--context` and the like.
    pub connection: Vec<String>,
    /// `-f` or `--demo`, which only nodemaint's own commands take.
    pub source: Vec<String>,
    /// `--config`, which they take on a cluster too.
    pub config: Vec<String>,
}

/// The flags whose values come from the cluster.
const FREE_TEXT: [&str; 3] = [" --holder", " --reason", " --requestor"];

impl Shell {
    pub fn step(&self, hint: &Hint) -> NextStep {
        let source = if hint.kind == HintKind::OnCluster { &[] } else { &self.source[..] };
        let is_ours = hint.words.first().is_some_and(|word| word == "nodemaint");
        let config = if is_ours { &self.config[..] } else { &[] };
        let all = hint.words.iter().chain(&self.connection).chain(source).chain(config);
        let append = |line: String, word: &String| {
            // As a word of its own, such a value would be taken for a flag.
            let is_attached = word.starts_with('-') && FREE_TEXT.iter().any(|flag| line.ends_with(flag));
            format!("{line}{}{}", if is_attached { '=' } else { ' ' }, quote(word))
        };
        let command = (hint.kind != HintKind::Advice).then(|| all.fold("kubectl".to_owned(), append));
        NextStep { purpose: hint.purpose.clone(), command }
    }

    /// Each step once.
    pub fn steps<'a>(&self, hints: impl IntoIterator<Item = &'a Hint>) -> Vec<NextStep> {
        // Nothing ever changes in a dump.
        let is_useful = |hint: &&Hint| self.source.is_empty() || hint.kind != HintKind::Wait;
        let mut seen = HashSet::new();
        let is_new = |step: &NextStep| seen.insert(step.command.clone().ok_or_else(|| step.purpose.clone()));
        hints.into_iter().filter(is_useful).map(|hint| self.step(hint)).filter(is_new).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_looks_like_a_flag_is_attached_to_its_own() {
        let hint = Hint::nodemaint(["cordon", "n1", "--holder", "--reason", "--reason", "--force it"]);
        let command = Shell::default().step(&hint).command.unwrap();
        assert_eq!(command, "kubectl nodemaint cordon n1 --holder=--reason --reason='--force it'");
    }

    #[test]
    fn text_from_the_cluster_stays_one_word_of_a_printed_command() {
        let shell = Shell { connection: vec!["--context".into(), "prod".into()], ..Shell::default() };
        for holder in ["a b", "$(reboot)", "it's", "`x`;y", "", "*"] {
            let command = shell.step(&Hint::nodemaint(["uncordon", "--holder", holder])).command.unwrap();
            assert_eq!(
                shlex::split(&command).unwrap(),
                ["kubectl", "nodemaint", "uncordon", "--holder", holder, "--context", "prod"]
            );
            assert!(command.contains(['\'', '"']), "{command}");
        }
    }
}
