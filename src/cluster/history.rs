//! Adds to a node's shared history, for a change that was made to another object.

use std::time::Duration;

use super::{Cluster, ClusterError, WriteResult};
use crate::claim::history::{HistoryEntry, with_entry};
use crate::plan::{Action, Write};
use crate::snapshot::{Gap, ObjectRef, Query};

/// Twenty commands at once on one node all get their turn within this.
const MOST_TRIES: u32 = 60;
/// Like an Event, the entry must not hold up the command.
const PATIENCE: Duration = Duration::from_secs(3);

/// Why an entry may be missing from a node's history.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EntryError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("{0}")]
    Unread(Gap),
    #[error("{0}")]
    Unanswered(String),
    #[error("the node keeps changing")]
    Conflict,
}

impl Cluster {
    /// A node that is gone, or that has no room for the entry, is no error.
    pub async fn add_to_history(&self, node: &ObjectRef, entry: &HistoryEntry) -> Result<(), EntryError> {
        for _ in 0..MOST_TRIES {
            match tokio::time::timeout(PATIENCE, self.try_to_add(node, entry)).await {
                Ok(Err(EntryError::Conflict)) => {}
                Ok(result) => return result,
                Err(_) => return Err(EntryError::Unanswered(format!("no answer within {PATIENCE:?}"))),
            }
            // The pause varies, so that rivals do not collide again in step.
            let jitter = jiff::Timestamp::now().subsec_microsecond().unsigned_abs() % 50;
            tokio::time::sleep(Duration::from_millis(jitter.into())).await;
        }
        Err(EntryError::Conflict)
    }

    async fn try_to_add(&self, node: &ObjectRef, entry: &HistoryEntry) -> Result<(), EntryError> {
        let listing = self.read(&Query::object(node)).await?;
        if let Some(cause) = listing.gap {
            return Err(EntryError::Unread(Gap { kind: node.kind, cause }));
        }
        let Some(found) = listing.objects.first() else { return Ok(()) };
        let Some(history) = with_entry(found.meta(), entry) else { return Ok(()) };
        let write = Write { history: Some(history), ..Write::new(found.meta(), Action::Patch(Vec::new())) };
        match self.write(&write, false, std::future::pending()).await {
            WriteResult::Applied | WriteResult::Withheld => Ok(()),
            WriteResult::Conflict => Err(EntryError::Conflict),
            WriteResult::Error(error) => Err(error.into()),
            WriteResult::Blocked(why)
            | WriteResult::Unknown(why)
            | WriteResult::Lost(why)
            | WriteResult::TimedOut(why) => Err(EntryError::Unanswered(why)),
        }
    }
}
