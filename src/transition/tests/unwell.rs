//! No command that selects in bulk returns an unwell node to service, and no advice leads with doing so.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::sample::select;

use crate::claim::Subject;
use crate::diagnose::{Assessment, Diagnosis, Examination, Explanation, Symptoms, Verdict};
use crate::plan::{FIELD_MANAGER, Hint, Verb};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, Node, ObjectRef, Selector};
use crate::testing::ailments::{Ailment, RUNBOOK};
use crate::testing::generated::{Case, cases};
use crate::testing::{Cluster, NODE, caller, for_all, release, reset, take, terms, the_node, write_as};
use crate::transition::{
    Caller, Ending, Goal, Job, Next, NodeResult, NodeRun, Operation, Outcome, Release, Remedy, Reset,
    ResetOptions, Retry, RunAction, RunEvent, RunOptions, RunRequest, RunState, ScriptExit, StageEnd, Step,
    Take, Targets, Terms,
};

const FINDINGS_OF_ILLNESS: [&str; 4] = ["node-unwell", "node-unusable", "node-degraded", "run-failed"];

fn fleets() -> impl Strategy<Value = Vec<(Case, Option<Ailment>)>> {
    prop::collection::vec((cases(), prop::option::weighted(0.6, select(&Ailment::ALL[..]))), 2..6)
}

fn build(members: &[(Case, Option<Ailment>)]) -> Cluster {
    Cluster::fleet(members.iter().map(|(case, ailment)| match ailment {
        Some(ailment) => ailment.afflict(case.build()),
        None => case.build(),
    }))
}

/// The nodes that `why` or `doctor` calls unwell.
fn called_unwell(fleet: &Cluster) -> BTreeSet<ObjectRef> {
    fleet.decide(|view| {
        let mut unwell = BTreeSet::new();
        for node in fleet.all::<Node>(Kind::Node) {
            if !Symptoms::of(node, view).is_empty() {
                unwell.insert(node.meta.reference());
            }
        }
        for finding in Diagnosis::unmerged(view) {
            if FINDINGS_OF_ILLNESS.contains(&finding.check.code) {
                unwell.extend(finding.about);
            }
        }
        unwell
    })
}

fn cordoned(fleet: &Cluster) -> BTreeSet<ObjectRef> {
    fleet
        .all::<Node>(Kind::Node)
        .iter()
        .filter(|node| node.bit.on)
        .map(|node| node.meta.reference())
        .collect()
}

fn reset_all(fleet: &Cluster) -> Vec<Operation> {
    let (all, options) = (Targets::Matching(Selector::default()), ResetOptions::new(caller("janitor")));
    let resets = fleet.decide(|view| Reset::select(&all, &options, None, view)).unwrap();
    resets.into_iter().map(Operation::from).collect()
}

fn uncordon_all(fleet: &Cluster) -> Vec<Operation> {
    let releases = fleet.decide(|view| Release::everywhere(&caller(RUNBOOK), view)).unwrap();
    releases.into_iter().map(Operation::from).collect()
}

#[test]
fn no_bulk_command_frees_a_node_that_is_called_unwell() {
    let (freed, kept) = (Cell::new(0), Cell::new(0));
    for_all(400, fleets(), |members| {
        let mut fleet = build(&members);
        let before = cordoned(&fleet);
        let must_stay = &before & &called_unwell(&fleet);
        for command in [reset_all, uncordon_all, reset_all] {
            for operation in command(&fleet) {
                fleet.run(operation);
            }
            assert!(cordoned(&fleet).is_superset(&must_stay), "{must_stay:?}");
        }
        freed.set(freed.get() + (&before - &cordoned(&fleet)).len());
        kept.set(kept.get() + must_stay.len());
    });
    assert!(freed.get() > 20 && kept.get() > 200, "{freed:?} freed, {kept:?} kept");
}

/// Does one stage to its end. A wait ends it too, since nothing in this cluster moves by itself.
fn run_one_stage(fleet: &mut Cluster, run: Box<NodeRun>) -> RunEvent {
    let mut outcome = Outcome::new(run.subject());
    let mut operation = Operation::NodeRun(run);
    for _ in 0..100 {
        let turn = operation.next(&fleet.snapshot, &[]);
        operation = turn.then;
        match turn.next {
            Next::Apply(plan) => {
                for write in &plan.writes {
                    write_as(FIELD_MANAGER, write, &mut fleet.snapshot);
                }
                continue;
            }
            Next::Wait(report) => outcome.end(Ending::Waiting, report),
            Next::End { ending, report, .. } => outcome.end(ending, report),
            Next::Read(queries) => panic!("all is read, yet it asks for {queries:?}"),
        }
        let Operation::NodeRun(run) = operation else { unreachable!() };
        return RunEvent::StageEnded(Box::new(StageEnd { run: *run, outcome, met_an_outage: false }));
    }
    panic!("the stage never ends");
}

/// Runs a command that succeeds, and cures nothing. Returns the nodes that the run calls done.
fn run_on_all(fleet: &mut Cluster, caller: &Caller) -> BTreeSet<ObjectRef> {
    let terms = Terms::new(caller.clone(), "flash".parse().unwrap());
    let job = Job::new("flasher", "flash", None, &[b"flash"], |_, _| "hash".to_owned());
    let options = RunOptions {
        max_failures: 0,
        timeout: Some(SignedDuration::from_secs(10)),
        ..RunOptions::new("run".to_owned(), job)
    };
    let targets = Targets::Matching(Selector::default());
    let request = RunRequest { targets, options, take: &|node| Take::new(node, terms.clone()) };
    let mut state = RunState::new(fleet.decide(|view| request.plan(view)).unwrap());
    for second in 0..1000 {
        let mut events = VecDeque::from([fleet.decide(|view| state.survey(view)).unwrap()]);
        while let Some(event) = events.pop_front() {
            for action in state.on(event, SignedDuration::from_secs(second)) {
                match action {
                    RunAction::Submit(run) => events.push_back(run_one_stage(fleet, run)),
                    RunAction::Spawn(_, target) => {
                        events.push_back(RunEvent::Exited { node: target.node, exit: ScriptExit::Success });
                    }
                    _ => {}
                }
            }
        }
        if let Some(result) = state.result() {
            let done = result.nodes.into_iter().filter(|end| end.result == NodeResult::Done);
            return done.map(|end| end.outcome.subject).collect();
        }
    }
    panic!("the run never ends");
}

fn step_all(fleet: &mut Cluster, caller: &Caller) {
    for node in cordoned(fleet) {
        for driver in Driver::ALL {
            fleet.run(Step::new(node.clone(), Some(driver), Goal::Until(State::Done), caller.clone()));
        }
    }
}

fn abort_all(fleet: &mut Cluster, caller: &Caller) {
    for node in cordoned(fleet) {
        for driver in Driver::ALL {
            fleet.run(Retry::new(node.clone(), Some(driver), Remedy::Abort, caller.clone()));
        }
    }
}

#[test]
fn no_run_step_or_abort_in_bulk_frees_a_node_that_is_still_called_unwell() {
    let in_bulk = caller("flasher").selecting(&Targets::Matching(Selector::default()));
    let freed_by_runs = Cell::new(0);
    for_all(400, fleets(), |members| {
        let before = build(&members);
        let mut after = [before.clone(), before.clone(), before.clone()];
        let done = run_on_all(&mut after[0], &in_bulk);
        assert!(done.is_disjoint(&called_unwell(&after[0])), "{done:?}");
        step_all(&mut after[1], &in_bulk);
        abort_all(&mut after[2], &in_bulk);
        for fleet in &after {
            let freed = &cordoned(&before) - &cordoned(fleet);
            assert!(freed.is_disjoint(&called_unwell(fleet)), "{freed:?}");
        }
        freed_by_runs.set(freed_by_runs.get() + (&cordoned(&before) - &cordoned(&after[0])).len());
    });
    assert!(freed_by_runs.get() > 10, "{freed_by_runs:?}");
}

#[test]
fn no_advice_leads_with_freeing_a_node_that_is_called_unwell() {
    let orphans = Cell::new(0);
    for_all(400, fleets(), |members| {
        let fleet = build(&members);
        for name in &cordoned(&fleet) & &called_unwell(&fleet) {
            let subject = Subject::Node(fleet.get(&name).unwrap());
            fleet.decide(|view| {
                let assessment = Assessment::of(subject, view);
                let is_orphaned = assessment.verdict == Verdict::Orphaned;
                orphans.set(orphans.get() + usize::from(is_orphaned));
                let frees = |hint: &&Hint| {
                    let lifts = hint.verb() == Some(Verb::Uncordon)
                        || (hint.verb() == Some(Verb::Reset) && is_orphaned);
                    lifts && hint.subjects().contains(&name)
                };
                let examination = Examination::of_subjects(&[subject], view);
                let explanation = Explanation::of(&assessment, &examination, view);
                let of_why = explanation.next_steps(&assessment, &examination.around(&name), view);
                assert_eq!(of_why.first().filter(frees), None);
                for finding in Diagnosis::of_cluster(view).unwrap().groups.concat() {
                    assert_eq!(finding.fixes.first().filter(frees), None, "{}", finding.check.code);
                }
            });
        }
    });
    assert!(orphans.get() > 20, "{orphans:?}");
}

/// A degraded node has a claim of its own, which keeps its cordon in any case.
#[test]
fn each_ailment_keeps_a_hold_in_bulk_and_only_warns_by_name() {
    for ailment in Ailment::ALL.into_iter().filter(|ailment| *ailment != Ailment::Degraded) {
        let mut cluster = ailment.afflict(Cluster::new().after(take(RUNBOOK)));
        let in_bulk = cluster.run(uncordon_all(&cluster).remove(0));
        assert_eq!((in_bulk.ending, in_bulk.changes()), (Ending::Refused, Vec::new()), "{ailment:?}");
        assert!(in_bulk.report.message.starts_with(NODE), "{}", in_bulk.report.message);

        let by_name = cluster.run(release(RUNBOOK));
        assert!(!cluster.is_cordoned(), "{ailment:?}");
        assert!(by_name.warnings.concat().contains("may not be fit for work"), "{ailment:?}");
    }
}

#[test]
fn each_ailment_keeps_an_orphan_in_bulk_and_only_warns_by_name() {
    let makes_a_claim = [Ailment::Degraded, Ailment::FailedRun];
    for ailment in Ailment::ALL.into_iter().filter(|ailment| !makes_a_claim.contains(ailment)) {
        let mut cluster = ailment.afflict(Cluster::new().cordoned_by("kured", &[]));
        let in_bulk = cluster.run(reset_all(&cluster).remove(0));
        assert!(cluster.is_cordoned() && in_bulk.report.message.starts_with("left alone"), "{ailment:?}");

        let by_name = cluster.run(reset());
        assert!(!cluster.is_cordoned(), "{ailment:?}");
        assert!(by_name.warnings.concat().contains("may not be fit for work"), "{ailment:?}");
    }
}

#[test]
fn a_failed_run_keeps_its_hold_in_bulk_beside_another_hold() {
    let mut cluster = Ailment::FailedRun.afflict(Cluster::new()).after(take("colleague"));
    assert_eq!(cluster.run(uncordon_all(&cluster).remove(0)).ending, Ending::Refused);
    assert!(cluster.after(release("colleague")).is_cordoned());
}

#[test]
fn a_failed_run_outlasts_a_new_reason_and_an_adoption() {
    let reworded = Terms::new(caller(RUNBOOK), "see the ticket".parse().unwrap());
    let mut cluster = Ailment::FailedRun.afflict(Cluster::new()).after(Take::new(the_node(), reworded));
    assert_eq!(cluster.run(uncordon_all(&cluster).remove(0)).ending, Ending::Refused);

    let adopted =
        cluster.after(Take::new(the_node(), terms("heir")).adopting(vec![format!("hold/{RUNBOOK}")]));
    let symptoms = adopted.decide(|view| Symptoms::of(adopted.node(), view).texts());
    assert_eq!(symptoms, ["under hold/heir, flash exited with 1"]);
}
