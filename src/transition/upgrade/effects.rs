//! Turns the effects of an edge of the state table into changes.

use crate::claim::{Claim, SetTheCordon};
use crate::diagnose::{Assessment, Author};
use crate::plan::{Draft, FIELD_MANAGER};
use crate::programs::known_requestor::KnownRequestor;
use crate::rules::maintenance::{self, SHARED_PREFIX};
use crate::rules::upgrade::{Driver, Edge, Mark, Pass, SideEffect, State};
use crate::snapshot::{Maintenance, Node};
use crate::transition::holds::{Settlement, require_readable, settle};
use crate::transition::keep_cordon::keep_for_others;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::unwell::{guard_the_handover, guard_the_operators_uncordon, guard_the_return};
use crate::transition::{Caller, Report, Stop};

/// Whether the cordon is this upgrade's own, so that no record is needed to protect it.
fn is_own(assessment: &Assessment, driver: Driver) -> bool {
    let id = driver.claim_id();
    let accounts =
        assessment.claims.iter().any(|claim| claim.id == id && claim.set_the_cordon != SetTheCordon::No);
    let is_alone = assessment.holders().all(|claim| claim.id == id)
        && !assessment.claims.iter().any(|claim| claim.explains_the_bit());
    let bit = assessment.subject.bit();
    let could_be = bit.written_by(driver.manager()) || bit.written_by(FIELD_MANAGER);
    assessment.author == Author::Actor && !assessment.ledger.is_held() && (accounts || (is_alone && could_be))
}

pub(super) fn record_foreign_cordon(driver: Driver, node: &Node, cx: &mut Context) -> Flow<Draft> {
    if !node.bit.on || is_own(&cx.assess(&node.meta.reference())?, driver) {
        return Ok(Draft::default());
    }
    Ok(driver
        .set(Mark::WasCordoned, node)
        .because("the cordon is someone else's, and must outlast the upgrade"))
}

/// The upgrade is done with the cordon: lift it, or leave it to whoever else holds the node.
pub(super) fn leave_the_node(driver: Driver, node: &Node, caller: &Caller, cx: &mut Context) -> Flow<Draft> {
    if !node.bit.on {
        return Ok(Draft::default());
    }
    let assessment = cx.assess(&node.meta.reference())?;
    require_readable(&assessment)?;
    // Another program's cordon is for that program to lift, or for reset.
    let controllers = [Driver::Gpu.controller(), Driver::Ofed.controller(), &maintenance::OPERATOR];
    let is_an_upgrades = |claim: &Claim| claim.controller.is_some_and(|own| controllers.contains(&own));
    let set_by_an_upgrade =
        assessment.claims.iter().any(|claim| claim.explains_the_bit() && is_an_upgrades(claim))
            || node.bit.written_by(driver.manager())
            || node.bit.written_by(FIELD_MANAGER);
    let is_a_programs =
        assessment.author == Author::Holds || (assessment.author == Author::Actor && set_by_an_upgrade);
    // A hold may arrive just as we reset the upgrade's record. So we settle a held node too, which
    // sets that record again.
    if !assessment.ledger.is_held() && !is_a_programs {
        return Ok(Draft::default());
    }
    let settled = settle(&assessment, &[driver.claim_id()], caller, cx.view);
    match settled.how {
        Settlement::Unknown(gap) => Err(Stop::refused(Report::cannot_tell(
            &format!("whether anyone else holds {}", node.name()),
            &gap,
        ))),
        Settlement::Lift => guard_the_return(node, caller, cx).map(|()| settled.draft),
        Settlement::HandOver(_) => guard_the_handover(node, caller, cx).map(|()| settled.draft),
        _ => Ok(settled.draft),
    }
}

fn request_maintenance(pass: &Pass, cx: &mut Context) -> Flow<Draft> {
    let (Some(requestor), node) = (&pass.requestor, pass.node.name()) else { return Ok(Draft::default()) };
    let Some(id) = &requestor.id else {
        return Err(Stop::refused(Report::new(
            "the network operator is in requestor mode, but its Deployment gives no requestor id",
        )));
    };
    Ok(match pass.maintenance()? {
        Some(found) if requestor.prefix == SHARED_PREFIX => {
            found.join(id).because("the node's NodeMaintenance is shared")
        }
        Some(_) => Draft::default(),
        None => {
            let mut new = maintenance::new(&requestor.namespace, &requestor.prefix, node, id);
            // The operator would take the cordon of an attempt in place for an admin's, and leave it on.
            if pass.node.bit.on && is_own(&cx.assess(&pass.node.meta.reference())?, pass.driver) {
                new.meta.annotations.set(maintenance::RECORD, Some("false"));
            }
            let new = Maintenance {
                drain: Some(pass.policy.drain_spec(pass.driver)),
                wait: pass.policy.jobs.clone(),
                ..new
            };
            Draft::default().create(new).because("the operator is in requestor mode")
        }
    })
}

/// Unlike upstream, this comes before the state label moves, so a release that fails is tried again.
pub(super) fn release_maintenance(node: &Node, caller: &Caller, cx: &mut Context) -> Flow<()> {
    let view = cx.view;
    let is_ours = |id: &str| KnownRequestor::of(id, view) == Some(KnownRequestor::DriverUpgrade);
    for found in maintenance::on_node(node.name(), view).complete()? {
        let release = found.leave(is_ours).because("the upgrade no longer needs the maintenance");
        if !release.is_empty() && found.ends_without(is_ours) {
            let assessment = cx.assess(&node.meta.reference())?;
            guard_the_operators_uncordon(&assessment, caller, cx)?;
            apply(keep_for_others(&assessment, found, caller, view))?;
        }
        apply(release)?;
    }
    Ok(())
}

/// The edge's changes but for evictions, with the node's one patch last.
pub(super) fn changes(edge: &Edge, pass: &Pass, caller: &Caller, cx: &mut Context) -> Flow<Draft> {
    let (driver, node) = (pass.driver, pass.node);
    if edge.to == State::Uncordon {
        guard_the_operators_uncordon(&cx.assess(&node.meta.reference())?, caller, cx)?;
    }
    let mut draft = driver.move_to(edge.to, node);
    for effect in edge.effects {
        let change = match *effect {
            SideEffect::RecordCordon if node.bit.on => {
                driver.set(Mark::WasCordoned, node).because("the node is cordoned already")
            }
            SideEffect::RecordForeignCordon => record_foreign_cordon(driver, node, cx)?,
            SideEffect::Cordon => Draft::default()
                .bit(&node.meta, &node.bit, true)
                .because("the driver is about to be replaced"),
            SideEffect::Uncordon => leave_the_node(driver, node, caller, cx)?,
            // A cordon that a step set is no stranger's, whatever an older record says.
            SideEffect::LeaveCordon
                if node.bit.written_by(FIELD_MANAGER)
                    || cx.assess(&node.meta.reference())?.author == Author::Holds =>
            {
                leave_the_node(driver, node, caller, cx)?
            }
            SideEffect::Clear(mark) => driver.clear(&[mark], node).because("the upgrade is past it"),
            SideEffect::Set(mark) => driver.set(mark, node),
            SideEffect::StartTimer(mark) if pass.is_timed(mark) && !driver.has(mark, node) => {
                let now = cx.view.now().as_second().to_string();
                Draft::default()
                    .annotation(&node.meta, driver.key(mark), Some(&now))
                    .because("the timeout counts from now")
            }
            SideEffect::DeleteDriverPod => {
                pass.pod.map(|pod| Draft::default().delete(&pod.meta)).unwrap_or_default()
            }
            SideEffect::RequestMaintenance => request_maintenance(pass, cx)?,
            SideEffect::ReleaseMaintenance => {
                release_maintenance(node, caller, cx).map(|()| Draft::default())?
            }
            SideEffect::RecordCordon
            | SideEffect::LeaveCordon
            | SideEffect::StartTimer(_)
            | SideEffect::EvictGpuPods
            | SideEffect::DrainNode => continue,
        };
        draft = draft.and(change);
    }
    Ok(draft.ending_with(&node.meta.reference()))
}
