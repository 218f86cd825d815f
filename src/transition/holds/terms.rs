//! The terms on which a hold is taken.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};

use super::Caller;
use crate::claim::Hold;
use crate::claim::hold::whole_second;
use crate::transition::turn::{Context, Flow};
use crate::transition::{Ending, Report, Stop};

/// All of an object's annotations share 256 KiB, and a reason is shown in tables.
const REASON_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TermsError {
    #[error("the reason is empty; say why, for the next person who finds the hold")]
    EmptyReason,
    #[error("the reason has {0} bytes, and the limit is {REASON_BYTES}; link to a ticket for the rest")]
    LongReason(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reason(pub(in crate::transition) String);

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Reason {
    type Err = TermsError;

    fn from_str(text: &str) -> Result<Self, TermsError> {
        match text.trim() {
            "" => Err(TermsError::EmptyReason),
            text if text.len() > REASON_BYTES => Err(TermsError::LongReason(text.len())),
            text => Ok(Reason(text.to_owned())),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    pub caller: Caller,
    /// `None` keeps the reason that the hold has.
    pub reason: Option<Reason>,
    /// `--for`.
    pub lifetime: Option<SignedDuration>,
    pub keep_node: bool,
}

impl Terms {
    pub fn new(caller: Caller, reason: Reason) -> Self {
        Terms { caller, reason: Some(reason), lifetime: None, keep_node: false }
    }

    /// A new hold, or `existing` with what these terms change. A rerun changes nothing.
    pub(in crate::transition) fn hold(&self, existing: Option<&Hold>, cx: &Context) -> Flow<Hold> {
        let now = whole_second(cx.view.now());
        let Some(reason) = self.reason.as_ref().map(|reason| &reason.0).or(existing.map(|hold| &hold.reason))
        else {
            let message =
                format!("a new hold needs a --reason; {} has none here to change", self.caller.holder());
            return Err(Stop::end(Ending::Usage, Report::new(message)));
        };
        let identity = self.caller.identity.clone();
        let local_user = self.caller.local_user.clone();
        let expires = self.lifetime.and_then(|lifetime| now.checked_add(lifetime).ok());
        let Some(old) = existing else {
            return Ok(Hold {
                identity,
                local_user,
                expires,
                keep_node: self.keep_node,
                ..self.caller.hold(reason, now)
            });
        };
        let mut hold = Hold { keep_node: old.keep_node || self.keep_node, ..old.clone() };
        if self.lifetime.is_some() && !self.gave_the_expiry(old, now) {
            hold.expires = expires;
        }
        if *reason != old.reason {
            // A new reason ends the run's part in the hold, and repairs nothing that the run has left half done.
            let failure = old.unfinished_work();
            hold = Hold { reason: reason.clone(), identity, local_user, failure, ..hold.without_its_run() };
        }
        if hold.reason != old.reason || hold.expires != old.expires {
            hold.changed_by = Some(self.caller.name().to_owned());
            hold.changed_at = Some(now);
        }
        Ok(hold)
    }

    /// A script's rerun gives its reason again, and must not move the expiry. `--for` alone asks to move it.
    fn gave_the_expiry(&self, hold: &Hold, now: Timestamp) -> bool {
        let start =
            hold.expires.zip(self.lifetime).and_then(|(end, lifetime)| end.checked_sub(lifetime).ok());
        let Some(start) = start.filter(|start| *start == hold.since || Some(*start) == hold.changed_at)
        else {
            return false;
        };
        !hold.is_expired(now) && (self.reason.is_some() || now.duration_since(start).as_mins() == 0)
    }
}

/// The plan's reason for writing `new`: its own reason, or what differs from `old`.
pub(in crate::transition) fn difference(old: Option<&Hold>, new: &Hold) -> String {
    let expiry =
        |hold: &Hold| hold.expires.map_or("none".to_owned(), |time| time.strftime("%F %R UTC").to_string());
    let reason = match old.filter(|old| old.reason != new.reason) {
        Some(old) => format!("the reason was \"{}\", and is now \"{}\"", old.reason, new.reason),
        None => format!("\"{}\"", new.reason),
    };
    match old.filter(|old| old.expires != new.expires) {
        Some(old) => format!("{reason}; the expiry was {}, and is now {}", expiry(old), expiry(new)),
        None => reason,
    }
}
