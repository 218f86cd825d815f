//! Driving a driver upgrade by hand.

mod dead_end;
mod effects;
mod retry;
mod skip;
mod step;
mod unskip;

pub(crate) use retry::{Remedy, Retry};
pub(crate) use skip::Skip;
pub(crate) use step::{Goal, Step};
pub(crate) use unskip::Unskip;

use super::turn::{Context, Flow};
use super::{Ending, Report, Stop};
use crate::plan::{Hint, WarningCode};
use crate::rules::controller::Liveness;
use crate::rules::upgrade::{Driver, Policy, State, Unfit, driver_pod};
use crate::snapshot::{Node, View};

/// The drivers that have a state or a pod on the node.
fn drivers_on(node: &Node, view: &View) -> Flow<Vec<Driver>> {
    let has = |driver: Driver| {
        Ok(driver.state(node) != State::Unlabelled || driver_pod(driver, node.name(), view)?.is_some())
    };
    let found: Vec<Flow<bool>> = Driver::ALL.into_iter().map(has).collect();
    let mut drivers = Vec::new();
    for (driver, found) in Driver::ALL.into_iter().zip(found) {
        drivers.extend(found?.then_some(driver));
    }
    if drivers.is_empty() {
        return Err(Stop::refused(Report::new(format!(
            "{} has no GPU or OFED driver pod, and no upgrade state",
            node.name()
        ))));
    }
    Ok(drivers)
}

/// `--driver` is needed only where both apply.
pub(super) fn choose_driver(given: Option<Driver>, node: &Node, view: &View) -> Flow<Driver> {
    match given.map_or_else(|| drivers_on(node, view), |driver| Ok(vec![driver]))?[..] {
        [only] => Ok(only),
        _ => {
            let report = Report::new(format!(
                "{} has both drivers; say which with --driver gpu or --driver ofed",
                node.name()
            ));
            Err(Stop::end(Ending::Usage, report))
        }
    }
}

fn unfit(driver: Driver, node: &Node, why: Unfit) -> Stop {
    let what = format!("the {} of {}", driver.title(), node.name());
    Stop::refused(match why {
        Unfit::Unread(gap) => Report::cannot_tell(&format!("where {what} stands"), &gap),
        Unfit::NoPodDeletion(ref object) | Unfit::NoRevision(ref object) => {
            Report::new(format!("{what} cannot move: {why}")).hint(Hint::describe(object))
        }
        why => Report::new(format!("{what} cannot move: {why}")),
    })
}

fn auto_upgrade_is_off(policy: &Policy, consequence: &str) -> Stop {
    let report = Report::new(format!("autoUpgrade is off in {}, so {consequence}", policy.object));
    Stop::refused(report.hint(Hint::describe(&policy.object).to("to see the policy")))
}

/// A live controller works on the node too, and with autoUpgrade off it strips the state label.
fn mind_the_controller(driver: Driver, policy: &Policy, cx: &mut Context) -> Flow<()> {
    let name = driver.controller().name;
    match (driver.controller().liveness(cx.view), policy.auto_upgrade) {
        (Liveness::Alive, false) => {
            return Err(auto_upgrade_is_off(policy, &format!("{name} would undo the step at once")));
        }
        (Liveness::Alive, true) => cx.warn(
            WarningCode::ControllerMayInterfere,
            format!("{name} is running, and may move the node at the same time"),
        ),
        (_, false) => cx.warn(
            WarningCode::ControllerMayInterfere,
            format!(
                "autoUpgrade is off in {}: once {name} runs, it strips the state and leaves the cordon",
                policy.object
            ),
        ),
        (_, true) => {}
    }
    Ok(())
}
