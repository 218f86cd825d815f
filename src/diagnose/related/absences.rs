//! Finds what should exist for a node and does not. A list that was not read whole proves nothing.

use super::holder::kinds_of;
use super::index::GenericIndex;
use super::kinds::Reason;
use super::link::{Cause, Link};
use super::reader::Listing;
use super::says::{self, LONGEST_START, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Via, Weight};
use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::snapshot::{ApiType, DaemonSet, Declaration, Kind, Node, Pod, Query, View};

const MOST_DAEMON_SETS: usize = 6;

impl<'a> Walk<'a, '_, '_> {
    /// Looks for the holders' agents and, on a node that is unwell, for the pod of every DaemonSet.
    pub fn find_missing_daemons(&mut self, node: &Node, is_unwell: bool) {
        if !is_unwell && self.holders.is_empty() {
            return;
        }
        let Ok(pods) = self.view.pods_on(node.name()).complete() else { return };
        let mut missing = Vec::new();
        // Any assessment of a node has read them all already.
        for set in self.view.all::<DaemonSet>(Kind::DaemonSet).items {
            let selects_it = set.placement.as_ref().is_some_and(|placement| placement.selects(node));
            if !selects_it || set.meta.deletion_timestamp.is_some() || pods.iter().any(|pod| set.owns(pod)) {
                continue;
            }
            let holders = self.holders_where(|holder| holder.has_as_its_agent(set));
            if is_unwell || !holders.is_empty() {
                missing.push((set, holders));
            }
        }
        // The network is what a node needs first, and that is mostly in kube-system.
        missing.sort_by_key(|(set, holders)| {
            (holders.is_empty(), set.missing_pods == 0, set.meta.namespace != "kube-system")
        });
        for (set, holders) in missing.into_iter().take(MOST_DAEMON_SETS) {
            self.add_missing_daemon(node, set, holders);
        }
    }

    fn add_missing_daemon(&mut self, node: &Node, set: &DaemonSet, holders: Vec<ClaimId>) {
        let link = Link::first(Via::Pod, Relevance::Node).held_by(holders).ending_in(Cause::Absence);
        let link = Link { is_from_a_pod: false, ..link };
        let statement = match set.placement.as_ref().and_then(|placement| placement.untolerated_taint(node)) {
            // Most DaemonSets rightly stay off a tainted node.
            Some(_) if link.holders.is_empty() => None,
            Some(taint) => {
                Some(Statement::new(Weight::Waiting, &format!("it does not tolerate {}", taint.key)))
            }
            None => self.why_it_has_no_pod(set, &link),
        };
        if let Some(statement) = statement {
            self.add(&set.meta.reference(), &link, statement.after("no pod here").about(Topic::Absence));
        }
    }

    /// `None` unless the DaemonSet itself shows that it lacks a pod.
    fn why_it_has_no_pod(&mut self, set: &DaemonSet, link: &Link) -> Option<Statement> {
        if let Some(pod) = unscheduled_pod_of(set, self.view) {
            return says::pod::statements(pod, &[], None, self.now).into_iter().next();
        }
        if set.missing_pods == 0 && link.holders.is_empty() {
            return None;
        }
        let events = self.series_of(&set.meta);
        let warning = events.iter().find(|series| series.latest.is_warning);
        // A controller that cannot create a pod may not get to count it either.
        let last_warned = warning.and_then(|series| series.latest.time);
        let still_warns = last_warned.is_some_and(|time| self.now.duration_since(time) < LONGEST_START);
        if set.missing_pods == 0 && !still_warns {
            return None;
        }
        let Some(refusal) = warning else {
            // It also lacks one for a moment whenever it replaces a pod.
            return Some(
                Statement::new(Weight::Waiting, "it has created none").failing_work_after(Patience::Start),
            );
        };
        let mut message = refusal.latest.message.as_str();
        for noise in ["Error creating: ", "Internal error occurred: "] {
            message = message.trim_start_matches(noise);
        }
        Some(refusal.dating(Statement::failure(message, Patience::Retries)).happened(None))
    }

    /// Finds that a holder's mark has outlived the record which the holder keeps for as long as it works.
    pub fn find_missing_records(&mut self, node: &Node) {
        let mut expected = Vec::new();
        for holder in &self.holders {
            for program in &holder.programs {
                if let Some(mark) = program.recorded_while.iter().find_map(|mark| mark.on(node)) {
                    expected.push((holder.id.clone(), *program, mark.what));
                }
            }
        }
        for (holder, program, mark) in expected {
            let Some(type_name) = self.kind_with_no_record_of(node, program) else { continue };
            let text = format!("no {} is left to remove its {mark}", ApiType::named(&type_name).kind());
            let statement = Statement::failure(&text, Patience::Retries).about(Topic::Absence);
            let link = Link::itself().held_by(vec![holder]).ending_in(Cause::Absence);
            self.add_with_look(
                &node.meta.reference(),
                &link,
                statement,
                Hint::look(["get", &type_name, "-A"]),
            );
        }
    }

    /// The first of the program's kinds, if all were read whole and no object of them names the node.
    fn kind_with_no_record_of(&mut self, node: &Node, program: &Declaration) -> Option<String> {
        self.view.require(Query::all(Kind::ApiType)).ok()?;
        let types = self.reader.types_called(kinds_of(program));
        for type_name in &types {
            if self.list(type_name, "", Reason::Named) != Listing::Whole {
                return None;
            }
        }
        let index = GenericIndex::of(self.view);
        let named = index.naming(node.name()).iter().map(|(_, object)| object);
        for object in named.chain(index.owned_by(&format!("node/{}", node.name()))) {
            if types.iter().any(|type_name| object.name.starts_with(&format!("{type_name}/"))) {
                return None;
            }
        }
        types.into_iter().next().filter(|_| self.view.filter().is_none())
    }
}

/// The newest, since an older one may be meant for another node.
fn unscheduled_pod_of<'a>(set: &DaemonSet, view: &View<'a>) -> Option<&'a Pod> {
    let newest = view.remember(format!("the unscheduled pod of {}", set.meta.reference()), || {
        let mut pods = view.pods_on("").items;
        pods.retain(|pod| set.owns(pod) && !pod.unschedulable.is_empty());
        pods.into_iter().max_by_key(|pod| pod.meta.creation_timestamp).map(|pod| pod.meta.reference())
    });
    view.at_hand(Option::as_ref(&newest)?)
}
