//! An assessment in one sentence, and the command that follows from it.

use super::{Assessment, Author, Diagnosis, Verdict, remedies};
use crate::claim::{Claim, ClaimId, Subject};
use crate::plan::{Hint, HintKind};
use crate::snapshot::{Gap, GapCause, View};
use crate::words::{age, agree, join};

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
            true => format!("It was {on}{when}."),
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
                format!(
                    "{name} is held: someone {on} it with {tool}{when}. The {} does not say who or why.",
                    subject.pick("node", "pool")
                )
            }
            (Verdict::Held, _) => format!("{name} is held by {ids}. {state}"),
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
        if self.verdict == Verdict::Orphaned && node.bit.on {
            caveats.push("A later kubectl cordon or drain would have left no trace.".to_owned());
            if !self.gaps.is_empty() {
                caveats.push(
                    "A holder that leaves no marker could be among the kinds that the dump lacks.".to_owned(),
                );
            }
            if !super::visible_cautions(node, view).is_empty() {
                caveats.push("It may not be fit for work, so reset --all leaves it alone.".to_owned());
            }
        }
        if let Some(gap @ Gap { cause: GapCause::Forbidden { .. }, .. }) = view.config_gap() {
            caveats.push(format!("If this cluster declares programs of its own, they were not read: {gap}."));
        }
        if self.author == Author::UnknownEarlierWriter {
            caveats.push(
                "Its holders found it cordoned, so whoever set the cordon may still want it.".to_owned(),
            );
        }
        caveats.extend(self.subject.caveats(view));
        caveats
    }

    /// Sets the bit, and every controller's record, for whoever needs it.
    pub fn protection(&self) -> Hint {
        let name = &self.subject.meta().name;
        let command =
            self.subject.pick(Hint::nodemaint(["cordon", name]), Hint::nodemaint(["pool", "pause", name]));
        match self.ledger.active().next() {
            Some(hold) => command.with(["--holder", &hold.holder, "--reason", &hold.reason]),
            None => command
                .with(["--reason", &format!("keep it {} for {}", self.subject.bit_on(), self.holder_ids())]),
        }
    }

    /// The command that releases a hold, or goes past a claim.
    pub fn release(&self) -> Hint {
        let name = &self.subject.meta().name;
        self.subject.pick(Hint::nodemaint(["uncordon", name]), Hint::nodemaint(["pool", "unpause", name]))
    }

    /// For someone who asked to lift the bit, and was refused.
    pub fn ways_past_the_holders(&self, _view: &View<'a>) -> Vec<Hint> {
        let ask = Hint::advice("only --override, with the claim's id, goes past a holder; ask them first");
        let wait = self.subject.node().map(|node| Hint::wait(node.name(), "free").to("to wait for them"));
        [ask].into_iter().chain(wait).collect()
    }

    /// What its own claims call for, then the fixes of the findings around it.
    pub fn next_steps(&self, diagnosis: &Diagnosis, view: &View<'a>) -> Vec<Hint> {
        let itself = Hint::why(&self.subject.reference());
        let fixes: Vec<_> =
            diagnosis.groups.iter().flat_map(remedies).filter(|hint| **hint != itself).collect();
        let mut hints = self.next_commands(view);
        hints.retain(|hint| fixes.is_empty() || hint.kind != HintKind::Wait);
        hints.extend(fixes.into_iter().cloned());
        hints
    }

    fn next_commands(&self, view: &View<'a>) -> Vec<Hint> {
        let (subject, reference) = (self.subject, self.subject.reference());
        let noun = subject.bit_noun();
        let can_clear = self.orphans().any(|claim| !claim.cleanup.is_empty())
            || !self.leftovers(view).and(self.subject.repairs(view)).is_empty();
        let mut hints = Vec::new();
        match self.verdict {
            Verdict::Exposed => hints.push(self.protection().to(format!("to put the {noun} back"))),
            Verdict::Orphaned => return vec![Hint::reset(&reference)],
            _ => {}
        }
        if can_clear {
            let stays = if subject.bit().on { format!(" (the {noun} stays)") } else { String::new() };
            hints.push(Hint::reset(&reference).to(format!("to clear what is left over{stays}")));
        }
        hints.extend(self.unread().map(Hint::close));
        if self.verdict == Verdict::Held {
            hints.extend(self.ledger.active().map(|hold| {
                self.release().with(["--holder", &hold.holder]).to(format!("when {} is done", hold.holder))
            }));
        }
        if self.holders().any(|claim| claim.id.is_foreign()) {
            let command = subject.pick("uncordon", "pool unpause");
            hints.push(Hint::advice(format!(
                "find out who set the {noun}; once they agree, {command} goes past the claim with --override"
            )));
        } else if hints.is_empty() && self.verdict == Verdict::Held && subject.node().is_some() {
            hints.push(Hint::wait(&reference.name, "free").to("to wait until it is released"));
        }
        hints
    }
}
