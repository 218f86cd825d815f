//! What the evidence cannot show.

use super::{Assessment, Author, Verdict, cautions};
use crate::claim::Subject;
use crate::snapshot::{Gap, GapCause, NodePart, View};

impl<'a> Assessment<'a> {
    /// What the evidence cannot show, and the reader might assume that it does.
    pub fn caveats(&self, view: &View<'a>) -> Vec<String> {
        let mut caveats = Vec::new();
        let Subject::Node(node) = self.subject else { return caveats };
        if self.is_partly_shown() && self.verdict != Verdict::Unverified {
            caveats.push("The description is cut, so no holder can be ruled out.".to_owned());
        }
        if node.unread.contains(&NodePart::Conditions) {
            caveats.push("Not all of its conditions are shown, so it may not be healthy.".to_owned());
        }
        if self.verdict == Verdict::Orphaned && node.bit.on {
            caveats.push("A later kubectl cordon or drain would have left no trace.".to_owned());
            if !self.gaps.is_empty() {
                caveats.push(
                    "A holder that leaves no marker could be among the kinds that the dump lacks.".to_owned(),
                );
            }
            if !cautions(node, view).is_empty() {
                caveats.push("It may not be fit for work, so reset --all leaves it alone.".to_owned());
            }
        }
        if let Some(gap @ Gap { cause: GapCause::Forbidden { .. }, .. }) = view.config_gap() {
            caveats.push(format!("If this cluster declares programs of its own, they were not read: {gap}."));
        }
        if let Some((pool, holder)) = self.lost_pause(view) {
            let pool = pool.meta.reference();
            caveats.push(format!("hold/{holder} paused {pool} for this node, and someone has unpaused it."));
        }
        if self.author == Author::UnknownEarlierWriter {
            caveats.push(
                "Its holders found it cordoned, so whoever set the cordon may still want it.".to_owned(),
            );
        }
        caveats.extend(self.subject.caveats(view));
        caveats
    }
}
