//! Answers kubectl's requests for completion: a candidate on each line, then a directive.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate};

use super::complete_names::{NameKind, TypedLine};
use super::document::Format;
use super::terminal::{Terminal, escape, is_unsafe};
use crate::rules::upgrade::State;

/// The first argument with which the script from `completion` calls us.
pub(super) const ENTRY: &str = "__complete";
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";
/// The id of a candidate that stands for the shell's own completion of file names.
const FILES: &str = "files";

/// What an argument takes, where clap cannot tell.
#[derive(Clone, Copy)]
enum ValueKind {
    Files,
    /// The common formats, and the extra one that this command takes, if any.
    Formats(Option<&'static str>),
    States,
    Conditions,
    /// Nodes, and pools as `mcp/NAME`.
    Subjects,
    Live(NameKind),
}

impl ValueKind {
    fn of(arg: &Arg, command: &str, line: &TypedLine) -> Option<ValueKind> {
        let placeholder = arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
        Some(match (arg.get_id().as_str(), placeholder) {
            (_, "FILE" | "PATH") => ValueKind::Files,
            (_, "FORMAT") => ValueKind::Formats(match line.command.as_str() {
                "states" => Some("mermaid"),
                "status" | "doctor" => Some("prometheus"),
                _ => None,
            }),
            (_, "STATE") => ValueKind::States,
            (_, "CONDITION") => ValueKind::Conditions,
            (_, "NODE") if matches!(command, "why" | "reset" | "history") => ValueKind::Subjects,
            (_, "NODE") => ValueKind::Live(NameKind::Nodes),
            (_, "POOL") => ValueKind::Live(NameKind::Pools),
            (_, "CLAIM") => ValueKind::Live(NameKind::Claims),
            ("holder", _) => ValueKind::Live(NameKind::Holders),
            ("requestor", _) => ValueKind::Live(NameKind::Requestors),
            ("context" | "contexts", _) => ValueKind::Live(NameKind::Contexts),
            ("cluster", _) => ValueKind::Live(NameKind::Clusters),
            ("user", _) => ValueKind::Live(NameKind::Users),
            _ => return None,
        })
    }

    fn starting_with(self, typed: &str, line: &TypedLine) -> Vec<CompletionCandidate> {
        let states = || State::NAMED.into_iter().map(State::name);
        // `node/` or `mcp/`, as it was spelled.
        let kind = &typed[..typed.find('/').map_or(0, |slash| slash + 1)];
        let named = |names: NameKind, prefix: &str| -> Vec<String> {
            line.look_up(names).into_iter().map(|name| format!("{prefix}{name}")).collect()
        };
        let all = match self {
            ValueKind::Files => return vec![CompletionCandidate::new("").id(Some(FILES.to_owned()))],
            ValueKind::Formats(own) => {
                (Format::NAMES.into_iter().map(|(name, _)| name)).chain(own).map(str::to_owned).collect()
            }
            ValueKind::States => states().map(str::to_owned).collect(),
            ValueKind::Conditions => {
                (["free", "released", "maintenance-ready"].map(str::to_owned).into_iter())
                    .chain(states().map(|state| format!("state={state}")))
                    .collect()
            }
            ValueKind::Subjects if kind.is_empty() => named(NameKind::Subjects, ""),
            ValueKind::Subjects if super::arguments::pool(&format!("{kind}any")).is_ok() => {
                named(NameKind::Pools, kind)
            }
            ValueKind::Subjects => named(NameKind::Nodes, kind),
            ValueKind::Live(names @ (NameKind::Nodes | NameKind::Pools)) => named(names, kind),
            ValueKind::Live(names) => named(names, ""),
        };
        all.into_iter().filter(|value| value.starts_with(typed)).map(CompletionCandidate::new).collect()
    }
}

fn with_completers(command: Command, line: &TypedLine) -> Command {
    let name = command.get_name().to_owned();
    let attach = |arg: Arg| {
        let (Some(values), line) = (ValueKind::of(&arg, &name, line), line.clone()) else { return arg };
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            values.starting_with(&typed.to_string_lossy(), &line)
        }))
    };
    command.mut_args(attach).mut_subcommands(|subcommand| with_completers(subcommand, line))
}

/// Whether `word` is a flag such as `--dry-run`, which takes a value only after `=`.
fn needs_equals(word: &OsStr, command: &Command) -> bool {
    let long = word.to_str().and_then(|word| word.strip_prefix("--"));
    command.get_arguments().any(|arg| arg.is_require_equals_set() && arg.get_long() == long)
        || command.get_subcommands().any(|subcommand| needs_equals(word, subcommand))
}

/// `words` follow the plugin's name, and the last is the one being typed.
fn answer(mut words: Vec<OsString>) -> Vec<String> {
    let typed = words.pop().unwrap_or_default();
    if words.iter().any(|word| word == "--") {
        return vec![WITH_FILES.to_owned()];
    }
    words.insert(0, OsString::new());
    let mut command = with_completers(super::command(), &TypedLine::parse(&words));
    // Without the `=`, clap's engine would take the next word for the value of a flag such as --dry-run.
    words.iter_mut().filter(|word| needs_equals(word, &command)).for_each(|word| word.push("="));
    let at = words.len();
    words.push(typed.clone());
    let candidates = clap_complete::engine::complete(&mut command, words, at, None).unwrap_or_default();
    if candidates.iter().any(|candidate| candidate.get_id().is_some_and(|id| id == FILES)) {
        return vec![WITH_FILES.to_owned()];
    }

    let typed = typed.to_string_lossy();
    // kubectl's shell scripts put `--flag=` back themselves.
    let flag = typed.find('=').filter(|_| typed.starts_with('-')).map_or("", |equals| &typed[..=equals]);
    let wants_flags = typed == "-" || typed.starts_with("--");
    let row = |candidate: &CompletionCandidate| {
        let value = candidate.get_value().to_str()?.strip_prefix(flag)?;
        let is_flag = candidate.get_id().is_some_and(|id| id.starts_with("arg::"));
        if candidate.is_hide_set() || is_flag && !wants_flags || value.contains(is_unsafe) {
            return None;
        }
        Some(match candidate.get_help() {
            Some(help) => format!("{value}\t{}", escape(&help.to_string())),
            None => value.to_owned(),
        })
    };
    candidates.iter().filter_map(row).chain([WITHOUT_FILES.to_owned()]).collect()
}

pub(super) fn print(words: Vec<OsString>) {
    Terminal::default().out().raw(&(answer(words).join("\n") + "\n"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transition::WaitCondition;

    #[test]
    fn every_offered_condition_is_one_that_wait_takes() {
        let mut offered = answer(["wait", "--for", ""].map(OsString::from).into());
        assert_eq!(offered.pop().as_deref(), Some(WITHOUT_FILES));
        assert_eq!(offered.len(), 3 + State::NAMED.len());
        assert!(offered.iter().all(|text| text.parse::<WaitCondition>().is_ok()), "{offered:?}");
    }
}
