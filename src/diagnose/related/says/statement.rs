//! One thing that an object says, and how long it must stand before a holder is blamed for it.

use jiff::{SignedDuration, Timestamp};

use crate::diagnose::related::{Topic, Weight};
use crate::snapshot::Node;
use crate::words::{join, on_one_line};

/// A message as long as this is hardly given twice by chance.
pub(crate) const DISTINCTIVE_MESSAGE: usize = 20;
/// Longer than it takes to schedule a pod and pull its image.
pub(crate) const LONGEST_START: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_TEXT: usize = 400;

/// For how long healthy work can look like this without taking a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Patience {
    /// Healthy work never does.
    None,
    /// Until its controller next looks.
    Moment,
    /// For a few tries.
    Retries,
    /// For as long as a pod may take to start.
    Start,
    Reboot,
}

impl Patience {
    pub fn duration(self) -> SignedDuration {
        match self {
            Patience::None => SignedDuration::ZERO,
            Patience::Moment => SignedDuration::from_mins(2),
            Patience::Retries => SignedDuration::from_mins(5),
            Patience::Start => LONGEST_START,
            Patience::Reboot => Node::LONGEST_REBOOT,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub weight: Weight,
    pub topic: Topic,
    pub text: String,
    /// The part of the text that other objects may repeat. Empty if there is none.
    pub message: String,
    pub since: Option<Timestamp>,
    /// When it last happened. `None` for what goes on, or has no date.
    pub happened: Option<Timestamp>,
    pub times: Option<u32>,
    /// If a holder's own work says this for so long, the work has failed. `None` if that never follows.
    pub fails_work_after: Option<Patience>,
}

impl Statement {
    pub fn new(weight: Weight, text: &str) -> Self {
        Statement {
            weight,
            topic: Topic::State,
            text: one_line(text),
            message: String::new(),
            since: None,
            happened: None,
            times: None,
            fails_work_after: None,
        }
    }

    pub fn failure(text: &str, patience: Patience) -> Self {
        Statement::new(Weight::Failure, text).failing_work_after(patience)
    }

    pub fn deletion(since: Timestamp, finalizers: &[String]) -> Self {
        let mut text = "being deleted".to_owned();
        if !finalizers.is_empty() {
            text += &format!("; waits for {}", join(finalizers));
        }
        Statement::new(Weight::Waiting, &text).about(Topic::Deletion).since(Some(since))
    }

    pub fn failing_work_after(self, patience: Patience) -> Self {
        Statement { fails_work_after: Some(patience), ..self }
    }

    /// It is no failure, whoever says it.
    pub fn at_most(self, weight: Weight) -> Self {
        Statement { weight: self.weight.min(weight), fails_work_after: None, ..self }
    }

    pub fn about(self, topic: Topic) -> Self {
        Statement { topic, ..self }
    }

    pub fn since(self, since: Option<Timestamp>) -> Self {
        Statement { since, ..self }
    }

    pub fn happened(self, happened: Option<Timestamp>) -> Self {
        Statement { happened, ..self }
    }

    pub fn quoting(self, message: &str) -> Self {
        Statement { message: one_line(message), ..self }
    }

    pub fn after(self, heading: &str) -> Self {
        Statement { text: one_line(&format!("{heading}: {}", self.text)), ..self }
    }
}

fn one_line(text: &str) -> String {
    // The scheduler ends each message with why preemption would not help.
    let text = text.split(" preemption: ").next().unwrap_or_default();
    let mut text = on_one_line(text);
    if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
        text.replace_range(end.., "...");
    }
    text
}

/// "JobFailed: it ran out of time", without saying the same twice.
pub(super) fn with_message(heading: &str, message: &str) -> String {
    let message = message.trim();
    if message.is_empty() {
        heading.to_owned()
    } else if message.contains(heading) {
        message.to_owned()
    } else {
        format!("{heading}: {message}")
    }
}

/// Every drain is refused for a while, and every write meets a conflict. Programs report both as errors.
pub(super) fn tells_of_a_retry(message: &str) -> bool {
    const PHRASES: [&str; 8] = [
        "disruption budget",
        "disruptionbudget",
        "pdb",
        "to be evicted",
        "when evicting",
        "waiting for pod",
        "pods are waiting",
        "the object has been modified",
    ];
    let message = message.to_lowercase();
    PHRASES.iter().any(|phrase| message.contains(phrase))
}
