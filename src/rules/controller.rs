//! Whether a controller is installed, and whether it is running. One that is down is not gone.

use jiff::Timestamp;

use crate::snapshot::{Deployment, Kind, Lease, Lookup, Query, View};
use crate::words::fits;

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
    Label(&'static str, &'static str),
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
        })
    }

    /// Namespaces vary, and the telling label is on the pod template, so every Deployment is looked at.
    pub fn deployment<'a>(&self, view: &View<'a>) -> Lookup<&'a Deployment> {
        view.search(Query::all(Kind::Deployment), |deployment| self.runs_as(deployment))
    }

    /// Provably uninstalled. A Lease that is still being renewed shows an installation of a shape
    /// that [`Controller::deployment`] does not know.
    pub fn is_gone(&self, view: &View) -> Result<bool, crate::snapshot::Gap> {
        if self.deployment(view).known()?.is_some() {
            return Ok(false);
        }
        let leases = view.list::<Lease>(self.lease_query()).complete()?;
        Ok(leases.iter().all(|lease| lease.is_expired(view.now())))
    }

    fn lease_query(&self) -> Query {
        Query::all(Kind::Lease).named(self.lease)
    }

    pub fn liveness<'a>(&self, view: &View<'a>) -> Liveness<'a> {
        let leases = view.optional(|| view.list::<Lease>(self.lease_query())).items;
        match leases.into_iter().max_by_key(|lease| lease.renewed) {
            Some(lease) if lease.is_expired(view.now()) => Liveness::Down(lease),
            Some(_) => Liveness::Alive,
            None => Liveness::Unknown,
        }
    }
}

/// A time that a controller wrote as Unix seconds.
pub(crate) fn unix_time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok()?).ok()
}
