//! Everyone else: people, a controller, the machines, the scripts and the network.

use jiff::SignedDuration;

use super::request::TRAINING;
use super::{NODES, World};
use crate::claim::{Ledger, hold};
use crate::plan::{Draft, FIELD_MANAGER};
use crate::rules::pool::{CURRENT_CONFIG, DESIRED_CONFIG};
use crate::snapshot::{Kind, Lease, Node, Object, ObjectRef, Pod, Pool};
use crate::testing::{caller, objects, terms};
use crate::transition::{Next, Operation, Release, Take};

const CONFIG: &str = "rendered-1";

#[derive(Clone, Copy, Debug)]
pub(super) enum Later {
    GoesDown,
    /// A short reboot is over before this shows.
    ReadsNotReady,
    ComesUp,
    GetsItsGpusBack,
    ItsTrainingEnds,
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
        let rack = if name < "c" { "1" } else { "2" };
        node.meta.labels = [("gpu", "yes"), ("rack", rack), ("role/worker", "")].into_iter().collect();
        for key in [CURRENT_CONFIG, DESIRED_CONFIG] {
            node.meta.annotations.set(key, Some(CONFIG).filter(|_| self.has_a_pool));
        }
        set_gpus(&mut node, "8");
        self.cluster.snapshot.put(node.into());
        self.edit(name, "the kubelet", |_| {});
        self.renew_the_lease(name);
        self.add_pod(name);
    }

    /// Each kubelet has a clock of its own.
    fn renew_the_lease(&mut self, name: &str) {
        let skew = SignedDuration::from_secs(if name < "c" { 120 } else { -120 });
        let mut lease = Lease { renewed: Some(self.now() + skew), ..objects::renewed_lease(name) };
        "kube-node-lease".clone_into(&mut lease.meta.namespace);
        self.cluster.snapshot.put(lease.into());
        self.record.note_a_heartbeat(name, self.cluster.snapshot.now);
    }

    fn add_pod(&mut self, node: &str) {
        self.version += 1;
        let mut pod = Pod { node: node.to_owned(), ..objects::pod(&format!("pod-{node}-{}", self.version)) };
        if self.dice.one_in(2) {
            pod.meta.labels.set(TRAINING, Some("yes"));
            self.later(Later::ItsTrainingEnds, node, 90);
        }
        self.cluster.snapshot.put(pod.into());
    }

    /// With `forgets_the_holds`, as a GitOps tool that applies its own manifest.
    fn unpause_the_pool(&mut self, forgets_the_holds: bool) {
        let Some(pool) = self.cluster.get::<Pool>(&ObjectRef::pool("worker")) else { return };
        let mut draft = Draft::default().bit(&pool.meta, &pool.bit, false);
        if forgets_the_holds {
            draft = draft.annotation(&pool.meta, hold::ANNOTATION, None);
        }
        draft.writes().iter().for_each(|write| _ = self.write(write, "kubectl", "a person"));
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

    pub fn later(&mut self, what: Later, name: &str, most_seconds: usize) {
        let when = self.soon(most_seconds);
        self.pending.push((when, what, name.to_owned()));
    }

    pub fn make_trouble(&mut self) {
        if self.is_calm || !self.dice.one_in(18) {
            return;
        }
        let name = NODES[self.dice.below(NODES.len())];
        let (node, holds) = (ObjectRef::node(name), self.holds_on(name));
        let what = self.dice.below(19);
        self.record.log(format!("on {name}: trouble {what}"));
        match what {
            0 => self.set_bit(name, true),
            1..4 => self.set_bit(name, false),
            4 => self.command(Take::new(node, terms("hw"))),
            5..7 => self.command(Release::new(node, caller("hw"), Vec::new())),
            7 => self.command(Release::new(node, caller("admin"), holds)),
            8 => self.command(Take::new(node, terms("hw")).adopting(holds.clone()).overriding(holds)),
            9 => self.outage_until = self.soon(45),
            10 => self.delete(name),
            11 => self.assign_an_update(name),
            12 => self.later(Later::GoesDown, name, 2),
            13 => self.edit(name, "a person", |node| node.meta.labels.set("gpu", None)),
            14 => {
                let computer = self.dice.below(2);
                self.computers[computer].fails_until = Some(self.soon(30));
                self.record.has_a_failed_folder = true;
            }
            15 => self.unpause_the_pool(false),
            16 => self.unpause_the_pool(true),
            _ if self.node(name).is_some_and(|node| !node.bit.on) => self.add_pod(name),
            _ => {}
        }
    }

    fn delete(&mut self, name: &str) {
        self.cluster.snapshot.remove(&ObjectRef::node(name));
        self.version += 1;
        self.record.note_change(name, "a person", &self.cluster);
        if self.dice.one_in(2) {
            self.add_node(name);
        }
    }

    fn assign_an_update(&mut self, name: &str) {
        if self.cluster.all::<Pool>(Kind::Pool).iter().any(|pool| pool.bit.on) {
            return;
        }
        self.edit(name, "the controller", |node| node.meta.annotations.set(DESIRED_CONFIG, Some("next")));
        self.later(Later::GoesDown, name, 15);
    }

    pub fn let_time_pass(&mut self) {
        let now = self.now();
        self.record.log(format!("{now}"));
        for (_, what, name) in self.pending.extract_if(.., |(when, ..)| *when <= now).collect::<Vec<_>>() {
            self.record.log(format!("{name} {what:?}"));
            self.let_it_happen(what, &name);
        }
        for name in NODES {
            if !self.down.contains(name) && self.dice.one_in(2) {
                self.renew_the_lease(name);
            }
        }
        self.let_scripts_end();
        if self.is_calm {
            self.clear_the_way();
        }
    }

    fn let_it_happen(&mut self, what: Later, name: &str) {
        match what {
            Later::GoesDown => {
                self.down.insert(name.to_owned());
                self.later(Later::ReadsNotReady, name, 15);
                self.later(Later::ComesUp, name, 30);
            }
            Later::ReadsNotReady if self.down.contains(name) => {
                self.edit(name, "the controller", |node| set_ready(node, false));
            }
            Later::ReadsNotReady => {}
            Later::ComesUp => self.boot(name),
            Later::GetsItsGpusBack => self.edit(name, "the kubelet", |node| set_gpus(node, "8")),
            Later::ItsTrainingEnds => {
                let is_kept = |pod: &Object| pod.node() != name || pod.meta().label(TRAINING).is_none();
                self.cluster.snapshot.retain(Kind::Pod, is_kept);
                self.version += 1;
            }
        }
    }

    fn boot(&mut self, name: &str) {
        let (boot_id, loses_a_gpu) = (self.version.to_string(), !self.is_calm && self.dice.one_in(4));
        self.down.remove(name);
        self.edit(name, "the kubelet", |node| {
            set_ready(node, true);
            set_gpus(node, if loses_a_gpu { "7" } else { "8" });
            let current = node.meta.annotation(CURRENT_CONFIG).map(str::to_owned);
            node.meta.annotations.set(DESIRED_CONFIG, current.as_deref());
            node.boot_id = boot_id;
        });
        if loses_a_gpu {
            self.later(Later::GetsItsGpusBack, name, 90);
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
            let lives = |id: &str| self.computers.iter().any(|one| one.runs.get(id) == Some(&true));
            let ledger = Ledger::of(&node.meta).unwrap();
            let (live, dead): (Vec<_>, Vec<_>) =
                ledger.active().partition(|hold| hold.run.as_ref().is_some_and(|run| lives(&run.id)));
            let is_by_hand = node.bit.manager() == Some("kubectl");
            let ids: Vec<_> = dead.iter().map(|hold| hold.id().to_string()).collect();
            let holders: Vec<_> = dead.iter().map(|hold| hold.holder.clone()).collect();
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
            // An override does nothing beside a live run's hold, so each holder is asked too.
            for holder in holders {
                let own = vec![format!("hold/{holder}")];
                self.command(Release::new(ObjectRef::node(name), caller(&holder), own));
            }
        }
    }
}
