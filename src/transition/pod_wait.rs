//! `--wait-for-pods`: lets some pods end by themselves on a held node.

use jiff::{SignedDuration, Timestamp};

use super::turn::{Context, Flow};
use super::{Blocker, Caller, Report, Stop};
use crate::plan::{Hint, WarningCode};
use crate::rules::drain::{MIRROR, Spared};
use crate::snapshot::{Kind, Pod, Query, Selector, View};
use crate::words::{count, some_of, span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodWait {
    selector: Selector,
    /// After this long, the pods are treated like any other.
    timeout: Option<SignedDuration>,
    since: Option<Timestamp>,
    has_timed_out: bool,
}

impl PodWait {
    pub(super) fn has_waited(&self) -> bool {
        self.since.is_some()
    }

    /// Selects the pods that are left to end by themselves.
    pub(super) fn spared(&self) -> Option<Spared> {
        (!self.has_timed_out)
            .then(|| Spared { pods: self.selector.clone(), has_a_timeout: self.timeout.is_some() })
    }

    /// One that has ended is spared too, so that its log can still be read. A daemon would never end.
    pub(super) fn spares(&self, pod: &Pod) -> bool {
        let is_a_daemon = pod.meta.is_a_daemons() || pod.meta.annotation(MIRROR).is_some();
        !self.has_timed_out && !is_a_daemon && self.selector.matches(&pod.meta.labels)
    }

    fn awaits(&self, pod: &Pod) -> bool {
        self.spares(pod) && !pod.is_finished()
    }

    fn query(&self) -> Query {
        Query::all(Kind::Pod).labelled(self.selector.clone())
    }

    pub(super) fn timeout(&self) -> Option<SignedDuration> {
        self.timeout
    }

    pub(super) fn awaited_on<'a>(&self, node: &str, view: &View<'a>) -> Flow<Vec<&'a Pod>> {
        let unread = |gap| Stop::refused(Report::cannot_tell(&format!("which pods run on {node}"), &gap));
        let mut pods = view.list::<Pod>(self.query().on(node)).complete().map_err(unread)?;
        pods.retain(|pod| self.awaits(pod));
        Ok(pods)
    }

    /// Passes through once the pods have ended. `ahead` is what comes then.
    pub(super) fn decide(&mut self, node: &str, caller: &Caller, ahead: &str, cx: &mut Context) -> Flow<()> {
        let pods = self.awaited_on(node, cx.view)?;
        if pods.is_empty() {
            return Ok(());
        }
        let waited = cx.view.now().duration_since(*self.since.get_or_insert(cx.view.now()));
        if let Some(timeout) = self.timeout.filter(|timeout| waited >= *timeout) {
            let pods = some_of(pods.iter().map(|pod| pod.meta.reference()));
            cx.warn(
                WarningCode::PodInTheWay,
                format!("{pods} on {node} did not end within {}, so the wait is over", span(timeout)),
            );
            self.has_timed_out = true;
            return Ok(());
        }
        let mut report =
            Report::new(format!("{node} still runs {} with {}", count(pods.len(), "pod"), self.selector));
        report.blockers = pods.iter().map(|pod| Blocker::new(pod, "it matches --wait-for-pods")).collect();
        let ahead = match self.timeout {
            Some(timeout) => format!("{ahead} (after {}, even if these still run)", span(timeout)),
            None => ahead.to_owned(),
        };
        let report = report.then(ahead).hint(Hint::advice("to go on, run the same command again"));
        Err(Stop::wait(report.hint(caller.release_hint(node).to("to give up"))))
    }

    pub fn new(selector: Selector, timeout: Option<SignedDuration>) -> Self {
        PodWait { selector, timeout, since: None, has_timed_out: false }
    }

    /// Whether the node has an awaited pod. One list answers this for all nodes.
    pub(super) fn is_busy(&self, node: &str, view: &View) -> bool {
        view.optional(|| view.list::<Pod>(self.query().on(node))).items.iter().any(|pod| self.awaits(pod))
    }

    /// Has the pods of all nodes read at once, so that one watch follows them.
    pub(super) fn look_at_all(&self, view: &View) {
        view.optional(|| view.list::<Pod>(self.query()));
    }
}
