//! `completion`: prints the script through which kubectl completes a plugin's arguments.

use crate::cli::complete;
use crate::cli::failure::Exit;
use crate::cli::session::Session;

pub(super) const HELP: &str = "\
Print the script that gives kubectl tab completion for nodemaint

Save it on your PATH as an executable named kubectl_complete-nodemaint. It needs kubectl 1.26 or
later, with kubectl's own completion set up in your shell.

Examples:
  # Install it, if ~/.local/bin is on your PATH
  kubectl nodemaint completion > ~/.local/bin/kubectl_complete-nodemaint
  chmod +x ~/.local/bin/kubectl_complete-nodemaint";

pub(super) fn run(session: &Session) -> Exit {
    session.terminal.out().raw(&format!(
        "#!/bin/sh\n\
         # Save as kubectl_complete-nodemaint on your PATH, and make it executable.\n\
         # The redirections keep a credential plugin from asking or printing in mid-line.\n\
         exec kubectl-nodemaint {} \"$@\" </dev/null 2>/dev/null\n",
        complete::ENTRY
    ));
    Exit::Done
}
