//! Spellings that kubectl takes and clap does not.

use std::ffi::OsString;

fn is_switch(command: &clap::Command, name: &str) -> bool {
    let is_it = |arg: &clap::Arg| arg.get_long() == Some(name) && !arg.get_action().takes_values();
    command.get_arguments().any(is_it) || command.get_subcommands().any(|inner| is_switch(inner, name))
}

/// `--watch=true` becomes `--watch`, `--watch=false` is dropped, and `version` becomes `--version`.
/// What follows `--` is another program's.
pub(super) fn respell(command: &clap::Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut is_ours = true;
    let respell = |(at, word): (usize, OsString)| {
        is_ours &= word != "--";
        let flag = word.to_str().and_then(|text| text.strip_prefix("--")?.split_once('='));
        match flag.filter(|(name, _)| is_ours && is_switch(command, name)) {
            Some((name, "true")) => Some(format!("--{name}").into()),
            Some((_, "false")) => None,
            _ if at == 1 && word == "version" => Some("--version".into()),
            _ => Some(word),
        }
    };
    words.enumerate().filter_map(respell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_switch_takes_true_or_false_and_other_words_stay() {
        for (typed, meant) in [
            ("x status --all=true --watch=false", "x status --all"),
            (
                "x drain --ignore-daemonsets=false --reason=true",
                "x drain --ignore-daemonsets=false --reason=true",
            ),
            ("x run --yes=no -- y --yes=false", "x run --yes=no -- y --yes=false"),
            ("x version", "x --version"),
            ("x why version", "x why version"),
        ] {
            let words = super::respell(&crate::cli::command(), typed.split(' ').map(Into::into));
            assert_eq!(words, meant.split(' ').collect::<Vec<_>>());
        }
    }
}
