//! The claims on one node or pool, and the verdict that follows from them.

use std::cell::OnceCell;
use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Serialize;

use super::attribution::{Author, attribute_cordon, unknown_writer_claim};
use crate::claim::hold::LedgerError;
use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{
    ActorContext, Claim, ClaimId, ClaimState, Claimant, Drains, Ends, Hold, Ledger, NeedsCordon, Observation,
    SetTheCordon, Subject, Uncordoner,
};
use crate::plan::{Draft, FIELD_MANAGER, Hint};
use crate::rules::drain::Evictions;
use crate::rules::enforcement::Enforcement;
use crate::snapshot::{Gap, GapCause, Kind, Node, NodePart, Pool, Query, View};
use crate::words::join;

/// What the claims on a node or a pool add up to. The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// An active claim needs the cordon or pause, and it is off.
    Exposed,
    /// Some claim is active.
    Held,
    /// Some claim is unverified.
    Unverified,
    /// There are claims, and provably nobody will release any of them.
    Orphaned,
    /// There is no claim.
    Free,
}

impl Verdict {
    pub(crate) const ALL: [Verdict; 5] =
        [Verdict::Exposed, Verdict::Held, Verdict::Unverified, Verdict::Orphaned, Verdict::Free];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Verdict::Exposed => "exposed",
            Verdict::Held => "held",
            Verdict::Unverified => "unverified",
            Verdict::Orphaned => "orphaned",
            Verdict::Free => "free",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// When a node or pool went out of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Since {
    pub time: Timestamp,
    /// False if it is only known to have been no later than `time`.
    pub exact: bool,
}

#[derive(Clone)]
pub(crate) struct Assessment<'a> {
    pub subject: Subject<'a>,
    /// Active ones first, orphaned ones last.
    pub claims: Vec<Claim>,
    pub verdict: Verdict,
    pub author: Author,
    /// Empty if `damage` is set.
    pub ledger: Ledger,
    pub damage: Option<LedgerError>,
    /// Kinds that could hold a claim and were not read.
    pub gaps: Vec<Gap>,
    known_uncordoners: OnceCell<Vec<Uncordoner>>,
}

impl<'a> Assessment<'a> {
    pub fn of(subject: Subject<'a>, view: &View<'a>) -> Self {
        let stored = Ledger::of(subject.meta());
        let (damage, ledger) = (stored.as_ref().err().cloned(), stored.unwrap_or_default());
        let cx = ActorContext { view, ledger: &ledger };
        let ((mut claims, author), gaps) = view.noting_gaps(|| {
            let mut claims = subject.claims(&cx);
            if let Some(damage) = &damage {
                let claim = Hold::claimant("unreadable").unverified(damage.to_string());
                claims.push(claim.set_it_if(subject.bit().written_by(FIELD_MANAGER)));
            }
            let author = attribute_cordon(subject, &cx, &mut claims);
            (claims, author)
        });
        claims.extend(ledger.active().map(|hold| hold.claim(view.now())));
        if author == Author::Holds && !claims.iter().any(Claim::is_active) {
            let evidence = format!(
                "it was released while controllers still needed the {}, and they are now done",
                subject.bit_noun()
            );
            let cleanup = Ledger::default().store(subject.meta()).worded("remove the released hold");
            claims.extend(ledger.holds.iter().map(|hold| {
                Hold::claimant(&hold.holder)
                    .orphaned(&evidence)
                    .set_it(SetTheCordon::Yes)
                    .cleared_by(cleanup.clone())
            }));
        }
        // Some programs leave no marker, so a kind that was denied or failed may hide the party that
        // holds the bit. A dump lacks most kinds only because the cluster does, and nothing is written to it.
        let mut hiding = gaps.clone();
        if subject.node().is_some() {
            // However the configuration was denied, a program that it declares may hold the node.
            hiding.extend(view.config_gap().filter(|gap| !gaps.contains(gap)).cloned());
        }
        hiding.retain(|gap| gap.cause != GapCause::NotInDump);
        if !hiding.is_empty() && claims.iter().all(Claim::is_orphaned) {
            claims.iter_mut().for_each(|claim| doubt(claim, &hiding));
        }
        if let Some(filter) = claims.iter().any(Claim::is_orphaned).then(|| view.filter()).flatten() {
            let orphans = claims.iter_mut().filter(|claim| claim.is_orphaned());
            orphans.for_each(|claim| doubt(claim, std::slice::from_ref(&filter)));
        }
        if let Some(unshown) = unshown(subject) {
            let gap = Gap { kind: Kind::Node, cause: GapCause::NotInDump };
            claims
                .iter_mut()
                .filter(|claim| claim.is_orphaned())
                .for_each(|claim| doubt(claim, std::slice::from_ref(&gap)));
            claims.retain(|claim| claim.id != unshown.id);
            claims.push(unshown);
            claims.iter_mut().filter(|claim| !claim.is_active()).for_each(ask_for_the_rest);
        }
        claims.sort_by_cached_key(place_in_the_list);
        let exposed = subject.is_known_to_be_off()
            && claims.iter().any(|claim| claim.is_active() && claim.needs_cordon == NeedsCordon::Always);
        let verdict = match claims.first().map(|claim| claim.state) {
            _ if exposed => Verdict::Exposed,
            Some(ClaimState::Active) => Verdict::Held,
            Some(ClaimState::Unverified) => Verdict::Unverified,
            Some(ClaimState::Orphaned) => Verdict::Orphaned,
            None => Verdict::Free,
        };
        Assessment {
            subject,
            claims,
            verdict,
            author,
            ledger,
            damage,
            gaps,
            known_uncordoners: OnceCell::new(),
        }
    }

    fn context<'v>(&'v self, view: &'v View<'a>) -> ActorContext<'a, 'v> {
        ActorContext { view, ledger: &self.ledger }
    }

    pub fn uncordoners(&self, view: &View<'a>) -> Vec<Uncordoner> {
        self.subject.uncordoners(&self.context(view))
    }

    /// For advice, which makes do with what can be read. Each program is asked once.
    pub(super) fn known_uncordoners(&self, view: &View<'a>) -> &[Uncordoner] {
        self.known_uncordoners.get_or_init(|| view.optional(|| self.uncordoners(view)))
    }

    /// Clears the records that would strand the subject once its bit is off.
    pub fn records(&self, view: &View<'a>) -> Draft {
        view.optional(|| self.subject.records(&self.context(view)))
    }

    /// Clears other programs' markers that belong to no claim, and would mislead a controller.
    pub fn stale_markers(&self, view: &View<'a>) -> Draft {
        let draft = self.subject.leftovers(&self.context(view));
        let is_unguarded = self.author == Author::Nobody && self.damage.is_none() && !self.ledger.is_held();
        if is_unguarded { draft.and(self.records(view)) } else { draft }
    }

    /// As [`Assessment::stale_markers`], and a released hold that has outlived its bit, which does no harm.
    pub fn leftovers(&self, view: &View<'a>) -> Draft {
        if self.damage.is_some() || self.ledger.is_held() || self.author == Author::Holds {
            return self.stale_markers(view);
        }
        let reason = format!("the {} that it was kept for is gone", self.subject.bit_noun());
        let spent = Ledger::default().store(self.subject.meta()).worded("remove the released hold");
        self.stale_markers(view).and(spent.because(reason))
    }

    /// The pods that `claim` needs gone, if its program is draining the node.
    pub fn evictions(&self, claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let node = self.subject.node()?;
        let is_out_of_service = node.bit.on || claim.needs_cordon == NeedsCordon::Never;
        match claim.drains {
            Drains::ByItsOwnRules => self.subject.evictions(claim, &self.context(view)),
            Drains::AllPods if is_out_of_service => Some(Evictions::of_all(node.name(), view)),
            _ => None,
        }
    }

    pub fn observe(&self, claim: &Claim, view: &View<'a>) -> Vec<Observation> {
        self.subject.observe(claim, &self.context(view))
    }

    /// `None` if it has no hold, or the policies may not be read.
    pub fn enforcement(&self, view: &View) -> Option<Enforcement> {
        self.ledger.is_held().then(|| Enforcement::of(self.subject.meta(), view))?
    }

    pub fn orphans(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.is_orphaned())
    }

    /// The active and the unverified claims.
    pub fn holders(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| !claim.is_orphaned())
    }

    /// For a node that is out of service. A controller at work will give it back; anyone else may have forgotten it.
    pub fn stays_out(&self) -> bool {
        self.holders().next().is_none() || self.holders().any(|claim| claim.ends == Ends::ByAPerson)
    }

    /// An unread kind that keeps some claim unverified.
    pub fn unread(&self) -> Option<&Gap> {
        let nameless = ClaimId::UnknownWriter(SHARED_MANAGER.to_owned());
        let behind_nameless =
            self.gaps.first().filter(|_| self.claims.iter().any(|claim| claim.id == nameless));
        self.claims.iter().find_map(|claim| claim.unread.as_ref()).or(behind_nameless)
    }

    /// The nameless writer behind programs that all say that they found the bit on. It is listed
    /// only once they are gone, but the bit is not theirs to give away.
    pub fn unknown_earlier_writer(&self) -> Option<Claim> {
        (self.author == Author::UnknownEarlierWriter)
            .then(|| unknown_writer_claim(self.subject, self.subject.bit().manager()))
    }

    pub fn holder_ids(&self) -> String {
        join(self.holders().map(|claim| &claim.id))
    }

    /// As [`Assessment::holder_ids`], in words that fit other nodes too.
    pub fn parties(&self) -> String {
        let mut parties: Vec<_> = self.holders().map(|claim| claim.id.party()).collect();
        parties.dedup();
        join(parties)
    }

    /// The bit's own time where that is known, else the oldest claim's, else the writer's last write.
    pub fn since(&self) -> Option<Since> {
        let exact = |time| Since { time, exact: true };
        let bit = self.subject.bit();
        let oldest_claim = self.claims.iter().filter_map(|claim| claim.since).min();
        if !bit.on
            || (bit.written_by(FIELD_MANAGER) && self.subject.set_at().is_none() && oldest_claim.is_some())
        {
            let by_its_name = |claim: &Claim| self.subject.node()?.last_write_of(&claim.id.party());
            let last_write = self.holders().filter_map(by_its_name).min();
            return oldest_claim.map(exact).or(last_write.map(|time| Since { time, exact: false }));
        }
        let last_write = bit.writer.as_ref().and_then(|writer| writer.time);
        let of_the_bit =
            self.subject.set_at().map(exact).or(last_write.map(|time| Since { time, exact: false }));
        // A cordon that was lifted and put back is as old as its hold.
        let oldest_hold = self.ledger.active().map(|hold| exact(hold.since)).min_by_key(|since| since.time);
        of_the_bit.map(|bit| oldest_hold.filter(|hold| hold.time < bit.time).unwrap_or(bit))
    }

    /// While the nodes of `query` are unread, asks for what any node's assessment looks at, so that the two are
    /// read side by side. Only for an answer that nothing is written on: a write needs its node read first.
    pub fn look_ahead(query: Query, view: &View<'a>) {
        static ANY_NODE: LazyLock<Node> = LazyLock::new(Node::default);
        if view.optional(|| view.require(query)).is_err_and(|gap| gap.cause == GapCause::NotRead) {
            view.optional(|| {
                Assessment::of(Subject::Node(&ANY_NODE), view);
                view.all::<Pool>(Kind::Pool);
                view.look_ahead_to_the_filter();
                super::gpus_of(&ANY_NODE, view);
            });
        }
    }

    /// A pasted description leaves out a part in which a holder could be.
    pub fn is_partly_shown(&self) -> bool {
        unshown(self.subject).is_some()
    }

    /// What was looked at and has no claim.
    pub fn checked(&self, view: &View<'a>) -> Vec<String> {
        if self.is_partly_shown() {
            return Vec::new();
        }
        let mut checked = self.subject.checked(&self.claims, &self.context(view));
        checked.extend(self.claims.iter().all(|claim| !claim.id.is_hold()).then(|| "holds".to_owned()));
        checked
    }
}

fn doubt(claim: &mut Claim, gaps: &[Gap]) {
    let bad_config = gaps.iter().find(|gap| matches!(gap.cause, GapCause::BadConfig(_)));
    let unread = crate::words::some_of(gaps.iter().map(|gap| gap.kind.qualified()));
    claim.state = ClaimState::Unverified;
    let but = match (bad_config, gaps) {
        (Some(_), _) => "a declared program may hold it, and the configuration is not valid".to_owned(),
        (_, [gap @ Gap { kind: Kind::ConfigMap, .. }]) => {
            format!("a declared program may hold it, and {gap}")
        }
        (_, [Gap { cause: GapCause::Inconclusive(why), .. }]) => why.clone(),
        _ => format!("another holder may be among the unread {unread}"),
    };
    claim.evidence = format!("{}; it looks orphaned, but {but}", claim.evidence);
    claim.cleanup = Draft::default();
    claim.lifts_after_cleanup = false;
    claim.unread = gaps.first().cloned();
}

/// Programs keep the order of their list.
fn place_in_the_list(claim: &Claim) -> (ClaimState, ClaimId) {
    let is_a_programs = matches!(claim.id, ClaimId::Program(_));
    (claim.state, if is_a_programs { ClaimId::program("") } else { claim.id.clone() })
}

/// Stands for whoever may hold the node in the parts that a pasted description leaves out.
fn unshown(subject: Subject) -> Option<Claim> {
    let name = |part: &NodePart| match part {
        NodePart::Labels => Some("labels"),
        NodePart::Annotations => Some("annotations"),
        NodePart::Taints => Some("taints"),
        NodePart::Cordon => Some("cordon"),
        NodePart::Conditions | NodePart::Gpus => None,
    };
    let parts =
        Some(join(subject.node()?.unread.iter().filter_map(name))).filter(|parts| !parts.is_empty())?;
    let claimant =
        Claimant::new(ClaimId::UnknownWriter("unknown".to_owned()), NeedsCordon::WhileOn, Ends::ByAPerson);
    Some(claimant.unverified(format!("the description does not show all of the node's {parts}")))
}

/// What is missing is evidence, so no override is offered.
fn ask_for_the_rest(claim: &mut Claim) {
    let whole = Hint::advice("ask for the whole output of kubectl describe node, or better, for a snapshot");
    let snapshot = Hint::close(&Gap { kind: Kind::Node, cause: GapCause::NotInDump });
    *claim = claim.clone().ended_by([whole, snapshot]);
}
