//! What to do next, as data. `report/shell.rs` writes it as a command that is safe to paste.

use std::collections::BTreeSet;

use crate::snapshot::{ConfigMap, Container, Gap, GapCause, Kind, ObjectRef, Pod};

/// A command's `purpose` is what it is for, such as "to clear the record". It is empty if that is plain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Hint {
    /// A sentence, with no command.
    Advice(String),
    /// A kubectl command that only reads, as the words after `kubectl`.
    Look { words: Vec<String>, purpose: String },
    /// A kubectl command that changes the cluster.
    Kubectl { words: Vec<String>, purpose: String },
    /// A command of ours, which does the same to each of its subjects.
    Ours { verb: Verb, subjects: Vec<ObjectRef>, flags: Vec<CommandFlag>, purpose: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Verb {
    Status,
    Why,
    Doctor,
    Check,
    Wait,
    States,
    History,
    Snapshot,
    ListPools,
    ListRequestors,
    Reset,
    Cordon,
    Drain,
    Uncordon,
    Pause,
    Unpause,
    RemoveRequestor,
    Step,
    Retry,
    Unskip,
    Undo(u64),
}

impl Verb {
    pub fn only_reads(self) -> bool {
        use Verb::*;
        matches!(
            self,
            Status | Why | Doctor | Check | Wait | States | History | Snapshot | ListPools | ListRequestors
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CommandFlag {
    pub name: &'static str,
    pub value: Option<String>,
}

fn owned<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    words.into_iter().map(str::to_owned).collect()
}

impl Hint {
    pub fn advice(text: impl Into<String>) -> Self {
        Hint::Advice(text.into())
    }

    pub fn look<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Hint::Look { words: owned(words), purpose: String::new() }
    }

    pub fn kubectl<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Hint::Kubectl { words: owned(words), purpose: String::new() }
    }

    pub fn ours(verb: Verb) -> Self {
        Hint::Ours { verb, subjects: Vec::new(), flags: Vec::new(), purpose: String::new() }
    }

    pub fn on(verb: Verb, subject: &ObjectRef) -> Self {
        Hint::Ours { verb, subjects: vec![subject.clone()], flags: Vec::new(), purpose: String::new() }
    }

    pub fn on_node(verb: Verb, node: &str) -> Self {
        Hint::on(verb, &ObjectRef::node(node))
    }

    pub fn why(subject: &ObjectRef) -> Self {
        Hint::on(Verb::Why, subject)
    }

    pub fn wait(node: &str, condition: &str) -> Self {
        Hint::on_node(Verb::Wait, node).with("--for", condition)
    }

    pub fn reset(subject: &ObjectRef) -> Self {
        Hint::on(Verb::Reset, subject)
    }

    pub fn hold(subject: &ObjectRef) -> Self {
        Hint::on(if subject.kind == Kind::Pool { Verb::Pause } else { Verb::Cordon }, subject)
    }

    pub fn release(subject: &ObjectRef) -> Self {
        Hint::on(if subject.kind == Kind::Pool { Verb::Unpause } else { Verb::Uncordon }, subject)
    }

    pub fn describe(object: &ObjectRef) -> Self {
        if let Some((type_name, name)) = object.name.split_once('/').filter(|_| object.kind == Kind::Generic)
        {
            return Hint::look(["describe", type_name, name]).within(&object.namespace);
        }
        let kind = match object.kind.resource().group {
            "" | "apps" | "policy" | "machineconfiguration.openshift.io" => object.kind.short(),
            _ => object.kind.qualified(),
        };
        Hint::look(["describe", &kind, &object.name]).within(&object.namespace)
    }

    pub fn logs(pod: &Pod, container: &Container) -> Self {
        Hint::look(["logs", &pod.meta.name, "-c", &container.name]).within(&pod.meta.namespace)
    }

    /// The log of the run that crashed. The current run may not have got so far.
    pub fn crash_log(pod: &Pod, container: &Container) -> Self {
        let mut hint = Hint::look(["logs", &pod.meta.name]);
        if pod.containers.len() > 1 || !pod.init_containers.is_empty() {
            hint = hint.with("-c", &container.name);
        }
        hint.within(&pod.meta.namespace).with_switch("--previous")
    }

    /// Where a failing container says why: in the log of the run that crashed, or in its Events if it cannot start.
    pub fn look_into(pod: &Pod, container: &Container) -> Self {
        if container.restarts > 0 && matches!(container.waiting.as_str(), "" | "CrashLoopBackOff") {
            Hint::crash_log(pod, container)
        } else {
            Hint::describe(&pod.meta.reference())
        }
    }

    /// How to get at what could not be read.
    pub fn close(gap: &Gap) -> Self {
        let resource = gap.kind.qualified();
        let everywhere = gap.kind.resource().namespaced.then_some("-A");
        let get = || Hint::look(["get", &resource].into_iter().chain(everywhere));
        match &gap.cause {
            GapCause::Forbidden { verb } if gap.kind == Kind::ConfigMap => {
                Hint::look(["auth", "can-i", verb, &format!("{resource}/{}", ConfigMap::NAME)])
                    .within(ConfigMap::NAMESPACE)
                    .to("to check your access")
            }
            GapCause::Forbidden { verb } => {
                Hint::look(["auth", "can-i", verb, &resource].into_iter().chain(everywhere))
                    .to("to check your access")
            }
            GapCause::Failed(_) => get().to("to see if it reads now"),
            GapCause::BadConfig(_) => Hint::kubectl(["edit", "configmap", ConfigMap::NAME])
                .within(ConfigMap::NAMESPACE)
                .to("to correct it"),
            GapCause::Inconclusive(_) => get().to("as someone who sees every namespace, to look for it"),
            GapCause::NotInDump | GapCause::NotRead => {
                Hint::ours(Verb::Snapshot).to("on the cluster, to collect all the evidence")
            }
        }
    }

    pub fn to(mut self, what: impl Into<String>) -> Self {
        let (Hint::Advice(purpose)
        | Hint::Look { purpose, .. }
        | Hint::Kubectl { purpose, .. }
        | Hint::Ours { purpose, .. }) = &mut self;
        *purpose = what.into();
        self
    }

    pub fn purpose(&self) -> &str {
        let (Hint::Advice(purpose)
        | Hint::Look { purpose, .. }
        | Hint::Kubectl { purpose, .. }
        | Hint::Ours { purpose, .. }) = self;
        purpose
    }

    pub fn with(self, name: &'static str, value: &str) -> Self {
        self.flagged(CommandFlag { name, value: Some(value.to_owned()) })
    }

    pub fn with_switch(self, name: &'static str) -> Self {
        self.flagged(CommandFlag { name, value: None })
    }

    pub fn within(self, namespace: &str) -> Self {
        if namespace.is_empty() { self } else { self.with("-n", namespace) }
    }

    fn flagged(mut self, flag: CommandFlag) -> Self {
        match &mut self {
            Hint::Advice(_) => {}
            Hint::Look { words, .. } | Hint::Kubectl { words, .. } => {
                words.extend(owned([flag.name]).into_iter().chain(flag.value));
            }
            Hint::Ours { flags, .. } => flags.push(flag),
        }
        self
    }

    pub fn verb(&self) -> Option<Verb> {
        match self {
            Hint::Ours { verb, .. } => Some(*verb),
            _ => None,
        }
    }

    pub fn has_flag(&self, name: &str) -> bool {
        matches!(self, Hint::Ours { flags, .. } if flags.iter().any(|flag| flag.name == name))
    }

    /// Whether the two differ at most in their purpose.
    pub fn is_the_same_command(&self, other: &Hint) -> bool {
        match self {
            Hint::Advice(_) => self == other,
            _ => self.clone().to("") == other.clone().to(""),
        }
    }

    /// Whether it is a command of ours that changes something.
    pub fn is_our_remedy(&self) -> bool {
        self.verb().is_some_and(|verb| !verb.only_reads())
    }

    /// Equal for the hints that [`Hint::merged`] may join. A kubectl command that changes something
    /// stands only for itself.
    pub fn without_subjects(&self) -> Hint {
        let mut hint = self.clone();
        match &mut hint {
            Hint::Advice(_) | Hint::Kubectl { .. } => {}
            Hint::Look { words, .. } => words.truncate(1),
            Hint::Ours { subjects, .. } => subjects.clear(),
        }
        hint
    }

    /// One hint for this one and `others`, which differ only in their subjects. A remedy acts on all of
    /// them. Of commands that only read, the first is the example.
    pub fn merged<'a>(&'a self, others: impl IntoIterator<Item = &'a Hint>) -> Hint {
        let mut merged = self.clone();
        if let Hint::Ours { subjects, .. } = &mut merged
            && self.is_our_remedy()
        {
            let mut named: BTreeSet<_> = self.subjects().iter().collect();
            subjects
                .extend(others.into_iter().flat_map(Hint::subjects).filter(|one| named.insert(one)).cloned());
        }
        merged
    }

    pub fn subjects(&self) -> &[ObjectRef] {
        match self {
            Hint::Ours { subjects, .. } => subjects,
            _ => &[],
        }
    }
}
