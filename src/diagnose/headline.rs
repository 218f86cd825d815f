//! An assessment in one sentence, and what that sentence cannot show.

use super::{Assessment, Author, Verdict, cautions};
use crate::claim::{Claim, ClaimId, Subject};
use crate::snapshot::{Gap, GapCause, Node, NodePart, View};
use crate::words::{age, agree, excerpt, join};

impl<'a> Assessment<'a> {
    /// "3d2h ago", or "at least 3d2h ago" if only the writer's last write is known.
    fn when(&self, view: &View) -> String {
        let phrase = |since: super::assessment::Since| {
            format!(" {}{} ago", if since.exact { "" } else { "at least " }, age(view.now(), since.time))
        };
        self.since().map(phrase).unwrap_or_default()
    }

    pub fn headline(&self, view: &View) -> String {
        let (subject, when) = (self.subject, self.when(view));
        let (name, on, noun) = (subject.reference().argument(), subject.bit_on(), subject.bit_noun());
        let active: Vec<&Claim> = self.claims.iter().filter(|claim| claim.is_active()).collect();
        let ids = join(active.iter().map(|claim| &claim.id));
        let state = match subject.bit().on {
            true if when.is_empty() => format!("It is {on}."),
            true => format!("It was {on}{when}."),
            false if !when.is_empty() && self.verdict == Verdict::Held && subject.is_known_to_be_off() => {
                format!("That began{when}. It is not {on}.")
            }
            false if subject.is_known_to_be_off() => format!("It is not {on}."),
            false => format!("Whether it is {on} is not shown."),
        };
        match (self.verdict, &active[..]) {
            (Verdict::Free, _) if self.gaps.is_empty() => {
                format!("{name} is free: it is not {on}, and nobody claims it.")
            }
            (Verdict::Free, _) => {
                format!("{name} is free as far as could be read: it is not {on}, and no claim was found.")
            }
            (Verdict::Exposed, _) => format!(
                "{name} is exposed: {ids} {} it {on}, and it is not.",
                agree(active.len(), "needs", "need")
            ),
            (Verdict::Held, [only]) if only.id == ClaimId::Manual => {
                let tool = subject.bit().manager().unwrap_or_default();
                let (who, unknown) = match subject.node().and_then(Node::cordoned_by) {
                    Some(user) => (user, "why"),
                    None => ("someone", "who or why"),
                };
                let object = subject.pick("node", "pool");
                let more = match &only.reason {
                    Some(reason) => format!("An annotation says \"{}\".", excerpt(reason)),
                    None => format!("The {object} does not say {unknown}."),
                };
                format!("{name} is held: {who} {on} it with {tool}{when}. {more}")
            }
            (Verdict::Held, _) => format!("{name} is held by {ids}. {state}"),
            (Verdict::Unverified, _) if self.is_partly_shown() => {
                format!(
                    "{name} is unverified: its description is cut, and the rest may show a holder. {state}"
                )
            }
            (Verdict::Unverified, _) => format!(
                "{name} is unverified: nothing shows whether {} still wants it. {state}",
                self.holder_ids()
            ),
            (Verdict::Orphaned, _) => {
                match self.claims.iter().find(|claim| claim.explains_the_bit() && !claim.id.is_hold()) {
                    Some(claim) => format!(
                        "{name} is orphaned: {} {on} it{when}, and nobody is left to lift the {noun}.",
                        claim.id
                    ),
                    None => format!("{name} is orphaned: nobody is left to release its claims. {state}"),
                }
            }
        }
    }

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
