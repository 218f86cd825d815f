//! The plugin's operations, for a caller that does its own reading, writing and waiting.

use std::time::Duration;

use jiff::Timestamp;

use super::{Error, Query, Write};
use crate::plan::{Notices, Plan, Warning};
use crate::rules::drain::Filters;
use crate::rules::upgrade::Driver;
use crate::snapshot::{ObjectRef, Snapshot};
use crate::transition::{
    self, Caller, Drain, Ending, Goal, RefusedEviction, Release, Removal, Reset, ResetOptions, Signature,
    Step, Take, Terms, Turn,
};

const POLL: Duration = Duration::from_secs(1);
/// After a write that the server did not accept, so that a caller's loop does not spin.
const BACKOFF: Duration = Duration::from_millis(100);

/// A change to one node, made one guarded write at a time.
///
/// Call [`next`](Operation::next) until it is [`Next::Done`]. It is safe to drop an operation at any point: a
/// new one goes on from what is there. But see it through after a write, since it then checks that nobody came
/// meanwhile, and repairs the cordon if somebody did.
#[derive(Clone, Debug)]
pub struct Operation {
    current: transition::Operation,
    command: &'static str,
    user: String,
    /// The last plan, without the writes that have been applied, and the operation that follows it.
    sent: Option<(Plan, transition::Operation)>,
    /// When a result that may not last counts as confirmed.
    confirmed_at: Option<Timestamp>,
    notices: Notices,
}

/// What the caller is to do for an [`Operation`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// List these, pass each result to [`Snapshot::answer`], and go on with the same snapshot.
    Read(Vec<Query>),
    /// Send these, call [`Operation::applied`] for each that the server accepts, and go on with a new snapshot.
    Apply(Vec<Write>),
    /// Go on with a new snapshot after a while, or when something has changed.
    Wait {
        /// What it waits for, for people. May be empty.
        reason: String,
        /// How long to wait at most.
        at_most: Duration,
    },
    /// The result for people, such as "uncordoned" or "released; stays cordoned for hold/firmware".
    Done(String),
}

/// What a drain may do, as kubectl's flags of these names. It always leaves the pods of DaemonSets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrainOptions {
    /// Evict pods that no controller would recreate.
    pub force: bool,
    /// Evict pods whose emptyDir data is then lost.
    pub delete_emptydir_data: bool,
}

fn caller(name: &str) -> Result<Caller, Error> {
    let holder: transition::Holder = name.parse().map_err(|error| Error::Invalid(format!("{error}")))?;
    Ok(Caller::new(&holder.to_string(), Some(holder)))
}

fn take(node: &str, caller: Caller, reason: &str) -> Result<Take, Error> {
    let reason = reason.parse().map_err(|error| Error::Invalid(format!("{error}")))?;
    Ok(Take::new(ObjectRef::node(node), Terms::new(caller, reason)))
}

/// Each fails with [`Error::Invalid`] if a name or a reason is empty or too long.
impl Operation {
    /// Cordons `node` under the claim `hold/HOLDER`, as `kubectl nodemaint cordon` does.
    pub fn hold(node: &str, holder: &str, reason: &str) -> Result<Self, Error> {
        Operation::new("cordon", holder, |caller| take(node, caller, reason))
    }

    /// Ends that hold, and uncordons `node` only if nobody else holds it.
    pub fn release(node: &str, holder: &str) -> Result<Self, Error> {
        Operation::new("uncordon", holder, |caller| {
            Ok(Release::new(ObjectRef::node(node), caller, Vec::new()))
        })
    }

    /// As [`Operation::hold`], and then evicts the node's pods.
    pub fn drain(node: &str, holder: &str, reason: &str, options: DrainOptions) -> Result<Self, Error> {
        let DrainOptions { force, delete_emptydir_data } = options;
        let filters = Filters { force, delete_emptydir_data, ignore_daemonsets: true, ..Filters::default() };
        let drain = |take| Drain::new(take, filters, Removal::default());
        Operation::new("drain", holder, |caller| take(node, caller, reason).map(drain))
    }

    /// Clears the claims whose owner is provably gone, and uncordons `node` if no other is left. It goes ahead
    /// on a node that looks unfit, after a warning. `user` goes into the node's shared history.
    pub fn reset(node: &str, user: &str) -> Result<Self, Error> {
        Operation::new("reset", user, |caller| {
            Ok(Reset::named(ObjectRef::node(node), ResetOptions::new(caller)))
        })
    }

    /// Does what one pass of the driver's upgrade controller would. Without a `driver`, the node must have just one.
    pub fn step(node: &str, user: &str, driver: Option<Driver>) -> Result<Self, Error> {
        Operation::new("step", user, |caller| {
            Ok(Step::new(ObjectRef::node(node), driver, Goal::of(None, None), caller))
        })
    }

    fn new<O: Into<transition::Operation>>(
        command: &'static str,
        name: &str,
        operation: impl FnOnce(Caller) -> Result<O, Error>,
    ) -> Result<Self, Error> {
        let caller = caller(name)?;
        let (user, current) = (caller.user.clone(), operation(caller)?.into());
        Ok(Operation { current, command, user, sent: None, confirmed_at: None, notices: Notices::default() })
    }

    /// The next move. The snapshot may be made to forget what has to be read again in another order.
    ///
    /// # Errors
    /// [`Error::NotFound`], [`Error::Refused`], [`Error::Failed`] or [`Error::Invalid`]. Earlier writes stay.
    pub fn next(&mut self, snapshot: &mut Snapshot) -> Result<Next, Error> {
        if let Some((plan, _)) = self.sent.take_if(|(plan, _)| !plan.evicts && !plan.writes.is_empty()) {
            let reason = format!("the server did not accept a change to {}", plan.writes[0].object);
            return Ok(Next::Wait { reason, at_most: BACKOFF });
        }
        let (operation, refused) = self.after_the_last_plan();
        let Turn { next, then, notices, .. } = operation.next(snapshot, &refused);
        self.notices.add(notices);
        let now = snapshot.now;
        let mut must_confirm =
            |after| *self.confirmed_at.get_or_insert(now.checked_add(after).unwrap_or(now)) > now;
        let next = match next {
            transition::Next::Apply(Plan { settles_in: Some(left), .. }) if must_confirm(left) => {
                return Ok(Next::Wait { reason: "the node has only just changed".to_owned(), at_most: POLL });
            }
            transition::Next::Read(queries) => {
                snapshot.note_reading(&queries);
                return Ok(Next::Read(queries.into_iter().map(Query).collect()));
            }
            transition::Next::Apply(mut plan) => {
                if plan.was_read_too_late(snapshot) && !snapshot.is_sealed() {
                    snapshot.keep_only(&plan.writes.iter().map(|write| write.object.clone()).collect());
                    return self.next(snapshot);
                }
                Signature { user: &self.user, command: self.command, reason: None }.sign(&mut plan, snapshot);
                let writes = plan.writes.iter().map(Write::of).collect();
                (self.current, self.sent, self.confirmed_at) = (operation, Some((plan, then)), None);
                return Ok(Next::Apply(writes));
            }
            transition::Next::Wait(report)
            | transition::Next::End { ending: Ending::Waiting, report, .. } => {
                Ok(Next::Wait { reason: report.in_full(), at_most: POLL })
            }
            transition::Next::End { ending: Ending::Done, report, confirm } => {
                match confirm.filter(|one| must_confirm(one.after)) {
                    Some(confirm) => Ok(Next::Wait { reason: confirm.why, at_most: POLL }),
                    None => Ok(Next::Done(report.message)),
                }
            }
            transition::Next::End { ending, report, .. } => {
                Err(Error::of(ending, &report, then.subject(), snapshot))
            }
        };
        (self.current, self.sent) = (then, None);
        next
    }

    /// Tells that the server has accepted `write`. One that is not told of is planned again, after a wait.
    pub fn applied(&mut self, write: &Write) {
        if let Some((plan, _)) = &mut self.sent {
            plan.writes.retain(|sent| Write::of(sent) != *write);
        }
    }

    /// All warnings so far. Those on a write are here before it is sent.
    pub fn warnings(&self) -> &[Warning] {
        &self.notices.warnings
    }

    /// An eviction that is refused does not stop the others, and is tried again later.
    fn after_the_last_plan(&self) -> (transition::Operation, Vec<RefusedEviction>) {
        let Some((plan, then)) = &self.sent else {
            return (self.current.clone(), Vec::new());
        };
        let refused = |write: &crate::plan::Write| RefusedEviction {
            uid: write.uid.clone(),
            message: "the server did not accept its eviction".to_owned(),
            lasting: false,
        };
        (then.clone(), plan.writes.iter().map(refused).collect())
    }
}
