//! Generated nodes: any mix of programs, leftovers, writers and holds.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::claim::Ledger;
use crate::claim::hold::ANNOTATION;
use crate::testing::scenes::{SCENES, Scene};
use crate::testing::{Cluster, take};

const LEFTOVERS: [&str; 4] = [
    "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable",
    "nvidia.com/ofed-driver-upgrade.node-initial-state.unschedulable",
    "nvidia.com/ofed-driver-upgrade-wait-for-pod-completion-start-time",
    "nodewright.nvidia.com/cordon_Nodemaint",
];
const STRANGERS: [&str; 6] =
    ["kubectl", "k9s", "acme-agent", "manager", "ancient-changes", "kubectl-nodemaint"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cordon {
    Off,
    /// By the program of the first scene.
    Own,
    By(&'static str),
    WithoutAnEntry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    None,
    Active,
    Released,
    /// Released, and the cordon was lifted or set anew since.
    Outdated,
    Damaged,
}

#[derive(Clone)]
pub(crate) struct Case {
    pub scenes: Vec<&'static Scene>,
    leftovers: Vec<&'static str>,
    pub cordon: Cordon,
    pub holds: Holds,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scenes: Vec<_> = self.scenes.iter().map(|scene| scene.name).collect();
        write!(
            f,
            "{scenes:?}, leftovers {:?}, cordon {:?}, holds {:?}",
            self.leftovers, self.cordon, self.holds
        )
    }
}

pub(crate) fn cases() -> impl Strategy<Value = Case> {
    let scenes = prop::collection::vec(0..SCENES.len(), 0..4);
    let leftovers = prop_oneof![2 => Just(Vec::new()), 1 => subsequence(&LEFTOVERS[..], 1..3)];
    let cordon = prop_oneof![
        2 => Just(Cordon::Off),
        6 => Just(Cordon::Own),
        3 => select(&STRANGERS[..]).prop_map(Cordon::By),
        1 => Just(Cordon::WithoutAnEntry),
    ];
    let holds = prop_oneof![
        8 => Just(Holds::None),
        2 => Just(Holds::Active),
        3 => Just(Holds::Released),
        2 => Just(Holds::Outdated),
        1 => Just(Holds::Damaged),
    ];
    (scenes, leftovers, cordon, holds).prop_map(|(picks, leftovers, cordon, holds)| {
        let mut scenes: Vec<&Scene> = Vec::new();
        for scene in picks.into_iter().map(|pick| &SCENES[pick]) {
            if scenes.iter().all(|other| other.program() != scene.program()) {
                scenes.push(scene);
            }
        }
        Case { scenes, leftovers, cordon, holds }
    })
}

impl Case {
    fn set_cordon(&self, mut cluster: Cluster) -> Cluster {
        match (self.cordon, self.scenes.first()) {
            (Cordon::Own, Some(scene)) => scene.cordon(cluster),
            (Cordon::By(manager), _) => cluster.cordoned_by(manager, &[]),
            (Cordon::WithoutAnEntry, _) => {
                cluster.cordoned_by("", &[]).edit_node(|node| node.bit.writer = None)
            }
            _ => {
                cluster.set_bit("kubectl", false);
                cluster
            }
        }
    }

    pub fn build(&self) -> Cluster {
        let cluster = self.scenes.iter().fold(Cluster::new(), |cluster, scene| (scene.build)(cluster));
        let cluster = self.leftovers.iter().fold(cluster, |cluster, key| cluster.annotated(key, "true"));
        let cluster = self.set_cordon(cluster);
        let released = |cluster: Cluster| {
            let mut cluster = cluster.after(take("earlier"));
            let mut ledger = Ledger::of(&cluster.node().meta).unwrap();
            ledger.holds[0].released = true;
            cluster.patch("kubectl-nodemaint", |node| ledger.store(&node.meta));
            cluster
        };
        match self.holds {
            Holds::None => cluster,
            Holds::Active => cluster.after(take("earlier")),
            Holds::Released => released(cluster),
            Holds::Outdated => self.set_cordon(released(cluster)),
            Holds::Damaged => cluster.annotated(ANNOTATION, "{"),
        }
    }

    /// By what the case was built from, and no verdict. `None` where that does not settle it.
    pub fn should_stay_cordoned_after_a_hold(&self) -> Option<bool> {
        // These work by a taint, or lose their claim to the hold.
        let may_not_need_it = |scene: &Scene| {
            ["autoscaler", "karpenter", "aws"].contains(&scene.program())
                || ["gpu: about to uncordon", "driver-manager: at work"].contains(&scene.name)
        };
        let wanting = || self.scenes.iter().filter(|scene| scene.is_wanted());
        if self.holds == Holds::Active
            || matches!(self.cordon, Cordon::By("kubectl" | "k9s" | "acme-agent"))
            || wanting().any(|scene| !may_not_need_it(scene))
        {
            return Some(true);
        }
        let is_a_programs = self.cordon == Cordon::Own && self.holds != Holds::Outdated;
        (wanting().next().is_none() && (self.cordon == Cordon::Off || is_a_programs)).then_some(false)
    }

    /// What the case was built from, and no verdict, says that somebody wants the node.
    pub fn is_wanted(&self) -> bool {
        let lasts = |scene: &Scene| match scene.name {
            // A hold ends an upgrade that has only the uncordon left.
            "gpu: about to uncordon" => matches!(self.holds, Holds::None | Holds::Damaged),
            // Its record of `true` is no claim on a cordon that is not the hold's.
            "driver-manager: at work" => self.holds != Holds::Outdated,
            "cluster-api: deleting" => self.cordon != Cordon::Off,
            _ => true,
        };
        self.scenes.iter().any(|scene| scene.is_wanted() && lasts(scene))
            || matches!(self.holds, Holds::Active | Holds::Damaged)
            || matches!(self.cordon, Cordon::By("kubectl" | "k9s" | "acme-agent"))
    }
}

/// Several nodes, most of which share a case with another or differ from it in one respect.
pub(crate) fn fleets() -> impl Strategy<Value = Vec<Member>> {
    let stranger = prop::option::weighted(0.15, select(&STRANGERS[..3]));
    let fault = prop::option::weighted(0.3, select(&["Xid 13", "Xid 79"][..]));
    let members = prop::collection::vec((0..2_usize, prop::bool::weighted(0.3), stranger, fault), 2..7);
    ([cases(), cases()], members).prop_map(|(cases, members)| {
        let member = |(case, is_held, stranger, fault): (usize, bool, Option<&'static str>, _)| {
            let case = cases[case].clone();
            let holds = if is_held { Holds::Active } else { case.holds };
            Member { case: Case { holds, cordon: stranger.map_or(case.cordon, Cordon::By), ..case }, fault }
        };
        members.into_iter().map(member).collect()
    })
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    case: Case,
    /// The message of a bad condition.
    fault: Option<&'static str>,
}

impl Member {
    pub fn build(&self) -> Cluster {
        let Some(fault) = self.fault else { return self.case.build() };
        self.case.build().with_condition("GpuFault", "True", 90).edit_node(|node| {
            node.conditions.last_mut().unwrap().message = fault.to_owned();
        })
    }
}
