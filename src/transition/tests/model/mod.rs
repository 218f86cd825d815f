//! A model check of the real operations, over every interleaving with small models of other programs.

mod clients;
mod memo;
mod objects;
mod policy;
mod programs;
mod world;

use clients::Phase;
use programs::Program::{
    self, Admin, Autoscaler, DoomedNodeWright, MachineConfig, Maintenance, NodeWright, Upgrade,
};
use stateright::{Checker, Model, Property};
use world::{Setup, Step, World, Wrong};

use crate::claim::Ledger;
use crate::rules::pool::{CURRENT_CONFIG, DrainRequest, request};
use crate::rules::upgrade::Driver::{Gpu, Ofed};

const NO_LIFT: &str = "nodemaint never lifts a bit that another party holds";
const NO_STRANDING: &str = "reset clears every cordon that is left because of nodemaint";

/// A state that a check must reach, or it proves less than it seems to.
type Sight = (&'static str, fn(&Check, &World) -> bool);

const BOTH_HOLD: Sight = ("two holds stand", |_, world| ledger(world).active().count() == 2);
const TAKEOVER: Sight = ("a hold takes a cordon over", |_, world| ledger(world).takeover.is_some());
const LEFT_FOR_RESET: Sight = ("a released hold is left for reset", |check, world| {
    check.setup.is_finished(world) && world.objects.node.bit.on && !ledger(world).holds.is_empty()
});
const RESET_LIFTS: Sight = ("reset lifts a cordon", |_, world| {
    let phase = world.clients.last().map(|client| &client.phase);
    matches!(phase, Some(Phase::Planned { write, .. }) if write.bit() == Some(false))
});
const UNSEEN_JOIN: Sight =
    ("a party joins unseen", |_, world| world.clients.iter().any(|client| client.owes));
const RERUN_ENDS_CLEAN: Sight = ("a rerun after a crash leaves nothing", |check, world| {
    let node = &world.objects.node;
    check.setup.is_finished(world)
        && world.crashes_left == 0
        && !node.bit.on
        && node.meta.annotations.iter().next().is_none()
});
const ADMIN_KEEPS: Sight = ("an admin's cordon outlasts the holds", |check, world| {
    check.setup.is_finished(world) && world.objects.node.bit.written_by(Admin.manager())
});
const UNWITNESSED: Sight =
    ("the limit of the name `manager` is real", |check, world| check.is_stranded(world));

const LETS_GO: Sight = ("a program's own uncordon is kept", |_, world| {
    world.objects.node.meta.annotation("kubectl-nodemaint/kept-for") == Some("")
});
const KEPT_FOR_THE_ADMIN: Sight = ("a program's uncordon of an admin's cordon is kept", |_, world| {
    world.objects.node.meta.annotation("kubectl-nodemaint/kept-for") == Some(Admin.manager())
});
const UPDATED_UNDER_A_HOLD: Sight = ("an update ends with the node held", |_, world| {
    world.objects.node.meta.annotation(CURRENT_CONFIG) == Some("rendered-2")
        && world.objects.is_held()
        && world.objects.node.bit.written_by(MachineConfig.manager())
});
const PAUSED: Sight =
    ("a hold stands under its pause", |_, world| world.objects.is_paused() && world.objects.is_held());

fn ledger(world: &World) -> Ledger {
    Ledger::of(&world.objects.node.meta).unwrap()
}

struct Check {
    setup: Setup,
    sights: Vec<Sight>,
}

impl Check {
    fn is_stranded(&self, world: &World) -> bool {
        let bit = &world.objects.node.bit;
        bit.on
            && self.setup.is_finished(world)
            && !bit.written_by(Admin.manager())
            && !self.setup.reset_frees(&world.objects)
    }
}

impl Model for Check {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        vec![self.setup.start()]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        if world.wrong.is_none() {
            self.setup.steps(world, steps);
        }
    }

    fn next_state(&self, world: &World, step: Step) -> Option<World> {
        Some(self.setup.after(world, step))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let always: [Sight; 9] = [
            ("under the policy, no controller waits for its uncordon", |check, world| {
                !(check.setup.enforced && world.objects.is_held())
                    || request(&world.objects.node) != Some(DrainRequest::Uncordon { done: false })
            }),
            ("a hold has its pause", |check, world| {
                !check.setup.pauses
                    || world.objects.is_paused()
                    || world.clients.iter().all(|client| !client.holds)
            }),
            ("no pause is leaked", |check, world| {
                !world.objects.is_paused() || !check.setup.is_finished(world)
            }),
            ("only a handover can need a reset", |check, world| {
                let bit = &world.objects.node.bit;
                let has_no_record = |program: &Program| matches!(program, MachineConfig | Autoscaler | Admin);
                !(bit.on && check.setup.enforced && check.setup.is_finished(world))
                    || world.setter.is_some_and(|at| check.setup.programs[at] == Admin)
                    || !check.setup.programs.iter().all(has_no_record)
            }),
            (NO_LIFT, |_, world| world.wrong != Some(Wrong::LiftedUnderAnother)),
            ("a bit is put back for a party that joined unseen", |_, world| {
                world.wrong != Some(Wrong::NotPutBack)
            }),
            ("only a race lets a controller lift a hold", |_, world| world.wrong != Some(Wrong::HoldLifted)),
            ("every command succeeds", |_, world| world.wrong != Some(Wrong::Refused)),
            (NO_STRANDING, |check, world| {
                (world.unwitnessed && world.objects.node.bit.written_by("manager"))
                    || !check.is_stranded(world)
            }),
        ];
        let sometimes = self.sights.iter().map(|&(name, test)| Property::sometimes(name, test));
        always.into_iter().map(|(name, test)| Property::always(name, test)).chain(sometimes).collect()
    }
}

/// The changes along a path, as a reader needs them to follow a counterexample.
fn story(path: stateright::Path<World, Step>) -> String {
    let line = |(world, step): (World, Option<Step>)| {
        let (node, maintenance) = (&world.objects.node, world.objects.maintenance.as_deref());
        let maintenance =
            maintenance.map(|found| (found.phase, found.is_terminating(), &found.meta.annotations));
        let (labels, annotations) = (&node.meta.labels, &node.meta.annotations);
        format!("    {:?} {labels:?} {annotations:?} {maintenance:?}\n{step:?}\n", node.bit.manager())
    };
    let mut lines: Vec<String> = Vec::new();
    let mut last = String::new();
    for text in path.into_vec().into_iter().map(line) {
        let (state, step) = text.split_once('\n').unwrap();
        lines.push(if state == last { step.to_owned() } else { text.clone() });
        state.clone_into(&mut last);
    }
    lines.concat()
}

fn verify(setup: Setup, sights: &[Sight]) {
    let checker = Check { setup, sights: sights.to_vec() }.checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    let mut found = checker.discoveries();
    let missed: Vec<_> =
        sights.iter().map(|(name, _)| name).filter(|name| found.remove(**name).is_none()).collect();
    let broken: Vec<_> =
        found.into_iter().map(|(name, path)| format!("not so: {name}\n{}", story(path))).collect();
    assert!(broken.is_empty(), "{}", broken.concat());
    assert!(missed.is_empty(), "never reached: {missed:?}");
}

fn two_holders(programs: &[Program]) -> Setup {
    Setup::new(programs, &["a", "b"])
}

fn one_holder(programs: &[Program]) -> Setup {
    Setup::new(programs, &["a"])
}

#[test]
fn holds_are_safe_beside_a_gpu_upgrade() {
    let sights = [BOTH_HOLD, TAKEOVER, LEFT_FOR_RESET, RESET_LIFTS, RERUN_ENDS_CLEAN];
    verify(two_holders(&[Upgrade(Gpu)]).with_reset().with_crash(), &sights);
}

#[test]
fn holds_are_safe_beside_an_ofed_upgrade() {
    let sights = [TAKEOVER, LEFT_FOR_RESET, RESET_LIFTS, RERUN_ENDS_CLEAN, UNWITNESSED];
    verify(one_holder(&[Upgrade(Ofed)]).with_reset().with_crash(), &sights);
}

#[test]
fn holds_are_safe_beside_nodewright() {
    let sights = [BOTH_HOLD, TAKEOVER, LEFT_FOR_RESET, RESET_LIFTS, RERUN_ENDS_CLEAN];
    verify(two_holders(&[NodeWright]).with_reset().with_crash(), &sights);
}

#[test]
fn holds_are_safe_beside_an_admin() {
    verify(two_holders(&[Admin]).with_reset().with_crash(), &[BOTH_HOLD, ADMIN_KEEPS, RERUN_ENDS_CLEAN]);
}

#[test]
fn two_holds_are_safe_beside_a_maintenance() {
    verify(two_holders(&[Maintenance]), &[BOTH_HOLD, TAKEOVER, UNSEEN_JOIN, LEFT_FOR_RESET]);
}

#[test]
fn reset_and_a_crash_are_safe_beside_a_maintenance() {
    let sights = [TAKEOVER, UNSEEN_JOIN, LEFT_FOR_RESET, RESET_LIFTS, RERUN_ENDS_CLEAN];
    verify(one_holder(&[Maintenance]).with_reset().with_crash(), &sights);
}

#[test]
fn a_hold_is_safe_beside_two_upgrades() {
    verify(one_holder(&[Upgrade(Gpu), Upgrade(Ofed)]), &[TAKEOVER, LEFT_FOR_RESET]);
}

#[test]
fn a_hold_is_safe_beside_an_upgrade_and_a_maintenance() {
    verify(one_holder(&[Upgrade(Gpu), Maintenance]), &[TAKEOVER, UNSEEN_JOIN, LEFT_FOR_RESET]);
}

#[test]
fn a_hold_is_safe_beside_an_upgrade_nodewright_and_an_admin() {
    verify(one_holder(&[Upgrade(Gpu), NodeWright, Admin]), &[TAKEOVER, LEFT_FOR_RESET, ADMIN_KEEPS]);
}

#[test]
fn a_hold_is_safe_beside_a_nodewright_that_is_force_deleted() {
    verify(one_holder(&[DoomedNodeWright, Admin]).with_reset().with_crash(), &[RESET_LIFTS, ADMIN_KEEPS]);
}

#[test]
fn under_the_policy_no_race_lifts_a_hold_and_no_node_is_stranded() {
    let sights = [TAKEOVER, LEFT_FOR_RESET];
    verify(one_holder(&[Upgrade(Gpu), Admin]).enforced().with_reset().with_crash(), &sights);
    verify(one_holder(&[Upgrade(Ofed)]).enforced().with_reset().with_crash(), &sights);
    verify(one_holder(&[Maintenance]).enforced().with_reset().with_crash(), &sights);
    verify(two_holders(&[NodeWright]).enforced().with_reset().with_crash(), &sights);
}

#[test]
fn under_the_policy_a_program_that_gives_up_strands_nothing() {
    verify(two_holders(&[Autoscaler]).enforced().with_reset().with_crash(), &[LETS_GO, BOTH_HOLD]);
    verify(
        one_holder(&[Autoscaler, Admin]).enforced().with_reset(),
        &[LETS_GO, KEPT_FOR_THE_ADMIN, ADMIN_KEEPS],
    );
}

#[test]
fn under_the_policy_an_update_ends_beside_a_hold() {
    verify(
        two_holders(&[MachineConfig]).enforced().with_reset().with_crash(),
        &[UPDATED_UNDER_A_HOLD, LETS_GO],
    );
    verify(one_holder(&[MachineConfig, Admin]).enforced(), &[UPDATED_UNDER_A_HOLD, ADMIN_KEEPS]);
}

#[test]
fn a_pools_pause_lasts_as_long_as_its_holds_and_no_longer() {
    verify(one_holder(&[MachineConfig]).pausing().enforced().with_crash(), &[PAUSED]);
    verify(two_holders(&[MachineConfig]).pausing().enforced(), &[PAUSED, BOTH_HOLD]);
}

#[test]
fn a_naive_cordon_and_uncordon_lifts_the_bit_under_others() {
    let beside = [Upgrade(Gpu), Maintenance, NodeWright, Admin].map(|program| one_holder(&[program]));
    for setup in beside.into_iter().chain([two_holders(&[])]) {
        let checker = Check { setup: setup.naive(), sights: Vec::new() }.checker().spawn_bfs().join();
        assert!(checker.discovery(NO_LIFT).is_some());
    }
}

#[test]
#[ignore = "takes minutes"]
fn larger_checks_of_programs_in_pairs() {
    verify(one_holder(&[Maintenance, Admin]).with_reset().with_crash(), &[UNSEEN_JOIN, ADMIN_KEEPS]);
    verify(one_holder(&[Maintenance, NodeWright]).with_reset(), &[UNSEEN_JOIN, RESET_LIFTS]);
    verify(one_holder(&[Maintenance, Upgrade(Ofed)]), &[UNSEEN_JOIN, LEFT_FOR_RESET]);
    verify(one_holder(&[Upgrade(Gpu), Upgrade(Ofed)]).with_reset(), &[RESET_LIFTS]);
    verify(two_holders(&[Upgrade(Ofed)]).with_reset().with_crash(), &[BOTH_HOLD, RERUN_ENDS_CLEAN]);
}

#[test]
#[ignore = "takes minutes"]
fn larger_check_of_two_holds_reset_and_a_crash_beside_a_maintenance() {
    verify(
        two_holders(&[Maintenance]).with_reset().with_crash(),
        &[BOTH_HOLD, UNSEEN_JOIN, RERUN_ENDS_CLEAN],
    );
}
