//! What is written for each program: its cleanup once orphaned, and its handover while at work.

use crate::testing::scenes::SCENES;
use crate::testing::{Run, release, reset, take};
use crate::words::join;

fn lines(command: &str, run: &Run) -> String {
    let write = |write: &crate::plan::Write| {
        format!("  {command} {}: {}\n", write.object, join(write.lines().into_iter().map(|(what, _)| what)))
    };
    let mut warnings = run.warnings.clone();
    warnings.sort();
    warnings.dedup();
    run.writes
        .iter()
        .map(write)
        .chain(warnings.iter().map(|warning| format!("  warning: {warning}\n")))
        .collect()
}

#[test]
fn reset_clears_an_orphan_in_its_programs_own_terms() {
    let orphans = SCENES.iter().filter(|scene| !scene.is_wanted());
    let plans =
        orphans.map(|scene| [scene.name, "\n", &lines("reset", &scene.cordoned().run(reset()))].concat());
    insta::assert_snapshot!(plans.collect::<String>());
}

#[test]
fn a_hold_tells_each_program_at_work_and_hands_the_cordon_back() {
    let plans = SCENES.iter().filter(|scene| scene.is_wanted()).map(|scene| {
        let mut cluster = scene.cordoned();
        let (taken, released) = (cluster.run(take("a")), cluster.run(release("a")));
        let (taken, released) = (lines("cordon", &taken), lines("uncordon", &released));
        format!("{}\n{taken}{released}  then {}\n", scene.name, cluster.summary())
    });
    insta::assert_snapshot!(plans.collect::<String>());
}
