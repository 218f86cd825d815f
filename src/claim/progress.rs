//! Whether a program's work on a node is getting anywhere.

use jiff::SignedDuration;

use crate::plan::Hint;
use crate::snapshot::{Pod, PodPhase, View};
use crate::words::age;

/// Longer than it takes to schedule a pod and pull its image.
pub(crate) const LONGEST_START: SignedDuration = SignedDuration::from_mins(15);

pub(crate) enum Progress {
    /// Nothing shows either way, so only its age can tell.
    Unknown,
    /// Something shows what it waits for, and that may rightly take long.
    Waits,
    /// It waits for this, which is a finding once the claim is old.
    Behind {
        why: String,
        fix: Hint,
    },
    Stalled {
        why: String,
        fix: Hint,
    },
}

impl Progress {
    /// Judged by the pods that do the work.
    pub fn of_workers<'a>(pods: impl IntoIterator<Item = &'a Pod>, view: &View) -> Self {
        pods.into_iter().find_map(|pod| stalled(pod, view)).unwrap_or(Progress::Unknown)
    }
}

fn stalled(pod: &Pod, view: &View) -> Option<Progress> {
    let name = pod.meta.reference();
    if let Some(container) = pod.failing_container() {
        let fix = Hint::look_into(pod, container).to("to see why it fails");
        return Some(Progress::Stalled { why: format!("its {name} is in {}", container.waiting), fix });
    }
    let since = pod.unschedulable_since.or(pod.meta.creation_timestamp)?;
    if view.now().duration_since(since) <= LONGEST_START {
        return None;
    }
    // A pod is Pending for as long as an init container works.
    let is_working = pod.init_containers.iter().any(|container| container.running_since.is_some());
    (pod.phase == PodPhase::Pending && !is_working).then(|| {
        let says =
            if pod.unschedulable.is_empty() { String::new() } else { format!(": \"{}\"", pod.unschedulable) };
        let why = format!("its {name} has been Pending for {}{says}", age(view.now(), since));
        let advice = match !pod.unschedulable.is_empty() && !pod.tolerates_the_cordon {
            true => "give that pod a node to run on; it cannot start on a cordoned one",
            false => "to see what that pod lacks",
        };
        Progress::Stalled { why, fix: Hint::describe(&name).to(advice) }
    })
}
