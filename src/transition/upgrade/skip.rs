//! Sets labels: the upgrade's skip label, and the one with which `run` marks a node as done.

use std::fmt::Display;

use super::drivers_on;
use crate::claim::hold::whole_second;
use crate::claim::skips::NO_REASON;
use crate::claim::{Hold, Ledger, SkipReasons};
use crate::plan::{Draft, Hint, WarningCode};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Node, ObjectRef};
use crate::transition::holds::difference;
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Caller, Reason, Report, Stop, Terms};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Skip {
    node: ObjectRef,
    /// `None` is every driver on the node.
    driver: Option<Driver>,
    caller: Caller,
    /// The terms of a named skip.
    name: Option<Terms>,
    wrote: bool,
}

impl Skip {
    pub fn new(node: ObjectRef, driver: Option<Driver>, caller: Caller) -> Self {
        Skip { node, driver, caller, name: None, wrote: false }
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
            None => drivers_on(node, cx.view)?,
        };
        for &driver in &drivers {
            let (state, title) = (driver.state(node), driver.title());
            if !state.is_at_rest() && state != State::UpgradeRequired {
                cx.warn_about(WarningCode::NoEffect, &self.node, |name| {
                    format!(
                        "the {title} of {name} is in {state}; the label stops only one that has yet to begin"
                    )
                });
            }
        }
        // Each may rewrite an annotation of ours, so they are written one after the other.
        for &driver in &drivers {
            let draft = match &self.name {
                Some(terms) => add_named(driver, node, terms, cx)?,
                None => {
                    add_unnamed(driver, node, &self.caller, cx).because("the node is to stay on its driver")
                }
            };
            self.wrote |= !draft.is_empty();
            apply(draft)?;
        }
        let result = if self.wrote { "skipped" } else { "already skipped" };
        Ok(Report::new(format!("{result} ({})", join(drivers))))
    }
}

pub(super) fn unreadable(node: &Node, error: impl Display) -> Stop {
    let hint = Hint::describe(&node.meta.reference()).to("to see it; repair or remove it");
    Stop::failed(Report::new(format!("{}: {error}", node.name())).hint(hint))
}

/// Whether the caller set this skip, and chose no holder for it.
pub(super) fn is_own(skip: &Hold, caller: &Caller) -> bool {
    let has_a_default_name =
        skip.holder == caller.without_a_holder().holder() || skip.local_user.as_ref() == Some(&skip.holder);
    has_a_default_name && caller.took(skip)
}

/// `--holder`, or else the default holder, unless someone who shares the API user has a skip of that name.
fn holder_for(caller: &Caller, reasons: &SkipReasons) -> String {
    if caller.holder.is_some() {
        return caller.holder().to_owned();
    }
    if let Some(own) = reasons.skips().find(|skip| is_own(skip, caller)) {
        return own.holder.clone();
    }
    let is_taken = reasons.skips().any(|skip| skip.holder == caller.holder() && skip.user == caller.user);
    match &caller.local_user {
        Some(local_user) if is_taken => local_user.clone(),
        _ => caller.holder().to_owned(),
    }
}

/// Changes nothing if the caller has a skip already.
pub(super) fn add_unnamed(driver: Driver, node: &Node, caller: &Caller, cx: &Context) -> Draft {
    let key = driver.skip_label();
    // A damaged record must not keep anyone from stopping an upgrade.
    let only_the_label = || Draft::default().label(&node.meta, key, Some("true"));
    let Ok(mut reasons) = SkipReasons::of(&node.meta, key) else { return only_the_label() };
    if reasons.skips().any(|skip| is_own(skip, caller)) {
        return Draft::default();
    }
    let now = whole_second(cx.view.now());
    let caller = &caller.without_a_holder();
    let own = Hold {
        holder: holder_for(caller, &reasons),
        identity: caller.identity.clone(),
        local_user: caller.local_user.clone(),
        ..caller.hold(NO_REASON, now)
    };
    let summary = format!("skip the {} for {}", driver.title(), own.holder);
    reasons.add_unnamed(own, now);
    reasons.store(&node.meta, key, &summary).unwrap_or_else(|_| only_the_label())
}

fn add_named(driver: Driver, node: &Node, terms: &Terms, cx: &Context) -> Flow<Draft> {
    let key = driver.skip_label();
    let mut reasons = SkipReasons::of(&node.meta, key).map_err(|error| unreadable(node, error))?;
    let holder = holder_for(&terms.caller, &reasons);
    let position = reasons.named.iter().position(|skip| skip.holder == holder);
    let old = position.map(|position| reasons.named.remove(position));
    let mut terms = terms.clone();
    if old.is_none() && terms.reason.is_none() {
        terms.reason = Some(Reason(NO_REASON.to_owned()));
    }
    let new = Hold { holder, ..terms.hold(old.as_ref(), cx)? };
    reasons.named.insert(position.unwrap_or(reasons.named.len()), new.clone());
    let summary = format!("skip the {} for {}", driver.title(), new.holder);
    let draft = reasons.store(&node.meta, key, &summary).map_err(|error| unreadable(node, error))?;
    Ok(draft.because(difference(old.as_ref(), &new)).noting(&terms.caller.note(&new)))
}

/// Keeps an upgrade that is queued anew from starting under a hold that someone else took.
pub(super) fn add_for_others_holds(driver: Driver, node: &Node, caller: &Caller) -> Draft {
    let key = driver.skip_label();
    let Ok(reasons) = SkipReasons::of(&node.meta, key) else { return Draft::default() };
    let ledger = Ledger::of(&node.meta).unwrap_or_default();
    if driver.is_skipped(node) || ledger.active().all(|hold| caller.took(hold)) {
        return Draft::default();
    }
    let draft = reasons.store(&node.meta, key, "update the skips").unwrap_or_default();
    draft.because(format!("the upgrade would start at once, under {}", join(&reasons.holds)))
}
