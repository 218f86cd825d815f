//! `options`: lists the connection flags, which the help of the other commands leaves out.

use crate::cli::failure::Exit;
use crate::cli::session::Session;
use crate::cli::{command, help};

pub(super) const HELP: &str = "\
List the connection flags, which every command takes

Examples:
  # Find the flags that choose a cluster or a user
  kubectl nodemaint options";

pub(super) fn run(session: &Session) -> Exit {
    session.terminal.out().raw(&help::connection_flags(&command()));
    Exit::Done
}
