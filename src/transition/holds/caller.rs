//! Who is calling, and under which holder.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use crate::claim::hold::whole_second;
use crate::claim::{ClaimId, Hold};
use crate::plan::{Hint, Note, Verb};

const HOLDER_BYTES: usize = 253;
/// The names under which installers put one admin's credentials into a kubeconfig that a team then shares.
const SHARED_NAMES: [&str; 5] =
    ["kubernetes-admin", "kubernetes-super-admin", "system:admin", "kube:admin", "masterclient"];
/// A generated session name ends in the time, which has at least this many digits.
const DIGITS_OF_A_TIME: usize = 10;
const DIGITS_IN_NANOSECONDS: usize = 19;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a holder is a name of 1 to {HOLDER_BYTES} bytes without control characters, such as hw-team")]
pub(crate) struct BadHolder;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder(pub(in crate::transition) String);

impl FromStr for Holder {
    type Err = BadHolder;

    /// Takes the claim id that `status` shows, too.
    fn from_str(text: &str) -> Result<Self, BadHolder> {
        let name = text.strip_prefix("hold/").unwrap_or(text).trim();
        let fits = (1..=HOLDER_BYTES).contains(&name.len()) && !name.chars().any(char::is_control);
        fits.then(|| Holder(name.to_owned())).ok_or(BadHolder)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// How the caller chose the nodes of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Selection {
    Named,
    /// By `-l` or `--all`, so nobody has looked at each node.
    InBulk,
}

/// Whoever runs the command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    /// The API user's name, less a generated session name.
    pub user: String,
    /// `--holder`.
    pub holder: Option<Holder>,
    default_holder: String,
    /// Who is really calling, if the API user's name is known to be shared. See [`Hold::identity`].
    pub identity: Option<String>,
    /// See [`Hold::local_user`].
    pub local_user: Option<String>,
    pub selection: Selection,
}

impl Caller {
    pub fn new(user: &str, holder: Option<Holder>) -> Self {
        Caller {
            user: user.to_owned(),
            holder,
            default_holder: user.to_owned(),
            identity: None,
            local_user: None,
            selection: Selection::Named,
        }
    }

    /// Adds who sits at the computer, as `user@host`. An API name may be shared, or change with each login.
    pub fn at_a_computer(mut self, local_user: &str) -> Self {
        self.local_user = Some(local_user.to_owned());
        if let Some(role) = role_of_a_generated_session(&self.user).map(str::to_owned) {
            self.default_holder = format!("{role}/{}", without_the_host(local_user));
            self.user = role;
            self.identity.get_or_insert(local_user.to_owned());
        } else if SHARED_NAMES.contains(&self.user.as_str()) {
            self.identity.get_or_insert(local_user.to_owned());
        }
        self
    }

    /// The most telling name for whoever makes a change.
    pub fn name(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.user)
    }

    pub fn holder(&self) -> &str {
        self.holder.as_ref().map_or(&self.default_holder, |holder| &holder.0)
    }

    /// The same caller, acting for another holder.
    pub(in crate::transition) fn as_holder(&self, holder: &str) -> Caller {
        Caller { holder: Some(Holder(holder.to_owned())), ..self.clone() }
    }

    /// The same caller, as if no `--holder` were given.
    pub(in crate::transition) fn without_a_holder(&self) -> Caller {
        Caller { holder: None, ..self.clone() }
    }

    /// Whether this person took `hold`, under whichever holder. The computer does not count, since each job
    /// of a pipeline has another.
    pub(in crate::transition) fn took(&self, hold: &Hold) -> bool {
        let mut accounts = self.accounts_beside(hold);
        hold.user == self.user
            && accounts.all(|(theirs, ours)| without_the_host(theirs) == without_the_host(ours))
    }

    /// Each account that `hold` records, with the caller's own of that sort.
    fn accounts_beside<'h>(&self, hold: &'h Hold) -> impl Iterator<Item = (&'h str, &str)> {
        let local_users = hold.local_user.as_deref().zip(self.local_user.as_deref());
        let identities = hold.identity.as_deref().zip(self.identity.as_deref());
        local_users.into_iter().chain(identities)
    }

    pub fn claim(&self) -> ClaimId {
        ClaimId::Hold(self.holder().to_owned())
    }

    /// The command that releases this caller's hold on a node.
    pub fn release_hint(&self, node: &str) -> Hint {
        let release = Hint::on_node(Verb::Uncordon, node);
        self.holder.iter().fold(release, |hint, holder| hint.with("--holder", &holder.0))
    }

    /// Who took `hold`, if that is someone else who got the same holder by default.
    pub(super) fn namesake<'h>(&self, hold: &'h Hold) -> Option<&'h str> {
        if self.holder.is_some() { None } else { self.other_taker(hold) }
    }

    /// Who took `hold`, if that was done from another person's account.
    pub(in crate::transition) fn other_taker<'h>(&self, hold: &'h Hold) -> Option<&'h str> {
        for (theirs, ours) in self.accounts_beside(hold) {
            let has_another_login = without_the_host(theirs) != without_the_host(ours);
            if has_another_login
                || (theirs != ours && !self.is_the_same_on_any_computer(without_the_host(ours)))
            {
                return Some(theirs);
            }
        }
        None
    }

    /// A job moves from pod to pod, and a person with an API name of their own from computer to computer.
    fn is_the_same_on_any_computer(&self, login: &str) -> bool {
        let is_named_after_the_login = self.user.split(['/', ':', '@', '#']).any(|part| part == login);
        let is_personal =
            self.identity.is_none() && is_named_after_the_login && !["admin", "root"].contains(&login);
        is_personal || self.user.starts_with("system:serviceaccount:")
    }

    /// For the record of a change to `hold`.
    pub(in crate::transition) fn note(&self, hold: &Hold) -> Note {
        Note {
            holder: Some(hold.holder.clone()),
            taken_by: Some(hold.user.clone()).filter(|user| *user != self.user),
            reason: Some(hold.reason.clone()),
            ..Note::default()
        }
    }

    pub(in crate::transition) fn hold(&self, reason: &str, now: Timestamp) -> Hold {
        Hold::new(self.holder(), reason, &self.user, whole_second(now))
    }
}

fn without_the_host(local_user: &str) -> &str {
    local_user.rsplit_once('@').map_or(local_user, |(user, _)| user)
}

/// EKS names a user after an IAM role and a session. AWS's tools give each session the same name, or one with the time.
fn role_of_a_generated_session(user: &str) -> Option<&str> {
    let (role, session) = user.rsplit_once(['/', ':'])?;
    let prefix = session.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let ends_in_a_time = session.len() - prefix.len() >= DIGITS_OF_A_TIME;
    // Elsewhere a long number is a person's own id, as an OIDC subject is.
    let is_from_aws = (prefix.is_empty()
        && (role.contains(":assumed-role/") || session.len() == DIGITS_IN_NANOSECONDS))
        || prefix.ends_with("-session-")
        || prefix.starts_with("aws-");
    (session == "EKSGetTokenAuth" || (ends_in_a_time && is_from_aws)).then_some(role)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "arn:aws:sts::111122223333:assumed-role/ops";

    fn holder(user: &str) -> String {
        Caller::new(user, None).at_a_computer("alice@laptop").holder().to_owned()
    }

    #[test]
    fn a_generated_session_name_is_no_part_of_a_default_holder() {
        for session in [
            "EKSGetTokenAuth",
            "botocore-session-1798761600",
            "aws-go-sdk-1798761600123456789",
            "1798761600123456789",
        ] {
            assert_eq!(holder(&format!("{ROLE}/{session}")), format!("{ROLE}/alice"));
        }
        assert_eq!(holder("admin:botocore-session-1798761600"), "admin/alice");
    }

    #[test]
    fn another_computer_is_another_person_unless_the_api_name_is_ones_own_or_a_jobs() {
        for (user, theirs, is_another) in [
            ("admin", "ubuntu@desk", true),
            ("admin", "ubuntu@laptop", false),
            ("oidc:ubuntu@example.com", "ubuntu@desk", false),
            ("oidc:ubuntu@example.com", "root@laptop", true),
            ("system:serviceaccount:ops:ci", "ubuntu@pod-2", false),
        ] {
            let caller = Caller::new(user, None).at_a_computer("ubuntu@laptop");
            let hold =
                Hold { local_user: Some(theirs.to_owned()), ..caller.hold("fan", Timestamp::UNIX_EPOCH) };
            assert_eq!(caller.namesake(&hold).is_some(), is_another, "{user} {theirs}");
        }
    }

    #[test]
    fn a_name_that_tells_who_it_is_stays_whole() {
        let by_sso = format!("{ROLE}/alice@example.com");
        let of_an_instance = format!("{ROLE}/i-0a1234567890");
        for user in [
            &by_sso,
            &of_an_instance,
            "oidc:108234567890123456789",
            "system:serviceaccount:ci:job-1798761600",
        ] {
            assert_eq!(holder(user), user);
        }
    }
}
