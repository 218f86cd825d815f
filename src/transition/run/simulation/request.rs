//! A command line, chosen by the dice.

use jiff::SignedDuration;

use super::{NODES, World};
use crate::snapshot::{ObjectRef, Selector};
use crate::testing::terms;
use crate::transition::{Budgets, Job, MaxUnavailable, PodWait, RunOptions, Take, Targets};

pub(super) const TRAINING: &str = "training";

#[derive(Clone)]
pub(super) struct Request {
    pub options: RunOptions,
    pub targets: Targets,
    pub pauses_the_pool: bool,
    pub computer: usize,
}

fn seconds(seconds: usize) -> SignedDuration {
    SignedDuration::from_secs(seconds as i64)
}

/// Two jobs set one label to different values, and one reboots its node.
fn job(holder: &str, name: &str) -> Job {
    let label = (name != "plain").then(|| (format!("done-by-{holder}"), name.to_owned()));
    let reason = terms(holder).reason.unwrap().to_string();
    Job::new(holder, &reason, label, &[name.as_bytes()], |_, secret| {
        String::from_utf8_lossy(secret).into_owned()
    })
}

impl Request {
    pub fn new(id: String, world: &mut World) -> Self {
        let mut names: Vec<_> = NODES.into_iter().filter(|name| world.node(name).is_some()).collect();
        let dice = &mut world.dice;
        let jobs = [
            ("fw", "plain"),
            ("fw", "plain"),
            ("fw", "plain"),
            ("fw", "plain"),
            ("fw", "up"),
            ("fw", "back"),
            ("bios", "reboot"),
        ];
        let (holder, name) = jobs[dice.below(jobs.len())];
        names.retain(|_| !dice.one_in(3));
        let selector = (names.is_empty() || dice.one_in(2)).then(|| Selector::exists("gpu"));
        let targets = match &selector {
            Some(selector) => Targets::Matching(selector.clone()),
            None => Targets::Named(names.into_iter().map(ObjectRef::node).collect()),
        };
        let most = dice.one_in(2).then(|| MaxUnavailable::Nodes(1 + dice.below(2)));
        let per = Vec::from_iter(dice.one_in(2).then(|| "rack".parse().unwrap()));
        let options = RunOptions {
            selector,
            drain: dice.one_in(2).then(Default::default),
            pod_wait: dice.one_in(3).then(|| PodWait::new(Selector::exists(TRAINING), None)),
            exclusive: dice.one_in(4),
            shares: Vec::from_iter(
                dice.one_in(5).then(|| ["hold/hw", "hold/bios"][dice.below(2)].to_owned()),
            ),
            restart: dice.one_in(8),
            overrides: dice.one_in(3),
            budgets: Budgets::new(most, per),
            max_parallel: 1 + dice.below(3),
            max_failures: dice.below(3),
            start_within: dice.one_in(5).then(|| seconds(dice.below(60))),
            timeout: dice.one_in(6).then(|| seconds(10 + dice.below(60))),
            has_a_gate: dice.one_in(3),
            has_a_verify: dice.one_in(3),
            reboots: name == "reboot",
            settle: seconds(if dice.one_in(2) { 12 } else { 0 }),
            ready_timeout: dice.one_in(2).then(|| seconds(20)),
            ..RunOptions::new(id, job(holder, name))
        };
        Request {
            options,
            targets,
            pauses_the_pool: world.has_a_pool && !dice.one_in(3),
            computer: dice.below(2),
        }
    }

    pub fn take(&self, node: ObjectRef) -> Take {
        let mut terms = terms(self.holder());
        terms.caller = terms.caller.selecting(&self.targets);
        Take::new(node, terms).pausing_pool(self.pauses_the_pool)
    }

    pub fn holder(&self) -> &str {
        &self.options.job.holder
    }

    pub fn job(&self) -> &str {
        &self.options.job.command
    }

    pub fn describe(&self) -> String {
        let RunOptions { exclusive, restart, overrides, shares, max_parallel, max_failures, .. } =
            &self.options;
        let RunOptions { start_within, timeout, has_a_gate, has_a_verify, settle, budgets, .. } =
            &self.options;
        format!(
            "{} as {} on computer {}, {:?}, pool {}, budgets {:?}, exclusive {exclusive}, restart {restart}, \
             override {overrides}, share {shares:?}, {max_parallel} at once, {max_failures} failures, \
             within {start_within:?}, timeout {timeout:?}, gate {has_a_gate}, verify {has_a_verify}, settle {settle:?}, \
             drain {}, pods {}",
            self.job(),
            self.holder(),
            self.computer,
            self.targets,
            self.pauses_the_pool,
            budgets.limits(),
            self.options.drain.is_some(),
            self.options.pod_wait.is_some(),
        )
    }
}
