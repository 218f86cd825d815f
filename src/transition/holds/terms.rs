//! Who takes a hold, and on what terms.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};

use crate::claim::hold::whole_second;
use crate::claim::{ClaimId, Hold};
use crate::plan::Hint;
use crate::transition::turn::Context;

/// All of an object's annotations share 256 KiB, and a reason is shown in tables.
const REASON_BYTES: usize = 1024;
const HOLDER_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TermsError {
    #[error("the reason is empty; say why, for the next person who finds the hold")]
    EmptyReason,
    #[error("the reason has {0} bytes, and the limit is {REASON_BYTES}; link to a ticket for the rest")]
    LongReason(usize),
    #[error("a holder is a name of 1 to {HOLDER_BYTES} bytes without control characters, such as hw-team")]
    BadHolder,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reason(pub(in crate::transition) String);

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
pub(crate) struct Holder(pub(in crate::transition) String);

impl FromStr for Holder {
    type Err = TermsError;

    /// Takes the claim id that `status` shows, too.
    fn from_str(text: &str) -> Result<Self, TermsError> {
        let name = text.strip_prefix("hold/").unwrap_or(text).trim();
        let fits = (1..=HOLDER_BYTES).contains(&name.len()) && !name.chars().any(char::is_control);
        fits.then(|| Holder(name.to_owned())).ok_or(TermsError::BadHolder)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whoever runs the command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    /// The API user's name.
    pub user: String,
    /// `--holder`.
    pub holder: Option<Holder>,
}

impl Caller {
    pub fn holder(&self) -> &str {
        self.holder.as_ref().map_or(&self.user, |holder| &holder.0)
    }

    pub fn claim(&self) -> ClaimId {
        ClaimId::Hold(self.holder().to_owned())
    }

    /// The words that make a printed command act as the same holder.
    pub fn flag(&self) -> Vec<&str> {
        self.holder.iter().flat_map(|holder| ["--holder", &holder.0]).collect()
    }

    /// The command that releases this caller's hold on a node.
    pub fn release_hint(&self, node: &str) -> Hint {
        Hint::nodemaint(["uncordon", node]).with(self.flag())
    }

    /// Who took `hold`, if that is someone else who got the same holder by default.
    pub(super) fn namesake<'h>(&self, hold: &'h Hold, cx: &Context) -> Option<&'h str> {
        let (theirs, ours) = hold.identity.as_deref().zip(cx.identity)?;
        (self.holder.is_none() && theirs != ours).then_some(theirs)
    }

    pub(in crate::transition) fn hold(&self, reason: &str, now: Timestamp) -> Hold {
        Hold::new(self.holder(), reason, &self.user, whole_second(now))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    pub caller: Caller,
    pub reason: Reason,
    /// `--for`.
    pub lifetime: Option<SignedDuration>,
    pub keep_node: bool,
}

impl Terms {
    pub fn new(caller: Caller, reason: Reason) -> Self {
        Terms { caller, reason, lifetime: None, keep_node: false }
    }

    /// A rerun keeps the hold as it is. Another `--for`, or one that has run out, starts it anew.
    pub(super) fn hold(&self, existing: Option<&Hold>, cx: &Context) -> Hold {
        let now = cx.view.now();
        let new = Hold { identity: cx.identity.map(str::to_owned), ..self.caller.hold(&self.reason.0, now) };
        let mut hold = existing.cloned().unwrap_or_else(|| new.clone());
        if let Some(lifetime) = self.lifetime
            && (hold.is_expired(now) || hold.expires != hold.since.checked_add(lifetime).ok())
        {
            hold.since = new.since;
            hold.expires = new.since.checked_add(lifetime).ok();
        }
        if hold.reason != new.reason {
            hold = Hold { identity: new.identity, run: None, succeeded: None, failure: None, ..hold };
        }
        Hold { reason: new.reason, keep_node: hold.keep_node || self.keep_node, ..hold }
    }
}
