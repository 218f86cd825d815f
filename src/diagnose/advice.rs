//! The commands that protect, release or repair one node or pool. Each of them does something.

use super::{Assessment, Problem, Symptoms, Verdict};
use crate::claim::manager::names_a_program;
use crate::claim::{Claim, ClaimId, Hold, Ledger, Uncordoner};
use crate::plan::{Hint, Verb};
use crate::rules::pool::pool_of;
use crate::snapshot::{Node, Pool, View};
use crate::words::{join, some_of};

/// The expiry of a hold that we suggest, so that `doctor` reports it if it is forgotten.
const SUGGESTED_LIFETIME: &str = "8h";

impl<'a> Assessment<'a> {
    /// For someone who asked to lift the bit, and was refused.
    pub fn ways_past_the_holders(&self) -> Vec<Hint> {
        let holders: Vec<_> = self.claims.iter().filter(|claim| claim.holds_the_bit()).collect();
        if !holders.is_empty() && holders.iter().all(|claim| claim.id.is_foreign()) {
            return self.ways_to_end(&holders, None);
        }
        let why = Hint::why(&self.subject.reference()).to("to see who holds it, and how that ends");
        let ask = Hint::advice(
            "ask the holders first. --holder NAME releases a hold, and --override with a claim's id goes past any other",
        );
        vec![why, ask]
    }

    /// Sets the bit and every controller's record for whoever needs it, and says how that ends.
    pub fn protection(&self, purpose: &str, view: &View<'a>) -> Vec<Hint> {
        let command = Hint::hold(&self.subject.reference()).to(purpose);
        match self.ledger.active().next() {
            Some(hold) if hold.only_for_nodes => return repair_through_a_node(hold, purpose, view),
            // Without a reason, the hold stays as it is.
            Some(hold) => return vec![command.with("--holder", &hold.holder)],
            None => {}
        }
        let (parties, noun) = (self.parties(), self.subject.bit_noun());
        let is_all_its_own = |one: &Uncordoner| {
            one.keep.is_none()
                && one.will_uncordon
                && self.holders().all(|claim| one.speaks_for.contains(&claim.id))
        };
        let release = match self.known_uncordoners(view).iter().any(is_all_its_own) {
            true => format!("right after that, to hand the {noun} to {parties}, which lifts it in the end"),
            false => format!("to release that hold once {parties} is done"),
        };
        let reason = format!("keep it {} for {parties}", self.subject.bit_on());
        vec![command.with("--reason", &reason).with("--for", SUGGESTED_LIFETIME), self.release().to(release)]
    }

    /// The command that releases a hold, or goes past a claim.
    pub fn release(&self) -> Hint {
        Hint::release(&self.subject.reference())
    }

    /// The command that ends `hold`. A pool that is held only for nodes is released with them.
    pub fn release_of(&self, hold: &Hold) -> Hint {
        let of_nodes: Vec<_> = hold.nodes.iter().map(|node| Hint::on_node(Verb::Uncordon, node)).collect();
        let release = match of_nodes.first() {
            Some(first) if hold.only_for_nodes => first.merged(&of_nodes),
            _ => self.release(),
        };
        release.with("--holder", &hold.holder)
    }

    /// `None` if `reset` would have nothing to do.
    pub fn reset(&self, view: &View<'a>) -> Option<Hint> {
        let (subject, reset) = (self.subject, Hint::reset(&self.subject.reference()));
        let has_markers = self.orphans().any(|claim| !claim.cleanup.is_empty() && !claim.id.is_hold());
        if self.verdict == Verdict::Orphaned && (subject.bit().on || has_markers) {
            return Some(reset);
        }
        let is_blocked = self.damage.is_some() && subject.bit().on;
        let can_clear = has_markers || !self.leftovers(view).and(subject.repairs(view)).is_empty();
        let stays =
            if subject.bit().on { format!(" (the {} stays)", subject.bit_noun()) } else { String::new() };
        (can_clear && !is_blocked).then(|| reset.to(format!("to clear what is left over{stays}")))
    }

    /// Where only a person can decide that `claims` are over: what to find out, then the exact commands.
    /// `record` shows what an unknown holder has left about the node, if anything was found.
    pub fn ways_to_end(&self, claims: &[&Claim], record: Option<Hint>) -> Vec<Hint> {
        let mut hints: Vec<Hint> = claims.iter().flat_map(|claim| claim.by_hand.clone()).collect();
        let needs_an_override =
            |claim: &&&Claim| claim.holds_the_bit() && !claim.uncordons_when_ended_by_hand;
        let mut past: Vec<Claim> =
            claims.iter().filter(needs_an_override).map(|claim| (*claim).clone()).collect();
        if past.is_empty() || !self.subject.bit().on || self.damage.is_some() {
            return hints;
        }
        past.extend(self.unknown_earlier_writer());
        let is_in_the_way = |claim: &&Claim| {
            claim.holds_the_bit() && !claim.id.is_hold() && past.iter().all(|one| one.id != claim.id)
        };
        let in_the_way = some_of(self.claims.iter().filter(is_in_the_way).map(|claim| &claim.id));
        let ids: Vec<String> = past.iter().map(|claim| claim.id.to_string()).collect();
        if !in_the_way.is_empty() {
            hints.push(Hint::advice(format!(
                "ask again once the work of {in_the_way} is over, since {} will still need a person then",
                join(&ids)
            )));
            return hints;
        }
        let purpose = match past.iter().any(|claim| claim.id.is_foreign()) {
            true => {
                match record {
                    Some(look) => hints.push(look.to("make sure that its program is done with the node")),
                    None => hints.push(Hint::advice(self.how_to_find_the_writer(&past))),
                }
                "once nobody needs it".to_owned()
            }
            false => format!(
                "only if you are sure that {} no longer needs the {}",
                join(past.iter().map(|claim| claim.id.in_short())),
                self.subject.pick("node", "pause")
            ),
        };
        hints.push(ids.iter().fold(self.release(), |hint, id| hint.with("--override", id)).to(purpose));
        hints
    }

    fn how_to_find_the_writer(&self, claims: &[Claim]) -> String {
        if let Some(user) = self.subject.node().and_then(Node::cordoned_by) {
            return format!("ask {user}, who set the cordon");
        }
        for claim in claims {
            if let ClaimId::UnknownWriter(name) = &claim.id
                && names_a_program(name)
            {
                return format!("ask whoever runs {name}, or look for this node in its log");
            }
        }
        let when = self.since().map(|since| {
            format!(
                " {} {}",
                if since.exact { "just before" } else { "at or before" },
                since.time.strftime("%Y-%m-%d %H:%M:%S UTC")
            )
        });
        format!(
            "ask who set the {}; the audit log has the patch{}",
            self.subject.bit_noun(),
            when.unwrap_or_default()
        )
    }

    /// Where the node is unwell, its repair comes before any of `hints` that returns it to service.
    /// A node that is about to be deleted is never to be returned.
    pub(super) fn after_the_repair(&self, mut hints: Vec<Hint>, view: &View<'a>) -> Vec<Hint> {
        let Some(node) = self.subject.node() else { return hints };
        let Some(first) = self.first_to_free_it(&hints) else { return hints };
        let mut symptoms = Symptoms::of(node, view);
        if matches!(hints[first].verb(), Some(Verb::Step | Verb::Retry)) {
            // To get the upgrade going is the repair of what the upgrade itself has caused.
            symptoms = symptoms.ignoring_upgrade_effects(node);
        }
        let Some(gravest) = symptoms.all.first() else { return hints };
        let remedy = gravest.remedy(node, view.now());
        // What to find out before a command stays next to that command.
        let is_led_up_to = first > 0 && matches!(hints[first - 1], Hint::Advice(_));
        let mut later = hints.split_off(first - usize::from(is_led_up_to));
        if gravest.is_a_deletion() {
            later.retain(|hint| !self.is_freed_by(hint));
        }
        for hint in later.iter_mut().filter(|hint| self.is_freed_by(hint) && hint.purpose().is_empty()) {
            *hint = hint.clone().to("once it is repaired");
        }
        let is_worked_on = self.claims.iter().any(|claim| claim.is_active() && claim.controller.is_some());
        let needs_no_step = match gravest.problem {
            // A failed run's own finding gives its repair, with whom to ask.
            Problem::FailedRun { .. } => first > 0,
            // What a program at work has made unfit is no reason to interrupt other advice.
            Problem::Reported(_) => first > 0 && is_worked_on,
            _ => false,
        };
        if !needs_no_step && !hints.contains(&remedy) {
            later.retain(|hint| *hint != remedy);
            hints.push(remedy);
        }
        hints.extend(later);
        hints
    }

    /// To release a hold that the step before has just taken only restores what was.
    fn first_to_free_it(&self, hints: &[Hint]) -> Option<usize> {
        let follows_a_new_hold = |at: usize| {
            at > 0
                && hints[at - 1].verb() == Some(Verb::Cordon)
                && !hints[at].has_flag("--holder")
                && !hints[at].has_flag("--override")
        };
        (0..hints.len()).find(|at| self.is_freed_by(&hints[*at]) && !follows_a_new_hold(*at))
    }

    /// Whether the command may end a holder's claim on the node, or lift its cordon.
    pub(super) fn is_freed_by(&self, hint: &Hint) -> bool {
        if matches!(hint, Hint::Kubectl { .. }) {
            return self.holders().any(|claim| claim.by_hand.iter().any(|own| own.is_the_same_command(hint)));
        }
        let lifts = match hint.verb() {
            Some(Verb::Reset) => self.verdict == Verdict::Orphaned,
            Some(Verb::Uncordon | Verb::RemoveRequestor | Verb::Step | Verb::Retry) => true,
            _ => false,
        };
        lifts && self.subject.bit().on && hint.subjects().contains(&self.subject.reference())
    }

    /// The node's pool, if a holder has paused it for this node and that pause is off.
    pub(super) fn lost_pause(&self, view: &View<'a>) -> Option<(&'a Pool, &str)> {
        let node = self.subject.node().filter(|_| self.ledger.is_held())?;
        let pool = view.optional(|| pool_of(node, view)).found().filter(|pool| !pool.bit.on)?;
        let ledger = Ledger::of(&pool.meta).ok()?;
        let has_paused_it =
            |own: &&Hold| ledger.held_by(&own.holder).is_some_and(|hold| hold.nodes.contains(node.name()));
        Some((pool, &self.ledger.active().find(has_paused_it)?.holder))
    }
}

/// `pool pause` would make the pool's hold outlast its nodes.
fn repair_through_a_node(hold: &Hold, purpose: &str, view: &View) -> Vec<Hint> {
    let has_the_hold = |name: &&String| {
        let node = view.optional(|| view.node(name)).found();
        node.is_some_and(|node| {
            Ledger::of(&node.meta).is_ok_and(|ledger| ledger.held_by(&hold.holder).is_some())
        })
    };
    let hint = match (hold.nodes.iter().find(has_the_hold), hold.nodes.first()) {
        (Some(node), _) => Some(Hint::on_node(Verb::Cordon, node).to(purpose).with_switch("--pause-pool")),
        (None, node) => {
            node.map(|node| Hint::on_node(Verb::Uncordon, node).to("to end a hold whose nodes are released"))
        }
    };
    hint.map(|hint| hint.with("--holder", &hold.holder)).into_iter().collect()
}

impl Claim {
    /// Where nothing in the cluster's objects tells what its program is doing.
    pub fn where_to_look(&self, view: &View) -> Hint {
        if let Some(what) = &self.waits_for {
            return Hint::advice(format!("find out why it still waits for {what}"));
        }
        let deployment = self.controller.and_then(|one| view.optional(|| one.deployment(view)).found());
        match deployment {
            Some(found) => {
                Hint::look(["logs", &found.meta.reference().path(), "--all-containers", "--tail=200"])
                    .within(&found.meta.namespace)
                    .to("to see what it is doing")
            }
            None => Hint::advice(format!(
                "ask whoever runs {}, or look for this node in its log",
                self.id.party().trim_start_matches("program/")
            )),
        }
    }
}
