//! What every kind provides, and the macro that makes [`Kind`] and [`Object`] from the list of them.

use std::sync::LazyLock;

use super::read::METADATA;
use super::{Bit, Kind, Meta, Object};
use crate::fields::{Fields, Read, Shape, Tree, fields, union};

/// How the API names a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    /// The version to try first. A cluster may serve the kind only in another.
    pub version: &'static str,
    /// Such as `Node`.
    pub kind: &'static str,
    /// Such as `nodes`.
    pub plural: &'static str,
    /// False for a cluster-scoped kind.
    pub namespaced: bool,
}

/// The little that is kept of one kind's objects.
pub(super) trait KindView: Sized {
    /// What `read` looks at, beside the metadata.
    const FIELDS: Fields;
    /// For a kind whose objects are each about one node: that node's name.
    const NODE: Option<fn(&Self) -> &str> = None;
    /// A snapshot file gets only the objects that a decision asked for.
    const IS_NUMEROUS: bool = false;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self>;
}

/// What an [`Object`] can be looked at as.
pub(crate) trait Typed: 'static {
    fn of(object: &Object) -> Option<&Self>;
}

/// The fields of all kinds, for an object whose kind is not known yet.
pub(crate) static ALL_FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    const COMMON: Fields = fields![
        "apiVersion", "kind": Shape::Closing(|kind| matches!(kind, "Node" | "Pod")), "metadata": METADATA,
    ];
    union(Kind::ALL.iter().map(|kind| kind.fields()).chain([COMMON]))
});

macro_rules! kinds {
    ($($(#[$on_view:meta])* $file:ident::$view:ident {
        $($(#[$on_kind:meta])* $name:ident: $group:literal, $version:literal, $kind:literal, $plural:literal, $namespaced:literal;)*
    })*) => {
        $(pub(crate) use $file::$view;)*

        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) enum Kind { $($($(#[$on_kind])* $name,)*)* }

        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(crate) enum Object { $($(#[$on_view])* $view($view),)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$($(Kind::$name,)*)*];

            pub const fn resource(self) -> Resource {
                match self {
                    $($(Kind::$name => Resource {
                        group: $group, version: $version, kind: $kind, plural: $plural, namespaced: $namespaced,
                    },)*)*
                }
            }

            pub(super) fn fields(self) -> Fields {
                match self { $($(Kind::$name)|* => $view::FIELDS,)* }
            }

            pub fn is_about_a_node(self) -> bool {
                match self { $($(Kind::$name)|* => $view::NODE.is_some(),)* }
            }

            pub fn is_numerous(self) -> bool {
                match self { $($(Kind::$name)|* => $view::IS_NUMEROUS,)* }
            }
        }

        impl Object {
            pub fn read(meta: Meta, object: &Tree) -> Read<'_, Object> {
                match meta.kind { $($(Kind::$name)|* => $view::read(meta, object).map(Object::$view),)* }
            }

            pub fn meta(&self) -> &Meta {
                match self { $(Object::$view(view) => &view.meta,)* }
            }

            pub fn meta_mut(&mut self) -> &mut Meta {
                match self { $(Object::$view(view) => &mut view.meta,)* }
            }

            /// The node that it is about, or an Event's subject; else empty.
            pub fn node(&self) -> &str {
                match self { $(Object::$view(view) => $view::NODE.map_or("", |node| node(view)),)* }
            }
        }

        $(impl Typed for $view {
            fn of(object: &Object) -> Option<&Self> {
                if let Object::$view(view) = object { Some(view) } else { None }
            }
        }

        impl From<$view> for Object {
            fn from(view: $view) -> Self {
                Object::$view(view)
            }
        })*
    };
}
pub(super) use kinds;

impl Kind {
    pub const ONLY_FOR_FORECASTS: [Kind; 6] = [
        Kind::Job,
        Kind::PersistentVolume,
        Kind::VolumeClaim,
        Kind::StatefulSet,
        Kind::DeviceClass,
        Kind::ResourceQuota,
    ];

    /// The kind that an object's `apiVersion` and `kind` name, in any version of its group.
    pub fn identify(api_version: &str, kind: &str) -> Option<Kind> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        Kind::ALL.iter().copied().find(|candidate| {
            let resource = candidate.resource();
            resource.kind == kind && resource.group == group
        })
    }

    /// Whether it stands for the cluster's other kinds, and is none of its own.
    pub fn is_generic(self) -> bool {
        matches!(self, Kind::Generic | Kind::ApiType)
    }

    /// The name that `kubectl get` and RBAC take, such as `skyhooks.skyhook.nvidia.com`.
    pub fn qualified(self) -> String {
        match self.resource() {
            Resource { group: "", plural, .. } => plural.to_owned(),
            Resource { group, plural, .. } => format!("{plural}.{group}"),
        }
    }

    pub fn needs_only_metadata(self) -> bool {
        self.fields().is_empty()
    }

    /// The word before the slash in `node/gpu-1`.
    pub fn short(self) -> String {
        match self {
            Kind::Pool => "mcp".to_owned(),
            Kind::PodDisruptionBudget => "pdb".to_owned(),
            other => other.resource().kind.to_lowercase(),
        }
    }
}

impl Typed for Meta {
    fn of(object: &Object) -> Option<&Self> {
        Some(object.meta())
    }
}

impl Typed for Object {
    fn of(object: &Object) -> Option<&Self> {
        Some(object)
    }
}

impl Object {
    /// The environment variables of its containers.
    pub fn env_mut(&mut self) -> Option<&mut std::collections::BTreeMap<String, String>> {
        match self {
            Object::Pod(pod) => Some(&mut pod.env),
            Object::Deployment(deployment) => Some(&mut deployment.env),
            Object::DaemonSet(set) => Some(&mut set.env),
            _ => None,
        }
    }

    pub fn bit(&self) -> Option<&Bit> {
        match self {
            Object::Node(node) => Some(&node.bit),
            Object::Pool(pool) => Some(&pool.bit),
            _ => None,
        }
    }
}
