//! The next command to run, as words that the terminal layer quotes.

use crate::snapshot::{ConfigMap, Container, Gap, GapCause, ObjectRef, Pod};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hint {
    pub kind: HintKind,
    /// What the command is for, such as "to clear the record". Empty if that is plain.
    pub purpose: String,
    /// The words after `kubectl`. Empty if there is only advice to give.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HintKind {
    /// A sentence, with no command.
    Advice,
    /// A command that reads or changes the cluster itself, never a dump.
    OnCluster,
    /// `why`, which points at another answer.
    Why,
    /// `wait`, which is of no use on a dump.
    Wait,
    /// Any other command of ours.
    Nodemaint,
}

impl Hint {
    pub fn kubectl<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Hint {
            kind: HintKind::OnCluster,
            purpose: String::new(),
            words: words.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn nodemaint<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Hint { kind: HintKind::Nodemaint, ..Hint::kubectl(["nodemaint"]).with(words) }
    }

    pub fn advice(text: impl Into<String>) -> Self {
        Hint { kind: HintKind::Advice, purpose: text.into(), words: Vec::new() }
    }

    pub fn why(subject: &ObjectRef) -> Self {
        Hint { kind: HintKind::Why, ..Hint::nodemaint(["why", &subject.argument()]) }
    }

    pub fn wait(node: &str, condition: &str) -> Self {
        Hint { kind: HintKind::Wait, ..Hint::nodemaint(["wait", node, "--for", condition]) }
    }

    pub fn reset(subject: &ObjectRef) -> Self {
        Hint::nodemaint(["reset", &subject.argument()])
    }

    pub fn describe(object: &ObjectRef) -> Self {
        let kind = match object.kind.resource().group {
            "" | "apps" | "policy" | "machineconfiguration.openshift.io" => object.kind.short(),
            _ => object.kind.qualified(),
        };
        Hint::kubectl(["describe", &kind, &object.name]).within(&object.namespace)
    }

    pub fn logs(pod: &Pod, container: &Container) -> Self {
        Hint::kubectl(["logs", &pod.meta.name, "-c", &container.name]).within(&pod.meta.namespace)
    }

    /// Where a failing container says why: in its log once it has run, and before that in its Events.
    pub fn look_into(pod: &Pod, container: &Container) -> Self {
        if container.restarts > 0 {
            Hint::logs(pod, container)
        } else {
            Hint::describe(&pod.meta.reference())
        }
    }

    /// Makes a command of ours that names `first` act on `another` node too. Other hints stay as they are.
    pub fn add_node(&mut self, first: &str, another: &str) {
        if self.kind == HintKind::Nodemaint && self.words.get(2).is_some_and(|word| word == first) {
            let flags = self.words.iter().position(|word| word.starts_with("--"));
            self.words.insert(flags.unwrap_or(self.words.len()), another.to_owned());
        }
    }

    /// For a command of ours that begins its nodes with `first`: the same for `node` alone.
    pub fn narrow(&mut self, first: &str, node: &str) {
        if self.kind == HintKind::Nodemaint && self.words.get(2).is_some_and(|word| word == first) {
            let flags = self.words.iter().position(|word| word.starts_with("--"));
            self.words.splice(2..flags.unwrap_or(self.words.len()).max(3), [node.to_owned()]);
        }
    }

    /// How to get at what could not be read.
    pub fn close(gap: &Gap) -> Self {
        let resource = gap.kind.qualified();
        let everywhere = gap.kind.resource().namespaced.then_some("-A");
        match &gap.cause {
            GapCause::Forbidden { verb } => {
                Hint::kubectl(["auth", "can-i", verb, &resource].into_iter().chain(everywhere))
                    .to("to check your access")
            }
            GapCause::Failed(_) => {
                Hint::kubectl(["get", &resource].into_iter().chain(everywhere)).to("to see if it reads now")
            }
            GapCause::BadConfig(_) => Hint::kubectl(["edit", "configmap", ConfigMap::NAME])
                .within(ConfigMap::NAMESPACE)
                .to("to correct it"),
            GapCause::Inconclusive(_) => Hint::kubectl(["get", &resource].into_iter().chain(everywhere))
                .to("as someone who sees every namespace, to look for it"),
            GapCause::NotInDump | GapCause::NotRead => {
                Hint::kubectl(["nodemaint", "snapshot"]).to("on the cluster, to collect all the evidence")
            }
        }
    }

    pub fn to(self, purpose: impl Into<String>) -> Self {
        Hint { purpose: purpose.into(), ..self }
    }

    pub fn with<'a>(mut self, words: impl IntoIterator<Item = &'a str>) -> Self {
        self.words.extend(words.into_iter().map(str::to_owned));
        self
    }

    pub fn within(self, namespace: &str) -> Self {
        if namespace.is_empty() { self } else { self.with(["-n", namespace]) }
    }
}
