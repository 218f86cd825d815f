//! The objects that change during a check, kept cheap to copy and to hash.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::plan::Write;
use crate::snapshot::{Maintenance, Node, Object, Pool, Snapshot};
use crate::testing::objects::nodewright;
use crate::testing::{Cluster, now, write_as};

/// A value that is hashed once, since a check meets the same few objects in many states.
pub(super) struct Shared<T>(u64, Arc<T>);

impl<T: Hash> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Shared(hasher.finish(), Arc::new(value))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(self.0, Arc::clone(&self.1))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.1
    }
}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Shared<T> {}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:x}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Objects {
    pub node: Shared<Node>,
    pub maintenance: Option<Shared<Maintenance>>,
    pub pool: Option<Shared<Pool>>,
    pub has_nodewright: bool,
}

impl Objects {
    /// These objects among those of `fixed`.
    pub fn within(&self, fixed: &Cluster) -> Cluster {
        let mut cluster = fixed.clone().with(Node::clone(&self.node));
        if let Some(maintenance) = &self.maintenance {
            cluster = cluster.with(Maintenance::clone(maintenance));
        }
        if let Some(pool) = &self.pool {
            cluster = cluster.with(Pool::clone(pool));
        }
        if self.has_nodewright { cluster.with(nodewright("kernel")) } else { cluster }
    }

    pub fn after(&self, manager: &str, write: &Write) -> Objects {
        let mut snapshot = Snapshot::new(now());
        snapshot.put(Node::clone(&self.node).into());
        self.maintenance.iter().for_each(|found| snapshot.put(Maintenance::clone(found).into()));
        self.pool.iter().for_each(|pool| snapshot.put(Pool::clone(pool).into()));
        write_as(manager, write, &mut snapshot);
        match snapshot.get(&write.object).cloned() {
            Some(Object::Node(node)) => Objects { node: node.into(), ..self.clone() },
            Some(Object::Pool(pool)) => Objects { pool: Some(pool.into()), ..self.clone() },
            Some(Object::Maintenance(found)) => Objects { maintenance: Some(found.into()), ..self.clone() },
            _ => Objects { maintenance: None, ..self.clone() },
        }
    }

    pub fn is_held(&self) -> bool {
        crate::claim::Ledger::of(&self.node.meta).unwrap().is_held()
    }

    pub fn is_paused(&self) -> bool {
        self.pool.as_ref().is_some_and(|pool| pool.bit.on)
    }
}
