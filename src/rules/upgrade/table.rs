//! The state machine as data. `step`, `retry`, `states`, `why` and the manual's diagram all read it.

use super::{Mark, State};

/// A test on the node and its surroundings. `guards.rs` evaluates them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Guard {
    Gpu,
    Ofed,
    InPlace,
    RequestorMode,
    BeganInPlace,
    BeganAsRequestor,
    /// The record says that the cordon was someone else's, and no NodeMaintenance is to be released.
    KeepsCordon,
    LiftsCordon,
    RestartOnly,
    NoJobSelector,
    DrainOn,
    DrainOff,
    Outdated,
    NotSkipped,
    SlotFree,
    JobsDone,
    JobsTimedOut,
    GpuPodsGone,
    GpuEvictionFailed,
    Drained,
    DrainFailed,
    MaintenanceReady,
    MaintenanceGone,
    PodCurrent,
    PodStale,
    PodReady,
    PodFailing,
    Validated,
    ValidatorNotFailing,
    ValidatorExists,
    ValidationTimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SideEffect {
    /// Note that the node is cordoned already, if it is.
    RecordCordon,
    /// Note a cordon that is someone else's, however late it came.
    RecordForeignCordon,
    Cordon,
    /// Lift the upgrade's own cordon, or hand it to whoever else needs it.
    Uncordon,
    /// Leave the cordon, unless a released hold was all that kept it.
    LeaveCordon,
    Clear(Mark),
    Set(Mark),
    StartTimer(Mark),
    EvictGpuPods,
    DrainNode,
    DeleteDriverPod,
    RequestMaintenance,
    ReleaseMaintenance,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub from: State,
    pub to: State,
    /// What kind of upgrade the edge belongs to. These cannot be waived.
    pub when: &'static [Guard],
    /// What the edge waits for. `step --to` waives these.
    pub guards: &'static [Guard],
    pub effects: &'static [SideEffect],
    /// No controller takes it: only `step --to`, `step --until` and `retry` do.
    pub by_hand: bool,
}

impl Edge {
    pub fn stays(&self) -> bool {
        self.from == self.to
    }

    const fn by_hand(self) -> Edge {
        Edge { by_hand: true, ..self }
    }
}

const fn edge(
    from: State,
    to: State,
    when: &'static [Guard],
    guards: &'static [Guard],
    effects: &'static [SideEffect],
) -> Edge {
    Edge { from, to, when, guards, effects, by_hand: false }
}

/// One pass takes the first edge from the node's state whose tests all hold. Within a state the
/// way forward comes first, so that a node which takes none is said to wait for that.
#[rustfmt::skip]
pub(crate) static EDGES: &[Edge] = {
    use SideEffect::*;
    use Guard::*;
    use Mark::{Requested, SafeLoad, ValidationStart, WaitStart, WasCordoned};
    use State::{CordonRequired, Done, Drain, Failed, NodeMaintenance, PodDeletion, PodRestart, PostMaintenance};
    use State::{Unknown, Unlabelled, UpgradeRequired, Validation, WaitForJobs};
    const UNCORDON: State = State::Uncordon;
    const MODE: Mark = Mark::RequestorMode;
    &[
        edge(Unlabelled, UpgradeRequired, &[], &[Outdated], &[RecordCordon]),
        edge(Unlabelled, Done, &[], &[], &[]),
        edge(Done, UpgradeRequired, &[], &[Outdated], &[RecordCordon]),
        edge(Done, UpgradeRequired, &[], &[], &[RecordForeignCordon]).by_hand(),

        edge(UpgradeRequired, NodeMaintenance, &[RequestorMode], &[NotSkipped], &[RequestMaintenance, Clear(Requested), Set(MODE)]),
        edge(UpgradeRequired, PodRestart, &[Gpu, RestartOnly], &[NotSkipped, SlotFree], &[RecordForeignCordon, Cordon]),
        edge(UpgradeRequired, CordonRequired, &[InPlace], &[NotSkipped, SlotFree], &[Clear(Requested)]),
        edge(UpgradeRequired, UpgradeRequired, &[], &[], &[Clear(Requested)]),

        edge(CordonRequired, WaitForJobs, &[], &[], &[RecordForeignCordon, Cordon]),

        edge(WaitForJobs, PodDeletion, &[Gpu, NoJobSelector], &[], &[]),
        edge(WaitForJobs, Drain, &[Ofed, NoJobSelector], &[], &[]),
        edge(WaitForJobs, PodDeletion, &[], &[JobsDone], &[Clear(WaitStart)]),
        edge(WaitForJobs, PodDeletion, &[], &[JobsTimedOut], &[Clear(WaitStart)]),
        edge(WaitForJobs, WaitForJobs, &[], &[], &[StartTimer(WaitStart)]),

        edge(PodDeletion, Drain, &[Ofed], &[], &[]),
        edge(PodDeletion, PodRestart, &[Gpu], &[GpuPodsGone], &[]),
        edge(PodDeletion, Drain, &[Gpu, DrainOn], &[GpuEvictionFailed], &[]),
        edge(PodDeletion, Failed, &[Gpu, DrainOff], &[GpuEvictionFailed], &[]),
        edge(PodDeletion, PodDeletion, &[Gpu], &[], &[EvictGpuPods]),

        edge(Drain, PodRestart, &[DrainOff], &[], &[]),
        edge(Drain, PodRestart, &[DrainOn], &[Drained], &[Cordon]),
        edge(Drain, Failed, &[DrainOn], &[DrainFailed], &[Cordon]),
        edge(Drain, Drain, &[DrainOn], &[], &[Cordon, DrainNode]),

        edge(NodeMaintenance, PodRestart, &[RequestorMode], &[MaintenanceReady], &[]),
        edge(NodeMaintenance, UpgradeRequired, &[RequestorMode], &[MaintenanceGone], &[]),
        edge(NodeMaintenance, UpgradeRequired, &[InPlace], &[], &[ReleaseMaintenance, Clear(MODE)]).by_hand(),

        edge(PostMaintenance, PodRestart, &[BeganAsRequestor], &[MaintenanceReady], &[]).by_hand(),
        edge(PostMaintenance, UpgradeRequired, &[], &[], &[]).by_hand(),

        edge(PodRestart, Validation, &[Gpu], &[PodCurrent, PodReady], &[Clear(SafeLoad)]),
        edge(PodRestart, Done, &[Ofed, KeepsCordon], &[PodCurrent, PodReady], &[Clear(SafeLoad), Clear(WasCordoned), LeaveCordon]),
        edge(PodRestart, UNCORDON, &[Ofed, LiftsCordon], &[PodCurrent, PodReady], &[Clear(SafeLoad), Clear(WasCordoned)]),
        edge(PodRestart, Failed, &[], &[PodCurrent, PodFailing], &[Clear(SafeLoad)]),
        edge(PodRestart, PodRestart, &[], &[PodStale], &[DeleteDriverPod]),
        edge(PodRestart, PodRestart, &[], &[PodCurrent], &[Clear(SafeLoad)]),

        edge(Validation, Done, &[Ofed, KeepsCordon], &[], &[Clear(SafeLoad), Clear(WasCordoned), LeaveCordon]),
        edge(Validation, UNCORDON, &[Ofed, LiftsCordon], &[], &[Clear(SafeLoad), Clear(WasCordoned)]),
        edge(Validation, Done, &[Gpu, KeepsCordon], &[Validated], &[Clear(SafeLoad), Clear(ValidationStart), Clear(WasCordoned), LeaveCordon]),
        edge(Validation, UNCORDON, &[Gpu, LiftsCordon], &[Validated], &[Clear(SafeLoad), Clear(ValidationStart), Clear(WasCordoned)]),
        edge(Validation, Failed, &[Gpu], &[ValidatorExists, ValidationTimedOut], &[Clear(SafeLoad), Clear(ValidationStart)]),
        edge(Validation, Validation, &[Gpu], &[ValidatorExists], &[Clear(SafeLoad), StartTimer(ValidationStart)]),
        edge(Validation, Validation, &[Gpu], &[], &[Clear(SafeLoad)]),

        edge(UNCORDON, Done, &[BeganInPlace], &[], &[Uncordon]),
        edge(UNCORDON, Done, &[BeganAsRequestor, RequestorMode], &[], &[ReleaseMaintenance, Clear(MODE)]),
        edge(UNCORDON, Done, &[BeganAsRequestor, InPlace], &[], &[ReleaseMaintenance, Clear(MODE), Uncordon]).by_hand(),

        edge(Failed, Done, &[KeepsCordon], &[PodCurrent, PodReady, ValidatorNotFailing], &[Clear(WasCordoned), LeaveCordon]),
        edge(Failed, UNCORDON, &[LiftsCordon], &[PodCurrent, PodReady, ValidatorNotFailing], &[Clear(WasCordoned)]),
        edge(Failed, UpgradeRequired, &[], &[], &[RecordForeignCordon]).by_hand(),

        edge(Unknown, UpgradeRequired, &[], &[], &[RecordForeignCordon]).by_hand(),
    ]
};

impl Guard {
    pub fn describe(self) -> &'static str {
        match self {
            Guard::Gpu => "gpu",
            Guard::Ofed => "ofed",
            Guard::InPlace => "operator in place",
            Guard::RequestorMode => "operator in requestor mode",
            Guard::BeganInPlace => "begun in place",
            Guard::BeganAsRequestor => "begun in requestor mode",
            Guard::KeepsCordon => "was cordoned before",
            Guard::LiftsCordon => "the upgrade owns the cordon",
            Guard::RestartOnly => "same driver config",
            Guard::NoJobSelector => "no jobs to wait for",
            Guard::DrainOn => "drain on",
            Guard::DrainOff => "drain off",
            Guard::Outdated => "pod outdated or upgrade requested",
            Guard::NotSkipped => "not skipped",
            Guard::SlotFree => "slot free or node cordoned",
            Guard::JobsDone => "jobs done",
            Guard::JobsTimedOut => "wait timed out",
            Guard::GpuPodsGone => "GPU pods gone",
            Guard::GpuEvictionFailed => "eviction failed",
            Guard::Drained => "drained",
            Guard::DrainFailed => "drain failed",
            Guard::MaintenanceReady => "NodeMaintenance Ready",
            Guard::MaintenanceGone => "NodeMaintenance gone",
            Guard::PodCurrent => "pod in sync",
            Guard::PodStale => "pod out of sync",
            Guard::PodReady => "pod ready",
            Guard::PodFailing => "pod failing",
            Guard::Validated => "validator ready",
            Guard::ValidatorNotFailing => "no unready validator",
            Guard::ValidatorExists => "validator present",
            Guard::ValidationTimedOut => "validation timed out",
        }
    }
}

impl SideEffect {
    pub fn describe(self) -> String {
        let name = |mark| match mark {
            Mark::WasCordoned => "was-cordoned",
            Mark::Requested => "requested",
            Mark::SafeLoad => "safe-load",
            Mark::RequestorMode => "requestor-mode",
            Mark::WaitStart => "wait-start",
            Mark::ValidationStart => "validation-start",
        };
        match self {
            SideEffect::RecordCordon => "record a cordon".to_owned(),
            SideEffect::RecordForeignCordon => "record another's cordon".to_owned(),
            SideEffect::Cordon => "cordon".to_owned(),
            SideEffect::Uncordon => "lift its own cordon".to_owned(),
            SideEffect::LeaveCordon => "leave the cordon".to_owned(),
            SideEffect::Clear(mark) => format!("clear {}", name(mark)),
            SideEffect::Set(mark) | SideEffect::StartTimer(mark) => format!("set {}", name(mark)),
            SideEffect::EvictGpuPods => "evict GPU pods".to_owned(),
            SideEffect::DrainNode => "drain".to_owned(),
            SideEffect::DeleteDriverPod => "delete the driver pod".to_owned(),
            SideEffect::RequestMaintenance => "create or join the NodeMaintenance".to_owned(),
            SideEffect::ReleaseMaintenance => "release the NodeMaintenance".to_owned(),
        }
    }
}
