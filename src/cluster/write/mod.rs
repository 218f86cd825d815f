//! Sends a write once, and says what became of it.

mod request;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use super::error::first_line;
use super::failure::{Failure, Refusal, Retries};
use super::{Cluster, ClusterError, route};
use crate::plan::{Action, Write};
use crate::snapshot::{Kind, ObjectRef};

/// An Event is a courtesy, and must not hold up the command.
const EVENT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    Applied,
    /// The object changed, went or came since it was read: plan again.
    Conflict,
    /// An eviction that is not allowed now, but may be later.
    Blocked(String),
    /// It may have been applied. Only a read can tell.
    Uncertain(String),
}

impl Cluster {
    /// After an error, the write has certainly not been applied.
    pub async fn write(&self, write: &Write, dry_run: bool) -> Result<Written, ClusterError> {
        let never = std::future::pending::<Infallible>();
        let Ok(written) = self.write_unless(write, dry_run, never).await?;
        Ok(written)
    }

    /// Sends nothing once `stop` has ended, and returns its output: the write was not applied then.
    /// A request that is on its way is always waited for.
    pub async fn write_unless<S>(
        &self,
        write: &Write,
        dry_run: bool,
        stop: impl Future<Output = S>,
    ) -> Result<Result<Written, S>, ClusterError> {
        let object = &write.object;
        let placed = !object.kind.resource().namespaced || route::is_addressable(&object.namespace);
        if !placed || !route::is_addressable(&object.name) {
            return Err(rejected(write, "that is not a valid name and namespace"));
        }
        let call = request::of_write(write, &self.version_of(object.kind), dry_run);
        let transport = &self.0.transport;
        let mut stop = pin!(stop);
        let mut retries = Retries::default();
        let mut throttled = None;
        loop {
            let ready = async {
                if let Some(refusal) = throttled.take() {
                    retries.pause(Failure::Refused(refusal)).await?;
                }
                transport.client().await
            };
            let client = tokio::select! {
                biased;
                stopped = &mut stop => return Ok(Err(stopped)),
                client = ready => client.map_err(|failure| self.error(failure))?,
            };
            match transport.send_once(client, &call, transport.timeout()).await {
                Ok(response) => {
                    // The status says it all; reading on only frees the connection for the next write.
                    drop(response.bytes().await);
                    return Ok(Ok(Written::Applied));
                }
                Err(Failure::CredentialExpired) => {}
                Err(Failure::Refused(refusal)) => match judge(write, &refusal) {
                    Some(outcome) => return outcome.map(Ok),
                    None => throttled = Some(refusal),
                },
                Err(failure @ (Failure::NoAccess(_) | Failure::NoAnswer)) => return Err(self.error(failure)),
                Err(failure) => return Ok(Ok(Written::Uncertain(failure.to_string()))),
            }
        }
    }

    /// Leaves an Event that `kubectl describe` shows with the object.
    pub async fn post_event(
        &self,
        object: &ObjectRef,
        uid: &str,
        reason: &str,
        message: &str,
    ) -> Result<(), ClusterError> {
        let event = request::Event { object, uid, reason, message, time: self.now() };
        let call = event.request(&self.version_of(object.kind));
        let transport = &self.0.transport;
        match transport.send_within(&call, EVENT_TIMEOUT.min(transport.timeout())).await {
            Ok(response) => {
                drop(response.bytes().await);
                Ok(())
            }
            Err(Failure::Refused(refusal)) if lacks_rights(&refusal) => Err(ClusterError::Forbidden {
                verb: "create",
                resource: Kind::Event.qualified(),
                namespace: event.namespace().to_owned(),
            }),
            Err(failure) => Err(self.error(failure)),
        }
    }
}

/// What a refusal means for the write; `None` if it was only throttled.
fn judge(write: &Write, refusal: &Refusal) -> Option<Result<Written, ClusterError>> {
    let evicts = matches!(write.action, Action::Evict { .. });
    let creates = matches!(write.action, Action::Create { .. });
    let message = first_line(&refusal.message);
    // Both come as 500, though the server has decided against the write.
    let decided = ["more than one PodDisruptionBudget", "failed calling webhook"];
    Some(Ok(match refusal.code {
        409 => Written::Conflict,
        // For a creation it is the namespace or the kind that is missing, and planning again cannot help.
        404 if !creates => Written::Conflict,
        429 if evicts => match refusal.cause("DisruptionBudget") {
            Some(budget) => Written::Blocked(first_line(&budget.message)),
            // A webhook's way of saying "not yet".
            None if refusal.retry_after.is_none() => Written::Blocked(message),
            None => return None,
        },
        429 => return None,
        403 if evicts && refusal.cause("NamespaceTerminating").is_some() => Written::Blocked(message),
        403 if lacks_rights(refusal) => return Some(Err(forbidden(write))),
        500.. if !decided.iter().any(|phrase| message.contains(phrase)) => {
            Written::Uncertain(Failure::Refused(refusal.clone()).to_string())
        }
        _ => return Some(Err(rejected(write, &message))),
    }))
}

/// Admission answers 403 too, but in other words than the authorizer.
fn lacks_rights(refusal: &Refusal) -> bool {
    refusal.code == 403
        && refusal.message.contains("forbidden: User ")
        && refusal.message.contains(" cannot ")
}

fn verb(write: &Write) -> &'static str {
    match write.action {
        Action::Patch(_) => "patch",
        Action::Create { .. } => "create",
        Action::Delete { .. } => "delete",
        Action::Evict { .. } => "evict",
    }
}

fn forbidden(write: &Write) -> ClusterError {
    let (verb, resource) = match write.action {
        Action::Evict { .. } => ("create", "pods/eviction".to_owned()),
        _ => (verb(write), write.object.kind.qualified()),
    };
    ClusterError::Forbidden { verb, resource, namespace: write.object.namespace.clone() }
}

fn rejected(write: &Write, why: &str) -> ClusterError {
    ClusterError::Rejected { verb: verb(write), object: write.object.clone(), why: why.to_owned() }
}
