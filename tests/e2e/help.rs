//! The help, as a reader's terminal shows it.

use crate::support::*;

#[test]
fn the_commands_stand_under_headings_and_the_connection_flags_under_options() {
    let sandbox = Sandbox::new();
    let screen = |arguments| sandbox.nodemaint(arguments).terminal_of_width(80).wait().success().stdout;
    insta::assert_snapshot!("top_level", screen("--help"));
    insta::assert_snapshot!("options", screen("options"));
}

#[test]
fn every_way_to_ask_for_help_shows_the_same() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help").success().stdout;
    for arguments in ["-h", "help"] {
        assert_eq!(sandbox.run(arguments).success().stdout, help, "{arguments}");
    }
    assert_eq!(sandbox.run("").code(2).stderr, help);
}
