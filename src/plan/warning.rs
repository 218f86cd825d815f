//! What an operation has to say beside its plan.

use std::fmt;

use crate::snapshot::{Gap, Kind, ObjectRef};

/// What kind of thing a [`Warning`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WarningCode {
    /// The node may not be fit for work.
    Unfit,
    /// Some evidence could not be read.
    Unread,
    /// A controller may lift the cordon, move the node or delete it.
    ControllerMayInterfere,
    /// A controller that is needed does not run.
    ControllerDown,
    /// The cordon was off while somebody needed it.
    CordonLifted,
    /// Workloads may be disrupted.
    Disruption,
    /// A pod stands in the way of a drain.
    PodInTheWay,
    /// The change ends what another party has set.
    OthersClaim,
    /// A pool stays paused.
    PoolPaused,
    /// Part of what was asked for has no effect.
    NoEffect,
}

/// Something that whoever makes a change should know. Its `Display` is a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// For programs, since the wording may change.
    pub code: WarningCode,
    pub(crate) sentence: Sentence,
    /// The unread kinds that it names, so that the engine does not name them again.
    pub(crate) gaps: Vec<Gap>,
}

/// A sentence that knows its subject, so that sentences on many nodes can be compared without parsing them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sentence {
    pub subject: Option<ObjectRef>,
    pub text: String,
    /// All that `text` says but the subject's name.
    pub detail: String,
}

impl Sentence {
    /// `words` makes the sentence from the subject's name.
    pub fn about(subject: &ObjectRef, words: impl Fn(&str) -> String) -> Self {
        let name = if subject.kind == Kind::Pod { subject.to_string() } else { subject.argument() };
        Sentence { subject: Some(subject.clone()), text: words(&name), detail: words("") }
    }
}

impl<T: Into<String>> From<T> for Sentence {
    fn from(text: T) -> Self {
        let text = text.into();
        Sentence { subject: None, detail: text.clone(), text }
    }
}

impl Warning {
    pub(crate) fn new(code: WarningCode, sentence: impl Into<Sentence>) -> Self {
        Warning { code, sentence: sentence.into(), gaps: Vec::new() }
    }

    pub(crate) fn of_gaps(gaps: &[Gap], sentence: impl Into<Sentence>) -> Self {
        Warning { gaps: gaps.to_vec(), ..Warning::new(WarningCode::Unread, sentence) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence.text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notices {
    pub warnings: Vec<Warning>,
    /// What the user should read before confirming.
    pub notes: Vec<Sentence>,
}

impl Notices {
    /// An operation says the same on every turn, and once is enough.
    pub fn add(&mut self, later: Notices) {
        fn add_new<T: PartialEq>(all: &mut Vec<T>, later: Vec<T>) {
            for one in later {
                if !all.contains(&one) {
                    all.push(one);
                }
            }
        }
        add_new(&mut self.warnings, later.warnings);
        add_new(&mut self.notes, later.notes);
    }
}
