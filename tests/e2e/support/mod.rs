//! The harness. A test needs only `use crate::support::*;`.
//!
//! ```ignore
//! let cluster = Cluster::new(); // empty, and this test's alone
//! cluster.orphaned_node("gpu-1");
//! cluster.add(node("gpu-2").label("rack", "a").cordoned_by("kubectl"));
//!
//! cluster.run("reset --all --yes").success().says("gpu-1");
//! assert!(!cluster.node("gpu-1").is_cordoned());
//!
//! let proxy = cluster.proxy();
//! proxy.on(When::write(1), Fault::Status(500));
//! cluster.nodemaint("cordon gpu-1 --reason 'bad fan' --yes").via(&proxy).run().code(1);
//! ```
//!
//! | to | see |
//! |---|---|
//! | lease a cluster, restart it, read its audit log | [`Cluster`] |
//! | read and write objects | [`Api`], to which a cluster derefs, and [`Object`] |
//! | make objects | [`Draft`], [`node`], [`pod`], [`maintenance`], [`pool`], [`DriverOperator`] |
//! | set a scene in one line | `build/scenarios.rs` |
//! | run the binary, kubectl or a script | [`Invocation`], [`Output`], [`Running`], [`Terminal`] |
//! | run with no cluster | [`Sandbox`] |
//! | be someone else | [`User`] |
//! | inject faults and races | [`Proxy`], [`When`], [`Fault`] |
//!
//! Only etcd and the API server run, but for [`Cluster::start_controllers`]. No controller reacts: a finalizer stays until the test removes
//! it, an owner's deletion leaves its dependents, and a cordon brings no taint.

mod api;
mod audit;
mod build;
mod cluster;
mod kind;
mod object;
mod process;
mod proxy;
mod run;
mod server;
mod transport;
mod user;
mod wait;

pub use api::Api;
pub use audit::Audited;
pub use build::*;
pub use cluster::Cluster;
pub use kind::Kind;
pub use object::{HISTORY, Object};
pub use proxy::{Fault, Proxy, Request, When};
pub use run::{BINARY, Invocation, Output, Running, Sandbox, Terminal, keys};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::{ClientCertificate, tool};
pub use user::{OPERATORS, READERS, User, rule, shipped_rules};
pub use wait::{ago, eventually};
