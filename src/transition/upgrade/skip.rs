//! Sets and removes labels: the upgrade's skip label, and the one with which `run` marks a node as done.

use super::drivers_on;
use crate::claim::Ledger;
use crate::plan::Draft;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, ObjectRef};
use crate::transition::Report;
use crate::transition::turn::{Context, Flow, apply};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Skip {
    node: ObjectRef,
    /// `None` is every driver on the node.
    driver: Option<Driver>,
    skip: bool,
    wrote: bool,
}

/// A label that a hold had set becomes the admin's, so that it outlasts the hold.
pub(super) fn set(driver: Driver, node: &Node, skip: bool) -> Draft {
    let label = Draft::default().label(&node.meta, driver.skip_label(), skip.then_some("true"));
    let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
    if !ledger.labels.remove(driver.skip_label()) {
        return label;
    }
    label.and(ledger.store(&node.meta).worded(&format!("take {} out of the hold", driver.skip_label())))
}

impl Skip {
    pub fn new(node: ObjectRef, driver: Option<Driver>, skip: bool) -> Self {
        Skip { node, driver, skip, wrote: false }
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
            let (state, title, name) = (driver.state(node), driver.title(), node.name());
            if self.skip && !state.is_at_rest() && state != State::UpgradeRequired {
                cx.warn(format!(
                    "the {title} of {name} is in {state}; the label stops only one that has yet to begin"
                ));
            }
            if !self.skip && driver.is_skipped(node) && node.bit.on {
                cx.warn(format!("{name} is cordoned and so needs no slot: a pending {title} starts at once"));
            }
        }
        // Each may rewrite the ledger, so they are written one after the other.
        for &driver in &drivers {
            let draft = set(driver, node, self.skip).because(if self.skip {
                "the node is to stay on its driver"
            } else {
                "the node may be upgraded"
            });
            self.wrote |= !draft.is_empty();
            apply(draft)?;
        }
        Ok(Report::new(match (self.skip, self.wrote) {
            (true, true) => format!("skipped ({})", join(drivers)),
            (true, false) => format!("already skipped ({})", join(drivers)),
            (false, true) => "unskipped".to_owned(),
            (false, false) => "is not skipped".to_owned(),
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub node: ObjectRef,
    pub key: String,
    pub value: String,
}

impl Label {
    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        apply(
            Draft::default().label(&node.meta, &self.key, Some(&self.value)).because("the command succeeded"),
        )?;
        Ok(Report::new(format!("labelled {}={}", self.key, self.value)))
    }
}
