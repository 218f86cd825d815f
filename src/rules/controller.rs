//! Whether a controller is installed, and whether it is running. One that is down is not gone.

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::{
    DaemonSet, Deployment, Gap, GapCause, Kind, Lease, Lookup, ObjectRef, Pod, Query, Selector, View,
};
use crate::words::{age, fits};

/// A Lease that ran out more recently than this may be that of a controller which is restarting.
const LONGEST_RESTART: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Controller {
    /// Such as "the GPU operator".
    pub name: &'static str,
    /// Any one of these shows its Deployment.
    pub fingerprints: &'static [Fingerprint],
    pub lease: &'static str,
    /// False if newer releases take no Lease, so that an old one says nothing.
    pub always_takes_its_lease: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fingerprint {
    /// A `*` at either end stands for anything.
    Name(&'static str),
    /// Of the pods, or of the Deployment itself.
    Label(&'static str, &'static str),
    Env(&'static str, &'static str),
}

pub(crate) enum Liveness<'a> {
    Alive,
    Down(&'a Lease),
    /// It has no Lease, or none that can be read.
    Unknown,
}

impl Controller {
    fn runs_as(&self, deployment: &Deployment) -> bool {
        self.fingerprints.iter().any(|fingerprint| match *fingerprint {
            Fingerprint::Name(pattern) => fits(pattern, &deployment.meta.name),
            Fingerprint::Label(key, value) => {
                deployment.pod_labels.get(key).or_else(|| deployment.meta.label(key)) == Some(value)
            }
            Fingerprint::Env(name, value) => deployment.env.get(name).is_some_and(|set| set == value),
        })
    }

    /// Names and namespaces vary, so every Deployment is looked at. One that has been renamed past
    /// every fingerprint is found through the holder of the Lease.
    pub fn deployment<'a>(&self, view: &View<'a>) -> Lookup<&'a Deployment> {
        match view.search_once(Kind::Deployment, self.name, |deployment| self.runs_as(deployment)) {
            Lookup::Absent => match self.newest_lease(view) {
                Some(lease) => {
                    let key = format!("holding {} {}", lease.meta.namespace, lease.holder);
                    view.search_once(Kind::Deployment, &key, |deployment| holds(deployment, lease))
                }
                None => Lookup::Absent,
            },
            found => found,
        }
    }

    /// Provably uninstalled: nothing of it is left that says otherwise.
    pub fn is_gone(&self, view: &View) -> Result<bool, Gap> {
        if self.deployment(view).known()?.is_some() {
            return Ok(false);
        }
        view.list::<Lease>(self.lease_query()).complete()?;
        let Some(lease) = self.newest_lease(view) else { return Ok(true) };
        if !lease.is_expired(view.now()) || leader(lease, view).found().is_some() {
            return Ok(false);
        }
        match lease
            .renewed
            .filter(|_| !lease.is_expired(view.now().saturating_sub(LONGEST_RESTART).unwrap_or(view.now())))
        {
            Some(renewed) => Err(inconclusive(format!(
                "{} has no Deployment in sight, but it renewed its Lease only {} ago",
                self.name,
                age(view.now(), renewed)
            ))),
            None => Ok(true),
        }
    }

    /// Fails if `witness` shows that it is installed, yet neither its Deployment nor its Lease can be
    /// seen. Some access proxies cut a namespace out of every list, and still answer 200.
    pub fn require_in_sight(&self, witness: &ObjectRef, view: &View) -> Result<(), Gap> {
        if self.deployment(view).known()?.is_some()
            || !view.list::<Lease>(self.lease_query()).complete()?.is_empty()
        {
            return Ok(());
        }
        Err(inconclusive(format!(
            "{witness} needs {}, whose Deployment and Lease are not in sight; your view may be filtered",
            self.name
        )))
    }

    fn newest_lease<'a>(&self, view: &View<'a>) -> Option<&'a Lease> {
        let leases = view.optional(|| view.list::<Lease>(self.lease_query())).items;
        leases.into_iter().max_by_key(|lease| lease.renewed)
    }

    fn lease_query(&self) -> Query {
        Query::all(Kind::Lease).named(self.lease)
    }

    /// The pods of its Deployment. A leader that has never failed stands for them all, which saves a list.
    pub fn pods<'a>(&self, deployment: &Deployment, view: &View<'a>) -> Vec<&'a Pod> {
        let Some(lease) = self.newest_lease(view).filter(|lease| !lease.is_expired(view.now())) else {
            return replicas_of(deployment, view);
        };
        match leader(lease, view) {
            Lookup::Found(pod) if holds(deployment, lease) && has_never_failed(pod) => vec![pod],
            Lookup::Unknown(gap) if gap.cause == GapCause::NotRead => Vec::new(),
            _ => replicas_of(deployment, view),
        }
    }

    pub fn liveness<'a>(&self, view: &View<'a>) -> Liveness<'a> {
        match self.newest_lease(view) {
            Some(lease) if lease.is_expired(view.now()) => Liveness::Down(lease),
            Some(_) => Liveness::Alive,
            None => Liveness::Unknown,
        }
    }
}

fn inconclusive(why: String) -> Gap {
    Gap { kind: Kind::Deployment, cause: GapCause::Inconclusive(why) }
}

/// A leader is named `DEPLOYMENT-hash-suffix_id`, after its pod.
fn holder_pod(lease: &Lease) -> &str {
    lease.holder.split('_').next().unwrap_or_default()
}

fn holds(deployment: &Deployment, lease: &Lease) -> bool {
    let rest = holder_pod(lease).strip_prefix(&deployment.meta.name).and_then(|rest| rest.strip_prefix('-'));
    // A long pod name is cut, and may lose the dash before its suffix.
    deployment.meta.namespace == lease.meta.namespace
        && rest.is_some_and(|rest| rest.matches('-').count() <= 1)
}

fn leader<'a>(lease: &Lease, view: &View<'a>) -> Lookup<&'a Pod> {
    if lease.holder.is_empty() {
        return Lookup::Absent;
    }
    let query = Query::all(Kind::Pod).within(&lease.meta.namespace).named(holder_pod(lease));
    view.optional(|| view.first(query))
}

fn has_never_failed(pod: &Pod) -> bool {
    pod.ready_condition
        && pod.meta.deletion_timestamp.is_none()
        && pod.containers.iter().all(|container| container.restarts == 0)
}

pub(crate) fn replicas_of<'a>(deployment: &Deployment, view: &View<'a>) -> Vec<&'a Pod> {
    let selector = Selector::from(&deployment.pod_labels);
    if selector.is_empty() {
        return Vec::new();
    }
    view.optional(|| view.selected(Kind::Pod, &deployment.meta.namespace, &selector, ("any", |_| true)))
}

/// Whether a program that runs on every node is installed, under whatever name. `names` are patterns
/// for its DaemonSet, its pod or its container.
pub(crate) fn has_agent(names: &[&str], node: &str, view: &View) -> Result<bool, Gap> {
    let is_its = |name: &String| names.iter().any(|pattern| fits(pattern, name));
    let is_its_set = |set: &DaemonSet| is_its(&set.meta.name) || set.containers.iter().any(is_its);
    if view.search_once(Kind::DaemonSet, &names.join(" "), is_its_set).known()?.is_some() {
        return Ok(true);
    }
    let is_its_pod =
        |pod: &Pod| is_its(&pod.meta.name) || pod.containers.iter().any(|container| is_its(&container.name));
    Ok(view.pods_on(node).find(is_its_pod).known()?.is_some())
}

/// A time that a controller wrote as Unix seconds.
pub(crate) fn unix_time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok()?).ok()
}
