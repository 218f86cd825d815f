//! How `step` ends at a dead end: what is in the way, and what to do about it.

use std::time::Duration;

use crate::plan::{Hint, Verb};
use crate::rules::upgrade::{DeadEnd, Pass};
use crate::transition::{Confirmation, Ending, Next, Report, Stop};

/// A DaemonSet replaces a pod within this, and may not show meanwhile that it wants one.
const LONGEST_REPLACEMENT: Duration = Duration::from_secs(10);

/// `report` says where the node stays, and what it waits for.
pub(super) fn stop(dead_end: DeadEnd, pass: &Pass, mut report: Report) -> Stop {
    let node = pass.node.meta.reference();
    let driver = pass.driver.flag();
    let mut ending = Ending::Waiting;
    let mut confirm = None;
    let (why, hints) = match dead_end {
        DeadEnd::Failed => {
            ending = Ending::Failed;
            ("no controller retries a failed upgrade".to_owned(), after_a_failure(pass))
        }
        DeadEnd::Skipped => {
            let unskip = Hint::on(Verb::Unskip, &node).with("--driver", driver);
            let hints =
                vec![Hint::why(&node).to("to see who skipped it"), unskip.to("once it may be upgraded")];
            ("no controller removes that label".to_owned(), hints)
        }
        DeadEnd::SlotsAreKept(failed) => {
            let retry = Hint::on_node(Verb::Retry, failed.name()).with("--driver", driver);
            let look = Hint::why(&failed.meta.reference()).to("to see why it failed");
            (
                format!("the upgrade of {} has failed", failed.name()),
                vec![look, retry.to("once that is fixed")],
            )
        }
        DeadEnd::CannotStart(pod, container) => {
            ("that wait has no timeout".to_owned(), vec![Hint::look_into(pod, container).to("to see why")])
        }
        DeadEnd::NoDriverPod | DeadEnd::NoValidator => {
            confirm = Some(Confirmation { after: LONGEST_REPLACEMENT, why: report.message.clone() });
            ("none is on its way".to_owned(), vec![Hint::why(&node)])
        }
    };
    report.message += &format!("; {why}");
    Next::End { ending, report: Report { hints, ahead: None, ..report }, confirm }.into()
}

/// What to run for a node in `upgrade-failed`.
pub(super) fn after_a_failure(pass: &Pass) -> Vec<Hint> {
    let node = pass.node.meta.reference();
    let mut retry = Hint::on(Verb::Retry, &node).with("--driver", pass.driver.flag());
    // No upgrade restarts a pod that is up to date.
    if pass.in_sync {
        retry = retry.with_switch("--restart-pod");
    }
    vec![Hint::why(&node).to("to see why it failed"), retry.to("once that is fixed")]
}
