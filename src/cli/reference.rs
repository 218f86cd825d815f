//! Tests of the help texts, and docs/commands.md, which is made from them.

use clap::{Arg, Command};

use super::help::{self, COMMAND_GROUPS, EXAMPLES, EXIT_CODES, SEE_OPTIONS};

/// In a pipe, clap wraps at 100 columns, of which the command's name takes 14.
const LONGEST_SUMMARY: usize = 86;
const PROGRAM: &str = "kubectl nodemaint";

/// Every command with the words that call it, parents first.
fn commands() -> Vec<(String, Command)> {
    fn collect(name: String, command: &Command, all: &mut Vec<(String, Command)>) {
        all.push((name.clone(), command.clone()));
        for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_name() != "help") {
            collect(format!("{name} {}", subcommand.get_name()), subcommand, all);
        }
    }
    let (mut root, mut all) = (super::command(), Vec::new());
    root.build();
    collect(PROGRAM.to_owned(), &root, &mut all);
    all
}

/// The prose and the examples.
fn help(command: &Command) -> (String, String) {
    let text = command.get_long_about().unwrap().to_string();
    let (prose, examples) = text.split_once(EXAMPLES).unwrap();
    (prose.to_owned(), examples.to_owned())
}

fn parse(line: &str) -> Result<clap::ArgMatches, clap::Error> {
    let words = shlex::split(line).unwrap().into_iter().skip(1);
    help::with_layout(super::command())
        .try_get_matches_from(words.take_while(|word| word != "|" && word != ">"))
}

#[test]
fn short_and_long_help_lead_with_the_purpose_and_the_examples() {
    for (name, command) in commands() {
        let (prose, examples) = help(&command);
        let purpose: Vec<_> = prose.lines().next().unwrap().split(' ').collect();
        for flag in ["-h", "--help"] {
            let shown = parse(&format!("{name} {flag}")).unwrap_err().to_string();
            let (lead, _) = shown.split_once("\nUsage: ").unwrap();
            assert!(lead.split_whitespace().take(purpose.len()).eq(purpose.iter().copied()), "{shown}");
            assert!(lead.contains(&examples), "{shown}");
        }
    }
}

#[test]
fn every_command_is_under_one_heading() {
    let root = super::command();
    let mut defined: Vec<_> = root.get_subcommands().map(Command::get_name).collect();
    let mut grouped: Vec<_> = COMMAND_GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
    defined.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, defined, "list each command once in COMMAND_GROUPS");
}

#[test]
fn every_summary_fits_on_one_line_in_a_pipe() {
    for (name, command) in commands().into_iter().skip(1) {
        let summary = command.get_about().unwrap().to_string();
        assert!(summary.len() <= LONGEST_SUMMARY, "{name}: {summary}");
    }
}

#[test]
fn every_command_takes_the_connection_flags_and_its_help_only_points_to_them() {
    for (name, _) in commands() {
        // clap would stop at a flag that it does not know, before it reaches --help.
        let shown = parse(&format!("{name} --context c --as u -v=1 --help")).unwrap_err().to_string();
        assert_eq!(shown.lines().last(), Some(SEE_OPTIONS), "{shown}");
        assert!(!shown.contains("--kubeconfig"), "{shown}");
    }
}

#[test]
fn every_example_parses_and_each_command_has_one_of_its_own() {
    for (name, command) in commands() {
        let examples = help(&command).1.replace("\\\n", " ");
        let lines: Vec<_> =
            examples.lines().map(str::trim).filter(|line| line.starts_with(PROGRAM)).collect();
        assert!(lines.iter().any(|line| line.starts_with(&name)), "{name}");
        for line in lines {
            parse(line).unwrap_or_else(|error| panic!("{line}\n{error}"));
        }
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut text = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !values.is_empty() && !arg.is_hide_possible_values_set() {
            text += &format!(" [one of: {}]", values.join(", "));
        }
        text.extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    let required = if arg.is_required_set() { " [required]" } else { "" };
    format!("| `{short}{arg}` | {}{required} |\n", text.replace('|', "\\|"))
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let is_listed = |arg: &&Arg| !arg.is_hide_set() && !matches!(arg.get_id().as_str(), "help" | "version");
    match args.filter(is_listed).map(row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| Argument | Meaning |\n|---|---|\n{rows}"),
    }
}

fn anchor(title: &str) -> String {
    format!("[{title}](#{})", title.to_lowercase().replace(' ', "-"))
}

fn reference() -> String {
    let mut all = commands();
    let (_, root) = all.remove(0);
    let title = |name: &str| name[PROGRAM.len() + 1..].to_owned();
    let mut headings: Vec<_> =
        root.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(Arg::get_help_heading).collect();
    headings.dedup();

    let mut page =
        "# Commands\n\n<!-- Made from the help texts by `UPDATE_DOCS=1 cargo test`. -->\n\n".to_owned();
    page += &format!("{}\n\n", help(&root).0.split_once("\n\n").unwrap().1);
    let shared: Vec<_> = headings.iter().map(|heading| anchor(heading)).collect();
    page += &format!("Every command also takes the flags under {}.\n", shared.join(" and "));
    page += &format!("{EXIT_CODES}.\n\n| Command | Purpose |\n|---|---|\n");
    let mut leaves = Vec::new();
    for (heading, group) in COMMAND_GROUPS {
        page += &format!("| **{heading}** | |\n");
        for first_word in *group {
            let is_below = |name: &str| title(name).split(' ').next() == Some(first_word);
            for (name, command) in
                all.iter().filter(|(name, command)| is_below(name) && !command.has_subcommands())
            {
                page += &format!("| {} | {} |\n", anchor(&title(name)), command.get_about().unwrap());
                leaves.push((name, command.clone()));
            }
        }
    }
    for (name, command) in &mut leaves {
        let (prose, examples) = help(command);
        let usage = command.render_usage().to_string().replace("Usage: ", "");
        let examples: Vec<_> = examples.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        let (purpose, details) = prose.split_at(prose.find('\n').unwrap_or(prose.len()));
        page += &format!("\n## {}\n\n`{usage}`\n\n{purpose}.{details}\n\n", title(name));
        page += &format!("```sh\n{}\n```\n", examples.join("\n"));
        let flags = command.get_arguments().filter(|arg| !arg.is_positional() && !arg.is_global_set());
        page += &table(command.get_positionals().chain(flags));
    }
    for heading in headings {
        page += &format!("\n## {heading}\n");
        page += &table(root.get_arguments().filter(|arg| arg.get_help_heading() == Some(heading)));
    }
    page
}

#[test]
fn the_published_reference_is_that_of_the_help() {
    let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md"), reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run: UPDATE_DOCS=1 cargo test");
}
