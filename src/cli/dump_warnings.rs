//! What a command says about a dump that is incomplete.

use super::session::Session;
use crate::dump::{self, Dump};
use crate::plan::Hint;
use crate::snapshot::{Gap, GapCause, Kind};
use crate::words::{count, some_of};

pub(super) fn on_loading(dump: &Dump, session: &Session) {
    let terminal = &session.terminal;
    dump.warnings.iter().for_each(|warning| terminal.warn(warning));
    let skipped = dump.skipped.iter().map(|file| format!("{} ({})", file.name, file.why));
    if session.connection.options().log_requests {
        skipped.for_each(|file| terminal.err().line(&format!("Skipped {file}")));
    } else if !dump.skipped.is_empty() {
        let all = if dump.skipped.len() > 5 { "; -v names them all" } else { "" };
        terminal.warn(&format!("skipped {}: {}{all}", count(dump.skipped.len(), "file"), some_of(skipped)));
    }
    if dump.lacks_managed_fields {
        let has_pools = dump.snapshot.objects().any(|object| object.meta().kind == Kind::Pool);
        let pools = has_pools.then_some(Gap { kind: Kind::Pool, cause: GapCause::NotInDump });
        let command = dump::collect_command(pools.as_slice(), true).join(" ");
        terminal.warn(&format!("the dump has no managedFields, so it does not show who cordoned or paused. Collect them with: {command}"));
    }
}

pub(super) fn on_missing_kinds(gaps: &[Gap], session: &Session) {
    let missing: Vec<Gap> = gaps.iter().filter(|gap| gap.cause == GapCause::NotInDump).cloned().collect();
    let Some(first) = missing.first() else { return };
    let command = dump::collect_command(&missing, false).join(" ");
    let snapshot = session.shell.step(&Hint::close(first)).command.unwrap_or_default();
    let (terminal, kinds) = (&session.terminal, count(missing.len(), "kind"));
    terminal.warn(&format!("the answer may be partial: the dump lacks {kinds} that could hold evidence."));
    terminal.err().line(&format!("  To collect everything: {snapshot}"));
    terminal.err().line(&format!("  Or, of these kinds, those that the cluster has: {command}"));
}
