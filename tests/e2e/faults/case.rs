//! One scene under a name of its own, and what must hold however its command was disturbed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use super::scenes::{Scene, Stage};
use crate::support::*;

/// Without its digits and its hashes, a text is the same in every case and at every time. All users count as one.
fn timeless(text: &str) -> String {
    static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9a-f]{32}").unwrap());
    let text = HASH.replace_all(text, "");
    text.replace("limited-", "operator").chars().filter(|c| !c.is_ascii_digit() && *c != '.').collect()
}

/// A case's objects, by the name that `-o json` gives them.
#[derive(Clone, Debug)]
struct World(BTreeMap<String, Object>);

/// Those that a case may have, each with its kind as the output spells it.
fn objects_of(name: &str) -> [(&'static str, Kind, String); 6] {
    [
        ("node", Kind::Node, name.to_owned()),
        ("mcp", Kind::Pool, name.to_owned()),
        ("nodemaintenance", Kind::Maintenance, format!("nvidia-operator-{name}")),
        ("pod", Kind::Pod, format!("{name}-a")),
        ("pod", Kind::Pod, format!("{name}-b")),
        ("pod", Kind::Pod, Driver::Gpu.pod_id(name)),
    ]
}

impl World {
    fn of(api: &Api, name: &str) -> Self {
        let found =
            objects_of(name).into_iter().filter_map(|(word, kind, id)| Some((word, api.find(kind, &id)?)));
        World(found.map(|(word, object)| (format!("{word}/{}", object.name()), object)).collect())
    }

    fn outline(&self) -> BTreeMap<String, String> {
        let outline = |(key, object): (&String, &Object)| {
            let meta = &object["metadata"];
            // A rerun may rightly add an entry of its own to the history.
            let mut annotations = meta["annotations"].as_object().cloned().unwrap_or_default();
            annotations.remove(HISTORY);
            let parts = json!([meta["labels"], annotations, object["spec"], object.is_terminating()]);
            (timeless(key), timeless(&parts.to_string()))
        };
        self.0.iter().map(outline).collect()
    }

    /// Pods are evicted side by side, so they go in any order.
    fn outline_without_pods(&self) -> BTreeMap<String, String> {
        self.outline().into_iter().filter(|(key, _)| !key.starts_with("pod/")).collect()
    }

    fn changed_since<'a>(&'a self, before: &'a World) -> BTreeSet<String> {
        let version = |world: &'a World, key: &String| world.0.get(key).map(Object::version);
        let keys = self.0.keys().chain(before.0.keys());
        // A change to a NodeMaintenance also adds to its node's history, which is no change to account for.
        let history = |world: &'a World, key: &String| world.0.get(key).map(|one| one.annotation(HISTORY));
        let (now, then) = (self.outline(), before.outline());
        let has_only_a_new_entry = |key: &String| {
            history(self, key) != history(before, key) && now.get(&timeless(key)) == then.get(&timeless(key))
        };
        let changed =
            keys.filter(|key| version(self, key) != version(before, key) && !has_only_a_new_entry(key));
        changed.map(|key| timeless(key)).collect()
    }
}

/// The objects and changes of `-o json` that have this flag, sorted.
fn changes(output: &Output, flag: &str) -> Vec<(String, String)> {
    let text = |item: &Value, field: &str| timeless(item[field].as_str().unwrap());
    let items = if output.stdout.is_empty() { Vec::new() } else { output.items() };
    let mut changes: Vec<_> = items
        .iter()
        .filter(|item| item[flag] == true)
        .map(|item| (text(item, "object"), text(item, "change")))
        .collect();
    changes.sort();
    changes
}

/// What the command does when nothing disturbs it.
pub struct CleanRun {
    pub requests: Vec<Request>,
    /// Before the first write, and after each.
    worlds: Vec<World>,
    applied: Vec<(String, String)>,
}

impl CleanRun {
    pub fn writes(&self) -> usize {
        self.worlds.len() - 1
    }

    fn end(&self) -> &World {
        &self.worlds[self.writes()]
    }
}

pub struct Case<'s> {
    scene: Scene,
    pub proxy: Arc<Proxy>,
    cluster: &'s Cluster,
    name: String,
}

impl<'s> Case<'s> {
    pub fn new(stage: &'s Stage, scene: Scene) -> Self {
        static CASES: AtomicUsize = AtomicUsize::new(0);
        let name = format!("case{:04}", CASES.fetch_add(1, Ordering::Relaxed));
        stage.set_up(&scene, &name);
        Case { scene, proxy: Arc::new(stage.cluster.proxy()), cluster: &stage.cluster, name }
    }

    fn invocation(&self, command: &str, flags: &str) -> Invocation {
        let command = command.replace("NAME", &self.name);
        let (ours, child) = command.split_at(command.find(" -- ").unwrap_or(command.len()));
        let invocation =
            self.cluster.nodemaint(&format!("{ours} --yes -o json {flags}{child}")).via(&self.proxy);
        invocation.env("XDG_STATE_HOME", self.cluster.sandbox().path(&self.name))
    }

    /// A run that holds a node outlasts any outage, unless it has a time limit.
    pub fn waits_out_an_outage(&self) -> bool {
        self.scene.command.starts_with("run ")
    }

    pub fn command(&self, flags: &str) -> Invocation {
        self.invocation(self.scene.command, flags)
    }

    fn world(&self) -> World {
        World::of(self.cluster, &self.name)
    }

    fn begin(&self) -> World {
        if let Some(prelude) = self.scene.prelude {
            self.invocation(prelude, "").run().success();
            self.proxy.reset();
        }
        self.world()
    }

    /// Lists come one object at a time, which shows whether the command reads one that has a middle.
    pub fn run_clean(&self) -> CleanRun {
        let worlds = Arc::new(Mutex::new(vec![self.begin()]));
        let (seen, name) = (worlds.clone(), self.name.clone());
        self.proxy.page_size(1).after(When::matching(Request::is_write).always(), move |api, _| {
            seen.lock().unwrap().push(World::of(api, &name));
        });
        let output = self.command("").run().success();
        let worlds = worlds.lock().unwrap().clone();
        let output = output.check(worlds.len() > 1, "a write");
        CleanRun { requests: self.proxy.requests(), worlds, applied: changes(&output, "applied") }
    }

    /// Runs `disturbed`, checks what it left and said, and has a second run finish the job.
    /// Also tells whether the first run had finished it.
    pub fn run_disturbed(&self, clean: &CleanRun, disturbed: impl FnOnce() -> Output) -> (Output, bool) {
        let before = self.begin();
        let output = disturbed();
        let after = self.world();
        let is_finished = after.outline() == clean.end().outline();
        let route: Vec<_> = clean.worlds.iter().map(World::outline_without_pods).collect();
        let state = after.outline_without_pods();
        let is_on_the_route = route.contains(&state);
        let holds = is_on_the_route || admits_to_a_gap(&output);
        let output = self.check_the_hold(output).check(holds, &format!("one of {route:#?}, not {state:#?}"));
        let output = match output.signal {
            Some(_) => output,
            None => check_account(output, &after.changed_since(&before), is_finished, clean),
        };

        self.proxy.reset();
        // A bare `step` would take the next step.
        if !(is_finished && self.scene.command == "step NAME") {
            let again = self.check_the_hold(self.command("").run());
            let (end, wanted) = (self.world().outline(), clean.end().outline());
            let holds = again.exit == Some(0) && (end == wanted || !is_on_the_route);
            again.check(
                holds,
                &format!("a second run to reach\n{wanted:#?}\nnot\n{end:#?}\nafter\n{output}\n"),
            );
        }
        // Every later case would have to list them.
        objects_of(&self.name).iter().for_each(|(_, kind, id)| self.cluster.purge(*kind, id));
        (output, is_finished)
    }

    fn check_the_hold(&self, output: Output) -> Output {
        let is_still_held = self.scene.held.is_none_or(|kind| {
            let object = self.cluster.get(kind, &self.name);
            object.is_cordoned() || object.is_paused()
        });
        output.check(is_still_held, "the other party's cordon or pause to stay")
    }
}

/// A command that could not read a kind may do less, or take a more careful way, but must say so.
fn admits_to_a_gap(output: &Output) -> bool {
    let wordings = |kind| {
        [format!("may not list {kind}"), format!("may not get {kind}"), format!("reading {kind} failed")]
    };
    Kind::read().map(Kind::qualified).flat_map(wordings).any(|gap| output.mentions(&gap))
}

fn check_account(output: Output, changed: &BTreeSet<String>, is_finished: bool, clean: &CleanRun) -> Output {
    let (applied, uncertain) = (changes(&output, "applied"), changes(&output, "uncertain"));
    let objects = |changes: &[(String, String)]| changes.iter().map(|(object, _)| object.clone()).collect();
    let (surely, maybe): (BTreeSet<_>, BTreeSet<_>) = (objects(&applied), objects(&uncertain));
    let is_true = surely.is_subset(changed) && changed.is_subset(&(&surely | &maybe));
    let output = output.check(is_true, &format!("an account of changes to {changed:?}"));
    if output.exit == Some(0) {
        let is_whole = (is_finished && applied == clean.applied) || admits_to_a_gap(&output);
        return output.check(is_whole, &format!("success to mean {:?}", clean.applied));
    }
    let output = match (applied.is_empty(), uncertain.is_empty()) {
        // It ended before it had a plan.
        (true, true) if output.stdout.is_empty() => output.code(1),
        (true, true) => output.stderr_has("Nothing was changed"),
        (true, false) => output.stderr_has("May or may not have been changed"),
        (false, _) => output.stderr_has("Changed before that"),
    };
    let is_partial = is_finished || applied != clean.applied;
    output.check(is_partial, "a change that was not made to be missing from those applied")
}

/// Which third of the cases runs, from 1 to 3, or `None` for all. All take about ten minutes on two cores.
/// See docs/faults.md.
static THIRD: LazyLock<Option<usize>> = LazyLock::new(|| {
    let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if setting("NODEMAINT_EVERY_CASE").is_some() {
        return None;
    }
    match setting("NODEMAINT_THIRD") {
        Some(text) => {
            let third = text.parse().ok().filter(|third| (1..=3).contains(third));
            Some(third.expect("NODEMAINT_THIRD should be 1, 2 or 3"))
        }
        None => count_commits().map(|commits| commits % 3 + 1),
    }
});

/// `None` without the whole history, since a shorter one would give the same commit another third.
fn count_commits() -> Option<usize> {
    let git = |arguments: &[&str]| {
        // Named, so that git does not find a repository that a source archive was unpacked in.
        let repository = concat!("--git-dir=", env!("CARGO_MANIFEST_DIR"), "/.git");
        let output = std::process::Command::new("git").arg(repository).args(arguments).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    git(&["rev-parse", "--is-shallow-repository"]).filter(|answer| answer == "false")?;
    git(&["rev-list", "--count", "--first-parent", "HEAD"])?.parse().ok()
}

/// By name, so that a case stays in its third when others are added or come in another order.
fn third_of(name: &str) -> usize {
    name.bytes().map(usize::from).sum::<usize>() % 3 + 1
}

/// Runs `work` on the items of this run's third, `at_once` at a time, and fails at the end if any failed.
pub fn for_each_at_once<T: Sync>(
    items: &[T],
    at_once: usize,
    name: impl Fn(&T) -> String + Sync,
    work: impl Fn(&T) + Sync,
) {
    let items: Vec<_> =
        items.iter().filter(|item| THIRD.is_none_or(|third| third == third_of(&name(item)))).collect();
    let (next, failed) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let worker = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().name(name(item));
                if thread.spawn_scoped(scope, || work(item)).unwrap().join().is_err() {
                    failed.lock().unwrap().push(name(item));
                }
            });
        }
    };
    std::thread::scope(|scope| (0..at_once).for_each(|_| drop(scope.spawn(worker))));
    let failed = failed.into_inner().unwrap();
    let setting =
        THIRD.map_or("NODEMAINT_EVERY_CASE=1".to_owned(), |third| format!("NODEMAINT_THIRD={third}"));
    assert!(
        failed.is_empty(),
        "{} of {} cases failed: {failed:#?}\nto run the same cases again: {setting} cargo test --test e2e {} -- --include-ignored",
        failed.len(),
        items.len(),
        std::thread::current().name().unwrap_or_default()
    );
}
