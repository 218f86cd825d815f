//! NVSentinel: it quarantines nodes with hardware faults. Any uncordon cancels the repair.

use jiff::SignedDuration;
use serde_json::Value;

use super::cut_values::{ask_for_the_whole, is_cut};
use crate::claim::manager::{WriterKind, wrote_with};
use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, Halt, NeedsCordon, Observation, Program,
    Quote, SetTheCordon, Stage, Uncordoner,
};
use crate::plan::{Draft, FIELD_MANAGER, Hint, Sentence};
use crate::snapshot::{Node, Taint, View};
use crate::words::some_of;

const ID: ClaimId = ClaimId::program("nvsentinel");
const NVSENTINEL: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByAPerson);
const MANAGERS: [&str; 2] = ["fault-quarantine", "fault-quarantine-module"];
const FAULTS: &str = "quarantineHealthEvent";
const CORDONED: &str = "quarantineHealthEventIsCordoned";
const RECORD: &str = "quarantineHealthEventCordonPreExisting";
const VALIDATION: &str = "nvsentinel.nvidia.com/validation-session";
/// The cordon is kept for tests that have yet to be registered.
const AWAITS_VALIDATION: &str = "quarantineValidationHealthEvent";
const STATE_LABEL: &str = "dgxc.nvidia.com/nvsentinel-state";
/// A repair system owns the node. The value names the ExternalRemediationRequest.
const HANDOVER_TAINT: &str = "nvsentinel.dgxc.nvidia.com/external-remediation";
const HANDOVER_KIND: &str = "externalremediationrequests.nvsentinel.dgxc.nvidia.com";
/// How long it may take to lift a quarantine once the fault has cleared.
const LONGEST_RELEASE: SignedDuration = SignedDuration::from_mins(15);

pub(super) struct NvSentinel;

/// The entries of a JSON list, which older releases wrote as one object. `None` if it is not shown, or no JSON.
fn entries(node: &Node, key: &str) -> Option<Vec<Value>> {
    if is_cut(node, key) && node.meta.annotation(key) == Some("") {
        return None;
    }
    match node.meta.annotation(key).filter(|text| !text.is_empty()).map(serde_json::from_str) {
        None | Some(Ok(Value::Null)) => Some(Vec::new()),
        Some(Ok(Value::Array(entries))) => Some(entries),
        Some(Ok(entry)) => Some(vec![entry]),
        Some(Err(_)) => None,
    }
}

/// The checks that it lists as failed. Of a list that is cut, the first is named if it is in sight.
fn failed_checks(node: &Node) -> Option<Vec<String>> {
    const UNNAMED: &str = "a fault";
    if let Some(faults) = entries(node, FAULTS) {
        return Some(
            faults.iter().map(|fault| fault["checkName"].as_str().unwrap_or(UNNAMED).to_owned()).collect(),
        );
    }
    let shown = node.meta.annotation(FAULTS)?;
    let has_an_entry = shown.trim_start_matches(['[', ' ', '\n']).starts_with('{');
    if !is_cut(node, FAULTS) || !has_an_entry {
        return None;
    }
    Some(vec![first_check_name(shown).unwrap_or(UNNAMED).to_owned()])
}

fn first_check_name(json: &str) -> Option<&str> {
    let (_, rest) = json.split_once("\"checkName\":")?;
    let (name, _) = rest.trim_start().strip_prefix('"')?.split_once('"')?;
    Some(name).filter(|name| !name.contains('\n'))
}

/// NVSentinel stops watching the node meanwhile, so its other markers say nothing of the repair.
fn handed_over(taint: &Taint, node: &Node) -> Claim {
    let faults = match failed_checks(node) {
        Some(checks) if !checks.is_empty() => format!(", for {}", some_of(checks)),
        _ => String::new(),
    };
    let need = if is_validating(node) { NeedsCordon::WhileOn } else { need_for_the_cordon(node) };
    let mut describe = vec!["describe", HANDOVER_KIND];
    if !taint.value.is_empty() && !taint.value.starts_with('-') {
        describe.push(&taint.value);
    }
    let claim = NVSENTINEL
        .active(format!("it handed the node to a repair system{faults}: taint {}", taint.key))
        .needing(need)
        .ended_by([Hint::look(describe).to("to see how the repair stands")]);
    Claim { since: taint.time_added, ..claim }
}

/// A rule may only taint. Markers without the bit are a dry run: an uncordon removes them.
fn need_for_the_cordon(node: &Node) -> NeedsCordon {
    if wrote(node) || is_true(node, CORDONED) { NeedsCordon::WhileOn } else { NeedsCordon::Never }
}

fn is_true(node: &Node, key: &str) -> bool {
    node.meta.annotation(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The prefix of its `cordon-` labels is configurable, and other tools write `cordon-by` too.
fn markers(node: &Node) -> Draft {
    let prefix = node
        .meta
        .labels
        .iter()
        .find_map(|(key, value)| (value == "NVSentinel").then(|| key.strip_suffix("cordon-by"))?);
    let labels = prefix
        .into_iter()
        .flat_map(|prefix| ["by", "reason", "timestamp"].map(|name| format!("{prefix}cordon-{name}")));
    let mut draft: Draft = labels.map(|key| Draft::default().label(&node.meta, &key, None)).collect();
    for key in [FAULTS, CORDONED, RECORD] {
        draft = draft.annotation(&node.meta, key, None);
    }
    if has_failed(node) { draft } else { draft.label(&node.meta, STATE_LABEL, None) }
}

fn wrote(node: &Node) -> bool {
    MANAGERS.into_iter().any(|manager| node.bit.written_by(manager))
}

fn is_validating(node: &Node) -> bool {
    [VALIDATION, AWAITS_VALIDATION]
        .iter()
        .any(|key| entries(node, key).is_none_or(|listed| !listed.is_empty()))
}

fn has_failed(node: &Node) -> bool {
    node.meta.label(STATE_LABEL).is_some_and(|state| state.ends_with("-failed"))
}

fn failed_repair(node: &Node, claim: &Claim) -> Option<Halt> {
    let tests = entries(node, VALIDATION).unwrap_or_default();
    if !has_failed(node) && tests.iter().all(|test| test["failed"] != true) {
        return None;
    }
    Some(Halt {
        summary: "its repair has failed".to_owned(),
        quote: Quote { object: node.meta.reference(), says: claim.evidence.clone(), since: None },
        fix: Hint::describe(&node.meta.reference()).to("to see the fault, which now needs a person"),
    })
}

/// Each check has a node condition of its name, which turns False when the fault is gone.
fn outlived_fault(node: &Node, view: &View) -> Option<Halt> {
    let mut cleared = Vec::new();
    for fault in entries(node, FAULTS)? {
        let condition = node.condition(fault["checkName"].as_str()?).filter(|one| one.status == "False")?;
        cleared.push((condition.since?, &condition.kind));
    }
    let (since, check) = cleared.into_iter().max()?;
    if view.now().duration_since(since) < LONGEST_RELEASE {
        return None;
    }
    Some(Halt {
        summary: "it still lists a fault that has cleared".to_owned(),
        quote: Quote {
            object: node.meta.reference(),
            says: format!("it reports {check} as healthy"),
            since: Some(since),
        },
        fix: Hint::describe(&node.meta.reference()).to("to check that the hardware is well"),
    })
}

impl Program for NvSentinel {
    fn footprint(&self) -> Footprint {
        // No wider than this, so that a marker of a later release makes the node unfit.
        let keys = &[
            FAULTS,
            CORDONED,
            RECORD,
            VALIDATION,
            AWAITS_VALIDATION,
            STATE_LABEL,
            "quarantineHealthEventAppliedTaints",
            "quarantinedNodeUn*",
        ];
        Footprint { keys, env: &[], controller: None }
    }

    /// The labels beside `cordon-by` and `uncordon-by`, under whatever prefix, if those name it.
    fn explains(&self, name: &str, node: &Node) -> bool {
        let stem = ["-by", "-reason", "-timestamp"].iter().find_map(|end| name.strip_suffix(end));
        self.footprint().has(name)
            || stem.is_some_and(|stem| node.meta.label(&format!("{stem}-by")) == Some("NVSentinel"))
    }
}

fn may_not_hear_of_holds(node: &str) -> String {
    format!("NVSentinel did not record the cordon of {node}, so it may be too old to be told of a hold")
}

impl Actor<Node> for NvSentinel {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let wrote = wrote(node);
        let state = node.meta.label(STATE_LABEL).map(|state| format!(" ({state})")).unwrap_or_default();
        let found_bit_on = is_true(node, RECORD) && !cx.ledger.has_told(&ID);
        let claim = match (failed_checks(node), entries(node, VALIDATION)) {
            _ if let Some(taint) = node.taint(HANDOVER_TAINT) => handed_over(taint, node),
            (Some(checks), _) if !checks.is_empty() => {
                let claim =
                    NVSENTINEL.active(format!("it quarantined the node for {}{state}", some_of(checks)));
                let need = need_for_the_cordon(node);
                let drains = matches!(node.meta.label(STATE_LABEL), Some("draining" | "drain-failed"));
                claim.needing(need).draining(drains)
            }
            (_, Some(ref tests)) if let Some(failed) = tests.iter().find(|test| test["failed"] == true) => {
                NVSENTINEL.active(format!(
                    "its validation {} failed after a repair",
                    failed["name"].as_str().unwrap_or_default()
                ))
            }
            (_, Some(tests)) if !tests.is_empty() => {
                NVSENTINEL.active("it is validating the node after a repair")
            }
            _ if entries(node, AWAITS_VALIDATION).is_none_or(|events| !events.is_empty()) => {
                NVSENTINEL.active("it keeps the node for a validation after a repair")
            }
            (None, _) | (_, None) if is_cut(node, FAULTS) || is_cut(node, VALIDATION) => {
                ask_for_the_whole(NVSENTINEL.unverified("its list of faults or tests is cut"))
            }
            (None, _) | (_, None) => NVSENTINEL.unverified("its list of faults or tests is no valid JSON"),
            _ if wrote && has_failed(node) => NVSENTINEL.active(format!("it set the cordon{state}")),
            _ if wrote => {
                let claim = NVSENTINEL.orphaned("it set the cordon; it lists no fault");
                return vec![claim.set_it(SetTheCordon::ByName).cleared_by(markers(node))];
            }
            _ => return Vec::new(),
        };
        let accounted = wrote || (!found_bit_on && wrote_with(&node.bit, CORDONED));
        vec![Claim { found_bit_on, ..claim.set_it_if(accounted) }]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        let record = |value| Draft::default().annotation(&node.meta, RECORD, value);
        // Releases that read the record also write it when they find the node cordoned.
        let is_anothers =
            matches!(WriterKind::of(node.bit.manager()), WriterKind::Person | WriterKind::Program)
                && !wrote(node);
        let left_no_record = is_true(node, CORDONED) && !is_true(node, RECORD);
        let uncordoner = |claim: &Claim| match claim.needs_cordon {
            NeedsCordon::Never => Uncordoner::never_uncordons(ID, MANAGERS[0]),
            // Another of its programs ends a validation, and reads no record.
            _ if is_validating(node) => Uncordoner {
                when: "when the tests pass",
                ..Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGERS[0])
            },
            _ if is_anothers && left_no_record => Uncordoner {
                name: Some("this release of NVSentinel".to_owned()),
                when: "when the fault clears",
                ..Uncordoner::cannot_be_told(ID, Stage::AtWork, MANAGERS[0])
            },
            _ => {
                let may_be_too_old = left_no_record && node.bit.written_by(FIELD_MANAGER);
                let warning =
                    may_be_too_old.then(|| Sentence::about(&node.meta.reference(), may_not_hear_of_holds));
                Uncordoner {
                    warning,
                    ..Uncordoner::with_record(
                        ID,
                        Stage::AtWork,
                        MANAGERS[0],
                        record(Some("True")),
                        record(None),
                    )
                }
            }
        };
        live(claims).map(uncordoner).collect()
    }

    fn leftovers(&self, node: &Node, cx: &ActorContext) -> Draft {
        if self.claims(node, cx).is_empty() {
            markers(node).because("NVSentinel lists no fault")
        } else {
            Draft::default()
        }
    }

    fn observe(&self, node: &Node, claim: &Claim, view: &View) -> Vec<Observation> {
        if node.taint(HANDOVER_TAINT).is_some() {
            return Vec::new();
        }
        let halt = failed_repair(node, claim).or_else(|| outlived_fault(node, view));
        Vec::from_iter(halt.map(Observation::Halted))
    }
}
