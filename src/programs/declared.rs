//! The programs that only leave marks: the built-in ones, and those that a cluster declares.

use std::sync::LazyLock;

use super::autoscalers::OPT_OUTS;
use crate::claim::manager::WriterKind;
use crate::claim::{
    Actor, ActorContext, Caution, Claim, ClaimId, Claimant, Drains, Ends, Footprint, NeedsCordon,
    Observation, Program, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::Hint;
use crate::rules::drain::Evictions;
use crate::snapshot::{Config, Declaration, DeclaredMark, Gap, Node, Pod, View, WhenDone};
use crate::words::{duration, fits};

/// A test sees to it that the file parses.
pub(super) static BUILT_IN: LazyLock<Config> =
    LazyLock::new(|| Config::parse_built_in(include_str!("built_in.yaml")).unwrap_or_default());

// Drainers name their settings after the flags of `kubectl drain`.
pub(crate) const EVICTS_LOCAL_DATA: &str = "DELETE_LOCAL_DATA";
pub(crate) const EVICTS_EMPTY_DIRS: &str = "DELETE_EMPTYDIR_DATA";
pub(crate) const IGNORES_DAEMON_SETS: &str = "IGNORE_DAEMON_SETS";

pub(super) struct Declared;

/// A cluster's own entry replaces a built-in one with the same claim id.
pub(crate) fn declarations(config: &Config) -> impl Iterator<Item = &Declaration> {
    let is_replaced = |built_in: &Declaration| {
        built_in.id.is_none() && config.programs.iter().any(|own| own.name == built_in.name)
    };
    BUILT_IN.programs.iter().filter(move |built_in| !is_replaced(built_in)).chain(&config.programs)
}

/// An id such as `skyhook` stands for each `skyhook/NAME` too.
pub(crate) fn declarations_of<'a>(id: &ClaimId, config: &'a Config) -> Vec<&'a Declaration> {
    let id = id.to_string();
    let is_its = |program: &&Declaration| {
        let own = program.claim_id().to_string();
        id.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    declarations(config).filter(is_its).collect()
}

/// Whether the configuration accounts for the label, annotation or condition of this name.
pub(super) fn explains(name: &str, config: &Config) -> bool {
    let is_its_own = |program: &Declaration| {
        let mut marks = program.holds_while.iter().chain(&program.manages).chain(&program.unfit_while);
        marks.any(|mark| mark.names(name)) || program.reason_from.as_deref() == Some(name)
    };
    is_harmless(name, config) || declarations(config).any(is_its_own)
}

/// Whether the configuration calls the label, annotation, taint or condition of this name harmless.
pub(crate) fn is_harmless(name: &str, config: &Config) -> bool {
    let mut patterns = [&*BUILT_IN, config]
        .into_iter()
        .flat_map(|one| one.harmless_keys.iter().chain(&one.harmless_conditions));
    patterns.any(|pattern| fits(pattern, name))
}

impl Declaration {
    pub(crate) fn claim_id(&self) -> ClaimId {
        ClaimId::Program(self.id.clone().unwrap_or_else(|| format!("program/{}", self.name)).into())
    }

    /// The node's cordon was written under one of its names.
    fn wrote(&self, node: &Node) -> bool {
        node.bit.written_by(&self.name) || self.writers.iter().any(|writer| node.bit.written_by(writer))
    }

    /// It has marks to show for itself, or says what its bare cordon means.
    fn makes_claims(&self) -> bool {
        !self.holds_while.is_empty()
            || !self.writers.is_empty()
            || self.when_done != WhenDone::Unverified
            || self.contact.is_some()
    }

    fn claim(&self, node: &Node) -> Option<Claim> {
        let (wrote, mark) = (self.wrote(node), self.holds_while.iter().find_map(|mark| mark.on(node)));
        // Many write as `kubectl` or `manager`, so without a mark such a name is not this program's.
        let is_by_name =
            wrote && WriterKind::of(node.bit.manager()) == WriterKind::Program && self.makes_claims();
        if mark.is_none() && !is_by_name {
            return None;
        }
        let needs_cordon =
            if self.works_by_taint && !wrote { NeedsCordon::Never } else { NeedsCordon::WhileOn };
        let lasts = self.needs_a_person || mark.is_none();
        let claimant = Claimant::new(
            self.claim_id(),
            needs_cordon,
            if lasts { Ends::ByAPerson } else { Ends::ByItself },
        );
        let mut claim = match mark {
            Some(mark) => {
                let claim = match &self.description {
                    Some(doing) => claimant.active(format!("{doing}: {}", mark.what)),
                    None => claimant.active(format!("the node has its {}", mark.what)),
                };
                let drains = if self.drains { Drains::ByItsOwnRules } else { Drains::No };
                let by_hand = mark
                    .removal
                    .iter()
                    .map(|words| {
                        Hint::kubectl(words.iter().map(String::as_str))
                            .to(format!("once you know that {} is done with the node", self.name))
                    })
                    .collect();
                let since = mark.since.or(node.meta.deletion_timestamp);
                Claim { since, drains, by_hand, found_bit_on: !wrote, ..claim.set_it_if(wrote) }
            }
            None => self.without_a_mark(claimant, node.bit.manager().unwrap_or_default()),
        };
        claim.reason = self.reason_from.as_ref().and_then(|key| node.meta.value(key)).map(str::to_owned);
        claim.evidence.extend(claim.reason.iter().map(|reason| format!("; its reason is \"{reason}\"")));
        claim.evidence.extend(self.contact.iter().map(|contact| format!("; ask {contact}")));
        Some(claim)
    }

    fn without_a_mark(&self, claimant: Claimant, writer: &str) -> Claim {
        let unknown = format!("{writer} set the cordon; it may or may not still want it");
        let claim = match self.when_done {
            WhenDone::Orphaned => {
                let evidence = format!(
                    "{writer} set the cordon; none of its marks is left, which is declared to mean that it is done"
                );
                return Claim {
                    may_mark_late: true,
                    ..claimant.orphaned(evidence).set_it(SetTheCordon::ByName)
                };
            }
            WhenDone::Active if self.holds_while.is_empty() && self.needs_a_person => {
                claimant.active(format!("{writer} set the cordon; it does not come back to lift one"))
            }
            WhenDone::Active => claimant.active(unknown),
            WhenDone::Unverified => claimant.unverified(unknown),
        };
        Claim { drains: Drains::Perhaps, ..claim.set_it(SetTheCordon::Yes) }
    }

    fn uncordoner(&self, node: &Node, claims: &[Claim]) -> Option<Uncordoner> {
        if !self.uncordons && !self.may_uncordon {
            return None;
        }
        let id = self.claim_id();
        let claim = claims.iter().find(|claim| claim.id == id && !claim.is_orphaned());
        let stage = if claim.is_some_and(Claim::holds_the_bit) { Stage::AtWork } else { Stage::Idle };
        // With no mark left it has finished, or has forgotten the node.
        let is_under_way = self.holds_while.iter().any(|mark| mark.on(node).is_some());
        let will_uncordon = self.uncordons && is_under_way;
        let uncordoner = Uncordoner {
            lifts: will_uncordon,
            will_uncordon,
            ..Uncordoner::cannot_be_told(id, stage, &self.name)
        };
        match claim {
            Some(_) => Some(uncordoner),
            None if self.manages.iter().any(|mark| mark.on(node).is_some()) => Some(Uncordoner {
                name: Some(self.name.clone()),
                when: "the next time that it works on the node",
                ..uncordoner
            }),
            None => None,
        }
    }

    fn caution(&self, node: &Node) -> Option<String> {
        let mark = self.unfit_while.iter().find_map(|mark| mark.on(node))?;
        Some(match &self.description {
            Some(description) if self.holds_while.is_empty() => description.clone(),
            _ => format!("it has the {} of {}", mark.what, self.name),
        })
    }
}

fn opt_out(pod: &Pod, wanted: &str, view: &View) -> Option<String> {
    if DeclaredMark::annotation_among(wanted, &pod.meta.annotations).is_some() {
        return Some(format!("it has the annotation {wanted}"));
    }
    let key = wanted.strip_suffix("=true")?;
    let value = pod.meta.annotation(key)?;
    let lasts = duration(value).ok().filter(|lasts| lasts.is_positive())?;
    let end = pod.start_time.and_then(|start| start.checked_add(lasts).ok());
    let until = end.map(|end| format!(", until {}", end.strftime("%Y-%m-%d %H:%M UTC"))).unwrap_or_default();
    end.is_none_or(|end| view.now() < end).then(|| format!("it has the annotation {key}={value}{until}"))
}

impl Program for Declared {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &OPT_OUTS,
            env: &[EVICTS_LOCAL_DATA, EVICTS_EMPTY_DIRS, IGNORES_DAEMON_SETS],
            controller: None,
        }
    }
}

impl Actor<Node> for Declared {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        declarations(cx.view.config()).filter_map(|program| program.claim(node)).collect()
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        declarations(cx.view.config()).filter_map(|program| program.uncordoner(node, claims)).collect()
    }

    fn evictions<'a>(&self, node: &'a Node, claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let program = declarations(view.config()).find(|program| program.claim_id() == claim.id)?;
        if !node.bit.on && !program.works_by_taint {
            return None;
        }
        let mut evictions = Evictions::of_all(node.name(), view);
        for pod in evictions.pods.clone().into_iter().filter(|pod| !pod.is_finished()) {
            let found = program.waits_for_pods.iter().find_map(|wanted| opt_out(pod, wanted, view));
            evictions.forbidden.extend(found.map(|why| (pod, why)));
        }
        Some(evictions)
    }

    /// Of its marks, only a condition is written with the status, and that has a time.
    fn observe(&self, _node: &Node, claim: &Claim, _view: &View) -> Vec<Observation> {
        if claim.since.is_none() { vec![Observation::UndatedMark] } else { Vec::new() }
    }

    fn cautions(&self, node: &Node, view: &View) -> Result<Vec<Caution>, Gap> {
        let texts = declarations(view.config()).filter_map(|program| program.caution(node));
        Ok(texts.map(|text| Caution::on(&node.meta, text)).collect())
    }
}
