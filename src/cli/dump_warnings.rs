//! What a command says about a dump that is incomplete: a line on loading it, and a line for the kinds
//! that the answer missed. `-v` has the details.

use super::terminal::Terminal;
use crate::dump::{self, Dump};
use crate::snapshot::{Gap, GapCause};
use crate::words::count;

const NO_MANAGED_FIELDS: &str =
    "the dump does not show who cordoned or paused; use kubectl get --show-managed-fields";

pub(super) fn on_loading(dump: &Dump, is_verbose: bool, terminal: &Terminal) {
    let (normal, odd): (Vec<_>, Vec<_>) = dump.skipped.iter().partition(|file| file.is_normal());
    let mut warnings = dump.warnings.clone();
    warnings.extend(odd.iter().map(|file| format!("skipped {file}")));
    warnings.extend(dump.lacks_managed_fields.then(|| NO_MANAGED_FIELDS.to_owned()));
    if is_verbose {
        normal.iter().for_each(|file| terminal.err().line(&format!("Skipped {file}")));
        return warnings.iter().for_each(|warning| terminal.warn(warning));
    }
    let mut rest = Vec::new();
    rest.extend((warnings.len() > 1).then(|| count(warnings.len() - 1, "more warning")));
    rest.extend((!normal.is_empty()).then(|| count(normal.len(), "skipped file")));
    match (warnings.first(), &rest[..]) {
        (None, []) => {}
        (None, _) => terminal
            .err()
            .line(&format!("Skipped {} with nothing to read; -v shows which.", count(normal.len(), "file"))),
        (Some(first), []) => terminal.warn(first),
        (Some(first), rest) => terminal.warn(&format!("{first} (-v shows {})", rest.join(" and "))),
    }
}

pub(super) fn on_missing_kinds(gaps: &[Gap], is_verbose: bool, terminal: &Terminal) {
    let missing: Vec<Gap> = gaps.iter().filter(|gap| gap.cause == GapCause::NotInDump).cloned().collect();
    if missing.is_empty() {
        return;
    }
    let kinds = count(missing.len(), "kind");
    let lead = format!("the answer may be partial: the dump lacks {kinds}. To collect all");
    terminal.warn_ending_in(&lead, "kubectl nodemaint snapshot FILE");
    if is_verbose {
        let command = dump::collect_command(&missing, false).join(" ");
        terminal.err().ending_in("Or, of these kinds, those that the cluster has", &command);
    }
}
