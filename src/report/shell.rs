//! Writes a hint as a command that is safe to paste.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::{CommandFlag, Hint, Verb};
use crate::snapshot::ObjectRef;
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

fn command_name(verb: Verb) -> String {
    let name = match verb {
        Verb::Status => "status",
        Verb::Why => "why",
        Verb::Doctor => "doctor",
        Verb::Check => "check",
        Verb::Wait => "wait",
        Verb::States => "states",
        Verb::History => "history",
        Verb::Snapshot => "snapshot",
        Verb::ListPools => "pool list",
        Verb::ListRequestors => "requestors list",
        Verb::Reset => "reset",
        Verb::Drain => "drain",
        Verb::Cordon => "cordon",
        Verb::Uncordon => "uncordon",
        Verb::Pause => "pool pause",
        Verb::Unpause => "pool unpause",
        Verb::RemoveRequestor => "requestors remove",
        Verb::Step => "step",
        Verb::Retry => "retry",
        Verb::Unskip => "unskip",
        Verb::Undo(entry) => return format!("undo {entry}"),
    };
    name.to_owned()
}

fn quoted_flag(CommandFlag { name, value }: &CommandFlag) -> String {
    match value {
        None => (*name).to_owned(),
        // As a word of its own, such a value would be taken for a flag.
        Some(value) if value.starts_with('-') => format!("{name}={}", quote(value)),
        Some(value) => format!("{name} {}", quote(value)),
    }
}

fn quoted(words: &[String]) -> impl Iterator<Item = String> {
    words.iter().map(|word| quote(word))
}

impl Shell {
    pub fn step(&self, hint: &Hint) -> NextStep {
        let mut line = vec!["kubectl".to_owned()];
        let purpose = match hint {
            Hint::Advice(advice) => return NextStep { purpose: advice.clone(), command: None },
            Hint::Look { words, purpose } | Hint::Kubectl { words, purpose } => {
                line.extend(quoted(words).chain(quoted(&self.connection)));
                purpose
            }
            Hint::Ours { verb, subjects, flags, purpose } => {
                let takes_only_pools = matches!(verb, Verb::Pause | Verb::Unpause);
                let argument =
                    |one: &ObjectRef| if takes_only_pools { one.name.clone() } else { one.argument() };
                line.push(format!("nodemaint {}", command_name(*verb)));
                line.extend(subjects.iter().map(|subject| quote(&argument(subject))));
                line.extend(flags.iter().map(quoted_flag).chain(quoted(&self.connection)));
                // A snapshot is advised where the dump is not enough.
                line.extend(quoted(&self.source).filter(|_| *verb != Verb::Snapshot));
                line.extend(quoted(&self.config));
                purpose
            }
        };
        NextStep { purpose: purpose.clone(), command: Some(line.join(" ")) }
    }

    /// Each step once.
    pub fn steps<'a>(&self, hints: impl IntoIterator<Item = &'a Hint>) -> Vec<NextStep> {
        // Nothing ever changes in a dump.
        let is_useful = |hint: &&Hint| self.source.is_empty() || hint.verb() != Some(Verb::Wait);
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
        let hint =
            Hint::on_node(Verb::Cordon, "n1").with("--holder", "--reason").with("--reason", "--force it");
        let command = Shell::default().step(&hint).command.unwrap();
        assert_eq!(command, "kubectl nodemaint cordon n1 --holder=--reason --reason='--force it'");
    }

    #[test]
    fn text_from_the_cluster_stays_one_word_of_a_printed_command() {
        let shell = Shell { connection: vec!["--context".into(), "prod".into()], ..Shell::default() };
        for holder in ["a b", "$(reboot)", "it's", "`x`;y", "", "*"] {
            let command = shell.step(&Hint::ours(Verb::Uncordon).with("--holder", holder)).command.unwrap();
            assert_eq!(
                shlex::split(&command).unwrap(),
                ["kubectl", "nodemaint", "uncordon", "--holder", holder, "--context", "prod"]
            );
            assert!(command.contains(['\'', '"']), "{command}");
        }
    }
}
