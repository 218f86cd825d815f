//! Signs that a node is not fit for work, even though nobody holds it.

use crate::programs::driver_manager::paused_operands;
use crate::programs::markers::platform_mark;
use crate::rules::upgrade::{Driver, State, driver_pod, validators};
use crate::snapshot::{Gap, Node, View};

/// Orphaned does not mean healthy, and cordoning a cordoned node leaves no trace.
pub(crate) fn cautions(node: &Node, view: &View) -> Result<Vec<String>, Gap> {
    let [gpu, ofed] = Driver::ALL.map(|driver| driver_pod(driver, node.name(), view));
    let validators = validators(node.name(), view);
    let mut cautions = Vec::new();
    if !node.is_ready() {
        cautions.push("it is not Ready".to_owned());
    }
    let pods = [gpu?, ofed?].into_iter().flatten().chain(validators?);
    cautions
        .extend(pods.filter(|pod| !pod.is_ready()).map(|pod| format!("pod {} is not ready", pod.meta.name)));
    if node.bit.on && paused_operands(node).next().is_some() {
        cautions.push("its GPU operands are paused".to_owned());
    }
    let about_to_start = Driver::ALL.into_iter().filter(|driver| driver.state(node) == State::CordonRequired);
    cautions.extend(about_to_start.map(|driver| format!("its {} is in cordon-required", driver.title())));
    cautions.extend(platform_mark(node).map(str::to_owned));
    Ok(cautions)
}
