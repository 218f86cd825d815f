//! Sends a write once, and says what became of it.

mod request;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::time::Duration;

use kube::api::PostParams;
use serde_json::json;

use super::error::first_line;
use super::request_error::{Refusal, RequestError};
use super::requests::JSON;
use super::retries::Retries;
use super::{Cluster, ClusterError, requests};
use crate::plan::{Action, FIELD_MANAGER, Write};
use crate::snapshot::{Kind, ObjectRef};

/// An Event is a courtesy, and must not hold up the command.
const EVENT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WriteResult {
    Applied,
    /// The object changed, went or came since it was read: plan again.
    Conflict,
    /// An eviction that is not allowed now, but may be later.
    Blocked(String),
    /// It may have been applied. Only a read can tell.
    Unknown(String),
    /// As `Unknown`, and a read has shown no change so far.
    Lost(String),
    /// As `Unknown`, since the engine stopped waiting at `--timeout`.
    TimedOut(String),
    /// It has certainly not been applied.
    Error(ClusterError),
    /// It was not sent, or not sent again, since the command is to stop.
    Withheld,
}

impl Cluster {
    /// Sends nothing once `stop` has ended. A request that is on its way is always waited for.
    pub async fn write(&self, write: &Write, dry_run: bool, stop: impl Future<Output = ()>) -> WriteResult {
        self.try_write(write, dry_run, stop).await.unwrap_or_else(WriteResult::Error)
    }

    async fn try_write(
        &self,
        write: &Write,
        dry_run: bool,
        stop: impl Future<Output = ()>,
    ) -> Result<WriteResult, ClusterError> {
        let object = &write.object;
        let placed = !object.kind.resource().namespaced || requests::is_addressable(&object.namespace);
        if !placed || !requests::is_addressable(&object.name) {
            return Err(rejected(write, "that is not a valid name and namespace"));
        }
        let version = self.version_of(object.kind);
        let mut request = request::of_write(write, &version, dry_run)?;
        let mut has_history = write.history.is_some();
        let transport = &self.0.transport;
        let mut stop = pin!(stop);
        let mut retries = Retries::default();
        let mut throttled = None;
        loop {
            let ready = async {
                if let Some(refusal) = throttled.take() {
                    retries.pause(RequestError::Refused(refusal)).await?;
                }
                Ok(transport.client().await?)
            };
            let client = tokio::select! {
                biased;
                () = &mut stop => return Ok(WriteResult::Withheld),
                client = ready => match client {
                    // A drain asks again until its timeout, as kubectl's does.
                    Err(RequestError::Refused(refusal)) if refusal.code == 429 && write.removes_a_pod() => {
                        return Ok(WriteResult::Blocked(refusal.describe()));
                    }
                    client => client.map_err(|error| self.error(error))?,
                },
            };
            match transport.send_once(client, &request, transport.timeout).await {
                Ok(response) => {
                    // The status says it all; reading on only frees the connection for the next write.
                    drop(response.bytes().await);
                    return Ok(WriteResult::Applied);
                }
                Err(RequestError::CredentialExpired) => {}
                // The annotations may have no room for the history, which must not stop the change.
                Err(RequestError::Refused(Refusal { code: 422, message, .. }))
                    if has_history && message.contains("metadata.annotations: Too long") =>
                {
                    let bare = Write { history: None, ..write.clone() };
                    (request, has_history) = (request::of_write(&bare, &version, dry_run)?, false);
                }
                Err(RequestError::Refused(refusal)) => match judge(write, &refusal) {
                    Some(result) => return result,
                    None => throttled = Some(refusal),
                },
                Err(error) if error.is_general() => return Err(self.error(error)),
                Err(error) => return Ok(WriteResult::Unknown(error.to_string())),
            }
        }
    }

    /// Whether a bare uncordon or unpause would take effect, by a dry run. False if it is refused, for any reason.
    pub async fn would_lift(&self, subject: &ObjectRef) -> bool {
        let bit = if subject.kind == Kind::Pool { "paused" } else { "unschedulable" };
        let Ok(request) =
            request::dry_run(subject, &self.version_of(subject.kind), json!({"spec": {bit: false}}))
        else {
            return false;
        };
        let answer = self.0.transport.fetch_json::<serde_json::Value>(&request).await;
        answer.is_ok_and(|object| object["spec"][bit] != true)
    }

    /// Leaves an Event that `kubectl describe` shows with the object.
    pub async fn post_event(
        &self,
        object: &ObjectRef,
        uid: &str,
        reason: &str,
        message: &str,
    ) -> Result<(), ClusterError> {
        let mut event = request::event(object, &self.version_of(object.kind), uid, self.now());
        (event.reason, event.message) = (Some(reason.into()), Some(message.into()));
        // Events about cluster-scoped objects live in `default`.
        let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
        let options = PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.into()) };
        let built = requests::collection(Kind::Event, "v1", namespace)
            .create(&options, json!(event).to_string().into());
        let transport = &self.0.transport;
        match transport.send(&requests::accepting(JSON, built)?, EVENT_TIMEOUT.min(transport.timeout)).await {
            Ok(response) => {
                drop(response.bytes().await);
                Ok(())
            }
            Err(RequestError::Refused(refusal)) if lacks_rights(&refusal) => Err(ClusterError::Forbidden {
                verb: "create",
                resource: Kind::Event.qualified(),
                namespace: namespace.to_owned(),
            }),
            Err(error) => Err(self.error(error)),
        }
    }
}

/// What a refusal means for the write; `None` if it was only throttled.
fn judge(write: &Write, refusal: &Refusal) -> Option<Result<WriteResult, ClusterError>> {
    let evicts = matches!(write.action, Action::Evict { .. });
    let creates = matches!(write.action, Action::Create { .. });
    let message = first_line(&refusal.message);
    // Both come as 500, though the server has decided against the write.
    let decided = ["more than one PodDisruptionBudget", "failed calling webhook"];
    Some(Ok(match refusal.code {
        409 => WriteResult::Conflict,
        // For a creation it is the namespace or the kind that is missing, and planning again cannot help.
        404 if !creates => WriteResult::Conflict,
        429 if evicts => match refusal.cause("DisruptionBudget") {
            Some(budget) => WriteResult::Blocked(first_line(&budget.message)),
            // A webhook's way of saying "not yet".
            None if refusal.retry_after.is_none() => WriteResult::Blocked(message),
            None => return None,
        },
        429 => return None,
        403 if evicts && refusal.cause("NamespaceTerminating").is_some() => WriteResult::Blocked(message),
        403 if lacks_rights(refusal) => return Some(Err(forbidden(write))),
        500.. if !decided.iter().any(|phrase| message.contains(phrase)) => {
            WriteResult::Unknown(refusal.describe())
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
