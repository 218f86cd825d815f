//! Servers take seconds to start, so tests take turns on a few.

use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};

use super::{Crds, Server};

/// A thread that holds a lease already may go past this, or two tests that each want two would deadlock.
const MAX_LEASES: usize = 4;

struct Pool {
    idle: Vec<Server>,
    tenants: Vec<ThreadId>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), tenants: Vec::new() });
static RETURNED: Condvar = Condvar::new();

pub(in crate::support) struct Lease {
    server: Option<Server>,
    tenant: ThreadId,
}

impl Lease {
    pub fn take(crds: Crds) -> Self {
        let tenant = thread::current().id();
        let is_full = |pool: &mut Pool| pool.tenants.len() >= MAX_LEASES && !pool.tenants.contains(&tenant);
        let mut pool = RETURNED.wait_while(POOL.lock().unwrap(), is_full).unwrap();
        pool.tenants.push(tenant);
        let used = pool.idle.iter().rposition(|server| server.crds == crds).map(|at| pool.idle.remove(at));
        drop(pool);

        // If starting or wiping panics, the place is given back and the server is not.
        let mut lease = Lease { server: None, tenant };
        lease.server = Some(used.inspect(Server::wipe).unwrap_or_else(|| Server::start(crds)));
        lease
    }
}

impl std::ops::Deref for Lease {
    type Target = Server;

    fn deref(&self) -> &Server {
        self.server.as_ref().unwrap()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pool = POOL.lock().unwrap();
        pool.idle.extend(self.server.take());
        if let Some(at) = pool.tenants.iter().position(|tenant| *tenant == self.tenant) {
            pool.tenants.remove(at);
        }
        RETURNED.notify_all();
    }
}
