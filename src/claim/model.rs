//! A claim is one party's reason for a node to be out of service, or for a pool to be paused.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::ClaimId;
use crate::plan::{Draft, Hint};
use crate::rules::controller::Controller;
use crate::snapshot::Gap;

/// Whether a party still wants what it claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimState {
    /// The party still wants it. A controller that is down is not gone.
    Active,
    /// The evidence is missing or unreadable.
    Unverified,
    /// Provably nobody will release it.
    Orphaned,
}

impl fmt::Display for ClaimState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ClaimState::Active => "active",
            ClaimState::Unverified => "unverified",
            ClaimState::Orphaned => "orphaned",
        })
    }
}

/// How much the claim depends on the bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NeedsCordon {
    /// With the bit off, the party's work is exposed.
    Always,
    /// The bit may rightly be off: the program has yet to set it, or has lifted it already.
    WhileOn,
    /// It works by a taint.
    Never,
}

/// Whether the claim shows that its party set the bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetTheCordon {
    No,
    /// The writer's name alone shows it, and there is no marker.
    ByName,
    /// A marker or a record shows it, with the writer.
    Yes,
    /// The writer's name is shared, and its program's state fits. It yields to any better explanation.
    Probably,
    /// The writer's name is shared, and nothing rules its program out. It yields to `Probably` too.
    Possibly,
}

impl SetTheCordon {
    pub fn when(shown: bool) -> Self {
        if shown { SetTheCordon::Yes } else { SetTheCordon::No }
    }

    pub fn is_a_guess(self) -> bool {
        matches!(self, SetTheCordon::Probably | SetTheCordon::Possibly)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ends {
    /// Its program finishes the work and gives the node back.
    ByItself,
    /// It lasts until somebody acts, and that may be forgotten.
    ByAPerson,
    /// Its program deletes the node, so there is nothing to wait for.
    WithTheNode,
    /// The work is over, and its program is giving the node back.
    Now,
}

/// Which pods its program is evicting now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drains {
    No,
    /// Whoever cordoned may be draining: a person, a command that one ran, or an unknown program.
    Perhaps,
    /// With options that cannot be seen.
    AllPods,
    /// [`Actor::evictions`](super::Actor::evictions) tells.
    ByItsOwnRules,
}

/// Who makes a claim, with what the core must know of them. None of it has a default.
#[derive(Clone, Debug)]
pub(crate) struct Claimant {
    pub id: ClaimId,
    pub needs_cordon: NeedsCordon,
    pub ends: Ends,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub id: ClaimId,
    pub state: ClaimState,
    pub evidence: String,
    /// The evidence without its ages, if it has any. Plans quote this, so that alike nodes share a row.
    pub timeless: Option<String>,
    pub needs_cordon: NeedsCordon,
    pub ends: Ends,
    pub set_the_cordon: SetTheCordon,
    /// Its own record says that someone else had set the bit before it came.
    pub found_bit_on: bool,
    pub drains: Drains,
    /// When it began, where a marker tells.
    pub since: Option<Timestamp>,
    /// Why, in its party's own words.
    pub reason: Option<String>,
    /// What ends it, where that was looked up.
    pub waits_for: Option<String>,
    /// What a person runs to end it, where `--override` is not the way or not enough.
    pub by_hand: Vec<Hint>,
    /// After `by_hand` its program lifts the bit itself, so no override is called for.
    pub uncordons_when_ended_by_hand: bool,
    /// The place of the actor that made it in the list of actors.
    pub actor: Option<usize>,
    /// What must run for it to go on.
    pub controller: Option<&'static Controller>,
    /// Clears its markers once it is orphaned.
    pub cleanup: Draft,
    /// After the cleanup its controller lifts the bit, and tidies up the rest.
    pub lifts_after_cleanup: bool,
    /// It is orphaned only for want of a mark, which its program may set a moment after the cordon.
    pub may_mark_late: bool,
    /// What goes with the bit when a person overrides the claim.
    pub on_override: Draft,
    /// The unread kind that keeps it unverified.
    pub unread: Option<Gap>,
}

impl Claimant {
    pub const fn new(id: ClaimId, needs_cordon: NeedsCordon, ends: Ends) -> Self {
        Claimant { id, needs_cordon, ends }
    }

    fn claim(self, state: ClaimState, evidence: String) -> Claim {
        Claim {
            id: self.id,
            state,
            evidence,
            timeless: None,
            needs_cordon: self.needs_cordon,
            ends: self.ends,
            set_the_cordon: SetTheCordon::No,
            found_bit_on: false,
            drains: Drains::No,
            since: None,
            reason: None,
            waits_for: None,
            by_hand: Vec::new(),
            uncordons_when_ended_by_hand: false,
            actor: None,
            controller: None,
            cleanup: Draft::default(),
            lifts_after_cleanup: false,
            may_mark_late: false,
            on_override: Draft::default(),
            unread: None,
        }
    }

    pub fn active(self, evidence: impl Into<String>) -> Claim {
        self.claim(ClaimState::Active, evidence.into())
    }

    pub fn unverified(self, evidence: impl Into<String>) -> Claim {
        self.claim(ClaimState::Unverified, evidence.into())
    }

    pub fn orphaned(self, evidence: impl Into<String>) -> Claim {
        self.claim(ClaimState::Orphaned, evidence.into())
    }

    /// A claim that `sign` suggests. `over` says why its party is done, if it is.
    pub fn judged(self, sign: impl Into<String>, over: Result<Option<String>, Gap>) -> Claim {
        let sign = sign.into();
        match over {
            Ok(None) => self.active(sign),
            Ok(Some(why)) => self.orphaned(format!("{sign}; {why}")),
            Err(gap) => Claim { unread: Some(gap.clone()), ..self.unverified(format!("{sign}; {gap}")) },
        }
    }
}

impl Claim {
    pub fn needing(self, needs_cordon: NeedsCordon) -> Self {
        Claim { needs_cordon, ..self }
    }

    pub fn needs_the_bit_if(self, always: bool) -> Self {
        self.needing(if always { NeedsCordon::Always } else { NeedsCordon::WhileOn })
    }

    pub fn set_it(self, set_the_cordon: SetTheCordon) -> Self {
        Claim { set_the_cordon, ..self }
    }

    pub fn set_it_if(self, shown: bool) -> Self {
        self.set_it(SetTheCordon::when(shown))
    }

    pub fn draining(self, drains: bool) -> Self {
        Claim { drains: if drains { Drains::AllPods } else { Drains::No }, ..self }
    }

    pub fn draining_by_its_own_rules(self) -> Self {
        Claim { drains: Drains::ByItsOwnRules, ..self }
    }

    pub fn waiting_for(self, what: impl Into<String>) -> Self {
        Claim { waits_for: self.is_active().then(|| what.into()), ..self }
    }

    /// Its program gives the node back after `commands`.
    pub fn ended_by(self, commands: impl IntoIterator<Item = Hint>) -> Self {
        let by_hand = Vec::from_iter(commands);
        Claim { uncordons_when_ended_by_hand: !by_hand.is_empty(), by_hand, ..self }
    }

    pub fn cleared_by(self, cleanup: Draft) -> Self {
        if self.is_orphaned() { Claim { cleanup, ..self } } else { self }
    }

    pub fn is_active(&self) -> bool {
        self.state == ClaimState::Active
    }

    pub fn is_orphaned(&self) -> bool {
        self.state == ClaimState::Orphaned
    }

    pub fn explains_the_bit(&self) -> bool {
        matches!(self.set_the_cordon, SetTheCordon::Yes | SetTheCordon::ByName)
    }

    /// Lifting the bit would take something from its party, or might.
    pub fn holds_the_bit(&self) -> bool {
        !self.is_orphaned() && self.needs_cordon != NeedsCordon::Never
    }

    /// "skyhook/fast is orphaned: ...".
    pub fn sentence(&self) -> String {
        format!("{} is {}: {}", self.id, self.state, self.for_a_plan())
    }

    pub fn for_a_plan(&self) -> &str {
        self.timeless.as_ref().unwrap_or(&self.evidence)
    }
}
