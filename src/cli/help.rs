//! Lays out the help: commands under headings by job, and the connection flags on a page of their own.

use clap::{Arg, Command};

/// Separates a help text's prose from its examples.
pub(super) const EXAMPLES: &str = "\n\nExamples:\n";
pub(super) const EXIT_CODES: &str =
    "Exit codes: 0 done or nothing to do, 1 error, 2 usage, 3 refused, 4 still waiting, 5 found a problem";
pub(super) const SEE_OPTIONS: &str =
    "For --context and the other connection flags: kubectl nodemaint options";
const SEE_COMMAND: &str = "For a command's examples and flags: kubectl nodemaint COMMAND --help";
const CONNECTION_HEADING: &str = "Connection options";
const MAX_WIDTH: usize = 110;

/// Each heading of the top-level help, with its commands.
pub(super) const COMMAND_GROUPS: &[(&str, &[&str])] = &[
    ("Find out what is wrong", &["status", "why", "doctor", "snapshot"]),
    (
        "Take nodes out of service, and give them back",
        &["check", "cordon", "drain", "uncordon", "reset", "run", "wait"],
    ),
    ("Drive a GPU or OFED driver upgrade", &["step", "retry", "skip", "unskip", "states"]),
    ("Work with other operators", &["requestors", "pool"]),
    ("Review and take back changes", &["history", "undo"]),
    ("Set up", &["policy", "completion", "options"]),
];

/// Makes the first line of each help text the command's summary, which lists and completion show.
pub(super) fn with_summaries(command: Command) -> Command {
    let help = command.get_long_about().map(ToString::to_string).unwrap_or_default();
    command.about(help.lines().next().unwrap_or_default().to_owned()).mut_subcommands(with_summaries)
}

/// Hides the connection flags, so completion and the reference must not use the result.
pub(super) fn with_layout(root: Command) -> Command {
    let title = *root.get_styles().get_header();
    // `{all-args}` would list the commands a second time.
    let lists = format!("{}{title}Options:{title:#}\n{{options}}", command_groups(&root));
    let hide = |arg: Arg| if is_connection_flag(&arg) { arg.hide(true) } else { arg };
    with_template(root, &lists)
        .max_term_width(MAX_WIDTH)
        .mut_args(hide)
        .after_help(format!("{EXIT_CODES}\n\n{SEE_COMMAND}\n{SEE_OPTIONS}"))
}

/// What `options` prints.
pub(super) fn connection_flags(root: &Command) -> String {
    let flags = root.get_arguments().filter(|arg| is_connection_flag(arg));
    let page = Command::new("options")
        .before_help("Every command takes these flags of kubectl. Put them after \"nodemaint\".")
        .args(flags.cloned());
    render(page, "{before-help}{all-args}")
}

fn is_connection_flag(arg: &Arg) -> bool {
    arg.get_help_heading() == Some(CONNECTION_HEADING)
}

/// clap has one heading for all subcommands, so it renders each group as a command of its own.
fn command_groups(root: &Command) -> String {
    let group = |(heading, names): &(&'static str, &[&str])| {
        let rows = names.iter().filter_map(|name| root.find_subcommand(name));
        let rows = rows.enumerate().map(|(at, command)| command.clone().display_order(at));
        render(Command::new("group").subcommand_help_heading(heading).subcommands(rows), "{all-args}") + "\n"
    };
    COMMAND_GROUPS.iter().map(group).collect()
}

/// Wrapped to the terminal, and with colours, which are dropped later where they are not wanted.
fn render(page: Command, template: &'static str) -> String {
    let page = page.disable_help_flag(true).disable_help_subcommand(true);
    page.max_term_width(MAX_WIDTH).help_template(template).render_help().ansi().to_string()
}

/// Has `-h` and `--help` both show the prose, the examples, the usage and then `lists`.
fn with_template(command: Command, lists: &str) -> Command {
    let help = command.get_long_about().map(ToString::to_string).unwrap_or_default();
    let (prose, examples) = help.split_once(EXAMPLES).unwrap_or((&help, ""));
    // clap wraps the prose to the terminal. It leaves the template alone, so examples stay fit to paste.
    let paragraphs: Vec<_> = prose.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect();
    let title = *command.get_styles().get_header();
    let template = format!(
        "{{before-help}}{title}Examples:{title:#}\n{examples}\n\n\
         {{usage-heading}} {{usage}}\n\n{lists}{{after-help}}"
    );
    with_flag_headings(command)
        // While it is set, `--help` spreads each flag over three lines.
        .long_about(None)
        .before_help(paragraphs.join("\n\n"))
        .after_help(SEE_OPTIONS)
        .help_template(template)
        .mut_subcommands(|subcommand| with_template(subcommand, "{all-args}"))
}

/// Groups the flags that several commands share.
fn with_flag_headings(command: Command) -> Command {
    let takes_a_hold = command.get_arguments().any(|arg| arg.get_id() == "lifetime");
    command.mut_args(|arg| match arg.get_id().as_str() {
        "yes" | "dry_run" => arg.help_heading("Plan options"),
        "reason" | "holder" | "lifetime" | "pause_pool" | "wait" | "exclusive" | "keep_node"
            if takes_a_hold =>
        {
            arg.help_heading("Hold options")
        }
        _ => arg,
    })
}
