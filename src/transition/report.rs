//! What an operation has to say when it ends or waits.

use std::fmt;

use crate::claim::Claim;
use crate::plan::Hint;
use crate::rules::upgrade::Versions;
use crate::snapshot::{Gap, ObjectRef, Pod};
use crate::words::some_of;

/// Ordered by which one decides the exit code when several nodes end differently.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Done,
    /// Still waiting, timed out or interrupted.
    Waiting,
    Refused,
    Failed,
    /// The command line must say more.
    Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Left {
    /// The node stays cordoned, or the pool paused.
    BitOn,
    /// The same, until an operator has done its part.
    BitOnLikely,
    Untouched,
}

/// A pod that keeps a drain from finishing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Blocker {
    pub pod: ObjectRef,
    pub by: String,
}

impl Blocker {
    pub fn new(pod: &Pod, by: impl Into<String>) -> Self {
        Blocker { pod: pod.meta.reference(), by: by.into() }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.pod, self.by)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    /// When done, what follows the subject's name, such as "uncordoned". Otherwise a whole sentence.
    pub message: String,
    /// The same, as it follows "6 nodes". Reports that share it are told in that one sentence.
    pub message_for_many: Option<String>,
    /// The claims behind a refusal, a wait, or a cordon that stays.
    pub claims: Vec<Claim>,
    pub blockers: Vec<Blocker>,
    /// The unread kind that `message` names.
    pub gap: Option<Gap>,
    pub hints: Vec<Hint>,
    /// What is deliberately left as it is, and why: a row of the plan.
    pub left: Option<(Left, String)>,
    /// How long the wait may yet last. It changes all the time, and that alone is no news.
    pub countdown: Option<String>,
    /// The wait is one that any node goes through, so a run of many tells of it only if it lasts.
    pub is_ordinary: bool,
    /// What will be changed after the wait, for the user to confirm beforehand.
    pub ahead: Option<String>,
    /// Those of the upgrade that was stepped.
    pub versions: Versions,
}

impl Report {
    pub fn new(message: impl Into<String>) -> Self {
        Report { message: message.into(), ..Report::default() }
    }

    pub fn with_countdown(&self) -> String {
        self.countdown.iter().fold(self.message.clone(), |message, left| format!("{message} ({left})"))
    }

    /// On one line, with the pods in the way.
    pub fn in_full(&self) -> String {
        let separator = if self.blockers.is_empty() { "" } else { "; " };
        format!("{}{separator}{}", self.with_countdown(), some_of(&self.blockers))
    }

    /// A refusal to guess.
    pub fn cannot_tell(question: &str, gap: &Gap) -> Self {
        Report::of_gap(format!("cannot tell {question}: {gap}"), gap)
    }

    pub fn of_gap(message: String, gap: &Gap) -> Self {
        Report { gap: Some(gap.clone()), ..Report::new(message) }.hint(Hint::close(gap))
    }

    pub fn hint(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }

    pub fn for_many(self, message: String) -> Self {
        Report { message_for_many: Some(message), ..self }
    }

    pub fn citing<'a>(self, claims: impl IntoIterator<Item = &'a Claim>) -> Self {
        Report { claims: claims.into_iter().cloned().collect(), ..self }
    }

    pub fn leaving(self, what: Left, why: impl Into<String>) -> Self {
        Report { left: Some((what, why.into())), ..self }
    }

    pub fn then(self, ahead: impl Into<String>) -> Self {
        Report { ahead: Some(ahead.into()), ..self }
    }
}
