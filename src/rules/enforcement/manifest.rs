//! Fills in the policies for one server.

use super::REVISION;

const HELD: &str = include_str!("held.yaml");
const REFUSE: &str = include_str!("refuse.yaml");
const KEEP: &str = include_str!("keep.yaml");
const KEEP_POOLS: &str = include_str!("keep_pools.yaml");
const NOTICE: &str = include_str!("notice.yaml");

/// Kubernetes' own users, among them service accounts and kubelets, and those of EKS and AKS.
pub(crate) const DEFAULT_PROGRAMS: &str = "^(system:|eks:|aksService$)";
/// A person, whatever the pattern says.
const ADMIN: &str = "system:admin";

pub(crate) fn counts_as_a_program(user: &str, programs: &str) -> bool {
    user != ADMIN && regex::Regex::new(programs).is_ok_and(|programs| programs.is_match(user))
}

/// The admission policies that a server offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    Validating,
    /// Both, with the API version of the mutating one.
    Mutating(&'static str),
}

impl Support {
    /// From the API version at which each kind is served. Earlier versions lack what the policies use.
    pub fn served(validating: Option<&str>, mutating: Option<&str>) -> Option<Self> {
        let mutating = ["v1", "v1beta1"].into_iter().find(|version| mutating == Some(version));
        (validating == Some("v1")).then(|| mutating.map_or(Support::Validating, Support::Mutating))
    }

    /// Of Kubernetes 1.`minor`, with its default feature gates.
    pub fn of_release(minor: u32) -> Option<Self> {
        Support::served((minor >= 30).then_some("v1"), (minor >= 36).then_some("v1"))
    }

    /// For `kubectl apply -f -`. `programs` is a regular expression for user names.
    pub fn manifest(&self, programs: &str) -> String {
        // A JSON string is a CEL string too, and has no line break.
        let programs = serde_json::Value::from(programs).to_string();
        let policies = match self {
            Support::Validating => REFUSE.to_owned(),
            Support::Mutating(version) => {
                [REFUSE, KEEP, KEEP_POOLS, NOTICE].join("---\n").replace("$VERSION", version)
            }
        };
        let user = "request.userInfo.username";
        let policies = policies
            .replace("$HELD\n", HELD)
            .replace("$REVISION", &format!("{}: \"{}\"", REVISION.0, REVISION.1))
            .replace("$IS_A_PROGRAM", &format!("({user}.matches({programs}) && {user} != '{ADMIN}')"));
        let summary: String = self.summary(&programs).iter().map(|line| format!("# {line}\n")).collect();
        format!("{summary}---\n{policies}")
    }

    fn summary(&self, programs: &str) -> Vec<String> {
        let (enforced, not_enforced): (&[&str], &[&str]) = match self {
            Support::Validating => (
                &[],
                &[
                    "  A program can still uncordon a held node. Stopping that needs",
                    "  MutatingAdmissionPolicy: Kubernetes 1.36, or its feature gate on 1.34.",
                    "  A program can still unpause a held pool.",
                ],
            ),
            Support::Mutating(_) => (
                &[
                    "  When a program uncordons a held node, the cordon stays.",
                    "  When a program's write drops a hold, as an old manifest does, the hold stays.",
                    "  Argo CD and Flux cannot unpause a held pool.",
                    "  A person who uncordons a cordon of their own leaves it to the holds.",
                    "  An update of a held node by OpenShift's machine config operator ends with it cordoned.",
                    "  Each cordon and uncordon is stamped with its user.",
                ],
                &["  Any other program can still unpause a held pool."],
            ),
        };
        let programs = format!("Programs are the users whose name matches {programs}.");
        let lines: [&[&str]; 5] = [
            &["Enforced:", "  A person cannot uncordon a held node, or unpause a held pool."],
            enforced,
            &["Not enforced:"],
            not_enforced,
            &[
                "  Anyone who may edit a node can remove its holds, or delete the node.",
                "  A cordon without a hold is not protected.",
                &programs,
                "Any other user counts as a person, and so does system:admin.",
                "To install: kubectl nodemaint policy | kubectl apply -f -",
                "To remove:  kubectl nodemaint policy | kubectl delete -f -",
            ],
        ];
        lines.concat().into_iter().map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    fn kinds(support: &Support, programs: &str) -> Vec<String> {
        let manifest = support.manifest(programs);
        let documents = serde_yaml::Deserializer::from_str(&manifest);
        let kind =
            |document| serde_json::Value::deserialize(document).unwrap()["kind"].as_str().map(Into::into);
        documents.filter_map(kind).collect()
    }

    #[test]
    fn each_release_gets_what_it_serves() {
        assert_eq!(Support::of_release(29), None);
        assert_eq!(Support::served(Some("v1"), Some("v1alpha1")), Some(Support::Validating));
        for (minor, objects) in [(30, 2), (35, 2), (36, 8)] {
            assert_eq!(kinds(&Support::of_release(minor).unwrap(), DEFAULT_PROGRAMS).len(), objects);
        }
    }

    #[test]
    fn a_pattern_stays_one_string() {
        assert_eq!(kinds(&Support::Mutating("v1"), "\"'\n---\nkind: Secret # $HELD\n").len(), 8);
    }
}
