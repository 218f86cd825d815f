//! Everyone else: people, a controller, the machines, the scripts and the network.

use super::{NODES, World};
use crate::claim::Ledger;
use crate::plan::{Draft, FIELD_MANAGER};
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::snapshot::{Node, ObjectRef, Pod};
use crate::testing::{caller, objects, terms};
use crate::transition::{Next, Operation, Release, Script, ScriptExit, Take};

#[derive(Clone, Copy, Debug)]
pub(super) enum Later {
    GoesDown,
    ComesUp,
    GetsItsGpusBack,
}

fn set_ready(node: &mut Node, is_ready: bool) {
    node.conditions[0].status = if is_ready { "True" } else { "False" }.to_owned();
}

fn set_gpus(node: &mut Node, gpus: &str) {
    node.devices = Node::devices([("example.com/gpu", gpus)].into_iter());
}

impl World {
    pub fn add_node(&mut self, name: &str) {
        let mut node = objects::node(name);
        (node.meta.uid, node.boot_id) = (format!("{name}-{}", self.version), "first".to_owned());
        node.meta.labels =
            [("gpu", "yes"), ("rack", if name < "c" { "1" } else { "2" })].into_iter().collect();
        set_gpus(&mut node, "8");
        self.cluster.snapshot.put(node.into());
        self.edit(name, "the kubelet", |_| {});
        self.add_pod(name);
    }

    fn add_pod(&mut self, node: &str) {
        let pod = Pod { node: node.to_owned(), ..objects::pod(&format!("web-{node}-{}", self.version)) };
        self.cluster.snapshot.put(pod.into());
    }

    fn set_bit(&mut self, name: &str, on: bool) {
        let draft =
            self.node(name).map(|node| Draft::default().bit(&node.meta, &node.bit, on)).unwrap_or_default();
        draft.writes().iter().for_each(|write| _ = self.write(write, "kubectl", "a person"));
    }

    /// A colleague's command, from start to end.
    fn command(&mut self, operation: impl Into<Operation>) {
        let mut operation = operation.into();
        loop {
            let turn = operation.next(&self.cluster.snapshot, &[]);
            let Next::Apply(plan) = turn.next else { return };
            plan.writes.iter().for_each(|write| _ = self.write(write, FIELD_MANAGER, "a person"));
            operation = turn.then;
        }
    }

    fn holds_on(&self, name: &str) -> Vec<String> {
        let ledger = self.node(name).map(|node| Ledger::of(&node.meta).unwrap()).unwrap_or_default();
        ledger.active().map(|hold| hold.id().to_string()).collect()
    }

    fn later(&mut self, what: Later, name: &str, most_seconds: usize) {
        let when = self.soon(most_seconds);
        self.pending.push((when, what, name.to_owned()));
    }

    pub fn make_trouble(&mut self) {
        if self.is_calm || !self.dice.one_in(14) {
            return;
        }
        let (name, what) = (NODES[self.dice.below(NODES.len())], self.dice.below(16));
        let (node, holds) = (ObjectRef::node(name), self.holds_on(name));
        let said = match what {
            0 => (self.set_bit(name, true), "kubectl cordon").1,
            1..4 => (self.set_bit(name, false), "kubectl uncordon").1,
            4 => (self.command(Take::new(node, terms("hw"))), "a colleague's hold").1,
            5..7 => (self.command(Release::new(node, caller("hw"), Vec::new())), "its release").1,
            7 => (self.command(Release::new(node, caller("admin"), holds)), "an override").1,
            8 => (self.command(Take::new(node, terms("hw")).adopting(holds)), "an adoption").1,
            9 => {
                self.outage_until = self.soon(45);
                "an outage"
            }
            10 => {
                self.cluster.snapshot.remove(&node);
                self.version += 1;
                self.record.note_change(name, "a person", &self.cluster);
                if self.dice.one_in(2) {
                    self.add_node(name);
                }
                "a deletion"
            }
            11 => {
                let config = self.version.to_string();
                self.edit(name, "the controller", |node| {
                    node.meta.annotations.set(DESIRED_CONFIG, Some(&config))
                });
                (self.later(Later::GoesDown, name, 15), "an update is assigned").1
            }
            12 => (self.later(Later::GoesDown, name, 2), "a crash").1,
            13 => (self.edit(name, "a person", |node| node.meta.labels.set("gpu", None)), "the label goes").1,
            _ if self.node(name).is_some_and(|node| !node.bit.on) => (self.add_pod(name), "a pod lands").1,
            _ => return,
        };
        self.record.log(format!("on {name}: {said}"));
    }

    pub fn let_time_pass(&mut self) {
        let now = self.now();
        for (_, what, name) in self.pending.extract_if(.., |(when, ..)| *when <= now).collect::<Vec<_>>() {
            self.record.log(format!("{name} {what:?}"));
            let (boot_id, loses_a_gpu) = (self.version.to_string(), !self.is_calm && self.dice.one_in(4));
            self.edit(&name, "the kubelet", |node| match what {
                Later::GoesDown => set_ready(node, false),
                Later::GetsItsGpusBack => set_gpus(node, "8"),
                Later::ComesUp => {
                    set_ready(node, true);
                    set_gpus(node, if loses_a_gpu { "7" } else { "8" });
                    let desired = node.meta.annotation(DESIRED_CONFIG).map(str::to_owned);
                    node.meta.annotations.set(CURRENT_CONFIG, desired.as_deref());
                    node.boot_id = boot_id;
                }
            });
            match what {
                Later::GoesDown => self.later(Later::ComesUp, &name, 12),
                Later::ComesUp if loses_a_gpu => self.later(Later::GetsItsGpusBack, &name, 90),
                _ => {}
            }
        }
        for at in 0..self.scripts.len() {
            if self.scripts[at].ends > now || self.scripts[at].exit.is_some() {
                continue;
            }
            let exit = match if self.is_calm { 9 } else { self.dice.below(8) } {
                0 => ScriptExit::Failed("failed".to_owned()),
                1 | 2 if self.scripts[at].script != Script::Command => {
                    ScriptExit::NotNow("failed".to_owned())
                }
                _ => ScriptExit::Success,
            };
            // As with `ssh reboot`, the node still reads Ready when the command ends.
            if self.scripts[at].script == Script::Command && self.scripts[at].reboots {
                self.later(Later::GoesDown, &self.scripts[at].node.clone(), 9);
            }
            self.scripts[at].exit = Some(exit);
            self.record.note_exit(&self.scripts[at]);
        }
        if self.is_calm {
            self.clear_the_way();
        }
    }

    pub fn calm_down(&mut self) {
        (self.is_calm, self.outage_until) = (true, self.now());
        self.record.log("all calms down".to_owned());
    }

    /// People end whatever a run might wait for, but for the holds of runs that live.
    fn clear_the_way(&mut self) {
        for name in NODES {
            let Some(node) = self.node(name) else { continue };
            let lives =
                |id: &str| self.computers.iter().any(|one| one.runs.get(id).is_some_and(|(lives, _)| *lives));
            let ledger = Ledger::of(&node.meta).unwrap();
            let (live, dead): (Vec<_>, Vec<_>) =
                ledger.active().partition(|hold| hold.run.as_ref().is_some_and(|run| lives(&run.id)));
            let is_by_hand = node.bit.manager() == Some("kubectl");
            let ids: Vec<_> = dead.iter().map(|hold| hold.id().to_string()).collect();
            // A dead run's hold stays for a while, so that a live run can take it over.
            if (ids.is_empty() && !is_by_hand && (!live.is_empty() || !node.bit.on)) || !self.dice.one_in(12)
            {
                continue;
            }
            self.record.log(format!("on {name}: a person clears up"));
            if live.is_empty() || is_by_hand {
                self.set_bit(name, false);
            }
            self.command(Release::new(ObjectRef::node(name), caller("admin"), ids));
        }
    }
}
