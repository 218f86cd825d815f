//! A hold does not stop a pool's update that has begun, nor one that its controller is about to begin.

use crate::plan::WarningCode;
use crate::rules::pool::{
    ControllerPass, DESIRED_CONFIG, DrainRequest, awaits_its_uncordon, pool_of, request,
};
use crate::snapshot::{Node, Pool, View};
use crate::transition::turn::{Context, Flow};
use crate::transition::{Report, Stop};

pub(super) fn is_choosing(pool: &Pool) -> String {
    format!(
        "the controller of {} is choosing nodes for {} from an earlier read",
        pool.meta.reference(),
        pool.target_config
    )
}

fn reboot_is_to_come(node: &Node) -> bool {
    awaits_its_uncordon(node) && request(node) != Some(DrainRequest::Uncordon { done: false })
}

/// The node's pool, if the node has yet to get its config.
fn pending_pool<'a>(node: &Node, view: &View<'a>) -> Option<&'a Pool> {
    let config = node.meta.annotation(DESIRED_CONFIG)?;
    view.optional(|| pool_of(node, view)).found().filter(|pool| pool.target_config != config)
}

/// Waits until it is known whether the node is updated next. With `exclusive`, also for that update.
pub(super) fn await_updates(node: &Node, exclusive: bool, cx: &mut Context) -> Flow<()> {
    let (name, subject) = (node.name(), node.meta.reference());
    if let Some(pool) = pending_pool(node, cx.view) {
        let words =
            |name: &str| format!("{}, so {name} may still begin an update, and reboot", is_choosing(pool));
        match ControllerPass::over(pool, cx.view) {
            ControllerPass::UnderWay => return Err(Stop::wait(Report::new(words(name)))),
            ControllerPass::Perhaps => cx.warn_about(WarningCode::Disruption, &subject, words),
            ControllerPass::None => {}
        }
    }
    if exclusive && reboot_is_to_come(node) {
        return Err(Stop::wait(Report::new(format!("its pool has begun to update {name}"))));
    }
    if reboot_is_to_come(node) {
        cx.warn_about(WarningCode::Disruption, &subject, |name| {
            format!("its pool has begun to update {name}, so expect a reboot, which a hold does not stop; --exclusive waits for it")
        });
    }
    Ok(())
}
