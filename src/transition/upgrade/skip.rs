//! Sets and removes labels: the upgrade's skip label, and the one with which `run` marks a node as done.

use super::drivers_on;
use crate::claim::{Ledger, Skippers, Skips};
use crate::plan::{Draft, Edit, Hint, Note, WarningCode, Write};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, ObjectRef};
use crate::transition::holds::difference;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Caller, Report, Stop, Terms};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Skip {
    node: ObjectRef,
    /// `None` is every driver on the node.
    driver: Option<Driver>,
    skip: bool,
    /// Whose skip it is, and why. Without a name, only the label is set or removed.
    name: Option<Terms>,
    wrote: bool,
}

/// A label that a hold had set becomes the admin's, so that it outlasts the hold.
fn set_label(driver: Driver, node: &Node, skip: bool) -> Draft {
    let label = Draft::default().label(&node.meta, driver.skip_label(), skip.then_some("true"));
    let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
    if !ledger.labels.remove(driver.skip_label()) {
        return label;
    }
    label.and(ledger.store(&node.meta).worded(&format!("take {} out of the hold", driver.skip_label())))
}

/// A skip with no name outlasts the named ones, and an unskip with no name ends them all.
pub(super) fn set(driver: Driver, node: &Node, skip: bool) -> Draft {
    let Ok(mut skips) = Skips::of(&node.meta) else { return set_label(driver, node, skip) };
    match skips.labels.get_mut(driver.skip_label()) {
        Some(skippers) if skip => skippers.unnamed = true,
        _ => drop(skips.labels.remove(driver.skip_label())),
    }
    let summary = if skip { "note a skip with no name" } else { "end the named skips" };
    set_label(driver, node, skip).and(skips.store(&node.meta).worded(summary))
}

fn named_skips(node: &Node) -> Flow<Skips> {
    let hint = Hint::describe(&node.meta.reference()).to("to see it; repair or remove it");
    Skips::of(&node.meta)
        .map_err(|error| Stop::failed(Report::new(format!("{}: {error}", node.name())).hint(hint)))
}

fn add_a_name(driver: Driver, node: &Node, terms: &Terms, cx: &Context) -> Flow<Draft> {
    let (mut skips, key) = (named_skips(node)?, driver.skip_label());
    let unnamed = driver.is_skipped(node) && !Ledger::of(&node.meta).unwrap_or_default().labels.contains(key);
    let holds =
        &mut skips.labels.entry(key.to_owned()).or_insert(Skippers { holds: Vec::new(), unnamed }).holds;
    let at = holds.iter().position(|hold| hold.holder == terms.caller.holder());
    let old = at.map(|at| holds.remove(at));
    let new = match (&old, &terms.reason) {
        (None, None) => {
            Terms { reason: "no reason was given".parse().ok(), ..terms.clone() }.hold(None, cx)?
        }
        _ => terms.hold(old.as_ref(), cx)?,
    };
    let (summary, reason) = (format!("skip {driver} for {}", new.holder), difference(old.as_ref(), &new));
    let note = terms.caller.note(&new);
    holds.insert(at.unwrap_or(holds.len()), new);
    Ok(set_label(driver, node, true)
        .and(skips.store(&node.meta).worded(&summary))
        .because(reason)
        .noting(&note))
}

/// The label goes with the last skip. On a held node it passes to the hold, or the upgrade would start at once.
fn remove_a_name(driver: Driver, node: &Node, caller: &Caller) -> Flow<Draft> {
    let (mut skips, key) = (named_skips(node)?, driver.skip_label());
    let Some(skippers) = skips.labels.get_mut(key) else { return Ok(Draft::default()) };
    let Some(own) = skippers.holds.extract_if(.., |hold| hold.holder == caller.holder()).next() else {
        return Ok(Draft::default());
    };
    let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
    let label = if skippers.unnamed || !skippers.holds.is_empty() {
        Draft::default()
    } else if ledger.is_held() {
        ledger.labels.insert(key.to_owned());
        ledger.store(&node.meta).worded(&format!("leave {key} to the holds"))
    } else {
        Draft::default().label(&node.meta, key, None)
    };
    let record = skips.store(&node.meta).worded(&format!("end the {driver} skip of {}", own.holder));
    Ok(label
        .and(record)
        .because(format!("it was for \"{}\"", own.reason))
        .noting(&Note { reason: None, ..caller.note(&own) }))
}

impl Skip {
    pub fn new(node: ObjectRef, driver: Option<Driver>, skip: bool) -> Self {
        Skip { node, driver, skip, name: None, wrote: false }
    }

    pub fn named(self, name: Option<Terms>) -> Self {
        Skip { name, ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        let drivers = match self.driver {
            Some(driver) => vec![driver],
            None if self.skip => drivers_on(node, cx.view)?,
            None => Driver::ALL.to_vec(),
        };
        for &driver in &drivers {
            let (state, title) = (driver.state(node), driver.title());
            if self.skip && !state.is_at_rest() && state != State::UpgradeRequired {
                cx.warn_about(WarningCode::NoEffect, &self.node, |name| {
                    format!(
                        "the {title} of {name} is in {state}; the label stops only one that has yet to begin"
                    )
                });
            }
        }
        // Each may rewrite an annotation of ours, so they are written one after the other.
        for &driver in &drivers {
            let draft = match (&self.name, self.skip) {
                (Some(terms), true) => add_a_name(driver, node, terms, cx)?,
                (Some(terms), false) => remove_a_name(driver, node, &terms.caller)?,
                (None, true) => set(driver, node, true).because("the node is to stay on its driver"),
                (None, false) => set(driver, node, false).because("the node may be upgraded"),
            };
            self.warn_of_an_unskip(&draft, driver, node, cx);
            self.wrote |= !draft.is_empty();
            apply(draft)?;
        }
        let is_skipped = drivers.iter().any(|driver| driver.is_skipped(node));
        let holder = self.name.as_ref().map(|terms| terms.caller.holder()).unwrap_or_default();
        Ok(Report::new(match (self.skip, self.wrote, is_skipped) {
            (true, true, _) => format!("skipped ({})", join(drivers)),
            (true, false, _) => format!("already skipped ({})", join(drivers)),
            (false, true, false) => "unskipped".to_owned(),
            (false, false, false) => "is not skipped".to_owned(),
            (false, true, true) => format!("released by {holder}; still skipped for others"),
            (false, false, true) => format!("is skipped, but not by {holder}"),
        }))
    }

    fn warn_of_an_unskip(&self, draft: &Draft, driver: Driver, node: &Node, cx: &mut Context) {
        let mut changes = draft.writes().iter().flat_map(Write::changes);
        if !changes.any(|change| matches!(change.edit, Edit::Label { to: None, .. })) {
            return;
        }
        if node.bit.on {
            cx.warn_about(WarningCode::Disruption, &self.node, |name| {
                format!(
                    "{name} is cordoned and so needs no slot: a pending {} starts at once",
                    driver.title()
                )
            });
        }
        for skip in Skips::named(&node.meta).iter().filter(|_| self.name.is_none()) {
            cx.warn_about(WarningCode::OthersClaim, &self.node, |name| {
                format!(
                    "this ends the skip of {} on {name} too (\"{}\"); with --holder, unskip ends only one",
                    skip.holder, skip.reason
                )
            });
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub node: ObjectRef,
    pub key: String,
    pub value: String,
}

impl Label {
    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        apply(
            Draft::default().label(&node.meta, &self.key, Some(&self.value)).because("the command succeeded"),
        )?;
        Ok(Report::new(format!("labelled {}={}", self.key, self.value)))
    }
}
