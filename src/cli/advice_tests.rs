//! Follows the printed advice, through the real parser, from every scene and on generated fleets.

use std::cell::{Cell, RefCell};

use clap::ArgMatches;

use crate::claim::Subject;
use crate::diagnose::{Assessment, Diagnosis, Examination, Explanation, Finding, remedies};
use crate::plan::{Hint, Verb};
use crate::report::{Shell, WhyItem};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, Node, ObjectRef};
use crate::testing::generated::{Member, fleets};
use crate::testing::objects::node;
use crate::testing::scenes::{GPU_STATE, KERNEL_KEY, SCENES, Scene};
use crate::testing::{Cluster, for_all, take, terms, the_node};
use crate::transition::*;

thread_local! {
    /// Building it takes longer than all else here.
    static PARSER: RefCell<clap::Command> = RefCell::new(super::command());
}

/// What `doctor` says to run, after what `why` says for each node.
fn advice(cluster: &Cluster) -> Vec<Hint> {
    let mut hints = cluster.decide(|view| {
        let why = |node| {
            let subject = Subject::Node(node);
            let assessment = Assessment::of(subject, view);
            let examination = Examination::of_subjects(&[subject], view);
            let diagnosis = examination.around(&subject.reference());
            Explanation::of(&assessment, &examination, view).next_steps(&assessment, &diagnosis, view)
        };
        let mut hints: Vec<_> = cluster.all::<Node>(Kind::Node).into_iter().flat_map(why).collect();
        hints.extend(Diagnosis::of_cluster(view).unwrap().groups.iter().flat_map(remedies).cloned());
        hints
    });
    hints.retain(|hint| hint.verb().is_some());
    hints
}

fn printed(hint: &Hint) -> String {
    Shell::default().step(hint).command.unwrap()
}

fn value<T: Clone + Send + Sync + 'static>(flags: &ArgMatches, id: &str) -> Option<T> {
    flags.try_get_one(id).ok()?.cloned()
}

/// What the printed command does. Nothing, if it only reads.
fn operations(hint: &Hint) -> Vec<Operation> {
    let words = shlex::split(&printed(hint)).unwrap();
    let parsed = PARSER.with_borrow_mut(|parser| parser.try_get_matches_from_mut(&words[1..]).unwrap());
    let (mut name, mut flags) = parsed.subcommand().unwrap();
    if let Some(inner) = flags.subcommand() {
        (name, flags) = inner;
    }
    let subjects = ["names", "pools"].into_iter().filter_map(|id| flags.try_get_many(id).ok()?).flatten();
    subjects.cloned().filter_map(|subject| operation(name, subject, flags)).collect()
}

fn operation(name: &str, subject: ObjectRef, flags: &ArgMatches) -> Option<Operation> {
    let caller = Caller::new("admin", value(flags, "holder"));
    let overrides = flags.try_get_many("claims").ok().flatten().into_iter().flatten().cloned().collect();
    let driver: Option<Driver> = value(flags, "driver");
    let is_set = |id| value(flags, id) == Some(true);
    Some(match name {
        "why" | "list" | "status" | "doctor" | "check" => return None,
        "cordon" | "pause" => {
            let terms = Terms { caller, reason: value(flags, "reason"), lifetime: None, keep_node: false };
            Take::new(subject, terms).pausing_pool(is_set("pause_pool")).into()
        }
        "uncordon" | "unpause" => Release::new(subject, caller, overrides).into(),
        "reset" => Reset::named(subject, ResetOptions::new(caller)).into(),
        "skip" => Skip::new(subject, driver, caller).into(),
        "unskip" => crate::transition::Unskip::new(subject, driver, caller).overriding(overrides).into(),
        "remove" => {
            let requestor = RequestorId::listed(&value::<String>(flags, "requestor").unwrap());
            Leave::new(subject, requestor, caller, overrides).into()
        }
        "wait" => {
            Wait { node: subject, condition: value(flags, "condition").unwrap(), caller, driver }.into()
        }
        "retry" if is_set("abort") => Retry::new(subject, driver, Remedy::Abort, caller).into(),
        "retry" if is_set("restart_pod") => Retry::new(subject, driver, Remedy::RestartPod, caller).into(),
        "retry" => Retry::new(subject, driver, Remedy::Queue, caller).into(),
        "step" => {
            let until = value::<State>(flags, "until").map(Goal::Until);
            Step::new(
                subject,
                driver,
                until.or(value(flags, "to").map(Goal::To)).unwrap_or(Goal::OnePass),
                caller,
            )
            .into()
        }
        other => panic!("teach this test to run {other}"),
    })
}

/// The cluster afterwards, or why the command was of no use.
fn obey(cluster: &Cluster, hint: &Hint) -> Result<Cluster, String> {
    let mut after = cluster.clone();
    for operation in operations(hint) {
        let run = after.run(operation);
        let did_something = match hint.verb() {
            Some(Verb::Wait) => run.ending == Ending::Waiting,
            _ => !run.writes.is_empty() && matches!(run.ending, Ending::Done | Ending::Waiting),
        };
        if !did_something {
            return Err(format!("`{}` ends {:?}: {}", printed(hint), run.ending, run.report.message));
        }
    }
    Ok(after)
}

fn summary(cluster: &Cluster) -> Vec<String> {
    cluster.all::<Node>(Kind::Node).iter().map(|node| cluster.summary_of(&node.meta.reference())).collect()
}

/// Tries each printed command, then takes the first that writes and starts again from there.
fn follow(mut cluster: Cluster) -> Result<(), String> {
    let mut taken: Vec<(Vec<String>, String)> = Vec::new();
    loop {
        let hints = advice(&cluster);
        // A command may be meant for after the one above it.
        let mut previous = cluster.clone();
        for hint in &hints {
            let after = obey(&cluster, hint).or_else(|why| obey(&previous, hint).map_err(|_| why));
            previous = after.map_err(|why| format!("after {taken:?}, at {:?}: {why}", summary(&cluster)))?;
        }
        // One command for many nodes goes before those for one.
        let remedies = hints.iter().filter(|hint| hint.is_our_remedy());
        let Some(first) = remedies.min_by_key(|hint| hint.subjects().len() == 1) else { return Ok(()) };
        let step = (summary(&cluster), printed(first));
        if taken.contains(&step) {
            return Err(format!("it comes round again: {taken:?}"));
        }
        taken.push(step);
        cluster = obey(&cluster, first)?;
    }
}

#[test]
fn each_printed_command_does_something_and_the_chain_ends() {
    let mut failures = Vec::new();
    for scene in SCENES {
        let mut held = scene.cordoned();
        held.run(Take::new(the_node(), terms("firmware")));
        let mut lifted = held.clone();
        lifted.set_bit("kubectl", false);
        let starts = [
            ("not cordoned", scene.alone()),
            ("cordoned by itself", scene.cordoned()),
            ("cordoned by hand", scene.alone().cordoned_by("kubectl", &[])),
            ("cordoned by a stranger", scene.alone().cordoned_by("acme-agent", &[])),
            ("unfit", scene.cordoned().with_condition("GpuXidError", "True", 90)),
            ("held", held),
            ("held, then uncordoned", lifted),
        ];
        let fleet = Cluster::fleet([1, 1, 5].map(|at| starts[at].1.clone()));
        for (how, cluster) in starts.into_iter().chain([("on three nodes, one of them held", fleet)]) {
            failures.extend(follow(cluster).err().map(|why| format!("{}, {how}: {why}", scene.name)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn doctors_findings(cluster: &Cluster) -> Vec<Finding> {
    cluster.decide(|view| Diagnosis::of_cluster(view).unwrap().groups).concat()
}

/// The node and the objects about it, after the command.
fn effect(cluster: &Cluster, hint: &Hint, node: &ObjectRef) -> String {
    let mut after = cluster.clone();
    operations(hint).into_iter().for_each(|operation| drop(after.run(operation)));
    let is_its =
        |object: &&crate::snapshot::Object| object.node() == node.name || object.meta().reference() == *node;
    format!("{:?}", after.snapshot.objects().filter(is_its).collect::<Vec<_>>())
}

#[test]
fn merged_advice_does_to_each_node_what_its_own_advice_would() {
    let merged_commands = Cell::new(0);
    for_all(200, fleets(), |members| {
        let fleet = Cluster::fleet(members.iter().map(Member::build));
        let (merged, unmerged) = (doctors_findings(&fleet), fleet.decide(Diagnosis::unmerged));
        let purpose = |hint: &Hint| Shell::default().step(hint).purpose;
        // Each node's own advice is there, for the same purpose.
        for own in &unmerged {
            let is_for_it = |one: &&Finding| {
                one.check.code == own.check.code && own.about.iter().all(|node| one.about.contains(node))
            };
            let shown: Vec<_> = merged.iter().filter(is_for_it).flat_map(|one| &one.fixes).collect();
            for fix in &own.fixes {
                let does_the_same = |hint: &&Hint| match fix.subjects() {
                    [node] if fix.is_our_remedy() => {
                        hint.subjects().contains(node)
                            && effect(&fleet, hint, node) == effect(&fleet, fix, node)
                    }
                    _ => *hint == fix || !matches!(fix, Hint::Kubectl { .. }),
                };
                assert!(
                    shown.iter().filter(|hint| purpose(hint) == purpose(fix)).any(does_the_same),
                    "{fix:?}"
                );
            }
        }
        // No command touches a node whose own advice lacks it, and none breaks its word.
        for hint in merged.iter().flat_map(|one| &one.fixes).filter(|hint| hint.is_our_remedy()) {
            merged_commands.set(merged_commands.get() + usize::from(hint.subjects().len() > 1));
            let mut after = fleet.clone();
            operations(hint).into_iter().for_each(|operation| drop(after.run(operation)));
            for node in hint.subjects() {
                let mut own =
                    unmerged.iter().flat_map(|one| &one.fixes).filter(|fix| fix.subjects() == [node.clone()]);
                assert!(own.any(|fix| fix.without_subjects() == hint.without_subjects()), "{hint:?}");
                assert!(
                    !purpose(hint).contains("the cordon stays") || after.get::<Node>(node).unwrap().bit.on
                );
            }
        }
    });
    assert!(merged_commands.get() > 25, "only {} commands were merged", merged_commands.get());
}

#[test]
fn a_reset_that_keeps_one_cordon_does_not_stand_for_one_that_lifts_another() {
    let orphaned = Cluster::new().annotated(KERNEL_KEY, "true").cordoned_by("manager", &[KERNEL_KEY]);
    let held = orphaned.clone().after(take("firmware"));
    let findings = doctors_findings(&Cluster::fleet([held.clone(), orphaned.clone(), held, orphaned]));
    let steps = Shell::default().steps(findings.iter().flat_map(|finding| &finding.fixes));
    let steps: Vec<_> = steps.into_iter().map(|step| (step.purpose, step.command.unwrap())).collect();
    let wanted = [
        ("to clear what is left over (the cordon stays)", "kubectl nodemaint reset m-1 m-3"),
        ("", "kubectl nodemaint reset m-2 m-4"),
    ];
    assert_eq!(steps, wanted.map(|(purpose, command)| (purpose.to_owned(), command.to_owned())));
}

#[test]
fn why_gives_a_node_its_own_command_and_does_not_grow_with_the_fleet() {
    let explain = |nodes: usize| {
        let queued = Scene::named("gpu: at work").alone().labelled(GPU_STATE, "upgrade-required");
        let mut fleet = Cluster::fleet(vec![queued.cordoned_by("kubectl", &[]); nodes]);
        fleet = fleet.with(node("idle"));
        let subject = Subject::Node(fleet.get(&ObjectRef::node("m-9")).unwrap());
        fleet
            .decide(|view| serde_json::to_string(&WhyItem::all(&[subject], &Shell::default(), view)).unwrap())
    };
    let (small, large) = (explain(30), explain(90));
    assert!(small.contains("cordon m-9 --reason") && !small.contains("cordon m-1 "), "{small}");
    assert!(large.len() <= small.len() + 20, "{small}\n{large}");
}
