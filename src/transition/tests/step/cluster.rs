//! Generated upgrades, and a cluster that does its part in them.

use proptest::prelude::*;
use proptest::sample::select;

use crate::rules::maintenance::RECORD;
use crate::rules::upgrade::{Driver, Mark, Requestor, State, driver_pod as find_driver_pod};
use crate::snapshot::{EvictionSpec, JobWait, Kind, Maintenance, MaintenancePhase, Pod};
use crate::testing::objects::{
    CURRENT, driver_pod, labelled_pod, maintenance_operator, node_maintenance, operator, pod, policy,
};
use crate::testing::{Cluster, NODE, now, take, the_node};
use crate::transition::{Caller, Unskip};

pub(super) const REQUESTOR: &str = "nvidia.doca-driver-upgrade";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Other {
    Nobody,
    /// An admin cordoned before the upgrade was queued, so there is a record of it.
    EarlyAdmin,
    LateAdmin,
    Hold,
    /// A person shares the upgrade's NodeMaintenance.
    Requestor,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub driver: Driver,
    pub state: State,
    began_as_requestor: bool,
    pub requestor_mode: bool,
    /// The operator's mode is switched after this many moves.
    pub switch_after: Option<usize>,
    pub other: Other,
    outdated: bool,
    drains: bool,
    waits_for_jobs: bool,
    /// It has the optional mark that belongs to its state.
    marked: bool,
}

pub(super) fn cases() -> impl Strategy<Value = Case> {
    let states = [&State::NAMED[..], &[State::Unlabelled, State::Unknown]].concat();
    let others =
        [Other::Nobody, Other::Nobody, Other::EarlyAdmin, Other::LateAdmin, Other::Hold, Other::Requestor];
    let drivers = vec![Driver::Gpu, Driver::Ofed, Driver::Ofed];
    let parts =
        (select(drivers), select(states), select(others.to_vec()), prop::option::weighted(0.3, 1..7usize));
    (parts, any::<[bool; 6]>()).prop_map(|((driver, state, other, switch_after), flags)| {
        let [began_as_requestor, requestor_mode, outdated, drains, waits_for_jobs, marked] = flags;
        let ofed = driver == Driver::Ofed;
        let began_as_requestor = ofed
            && match state {
                State::NodeMaintenance | State::PostMaintenance => true,
                State::PodRestart | State::Validation | State::Uncordon | State::Failed => began_as_requestor,
                _ => false,
            };
        Case {
            driver,
            state,
            began_as_requestor,
            requestor_mode: ofed && requestor_mode,
            switch_after: switch_after.filter(|_| ofed),
            other: if other == Other::Requestor && !began_as_requestor { Other::Nobody } else { other },
            outdated: outdated && !matches!(state, State::Validation | State::Uncordon),
            drains,
            waits_for_jobs,
            marked,
        }
    })
}

pub(super) fn in_mode(cluster: Cluster, requestor_mode: bool) -> Cluster {
    let mut deployment = operator(Driver::Ofed);
    deployment.env.insert(Requestor::ENABLED.to_owned(), requestor_mode.to_string());
    deployment.env.insert(Requestor::ID.to_owned(), REQUESTOR.to_owned());
    cluster.with(deployment)
}

/// A node with work on it, and no driver yet.
pub(super) fn busy_node() -> Cluster {
    Cluster::new()
        .with(maintenance_operator())
        .with(labelled_pod("validator", "app", "nvidia-operator-validator"))
        .with(labelled_pod("job", "kind", "job"))
        .with(Pod { requests_gpu: true, ..pod("training") })
}

impl Case {
    pub fn failed_before_the_restart(self) -> Self {
        Case { state: State::Failed, outdated: true, ..self }
    }

    pub fn build(&self) -> Cluster {
        let (driver, state) = (self.driver, self.state);
        let policy = policy(driver, |policy| {
            policy.drain = Some(EvictionSpec {
                enable: Some(self.drains),
                pod_selector: "!app".to_owned(),
                ..EvictionSpec::default()
            });
            let jobs = JobWait { pod_selector: "kind=job".to_owned(), timeout_seconds: 600 };
            policy.wait_for_completion = self.waits_for_jobs.then_some(jobs);
        });
        let revision = if self.outdated { "v1" } else { CURRENT };
        let mut cluster =
            busy_node().with_operator(driver).with(policy).with(driver_pod(driver, NODE, revision));
        if driver == Driver::Ofed {
            cluster = in_mode(cluster, self.requestor_mode);
        }
        cluster.patch(driver.manager(), |node| driver.move_to(state, node));

        let mark = match state {
            State::Unlabelled | State::Done | State::UpgradeRequired => Some(Mark::Requested),
            State::WaitForJobs if self.waits_for_jobs => Some(Mark::WaitStart),
            State::Validation if driver == Driver::Gpu => Some(Mark::ValidationStart),
            State::CordonRequired | State::Drain | State::PodRestart => Some(Mark::SafeLoad),
            _ => None,
        };
        if let Some(mark) = mark.filter(|_| self.marked) {
            let is_timer = matches!(mark, Mark::WaitStart | Mark::ValidationStart);
            let value = if is_timer { now().as_second().to_string() } else { "true".to_owned() };
            cluster = cluster.annotated(driver.key(mark), &value);
        }
        if self.began_as_requestor {
            let mut request =
                node_maintenance(REQUESTOR, MaintenancePhase::Ready, Some(self.other == Other::EarlyAdmin));
            request.additional.extend((self.other == Other::Requestor).then(|| "ops.example.com".to_owned()));
            cluster = cluster.with(request).annotated(driver.key(Mark::RequestorMode), "true");
        }
        if self.began_as_requestor || state.claims_the_node() {
            cluster = cluster.cordoned_by(driver.manager(), &[driver.state_label()]);
        }
        match self.other {
            Other::EarlyAdmin if !state.is_at_rest() && state != State::Uncordon => {
                cluster.cordoned_by("kubectl", &[]).annotated(driver.key(Mark::WasCordoned), "true")
            }
            Other::EarlyAdmin | Other::LateAdmin => cluster.cordoned_by("kubectl", &[]),
            Other::Hold => cluster.after(take("a")).after(unskip_under_the_hold()),
            Other::Nobody | Other::Requestor => cluster,
        }
    }
}

pub(super) fn unskip_under_the_hold() -> Unskip {
    Unskip::new(the_node(), None, Caller::new("ci", None)).overriding(vec!["hold/a".to_owned()])
}

/// The job ends, the DaemonSets replace their pods, and the maintenance operator acts.
pub(super) fn cooperate(cluster: &mut Cluster, drivers: &[Driver]) {
    let is_timed = |driver: &Driver| driver.has(Mark::WaitStart, cluster.node());
    if drivers.iter().any(is_timed) {
        cluster.snapshot.remove(&pod("job").meta.reference());
    }
    for &driver in drivers {
        if cluster.decide(|view| find_driver_pod(driver, NODE, view)) == Ok(None) {
            cluster.snapshot.put(driver_pod(driver, NODE, CURRENT).into());
        }
    }
    let Some(mut found) = cluster.all::<Maintenance>(Kind::Maintenance).pop().cloned() else { return };
    if found.is_terminating() && found.additional.is_empty() {
        if found.will_uncordon() {
            cluster.set_bit("manager", false);
        }
        cluster.snapshot.remove(&found.meta.reference());
    } else if !found.has_begun() {
        if found.meta.annotation(RECORD).is_none() {
            found.meta.annotations.set(RECORD, Some(&cluster.is_cordoned().to_string()));
        }
        if found.will_uncordon() {
            cluster.set_bit("manager", true);
        }
        (found.phase, found.meta.has_finalizers) = (MaintenancePhase::Ready, true);
        cluster.snapshot.put(found.into());
    }
}
