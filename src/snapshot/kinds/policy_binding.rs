//! The binding of an admission policy.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, PRESENCE, Read, SCALARS, Shape, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, selector};
use crate::snapshot::{Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicyBinding {
    pub meta: Meta,
    /// `spec.policyName`.
    pub policy: String,
    /// `Deny` is among its `validationActions`.
    pub denies: bool,
    /// `spec.matchResources.objectSelector`.
    pub selector: Selector,
    /// It narrows the policy by rules too.
    pub has_rules: bool,
}

const RULES: Shape = Shape::List(&PRESENCE);

impl KindView for PolicyBinding {
    const FIELDS: Fields = fields![
        "spec": record![
            "policyName",
            "validationActions": SCALARS,
            "matchResources": record!["objectSelector": SELECTOR, "resourceRules": RULES, "excludeResourceRules": RULES],
        ],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let resources = object.at("spec.matchResources");
        let rules = [resources.at("resourceRules").items()?, resources.at("excludeResourceRules").items()?];
        Ok(PolicyBinding {
            meta,
            policy: object.at("spec.policyName").text()?,
            denies: object.at("spec.validationActions").items()?.iter().any(|action| action.peek() == "Deny"),
            selector: selector(resources.at("objectSelector"))?,
            has_rules: rules.iter().any(|rules| !rules.is_empty()),
        })
    }
}
