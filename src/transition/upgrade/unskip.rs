//! Ends a skip. The label goes only if nobody else needs it.

use super::skip::{is_own, unreadable};
use crate::claim::hold::whole_second;
use crate::claim::skips::is_anonymous;
use crate::claim::{Hold, Ledger, SkipReasons};
use crate::plan::{Draft, Hint, Note, Verb, WarningCode};
use crate::rules::upgrade::Driver;
use crate::snapshot::{Node, ObjectRef};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Caller, Report};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unskip {
    node: ObjectRef,
    /// `None` is every driver.
    driver: Option<Driver>,
    caller: Caller,
    /// The ids of the holds under which the upgrade may start.
    overrides: Vec<String>,
    wrote: bool,
}

impl Unskip {
    pub fn new(node: ObjectRef, driver: Option<Driver>, caller: Caller) -> Self {
        Unskip { node, driver, caller, overrides: Vec::new(), wrote: false }
    }

    pub fn overriding(self, overrides: Vec<String>) -> Self {
        Unskip { overrides, ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?;
        let mut staying = Vec::new();
        // Each may rewrite an annotation of ours, so they are written one after the other.
        for driver in Driver::ALL {
            let key = driver.skip_label();
            if self.driver.is_some_and(|only| only != driver) || node.meta.label(key).is_none() {
                continue;
            }
            // Holds that cannot be read may need the label.
            Ledger::of(&node.meta).map_err(|error| unreadable(node, error))?;
            let mut reasons = SkipReasons::of(&node.meta, key).map_err(|error| unreadable(node, error))?;
            let draft = if driver.is_skipped(node) {
                self.leave(&mut reasons, driver, node, cx)?
            } else {
                Draft::default().label(&node.meta, key, None).because("its value stops no upgrade")
            };
            self.wrote |= !draft.is_empty();
            apply(draft)?;
            staying.push(reasons);
        }
        Ok(self.report(&staying))
    }

    /// Takes the caller's part out of `reasons`, and gives the changes that say so.
    fn leave(&self, reasons: &mut SkipReasons, driver: Driver, node: &Node, cx: &mut Context) -> Flow<Draft> {
        let ended = self.end_skips(reasons, cx);
        let overrode = self.override_holds(reasons, cx);
        if ended.is_empty() && reasons.need_the_label() {
            return Ok(Draft::default());
        }
        if node.bit.on && !reasons.need_the_label() {
            cx.warn_about(WarningCode::Disruption, &self.node, |name| {
                format!(
                    "{name} is cordoned and so needs no slot: a pending {} starts at once",
                    driver.title()
                )
            });
        }
        let mut note = Note { overrode, ..Note::default() };
        let mut summary = "update the skips".to_owned();
        if let Some(skip) = ended.first() {
            summary = format!("end the {driver} skip of {}", skip.holder);
            note.holder = self.caller.holder.as_ref().map(ToString::to_string);
            note.taken_by = self.caller.note(skip).taken_by.filter(|_| !is_anonymous(skip));
        }
        let because = match ended.first() {
            _ if reasons.need_the_label() => format!("the label stays for {}", join(parties(reasons))),
            Some(skip) if self.caller.holder.is_some() => format!("it was for \"{}\"", skip.reason),
            _ => "the node may be upgraded".to_owned(),
        };
        let draft = reasons.store(&node.meta, driver.skip_label(), &summary);
        Ok(draft.map_err(|error| unreadable(node, error))?.because(because).noting(&note))
    }

    /// Ends the skip of `--holder`, or else the caller's own, or else the one that has no name.
    fn end_skips(&self, reasons: &mut SkipReasons, cx: &mut Context) -> Vec<Hold> {
        if self.caller.holder.is_some() {
            return reasons.named.extract_if(.., |skip| skip.holder == self.caller.holder()).collect();
        }
        let own = reasons.end(|skip| is_own(skip, &self.caller));
        if !own.is_empty() {
            // Otherwise the same command, run again, would end a colleague's skip.
            reasons.name_the_unnamed(whole_second(cx.view.now()));
            return own;
        }
        let Some(unnamed) = reasons.unnamed.take() else { return Vec::new() };
        if !is_anonymous(&unnamed) {
            let who = unnamed.local_user.as_ref().filter(|_| unnamed.user == self.caller.user);
            cx.warn_about(WarningCode::OthersClaim, &self.node, |name| {
                format!("this ends the skip that {} set on {name}", who.unwrap_or(&unnamed.user))
            });
        }
        vec![unnamed]
    }

    /// Goes past the holds if `--override` names them all, and no skip would keep the label anyway.
    fn override_holds(&self, reasons: &mut SkipReasons, cx: &mut Context) -> Vec<String> {
        let holds: Vec<String> = reasons.holds.iter().map(ToString::to_string).collect();
        for id in self.overrides.iter().filter(|id| !holds.contains(id)) {
            cx.warn_about(WarningCode::NoEffect, &self.node, |name| {
                format!("{name} has no hold {id} to override")
            });
        }
        if reasons.has_a_skip() || holds.iter().any(|id| !self.overrides.contains(id)) {
            return Vec::new();
        }
        reasons.holds.clear();
        holds
    }

    /// `staying` has the reasons for each label that is left.
    fn report(&self, staying: &[SkipReasons]) -> Report {
        if staying.is_empty() {
            return Report::new(if self.wrote { "unskipped" } else { "is not skipped" });
        }
        let mut others: Vec<String> = staying.iter().flat_map(parties).collect();
        others.sort();
        others.dedup();
        let released = if self.wrote { "your skip has ended; " } else { "" };
        let mut report = Report::new(format!("{released}stays skipped for {}", join(others)));
        for hint in staying.iter().flat_map(|reasons| self.ways_on(reasons)) {
            if !report.hints.contains(&hint) {
                report.hints.push(hint);
            }
        }
        report
    }

    fn ways_on(&self, reasons: &SkipReasons) -> Vec<Hint> {
        let mut unskip = Hint::on(Verb::Unskip, &self.node);
        if let Some(driver) = self.driver {
            unskip = unskip.with("--driver", driver.flag());
        }
        if !reasons.has_a_skip() {
            for hold in &reasons.holds {
                unskip = unskip.with("--override", &hold.to_string());
            }
            return vec![
                Hint::why(&self.node).to("to see who holds it, and for what"),
                unskip.to("only if its holder agrees to an upgrade now; the release removes the label"),
            ];
        }
        let mut hints = Vec::new();
        for skip in &reasons.named {
            hints.push(unskip.clone().with("--holder", &skip.holder).to("if whoever set that skip agrees"));
        }
        if reasons.unnamed.is_some() {
            hints.push(unskip.to("to end the skip that has no name"));
        }
        hints
    }
}

/// Who needs the label, as a message names them.
fn parties(reasons: &SkipReasons) -> Vec<String> {
    let mut parties: Vec<String> = reasons.holds.iter().map(ToString::to_string).collect();
    parties.extend(reasons.named.iter().map(|skip| format!("the skip of {}", skip.holder)));
    if reasons.unnamed.is_some() {
        parties.push("a skip with no name".to_owned());
    }
    parties
}
