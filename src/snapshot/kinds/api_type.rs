//! A kind that the cluster serves, from discovery, or one of which a dump has objects.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Kind, Meta};

/// Its name in `meta` is such as `nodeclaim.karpenter.sh`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ApiType {
    pub meta: Meta,
    /// Empty in a dump.
    pub plural: String,
    /// The one that the server prefers.
    pub version: String,
    pub namespaced: bool,
}

impl ApiType {
    /// Stands for the kinds of a group that is registered, and does not answer.
    pub const ANY_KIND: &str = "*";

    pub fn named(name: &str) -> Self {
        ApiType {
            meta: Meta { kind: Kind::ApiType, name: name.to_owned(), ..Meta::default() },
            ..Self::default()
        }
    }

    /// Whether a program has added the group, as opposed to Kubernetes itself.
    pub fn is_a_custom_group(group: &str) -> bool {
        group.contains('.') && !group.ends_with(".k8s.io")
    }

    /// In lower case.
    pub fn kind(&self) -> &str {
        self.meta.name.split_once('.').map_or(&self.meta.name, |(kind, _)| kind)
    }

    pub fn group(&self) -> &str {
        self.meta.name.split_once('.').map_or("", |(_, group)| group)
    }

    /// As kubectl takes it, in the singular or the plural: `plan.upgrade.cattle.io` or `plans.upgrade.cattle.io`.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let Some((word, group)) = name.split_once('.') else { return false };
        let singulars = [("", ""), ("s", ""), ("es", ""), ("ies", "y")]
            .map(|(plural, singular)| word.strip_suffix(plural).map(|stem| format!("{stem}{singular}")));
        group == self.group()
            && (word == self.plural || singulars.iter().flatten().any(|one| one == self.kind()))
    }
}

impl KindView for ApiType {
    const FIELDS: Fields = &[];

    fn read(meta: Meta, _object: &Tree) -> Read<'_, Self> {
        Ok(ApiType { meta, ..Self::default() })
    }
}
