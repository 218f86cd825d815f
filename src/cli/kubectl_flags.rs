//! Rewrites a command line that kubectl would take into one that clap reads the same way.

use std::collections::VecDeque;
use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

/// A flag with its value, or any other word.
#[derive(Clone)]
struct FlagOrWord<'c> {
    flag: Option<&'c Arg>,
    words: Vec<OsString>,
}

struct Respelling<'c> {
    root: &'c Command,
    /// The subcommand that has been reached.
    command: &'c Command,
    rest: VecDeque<OsString>,
    done: Vec<FlagOrWord<'c>>,
}

/// A switch takes `=true` or `=false`, and the last one wins. A flag that may be repeated counts on both
/// sides of the subcommand. `version` is `--version`. Words after `--` are left alone.
pub(super) fn respell(root: &Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut line = Respelling { root, command: root, rest: words.collect(), done: Vec::new() };
    let program = line.rest.pop_front();
    if let Some(first) = line.rest.front_mut().filter(|word| *word == "version") {
        *first = "--version".into();
    }
    while let Some(word) = line.rest.pop_front_if(|word| word != "--") {
        line.read(word);
    }
    let done = line.done.into_iter().flat_map(|piece| piece.words);
    program.into_iter().chain(done).chain(line.rest).collect()
}

/// Splits `--name=value` or `-nvalue` after the name.
fn split_flag(word: &str) -> (&str, &str) {
    let end = match word.starts_with("--") {
        true => word.find('='),
        false => word.char_indices().nth(2).map(|(at, _)| at),
    };
    word.split_at(end.unwrap_or(word.len()))
}

fn is_spelled(flag: &Arg, name: &str) -> bool {
    flag.get_long().is_some_and(|long| name == format!("--{long}"))
        || flag.get_short().is_some_and(|short| name == format!("-{short}"))
}

impl<'c> Respelling<'c> {
    fn read(&mut self, word: OsString) {
        let text = word.to_string_lossy().into_owned();
        let (name, tail) = split_flag(&text);
        let mut flags = self.command.get_arguments().chain(self.root.get_arguments());
        match flags.find(|flag| is_spelled(flag, name)) {
            Some(flag) if !flag.get_action().takes_values() => self.switch(flag, name, tail),
            Some(flag) => {
                let may_follow = tail.is_empty() && !flag.is_require_equals_set();
                let is_value = |next: &OsString| {
                    flag.is_allow_hyphen_values_set()
                        || next == "-"
                        || !next.as_encoded_bytes().starts_with(b"-")
                };
                let value = self.rest.pop_front_if(|next| may_follow && is_value(next));
                self.done
                    .push(FlagOrWord { flag: Some(flag), words: [word].into_iter().chain(value).collect() });
            }
            None => {
                self.done.push(FlagOrWord { flag: None, words: vec![word] });
                if let Some(subcommand) = self.command.find_subcommand(&text) {
                    self.enter(subcommand);
                }
            }
        }
    }

    fn switch(&mut self, flag: &'c Arg, name: &str, tail: &str) {
        let word = match tail {
            "" | "=true" | "=True" | "=TRUE" | "=t" | "=T" | "=1" => name.to_owned(),
            "=false" | "=False" | "=FALSE" | "=f" | "=F" | "=0" => {
                return self.done.retain(|piece| piece.flag != Some(flag));
            }
            // clap will refuse it.
            _ if tail.starts_with(['=', '-']) => format!("{name}{tail}"),
            // Several short flags in one word.
            _ => {
                self.rest.push_front(format!("-{tail}").into());
                name.to_owned()
            }
        };
        self.done.push(FlagOrWord { flag: Some(flag), words: vec![word.into()] });
    }

    /// clap keeps only the values that follow the last subcommand, so this repeats the earlier ones there.
    fn enter(&mut self, subcommand: &'c Command) {
        self.command = subcommand;
        if !subcommand.has_subcommands() {
            let repeats = |flag: &Arg| matches!(flag.get_action(), ArgAction::Append);
            let earlier: Vec<_> =
                self.done.iter().filter(|piece| piece.flag.is_some_and(repeats)).cloned().collect();
            self.done.extend(earlier);
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{ArgAction, ArgMatches, Command};

    use super::respell;
    use crate::cli::command;

    /// The innermost subcommand's flags.
    fn parse(line: &str) -> ArgMatches {
        let words = respell(&command(), line.split(' ').map(Into::into));
        let mut matches =
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
        while let Some((_, inner)) = matches.remove_subcommand() {
            matches = inner;
        }
        matches
    }

    /// Each command that can be run, with the words that call it.
    fn leaves(line: &str, command: &Command) -> Vec<(String, Command)> {
        if !command.has_subcommands() {
            return vec![(line.to_owned(), command.clone())];
        }
        command
            .get_subcommands()
            .flat_map(|inner| leaves(&format!("{line} {}", inner.get_name()), inner))
            .collect()
    }

    #[test]
    fn false_takes_back_every_switch_of_every_command() {
        let root = command();
        for (line, leaf) in leaves("x", &root) {
            let flags = leaf.get_arguments().chain(root.get_arguments());
            for switch in flags.filter(|flag| matches!(flag.get_action(), ArgAction::SetTrue)) {
                let name = format!("--{}", switch.get_long().unwrap());
                let respelled =
                    |flags: String| respell(&root, format!("{line} {flags}").split(' ').map(Into::into));
                assert_eq!(respelled(format!("{name} {name}=false")), line.split(' ').collect::<Vec<_>>());
                assert_eq!(respelled(format!("{name}=false {name}=true")), respelled(name));
            }
        }
    }

    #[test]
    fn the_last_spelling_of_a_switch_wins() {
        for (flags, wanted) in
            [("-y --yes=false", false), ("--yes -y=0", false), ("-Ay --yes=F", false), ("-y=false -yA", true)]
        {
            assert_eq!(parse(&format!("x reset n1 {flags}")).get_flag("yes"), wanted, "{flags}");
        }
        assert!(!parse("x --demo status --demo=false").get_flag("demo"));
        for flag in ["force", "delete-emptydir-data", "disable-eviction", "ignore-daemonsets"] {
            let matches = parse(&format!("x drain n1 --reason r --{flag} --{flag}=false"));
            assert_eq!(matches.get_one(&flag.replace('-', "_")), Some(&false), "{flag}");
        }
    }

    #[test]
    fn a_repeated_flag_counts_on_both_sides_of_the_subcommand() {
        for (line, id) in [
            ("x -f a status -f b -f c", "filename"),
            ("x -Afa pool --filename=b list -f c", "filename"),
            ("x -f a -f b -f c status", "filename"),
            ("x --context status --as-group a why --as-group b n1 --as-group c", "as_group"),
        ] {
            assert_eq!(parse(line).get_raw(id).unwrap().collect::<Vec<_>>(), ["a", "b", "c"], "{line}");
        }
    }

    #[test]
    fn other_words_stay() {
        for (typed, meant) in [
            ("x drain --reason=true --token --yes=false", "x drain --reason=true --token --yes=false"),
            ("x run --yes=no -- y --yes=false", "x run --yes=no -- y --yes=false"),
            ("x version", "x --version"),
            ("x why version", "x why version"),
        ] {
            assert_eq!(
                respell(&command(), typed.split(' ').map(Into::into)),
                meant.split(' ').collect::<Vec<_>>()
            );
        }
    }
}
