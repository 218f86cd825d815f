//! Who set the bit.
//!
//! A marker shows that a program was here, not that it cordoned. The `managedFields` entry that owns
//! the bit names the writer, and a writer that no claim accounts for gets a claim of its own.

use crate::claim::manager::{SHARED_MANAGER, WriterKind};
use crate::claim::{
    ActorContext, Claim, ClaimId, Claimant, Drains, Ends, Ledger, NeedsCordon, SetTheCordon, Subject,
};
use crate::snapshot::{Bit, Config, Node, Pool, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    /// The bit is off.
    Nobody,
    /// We set it for a hold, or a hold took it over.
    Holds,
    /// A known program's claim explains_the_bit for it, or is the only explanation of a nameless writer.
    Actor,
    /// A nameless writer, where the programs at work say that they found the bit on.
    UnknownEarlierWriter,
    /// A person, or a program that nodemaint does not know.
    Foreign,
}

/// Decides who set the bit. Drops the `claims` that were wrong guesses, and adds unknown writers.
pub(super) fn attribute_cordon(subject: Subject, cx: &ActorContext, claims: &mut Vec<Claim>) -> Author {
    let author = author(subject, cx.ledger, claims);
    match author {
        Author::Holds => claims.retain(|claim| stands_beside_the_holds(claim, cx.ledger)),
        Author::Actor if !is_explained(subject, claims) => {
            claims.retain(|claim| claim.set_the_cordon != SetTheCordon::Possibly);
        }
        Author::Foreign if claims.iter().any(|claim| claim.set_the_cordon.is_a_guess()) => {}
        Author::Foreign => claims.push(unknown_writer_claim(subject, subject.bit().manager())),
        _ => claims.retain(|claim| !claim.set_the_cordon.is_a_guess()),
    }
    let mut has_a_stranger = false;
    for manager in subject.bit().writer.iter().flat_map(|writer| &writer.co_owners) {
        for claim in claims_of_a_co_owner(subject, manager, cx) {
            has_a_stranger |= claim.id.is_foreign();
            if claims.iter().all(|known| known.id != claim.id) {
                claims.push(claim);
            }
        }
    }
    if has_a_stranger { Author::Foreign } else { author }
}

/// Server-side apply lets several managers own the bit. Each is judged as if it were the only one.
fn claims_of_a_co_owner(subject: Subject, manager: &str, cx: &ActorContext) -> Vec<Claim> {
    if WriterKind::of(Some(manager)) == WriterKind::Nodemaint && !cx.ledger.holds.is_empty() {
        return Vec::new();
    }
    let bit = Bit { on: true, writer: Some(Writer { manager: manager.to_owned(), ..Writer::default() }) };
    let mut claims = match subject {
        Subject::Node(node) => Subject::Node(&Node { bit, ..node.clone() }).claims(cx),
        Subject::Pool(pool) => Subject::Pool(&Pool { bit, ..pool.clone() }).claims(cx),
    };
    claims.retain(Claim::explains_the_bit);
    if claims.is_empty() { vec![unknown_writer_claim(subject, Some(manager))] } else { claims }
}

fn author(subject: Subject, ledger: &Ledger, claims: &[Claim]) -> Author {
    let is_probable = |claim: &Claim| claim.set_the_cordon == SetTheCordon::Probably;
    if !subject.bit().on {
        Author::Nobody
    } else if ledger.covers(subject) {
        Author::Holds
    } else if only_orphans_outweigh_a_guess(subject, claims) {
        Author::Foreign
    } else if is_explained(subject, claims) || claims.iter().any(is_probable) {
        Author::Actor
    } else if claims.iter().any(|claim| could_be_the_nameless_writer(subject, claim)) {
        Author::UnknownEarlierWriter
    } else {
        Author::Foreign
    }
}

/// All programs named `manager` share one entry, so an orphan's marker in it may be older than the bit.
fn only_orphans_outweigh_a_guess(subject: Subject, claims: &[Claim]) -> bool {
    let (orphans, others): (Vec<Claim>, Vec<Claim>) = claims.iter().cloned().partition(Claim::is_orphaned);
    subject.bit().written_by(SHARED_MANAGER)
        && orphans.iter().any(Claim::explains_the_bit)
        && others.iter().any(|claim| claim.set_the_cordon.is_a_guess())
        && !is_explained(subject, &others)
}

/// Some claim shows that it set the bit, or is at work under a nameless bit that it did not find on.
fn is_explained(subject: Subject, claims: &[Claim]) -> bool {
    // `step` cordons for a program under our name, whatever that program's older record says.
    let is_ours = WriterKind::of(subject.bit().manager()) == WriterKind::Nodemaint;
    claims.iter().any(|claim| {
        claim.explains_the_bit()
            || (could_be_the_nameless_writer(subject, claim) && (!claim.found_bit_on || is_ours))
    })
}

fn could_be_the_nameless_writer(subject: Subject, claim: &Claim) -> bool {
    let writer = WriterKind::of(subject.bit().manager());
    let is_nameless = matches!(writer, WriterKind::Shared | WriterKind::Nodemaint | WriterKind::Erased);
    is_nameless && claim.is_active() && claim.holds_the_bit() && !claim.set_the_cordon.is_a_guess()
}

/// Once the holds have taken a bit over, its writer's name alone is no longer a claim.
fn stands_beside_the_holds(claim: &Claim, ledger: &Ledger) -> bool {
    match claim.set_the_cordon {
        SetTheCordon::ByName => !claim.is_orphaned(),
        SetTheCordon::Probably | SetTheCordon::Possibly => {
            ledger.takeover.as_ref().is_some_and(|takeover| takeover.from.contains(&claim.id.to_string()))
        }
        SetTheCordon::No | SetTheCordon::Yes => true,
    }
}

pub(super) fn unknown_writer_claim(subject: Subject, manager: Option<&str>) -> Claim {
    let (noun, name) = (subject.bit_noun(), manager.unwrap_or_default());
    let claimant = |id| Claimant::new(id, NeedsCordon::WhileOn, Ends::ByAPerson);
    let writer = |name: &str| claimant(ClaimId::UnknownWriter(name.to_owned()));
    let claim =
        match WriterKind::of(manager) {
            WriterKind::Person => claimant(ClaimId::Manual).active(format!("{name} set the {noun}")),
            WriterKind::Erased if name.is_empty() => {
                writer("unknown").unverified(format!("no managedFields entry shows who set the {noun}"))
            }
            WriterKind::Erased => writer("unknown")
                .unverified(format!("the {noun}'s managedFields entry is {name}, which names nobody")),
            WriterKind::Shared => writer(name)
                .unverified(format!("\"{name}\" set the {noun}; many operators write under that name")),
            WriterKind::Nodemaint => writer(name)
                .unverified(format!("nodemaint set the {noun}, but no hold or upgrade explains it")),
            WriterKind::Program if name == "unknown" => {
                writer(name).unverified(format!("a program that gives no name set the {noun}"))
            }
            WriterKind::Program => writer(name)
                .unverified(format!("{name} set the {noun}; nodemaint does not know that program")),
        };
    let mut claim = Claim { drains: Drains::Perhaps, ..claim.set_it(SetTheCordon::Yes) };
    if let Some((key, reason)) = subject.node().and_then(stated_reason) {
        claim.evidence = format!("{}; the annotation {key} says \"{reason}\"", claim.evidence);
        claim.reason = Some(reason.to_owned());
    }
    claim
}

/// People and scripts often note their reason in an annotation of their own.
pub(crate) fn stated_reason(node: &Node) -> Option<(&str, &str)> {
    let is_one = |(key, value): &(&str, &str)| {
        key.to_lowercase().ends_with("reason")
            && !value.trim().is_empty()
            && !crate::programs::is_explained(key, node, &Config::default())
    };
    node.meta.annotations.iter().filter(is_one).min_by_key(|(key, _)| !node.bit.written_with(key))
}
