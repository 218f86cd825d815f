//! One thing that is wrong, with its evidence and the command that deals with it.

use std::hash::Hash;

use super::Check;
use crate::claim::{ClaimId, Quote};
use crate::diagnose::Fact;
use crate::plan::Hint;
use crate::rules::controller::Controller;
use crate::snapshot::{Kind, Node, ObjectRef};
use crate::words::some_of;

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub check: &'static Check,
    /// The object to look at.
    pub object: Option<ObjectRef>,
    pub evidence: String,
    /// A clause for the headline of `why`.
    pub summary: String,
    /// What the object at the end of the chain says.
    pub lead: Option<Quote>,
    /// It is the holder's own error, which ranks above whatever follows from it.
    pub is_the_holders_error: bool,
    /// The work that it stops, on its nodes and on those that wait behind it.
    pub stops: Option<Stopped>,
    pub fixes: Vec<Hint>,
    /// The nodes and pools that it is about, so that it can explain later findings on them.
    pub about: Vec<ObjectRef>,
    /// The nodes and pools whose own trouble, if they have any, is the cause of this.
    pub due_to: Vec<ObjectRef>,
    /// The evidence without what is particular to this node. Only findings that share it can become one.
    cause: Option<String>,
    /// The nodes that wait behind it.
    pub victims: Vec<String>,
    /// How many more there are than `about` and `victims` name. See [`Finding::shortened`].
    pub more_subjects: usize,
    pub more_victims: usize,
    /// A healthy cluster passes through this too, so it is no finding until it lasts.
    pub is_too_recent: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Stopped {
    Claim(ClaimId),
    /// Every claim that needs this controller.
    Controller(&'static Controller),
}

/// What a finding is about, as far as an explanation must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Theme {
    /// It repeats the node's symptoms.
    Health,
    /// It repeats why the node's pods stay.
    Pods,
    /// It repeats the verdict, or the state of a claim.
    Claims,
    /// It only says that the cordon is old.
    Age,
    /// It repeats a claim's progress.
    Progress,
    Other,
}

impl Finding {
    pub(super) fn new(
        check: &'static Check,
        object: impl Into<Option<ObjectRef>>,
        evidence: impl Into<String>,
    ) -> Self {
        let (fixes, about, due_to, cause, victims) = Default::default();
        let mut finding = Finding {
            check,
            object: object.into(),
            evidence: evidence.into(),
            summary: check.summary.to_owned(),
            lead: None,
            is_the_holders_error: false,
            stops: None,
            fixes,
            about,
            due_to,
            cause,
            victims,
            more_subjects: 0,
            more_victims: 0,
            is_too_recent: false,
        };
        let is_a_subject = |object: &ObjectRef| matches!(object.kind, Kind::Node | Kind::Pool);
        finding.about.extend(finding.object.clone().filter(is_a_subject));
        finding
    }

    pub(super) fn too_recent_if(self, is_too_recent: bool) -> Self {
        Finding { is_too_recent, ..self }
    }

    pub(super) fn summed_up_as(mut self, summary: impl Into<String>) -> Self {
        self.summary = summary.into();
        self
    }

    pub(super) fn stopping(mut self, work: Stopped) -> Self {
        self.stops = Some(work);
        self
    }

    pub(super) fn fix(mut self, hint: Hint) -> Self {
        self.fixes.push(hint);
        self
    }

    pub(super) fn fixes(mut self, hints: Vec<Hint>) -> Self {
        self.fixes.extend(hints);
        self
    }

    /// Such fixes suit one node alone, so the finding is merged with no other.
    pub(super) fn replace_fixes(&mut self, fixes: Vec<Hint>) {
        self.fixes = fixes;
        self.cause = None;
    }

    pub(super) fn on<'a>(mut self, nodes: impl IntoIterator<Item = &'a str>) -> Self {
        self.about.extend(nodes.into_iter().map(ObjectRef::node));
        self
    }

    pub(super) fn due_to(mut self, causes: impl IntoIterator<Item = ObjectRef>) -> Self {
        self.due_to.extend(causes);
        self
    }

    /// Any earlier finding on the same node or pool is its cause.
    pub(super) fn after_earlier_findings(mut self) -> Self {
        self.due_to.extend(self.about.iter().cloned());
        self
    }

    pub(super) fn blocking<'a>(mut self, victims: impl IntoIterator<Item = &'a str>) -> Self {
        self.victims.extend(victims.into_iter().map(str::to_owned));
        self
    }

    pub(super) fn caused_by(self, cause: impl Into<String>) -> Self {
        Finding { cause: Some(cause.into()), ..self }
    }

    /// Adds what a related object says to the evidence, and leads with the command that shows it.
    pub(super) fn quoting(self, fact: Option<&Fact>) -> Self {
        match fact {
            Some(fact) => self.leading_with(Quote::from(fact), fact.look.clone()),
            None => self,
        }
    }

    pub(super) fn leading_with(mut self, quote: Quote, look: Hint) -> Self {
        let path = quote.object.path();
        let kind = path.split('/').next().unwrap_or_default();
        self.evidence = format!("{}; {}: {}", self.evidence, quote.object, quote.says);
        self.cause = self.cause.map(|cause| format!("{cause}; {kind}: {}", quote.says));
        self.lead = Some(quote);
        // A command is shown once, so a bare one must not displace the same command with its advice.
        let advised =
            self.fixes.iter().find(|fix| look.purpose().is_empty() && fix.is_the_same_command(&look));
        self.fixes.insert(0, advised.cloned().unwrap_or(look));
        self
    }

    /// The evidence without the quote that [`Finding::leading_with`] has added.
    pub fn without_its_lead(&self) -> &str {
        let Some(lead) = &self.lead else { return &self.evidence };
        self.evidence.strip_suffix(&format!("; {}: {}", lead.object, lead.says)).unwrap_or(&self.evidence)
    }

    /// Equal for findings that differ only in their subjects. `None` for one that stands alone.
    pub(super) fn without_subjects(&self) -> Option<impl Hash + Eq + use<>> {
        let fixes: Vec<Hint> = self.fixes.iter().map(Hint::without_subjects).collect();
        Some((self.check.code, self.cause.clone()?, fixes))
    }

    /// One finding for this one and `others`, which differ only in their subjects.
    pub(super) fn merged(&self, others: &[Finding]) -> Finding {
        if others.is_empty() {
            return self.clone();
        }
        let cause = self.cause.as_ref().unwrap_or(&self.evidence);
        let all = || std::iter::once(self).chain(others);
        let about: Vec<_> = all().flat_map(|one| &one.about).cloned().collect();
        let fix =
            |(at, first): (usize, &Hint)| first.merged(others.iter().filter_map(|one| one.fixes.get(at)));
        Finding {
            evidence: format!("on {}; {cause}", some_of(about.iter().map(|node| &node.name))),
            fixes: self.fixes.iter().enumerate().map(fix).collect(),
            due_to: all().flat_map(|one| &one.due_to).cloned().collect(),
            victims: all().flat_map(|one| &one.victims).cloned().collect(),
            about,
            ..self.clone()
        }
    }

    /// With its lists cut to `most` names, since `why` repeats it for each node that it touches.
    pub(super) fn shortened(mut self, most: usize) -> Finding {
        self.more_subjects = self.about.len().saturating_sub(most);
        self.more_victims = self.victims.len().saturating_sub(most);
        self.about.truncate(most);
        self.due_to.truncate(most);
        self.victims.truncate(most);
        self
    }

    /// Whether a list that was read a moment before another could have made it up, and someone would act on that.
    pub fn is_doubtful(&self) -> bool {
        use super::Severity;
        use super::claims::ORPHANED_CLAIM;
        use super::maintenance::{NODE_MISSING, STALE_REQUESTOR};

        let only_sums_up_others = self.about.is_empty() && !self.due_to.is_empty();
        let is_an_orphan = [&ORPHANED_CLAIM, &STALE_REQUESTOR, &NODE_MISSING]
            .iter()
            .any(|check| check.code == self.check.code);
        is_an_orphan || (self.check.severity == Severity::Critical && !only_sums_up_others)
    }

    pub fn is_a_threat(&self) -> bool {
        self.check.code == super::claims::CORDON_AT_RISK.code
    }

    pub fn theme(&self) -> Theme {
        match self.check.code {
            "node-unwell" | "node-unusable" => Theme::Health,
            "drain-blocked" | "drain-would-block" => Theme::Pods,
            "orphaned-claim" | "cordon-lost" | "pause-lost" => Theme::Claims,
            "long-cordon" => Theme::Age,
            "claim-stalled" => Theme::Progress,
            _ => Theme::Other,
        }
    }

    pub fn is(&self, check: &Check) -> bool {
        self.check.code == check.code
    }

    /// The nodes and pools whose `why` shows it.
    pub(super) fn touched(&self) -> impl Iterator<Item = ObjectRef> {
        let victims = self.victims.iter().map(|name| ObjectRef::node(name));
        self.about.iter().chain(&self.due_to).cloned().chain(victims)
    }
}

pub(super) fn names<'a>(nodes: &[&'a Node]) -> impl Iterator<Item = &'a str> {
    nodes.iter().map(|node| node.name())
}

pub(super) fn references(nodes: &[&Node]) -> Vec<ObjectRef> {
    nodes.iter().map(|node| node.meta.reference()).collect()
}
