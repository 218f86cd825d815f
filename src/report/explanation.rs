//! Everything that is known about why one node or pool is as it is.

use schemars::JsonSchema;
use serde::Serialize;

use super::{FindingItem, Item, NextStep, Shell, SubjectItem};
use crate::claim::{ClaimId, Subject};
use crate::diagnose::{Assessment, Code, Diagnosis, Moment, timeline};
use crate::plan::{Hint, HintKind, Write};
use crate::rules::controller::Liveness;
use crate::rules::upgrade::{Driver, Pass, State, Unfit};
use crate::snapshot::{Kind, Node, View};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Explanation {
    #[serde(flatten)]
    pub subject: SubjectItem,
    /// The answer in a sentence or two.
    pub summary: String,
    /// What was looked at and has no claim.
    pub checked: Vec<String>,
    /// What the evidence cannot show.
    pub caveats: Vec<String>,
    /// What `reset` would do about markers that belong to no claim.
    pub leftovers: Vec<String>,
    pub routes: Vec<RouteItem>,
    pub findings: Vec<FindingItem>,
    pub timeline: Vec<Moment>,
    pub next: Vec<NextStep>,
}

/// Where one driver's upgrade is on its way.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RouteItem {
    pub driver: Driver,
    pub state: String,
    /// The states to come, if nothing fails.
    pub ahead: Vec<&'static str>,
    /// What keeps it from the next.
    pub blocked_by: Option<String>,
}

impl Item for Explanation {
    const LIST: &'static str = "ExplanationList";

    fn name(&self) -> Option<String> {
        self.subject.name()
    }
}

impl RouteItem {
    /// `None` if the driver has nothing to do on the node.
    fn of<'a>(driver: Driver, node: &'a Node, view: &View<'a>) -> Option<Self> {
        let state = driver.state(node);
        let look = |pass: Pass| {
            let dead_end = pass
                .way_out()?
                .map(|edge| format!("no controller leaves this state; step --to {} does", edge.to));
            let off =
                (!pass.policy.auto_upgrade).then(|| format!("autoUpgrade is off in {}", pass.policy.object));
            let waits_for =
                pass.choose()?.waits_for.map(|check| check.with_countdown()).map(|what| match state {
                    State::Failed => format!("{what}, and no controller retries a failed upgrade"),
                    _ => what,
                });
            let controller = driver.controller();
            let absent = || match controller.liveness(view) {
                _ if controller.is_gone(view) == Ok(true) => {
                    Some(format!("{} is uninstalled", controller.name()))
                }
                Liveness::Down(_) => Some(format!("{} is not running", controller.name())),
                _ => None,
            };
            Ok::<_, Unfit>((pass.route()?, off.or(dead_end).or(waits_for).or_else(absent)))
        };
        let (route, blocked_by) = match Pass::of(driver, node, view).and_then(look) {
            Ok((route, _)) if state.is_at_rest() && route.iter().all(|edge| edge.to == State::Done) => {
                return None;
            }
            Ok(found) => found,
            Err(_) if state.is_at_rest() => return None,
            Err(why) => (Vec::new(), Some(why.to_string())),
        };
        let state = node.meta.label(driver.state_label()).unwrap_or(state.name()).to_owned();
        Some(RouteItem {
            driver,
            state,
            ahead: route.iter().map(|edge| edge.to.name()).collect(),
            blocked_by,
        })
    }
}

fn checked(assessment: &Assessment) -> Vec<String> {
    type Test = fn(&ClaimId) -> bool;
    const ON_NODES: [(&str, Test, &[Kind]); 3] = [
        ("NodeMaintenance", |id| matches!(id, ClaimId::Maintenance { .. }), &[Kind::Maintenance]),
        ("Skyhook", |id| matches!(id, ClaimId::Skyhook(_)), &[]),
        ("holds", ClaimId::is_hold, &[]),
    ];
    const ON_POOLS: [(&str, Test, &[Kind]); 3] = [
        ("the maintenance operator", |id| *id == ClaimId::MaintenanceOperator, &[Kind::Maintenance]),
        ("SR-IOV", |id| *id == ClaimId::Sriov, &[Kind::Node]),
        ("holds", ClaimId::is_hold, &[]),
    ];
    let has = |test: &dyn Fn(&ClaimId) -> bool| assessment.claims.iter().any(|claim| test(&claim.id));
    let upgrades = assessment
        .subject
        .node()
        .into_iter()
        .flat_map(|node| Driver::ALL.map(|driver| (driver, driver.state(node))));
    let upgrades = upgrades.filter(|(driver, state)| {
        *state != State::Unlabelled && !has(&|id| *id == ClaimId::Upgrade(*driver))
    });
    let was_read = |kinds: &[Kind]| assessment.gaps.iter().all(|gap| !kinds.contains(&gap.kind));
    let others = assessment
        .subject
        .pick(ON_NODES, ON_POOLS)
        .into_iter()
        .filter(|(_, test, kinds)| !has(test) && was_read(kinds));
    upgrades
        .map(|(driver, state)| format!("{} ({state})", driver.title()))
        .chain(others.map(|(name, ..)| name.to_owned()))
        .collect()
}

impl Explanation {
    pub fn of<'a>(subject: Subject<'a>, shell: &Shell, view: &View<'a>) -> Self {
        let assessment = Assessment::of(subject, view);
        let mut diagnosis = Diagnosis::around(subject, view);
        // The claims and the leftovers above say these already.
        let is_said = |finding: &crate::diagnose::Finding| {
            matches!(
                finding.code,
                Code::OrphanedClaim | Code::StaleMarker | Code::CordonLost | Code::PauseLost
            ) && finding.object == Some(subject.reference())
        };
        diagnosis.groups.iter_mut().for_each(|group| group.retain(|finding| !is_said(finding)));
        let itself = Hint::why(&subject.reference());
        let fixes: Vec<&Hint> = diagnosis
            .groups
            .iter()
            .flat_map(crate::diagnose::remedies)
            .filter(|hint| **hint != itself)
            .collect();
        let own = assessment.next_commands(view);
        let is_worth_saying = |hint: &&Hint| fixes.is_empty() || hint.kind != HintKind::Wait;
        let leftovers = assessment.leftovers(view);
        let routes = |node| {
            view.optional(|| {
                Driver::ALL.into_iter().filter_map(|driver| RouteItem::of(driver, node, view)).collect()
            })
        };
        Explanation {
            subject: SubjectItem::of(&assessment, view),
            summary: assessment.headline(view),
            checked: checked(&assessment),
            caveats: assessment.caveats(view),
            leftovers: leftovers
                .writes()
                .iter()
                .flat_map(Write::lines)
                .map(|(change, why)| format!("{change} ({why})"))
                .collect(),
            routes: subject.node().map(routes).unwrap_or_default(),
            timeline: timeline(&assessment, view),
            next: shell.steps(own.iter().filter(is_worth_saying).chain(fixes.iter().copied())),
            findings: FindingItem::all(&diagnosis, shell),
        }
    }
}
