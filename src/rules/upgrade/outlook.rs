//! What lies ahead of a node's upgrade, and what keeps it from the next state.

use super::{Driver, Pass, State, Unfit};
use crate::rules::controller::Liveness;
use crate::snapshot::{Gap, Node, View};

pub(crate) struct Outlook {
    /// The states to come, if nothing fails.
    pub ahead: Vec<State>,
    pub blocked_by: Option<String>,
}

impl Outlook {
    /// `None` if the driver has nothing to do on the node.
    pub fn of<'a>(driver: Driver, node: &'a Node, view: &View<'a>) -> Option<Self> {
        let look = |pass: Pass| {
            let blocked_by = obstacle(&pass);
            Ok::<_, Unfit>(Outlook {
                ahead: pass.route()?.iter().map(|edge| edge.to).collect(),
                blocked_by: blocked_by?,
            })
        };
        let outlook = Pass::of(driver, node, view).and_then(look);
        let outlook =
            outlook.unwrap_or_else(|why| Outlook { ahead: Vec::new(), blocked_by: Some(why.to_string()) });
        let is_idle =
            driver.state(node).is_at_rest() && outlook.ahead.iter().all(|state| *state == State::Done);
        (!is_idle).then_some(outlook)
    }
}

fn obstacle(pass: &Pass) -> Result<Option<String>, Gap> {
    let controller = pass.driver.controller();
    Ok(Some(match (pass.way_out()?, pass.choose()?.waits_for) {
        _ if !pass.policy.auto_upgrade => format!("autoUpgrade is off in {}", pass.policy.object),
        (Some(edge), _) => format!("no controller leaves this state; step --to {} does", edge.to),
        (_, Some(check)) if pass.state == State::Failed && pass.dead_end()?.is_some() => {
            format!("{}, and no controller retries a failed upgrade", check.with_countdown())
        }
        (_, Some(check)) => check.with_countdown(),
        _ if controller.is_gone(pass.view) == Ok(true) => format!("{} is uninstalled", controller.name),
        _ if matches!(controller.liveness(pass.view), Liveness::Down(_)) => {
            format!("{} is not running", controller.name)
        }
        _ => return Ok(None),
    }))
}
