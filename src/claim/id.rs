//! The name of a claim, as `why` shows it and `--override` takes it.

use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ClaimId {
    Hold(String),
    Manual,
    /// The whole id, which the program chooses.
    Program(Cow<'static, str>),
    /// A field manager that no program accounts for, or `unknown`.
    UnknownWriter(String),
}

impl fmt::Display for ClaimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ClaimId::Hold(holder) => write!(f, "hold/{holder}"),
            ClaimId::Manual => f.write_str("manual"),
            ClaimId::Program(id) => f.write_str(id),
            ClaimId::UnknownWriter(manager) => write!(f, "program/{manager}"),
        }
    }
}

impl ClaimId {
    pub const fn program(id: &'static str) -> Self {
        ClaimId::Program(Cow::Borrowed(id))
    }

    /// Reads an id from the journal, where a declared program looks like an unknown writer.
    pub fn parse(id: &str) -> Self {
        match id.split_once('/') {
            Some(("hold", holder)) => ClaimId::Hold(holder.to_owned()),
            Some(("program", manager)) => ClaimId::UnknownWriter(manager.to_owned()),
            None if id == "manual" => ClaimId::Manual,
            _ => ClaimId::Program(id.to_owned().into()),
        }
    }

    /// A person, or a program that nodemaint knows nothing about.
    pub fn is_foreign(&self) -> bool {
        matches!(self, ClaimId::Manual | ClaimId::UnknownWriter(_))
    }

    /// The id without the name of one node's own object, so that it is the same across a fleet.
    pub fn party(&self) -> String {
        match self {
            ClaimId::Program(id) if id.matches('/').count() > 1 => id.split('/').take(1).collect(),
            other => other.to_string(),
        }
    }

    /// For a sentence. A very long id, such as one with the name of a NodeMaintenance, is given as its party.
    pub fn in_short(&self) -> String {
        const LONGEST: usize = 48;
        let whole = self.to_string();
        if whole.len() > LONGEST { self.party() } else { whole }
    }

    pub fn is_hold(&self) -> bool {
        matches!(self, ClaimId::Hold(_))
    }
}
