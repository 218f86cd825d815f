//! Follows the printed advice from every scene, through the real parser.

use clap::ArgMatches;

use crate::diagnose::{Diagnosis, remedies};
use crate::plan::{Hint, HintKind};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::ObjectRef;
use crate::testing::scenes::SCENES;
use crate::testing::{Cluster, terms, the_node};
use crate::transition::*;

/// What `why` and `doctor` say to run.
fn advice(cluster: &Cluster) -> Vec<Hint> {
    let assessment = cluster.assess(&the_node());
    let mut hints = cluster.decide(|view| {
        let mut hints = assessment.next_steps(&Diagnosis::around(assessment.subject, view), view);
        hints.extend(Diagnosis::of_cluster(view).unwrap().groups.iter().flat_map(remedies).cloned());
        hints
    });
    hints.retain(|hint| hint.words.first().is_some_and(|word| word == "nodemaint"));
    hints
}

fn value<T: Clone + Send + Sync + 'static>(flags: &ArgMatches, id: &str) -> Option<T> {
    flags.try_get_one(id).ok()?.cloned()
}

/// `None` for a command that only reads.
fn operation(hint: &Hint) -> Option<Operation> {
    let parsed = super::command().try_get_matches_from(&hint.words).unwrap_or_else(|error| panic!("{error}"));
    let (mut name, mut flags) = parsed.subcommand().unwrap();
    if let Some(inner) = flags.subcommand() {
        (name, flags) = inner;
    }
    let caller = Caller { user: "admin".to_owned(), holder: value(flags, "holder") };
    let overrides = flags.try_get_many("claims").ok().flatten().into_iter().flatten().cloned().collect();
    let driver: Option<Driver> = value(flags, "driver");
    let is_set = |id| value(flags, id) == Some(true);
    let word = |at: usize| hint.words[at].trim_start_matches("mcp/");
    let subject = match name {
        "pause" | "unpause" => ObjectRef::pool(word(3)),
        "reset" if hint.words[2].starts_with("mcp/") => ObjectRef::pool(word(2)),
        _ => the_node(),
    };
    Some(match name {
        "why" | "list" | "status" | "doctor" => return None,
        "cordon" | "pause" => Take::new(subject, Terms::new(caller, value(flags, "reason").unwrap())).into(),
        "uncordon" | "unpause" => Release::new(subject, caller, overrides).into(),
        "reset" => Reset::named(subject, ResetOptions::new(caller)).into(),
        "skip" | "unskip" => Skip::new(subject, driver, name == "skip").into(),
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
            Step::new(subject, driver, until.or(value(flags, "to").map(Goal::To)).unwrap(), caller).into()
        }
        other => panic!("teach this test to run {other}"),
    })
}

/// The cluster afterwards, or why the command was of no use.
fn obey(cluster: &Cluster, hint: &Hint) -> Result<Cluster, String> {
    let mut after = cluster.clone();
    let Some(run) = operation(hint).map(|operation| after.run(operation)) else { return Ok(after) };
    let did_something = match hint.kind {
        HintKind::Wait => run.ending == Ending::Waiting,
        _ => !run.writes.is_empty() && matches!(run.ending, Ending::Done | Ending::Waiting),
    };
    match did_something {
        true => Ok(after),
        false => Err(format!("`{}` ends {:?}: {}", hint.words.join(" "), run.ending, run.report.message)),
    }
}

/// Tries each printed command, then takes the first that writes and starts again from there.
fn follow(mut cluster: Cluster) -> Result<(), String> {
    let mut taken: Vec<(String, Vec<String>)> = Vec::new();
    loop {
        let hints = advice(&cluster);
        // A command may be meant for after the one above it.
        let mut previous = cluster.clone();
        for hint in &hints {
            let after = obey(&cluster, hint).or_else(|why| obey(&previous, hint).map_err(|_| why));
            previous = after.map_err(|why| format!("after {taken:?}, at {}: {why}", cluster.summary()))?;
        }
        let Some(first) = hints.iter().find(|hint| hint.kind == HintKind::Nodemaint) else { return Ok(()) };
        let step = (cluster.summary(), first.words.clone());
        if operation(first).is_none() {
            return Ok(());
        }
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
        for (how, cluster) in starts {
            failures.extend(follow(cluster).err().map(|why| format!("{}, {how}: {why}", scene.name)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
