//! A computer: its clock, its state folder, and the scripts that its supervisors run.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::request::Request;
use super::trouble::Later;
use super::{Dice, World};
use crate::transition::{EarlierCommand, LocalRun, Script, ScriptExit, ScriptFailure, ScriptTarget};

pub(super) struct Computer {
    /// How wrong its idea of the server's time is.
    pub skew: SignedDuration,
    /// Whether each run lives.
    pub runs: BTreeMap<String, bool>,
    /// By UID: the run of the last command, and its exit.
    exits: BTreeMap<String, (String, ScriptExit)>,
    /// Until then nothing in the state folder can be read or written.
    pub fails_until: Option<Timestamp>,
}

pub(super) struct RunningScript {
    pub script: Script,
    pub target: ScriptTarget,
    pub computer: usize,
    ends: Timestamp,
    reboots: bool,
    is_told_to_stop: bool,
    /// Once it has ended, until its run has heard of that.
    pub exit: Option<ScriptExit>,
}

impl Computer {
    pub fn new(dice: &mut Dice) -> Self {
        let skew = SignedDuration::from_secs([0, 0, 300, -300][dice.below(4)]);
        Computer { skew, runs: BTreeMap::new(), exits: BTreeMap::new(), fails_until: None }
    }
}

impl World {
    pub fn folder_works(&self, computer: usize) -> bool {
        self.is_calm || self.computers[computer].fails_until.is_none_or(|time| time <= self.now())
    }

    pub fn inspect(&self, computer: usize, run: &str) -> LocalRun {
        match self.computers[computer].runs.get(run).filter(|_| self.folder_works(computer)) {
            None => LocalRun::Elsewhere,
            Some(true) => LocalRun::Alive,
            Some(false) => LocalRun::Ended,
        }
    }

    fn is_locked(&self, computer: usize, uid: &str) -> bool {
        let mut running = self.scripts.iter().filter(|one| one.script != Script::Gate && one.exit.is_none());
        running.any(|one| one.computer == computer && one.target.uid == uid)
    }

    pub fn collect(&self, computer: usize, target: &ScriptTarget) -> EarlierCommand {
        match self.computers[computer].exits.get(&target.uid) {
            _ if !self.folder_works(computer) => EarlierCommand::Unknown,
            _ if self.is_locked(computer, &target.uid) => EarlierCommand::Running,
            Some((run, exit)) if *run == target.run => EarlierCommand::Ended(exit.clone()),
            _ => EarlierCommand::Unknown,
        }
    }

    /// Returns its exit if it does not start.
    pub fn spawn(&mut self, request: &Request, script: Script, target: ScriptTarget) -> Option<ScriptExit> {
        let computer = request.computer;
        if !self.folder_works(computer) {
            return Some(ScriptExit::CannotRun(ScriptFailure::new("could not be run")));
        }
        if script != Script::Gate && self.is_locked(computer, &target.uid) {
            return Some(ScriptExit::NodeInUse);
        }
        if script == Script::Command {
            self.computers[computer].exits.remove(&target.uid);
        }
        let ends = self.soon(if script == Script::Command { 18 } else { 3 });
        let reboots = script == Script::Command && (request.options.reboots || self.dice.one_in(5));
        let script =
            RunningScript { script, target, computer, ends, reboots, is_told_to_stop: false, exit: None };
        self.record.note_spawn(&script, &self.scripts, &self.cluster);
        self.scripts.push(script);
        None
    }

    pub fn stop_the_scripts_of(&mut self, run: &str) {
        let now = self.now();
        for script in self.scripts.iter_mut().filter(|script| script.target.run == run) {
            script.is_told_to_stop = true;
            script.ends = now;
        }
    }

    pub fn let_scripts_end(&mut self) {
        for at in 0..self.scripts.len() {
            let RunningScript { script, computer, ends, reboots, is_told_to_stop, .. } = self.scripts[at];
            if ends > self.now() || self.scripts[at].exit.is_some() {
                continue;
            }
            let failure = ScriptFailure::new("failed");
            let exit = match if self.is_calm { usize::MAX } else { self.dice.below(10) } {
                _ if is_told_to_stop => ScriptExit::Stopped(failure),
                0 => ScriptExit::Failed(failure),
                1 | 2 if script != Script::Command => ScriptExit::NotNow(failure),
                _ => ScriptExit::Success,
            };
            let target = self.scripts[at].target.clone();
            // As with `ssh reboot`, the node is still up when the command ends.
            if reboots {
                self.later(Later::GoesDown, &target.node, 9);
            }
            if script == Script::Command && self.folder_works(computer) {
                self.computers[computer].exits.insert(target.uid, (target.run, exit.clone()));
            }
            self.scripts[at].exit = Some(exit);
            self.record.note_exit(&self.scripts[at], self.cluster.snapshot.now);
        }
    }
}
