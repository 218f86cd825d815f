//! Who set the bit.
//!
//! A marker shows that a program was here, not that it cordoned. The `managedFields` entry that
//! owns the bit is the witness, and a bit that no claim accounts for is a claim of its own.

use crate::claim::manager::WriterKind;
use crate::claim::{Claim, ClaimId, ClaimState, Ledger, NeedsCordon, SetTheCordon, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    /// The bit is off.
    Nobody,
    /// We set it for a hold, or a hold took it over.
    Holds,
    /// A known program's claim accounts for it, or is the only explanation of a nameless writer.
    Actor,
    /// A nameless writer, where the programs at work say that they found the bit on.
    UnknownEarlierWriter,
    /// A person, or a program that nodemaint does not know.
    Foreign,
}

/// Settles who set the bit, and adds to or takes from the actors' `claims` accordingly.
pub(super) fn attribute_cordon(subject: Subject, ledger: &Ledger, claims: &mut Vec<Claim>) -> Author {
    let bit = subject.bit();
    let is_guess = |claim: &Claim| claim.account == SetTheCordon::IfNobodyElse;
    if !bit.on {
        claims.retain(|claim| !is_guess(claim));
        return Author::Nobody;
    }
    let co_owners = bit.writer.iter().flat_map(|writer| &writer.co_owners);
    let mut strangers: Vec<_> =
        co_owners.map(|manager| unknown_writer_claim(subject, Some(manager))).collect();

    let kind = WriterKind::of(bit.manager());
    let nameless = matches!(kind, WriterKind::Shared | WriterKind::Nodemaint | WriterKind::Erased);
    let explains =
        |claim: &Claim| nameless && claim.is_active() && claim.need != NeedsCordon::Never && !is_guess(claim);
    let author = if ledger.covers(subject) {
        let taken_from = |claim: &Claim| {
            ledger.takeover.as_ref().is_some_and(|over| over.from.contains(&claim.id.to_string()))
        };
        claims.retain(|claim| match claim.account {
            SetTheCordon::ByName => !claim.is_orphaned(),
            SetTheCordon::IfNobodyElse => taken_from(claim),
            _ => true,
        });
        Author::Holds
    } else if claims.iter().any(|claim| {
        claim.accounts() || (explains(claim) && (!claim.found_bit_on || kind == WriterKind::Nodemaint))
    }) {
        claims.retain(|claim| !is_guess(claim));
        Author::Actor
    } else if claims.iter().any(|claim| is_guess(claim) && claim.id != ClaimId::ClusterApi) {
        claims.retain(|claim| claim.id != ClaimId::ClusterApi || !is_guess(claim));
        Author::Actor
    } else if claims.iter().any(explains) {
        claims.retain(|claim| !is_guess(claim));
        Author::UnknownEarlierWriter
    } else {
        if !claims.iter().any(is_guess) {
            strangers.push(unknown_writer_claim(subject, bit.manager()));
        }
        Author::Foreign
    };
    let foreign = !strangers.is_empty();
    for claim in strangers {
        if claims.iter().all(|known| known.id != claim.id) {
            claims.push(claim);
        }
    }
    if foreign { Author::Foreign } else { author }
}

pub(super) fn unknown_writer_claim(subject: Subject, manager: Option<&str>) -> Claim {
    let (noun, name) = (subject.bit_noun(), manager.unwrap_or_default());
    let unverified =
        |id: &str, evidence| Claim::new(ClaimId::Program(id.to_owned()), ClaimState::Unverified, evidence);
    let claim = match WriterKind::of(manager) {
        WriterKind::Person => Claim::active(ClaimId::Manual, format!("{name} set the {noun}")),
        WriterKind::Erased if name.is_empty() => {
            unverified("unknown", format!("no managedFields entry shows who set the {noun}"))
        }
        WriterKind::Erased => {
            unverified("unknown", format!("the {noun}'s managedFields entry is {name}, which names nobody"))
        }
        WriterKind::Shared => {
            unverified(name, format!("\"{name}\" set the {noun}; many operators write under that name"))
        }
        WriterKind::Nodemaint => {
            unverified(name, format!("nodemaint set the {noun}, but no hold or upgrade explains it"))
        }
        WriterKind::Program => {
            unverified(name, format!("{name} set the {noun}; nodemaint does not know that program"))
        }
    };
    claim.accounting(SetTheCordon::Yes)
}
