//! One type for every view, so that the store and the readers need not know each.

use serde::{Deserialize, Serialize};

use super::{
    Bit, Budget, DaemonSet, Deployment, DriverPolicy, Event, Infrastructure, Lease, Maintenance,
    MaintenanceConfig, Medik8sMaintenance, Meta, Node, Pod, Pool, ResourceClaim, Revision, Skyhook,
    UpgradePlan,
};

/// A view that an [`Object`] can hold.
pub(crate) trait Typed: 'static {
    fn of(object: &Object) -> Option<&Self>;
}

macro_rules! objects {
    ($($view:ident),*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(crate) enum Object {
            $($view($view),)*
            /// A kind whose metadata is all that matters: SriovNetworkNodeState, Machine.
            Bare(Meta),
        }

        impl Object {
            pub fn meta(&self) -> &Meta {
                match self {
                    $(Object::$view(view) => &view.meta,)*
                    Object::Bare(meta) => meta,
                }
            }

            pub fn meta_mut(&mut self) -> &mut Meta {
                match self {
                    $(Object::$view(view) => &mut view.meta,)*
                    Object::Bare(meta) => meta,
                }
            }
        }

        $(
            impl Typed for $view {
                fn of(object: &Object) -> Option<&Self> {
                    match object {
                        Object::$view(view) => Some(view),
                        _ => None,
                    }
                }
            }

            impl From<$view> for Object {
                fn from(view: $view) -> Self {
                    Object::$view(view)
                }
            }
        )*
    };
}

objects!(
    Node,
    Pod,
    Event,
    Deployment,
    DaemonSet,
    Revision,
    Budget,
    Lease,
    ResourceClaim,
    DriverPolicy,
    Maintenance,
    MaintenanceConfig,
    Skyhook,
    Pool,
    Infrastructure,
    Medik8sMaintenance,
    UpgradePlan
);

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
    /// The node that a pod runs on, or that a maintenance is about; an Event's subject; else empty.
    pub fn node(&self) -> &str {
        match self {
            Object::Pod(pod) => &pod.node,
            Object::Event(event) => &event.about,
            Object::Maintenance(maintenance) => &maintenance.node,
            Object::Medik8sMaintenance(maintenance) => &maintenance.node,
            _ => "",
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
