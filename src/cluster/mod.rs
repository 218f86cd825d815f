//! The only code that talks to the API server.

mod clock;
mod config;
mod count;
mod discovery;
mod error;
mod generic;
mod history;
mod identity;
mod pages;
mod read;
mod request_error;
mod requests;
mod retries;
mod transport;
mod watch;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use self::config::{Environment, Target};
use self::discovery::{Discovery, Served};
use self::request_error::RequestError;
use self::transport::Transport;
use crate::snapshot::{Kind, Query};

pub(crate) use config::{ConnectOptions, FixedKubeconfig, Handover, merged_kubeconfig, without_userinfo};
pub(crate) use error::ClusterError;
pub(crate) use history::EntryError;
pub(crate) use identity::local_user;
pub(crate) use read::Listing;
pub(crate) use watch::WatchEvent;
pub(crate) use write::WriteResult;

/// Something to tell the user beside a request's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    /// A request and its outcome. Only with `-v`, and never with a header or a body.
    Request(String),
    /// A warning from the server, the first time that it is sent.
    Warning(String),
    /// A credential plugin is about to run, and may prompt.
    Login,
}

/// A handle on one API server. Clones share their connections.
#[derive(Clone)]
pub(crate) struct Cluster(Rc<Shared>);

struct Shared {
    transport: Transport,
    discovery: Discovery,
    /// Where each kind was last found, if at all.
    served: RefCell<BTreeMap<Kind, Served>>,
    /// The queries that the server has answered at least once.
    answered: RefCell<BTreeSet<Query>>,
    warnings_as_errors: bool,
    reviewed_user: OnceCell<Option<String>>,
    identity: OnceCell<String>,
}

impl Cluster {
    /// Reads the kubeconfig and runs its credential plugin, if it has one. Sends no request.
    pub async fn connect(options: &ConnectOptions, log: Rc<dyn Fn(Notice)>) -> Result<Cluster, ClusterError> {
        let target = Target::resolve(options, &Environment::of_process())?;
        Ok(Cluster(Rc::new(Shared {
            warnings_as_errors: options.warnings_as_errors == Some(true),
            transport: Transport::new(target, options, log).await?,
            discovery: Discovery::default(),
            served: RefCell::default(),
            answered: RefCell::default(),
            reviewed_user: OnceCell::new(),
            identity: OnceCell::new(),
        })))
    }

    /// The name to show in prompts: the context's, or else the server's URL.
    pub fn context(&self) -> &str {
        &self.0.transport.target.context
    }

    pub fn server(&self) -> &str {
        &self.0.transport.target.server
    }

    /// What leads another program's kubectl here. `options` are those that this handle was made with.
    pub fn handover(&self, options: &ConnectOptions) -> Handover {
        Handover::new(&self.0.transport.target, options, Environment::of_process())
    }

    /// Whether any read of this kind has succeeded.
    pub fn has_answered(&self, kind: Kind) -> bool {
        self.0.answered.borrow().iter().any(|query| query.kind == kind)
    }

    /// Whether the server sent a warning under `--warnings-as-errors`.
    pub fn saw_fatal_warning(&self) -> bool {
        self.0.warnings_as_errors && !self.0.transport.warnings.borrow().is_empty()
    }

    /// The server's time, or a little before. The local time until an answer has had a `Date` header.
    pub fn now(&self) -> Timestamp {
        self.0.transport.clock.at(Instant::now()).unwrap_or_else(Timestamp::now)
    }

    fn error(&self, error: RequestError) -> ClusterError {
        error.into_error(self.server())
    }

    /// The API version to name in a kind's paths.
    fn version_of(&self, kind: Kind) -> String {
        match self.0.served.borrow().get(&kind) {
            Some(Served::At(version)) => version.clone(),
            _ => kind.resource().version.to_owned(),
        }
    }
}
