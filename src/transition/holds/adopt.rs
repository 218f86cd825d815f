//! Turns a person's cordon, an unknown program's, or another holder's hold into the caller's hold.

use super::Caller;
use crate::claim::hold::Takeover;
use crate::claim::{ClaimId, Hold, Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::{Draft, Hint};
use crate::snapshot::{Kind, Pool};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop};

/// What `--adopt` names, and is still there to adopt.
#[derive(Default)]
pub(super) struct Adoption {
    pub holds: Vec<Hold>,
    /// The claim of whoever set the bit.
    writer: Option<ClaimId>,
}

impl Adoption {
    pub fn of(ids: &[String], assessment: &Assessment, caller: &Caller) -> Flow<Self> {
        let (subject, mut adoption) = (assessment.subject, Adoption::default());
        let name = subject.reference().argument();
        let refuse = |why: String| {
            let hint = Hint::why(&subject.reference()).to("to see its claims");
            Err(Stop::refused(Report::new(why).hint(hint)))
        };
        let has_co_owners = subject.bit().writer.as_ref().is_some_and(|writer| !writer.co_owners.is_empty());
        let earlier_writer = assessment.unknown_earlier_writer();
        let is_a_rerun = assessment.ledger.held_by(caller.holder()).is_some();
        for id in ids.iter().filter(|id| **id != caller.claim().to_string()) {
            let claim = assessment.holders().chain(&earlier_writer).find(|claim| claim.id.to_string() == *id);
            match claim.map(|claim| &claim.id) {
                None if is_a_rerun => {}
                None => return refuse(format!("{name} has no claim {id} to adopt")),
                Some(ClaimId::Hold(holder)) => {
                    adoption.holds.extend(assessment.ledger.held_by(holder).cloned())
                }
                Some(ClaimId::Program(_)) => {
                    return refuse(format!(
                        "{id} is a known program's claim, which only that program ends; leave out --adopt to hold {name} beside it"
                    ));
                }
                Some(_) if has_co_owners => {
                    return refuse(format!(
                        "several writers own the cordon of {name}, so it cannot be adopted; leave out --adopt to hold it beside them"
                    ));
                }
                Some(writer) => adoption.writer = Some(writer.clone()),
            }
        }
        Ok(adoption)
    }

    pub fn ids(&self) -> Vec<ClaimId> {
        self.holds.iter().map(Hold::id).chain(self.writer.clone()).collect()
    }

    pub fn change(&self, ledger: &mut Ledger, subject: Subject) {
        ledger.holds.retain(|hold| !self.holds.contains(hold));
        if let Some(claim) = &self.writer {
            ledger.takeover = Some(Takeover {
                writer: subject.bit().manager().unwrap_or_default().to_owned(),
                set_at: subject.set_at(),
                from: vec![claim.to_string()],
                unknown: Default::default(),
            });
        }
    }

    /// A pool that an adopted hold has paused for this node must be released with the new hold.
    pub fn take_the_pools_too(&self, node: &str, heir: &Hold, cx: &Context) -> Flow<()> {
        for old in &self.holds {
            for pool in cx.view.optional(|| cx.view.all::<Pool>(Kind::Pool)).items {
                apply(pass_on(pool, node, &old.holder, heir))?;
            }
        }
        Ok(())
    }
}

fn pass_on(pool: &Pool, node: &str, from: &str, heir: &Hold) -> Draft {
    let mut ledger = Ledger::of(&pool.meta).unwrap_or_default();
    let old = ledger.holds.iter_mut().find(|hold| !hold.released && hold.holder == from);
    if !old.is_some_and(|hold| hold.nodes.remove(node)) {
        return Draft::default();
    }
    ledger.holds.retain(|hold| !(hold.only_for_nodes && hold.nodes.is_empty()));
    match ledger.holds.iter_mut().find(|hold| hold.holder == heir.holder) {
        Some(own) => drop(own.nodes.insert(node.to_owned())),
        None => ledger.holds.push(Hold {
            nodes: [node.to_owned()].into(),
            only_for_nodes: true,
            keep_node: false,
            ..heir.clone()
        }),
    }
    let summary = format!("move {node} from hold/{from} to {}", heir.id());
    ledger.store(&pool.meta).worded(&summary).because("the pool stays paused for the node")
}
