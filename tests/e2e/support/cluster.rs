//! A cluster that one test has to itself.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::server::{Crds, pool::Lease};
use super::{Api, Audited, ClientCertificate, Invocation, Kind, Output, Proxy, Sandbox, User, audit, user};

/// An empty cluster, and a home folder whose kubeconfig points at it. Derefs to [`Api`].
///
/// For two independent clusters, make two on the test's thread.
pub struct Cluster {
    sandbox: Sandbox,
    audit_offset: AtomicU64,
    server: Lease,
}

impl std::ops::Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.server.api
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Cluster::new()
    }
}

impl Cluster {
    /// The name of the kubeconfig's current context.
    pub const CONTEXT: &str = "e2e";

    /// With the CRDs of all supported programs, and no objects.
    pub fn new() -> Self {
        Cluster::lease(Crds::All)
    }

    /// Plain Kubernetes.
    pub fn without_crds() -> Self {
        Cluster::lease(Crds::None)
    }

    fn lease(crds: Crds) -> Self {
        let cluster = Cluster { server: Lease::take(crds), sandbox: Sandbox::new(), audit_offset: 0.into() };
        cluster.clear_audit();
        cluster
    }

    /// Runs the binary as [`User::operator`]. The arguments are split as a shell would.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.nodemaint(arguments).run()
    }

    /// Like [`Cluster::run`], but to be adjusted before it runs.
    pub fn nodemaint(&self, arguments: &str) -> Invocation {
        self.connect(self.sandbox.nodemaint(arguments))
    }

    /// Real kubectl, with the plugin on PATH. It too runs as [`User::operator`].
    pub fn kubectl(&self, arguments: &str) -> Invocation {
        self.connect(self.sandbox.kubectl(arguments))
    }

    /// A script for `sh`, with kubectl and the plugin on PATH.
    pub fn shell(&self, script: &str) -> Invocation {
        self.connect(self.sandbox.shell(script))
    }

    fn connect(&self, invocation: Invocation) -> Invocation {
        invocation.against(self.endpoint())
    }

    fn endpoint(&self) -> Value {
        json!({"server": self.url(), "certificate-authority": self.ca_file()})
    }

    /// The home and working folder of everything that this cluster runs.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// A client that can move into a thread or a proxy hook.
    pub fn api(&self) -> Api {
        self.server.api.clone()
    }

    /// A new fault proxy, for [`Invocation::via`].
    pub fn proxy(&self) -> Proxy {
        Proxy::start(self.api())
    }

    /// `https://127.0.0.1:<port>`. The server's certificate also names `localhost`.
    pub fn url(&self) -> &str {
        &self.server.api.url
    }

    pub fn ca_file(&self) -> PathBuf {
        self.server.file("ca.crt")
    }

    /// The kubeconfig that a run as `user` gets, to adjust and pass to [`Invocation::kubeconfig`].
    pub fn kubeconfig(&self, user: &User) -> Value {
        super::run::kubeconfig(&self.endpoint(), user)
    }

    /// A certificate that logs in as `user`. Give it the group [`OPERATORS`](super::OPERATORS) for rights.
    pub fn client_certificate(&self, user: &str, group: &str) -> ClientCertificate {
        self.server.authority.issue(self.sandbox.home(), user, group, &[])
    }

    /// A new user with exactly these cluster-wide rules. See [`rule`](super::rule).
    pub fn user_with(&self, rules: impl IntoIterator<Item = Value>) -> User {
        let user = User::spare(self.server.spare_users_taken.fetch_add(1, Ordering::Relaxed));
        user::grant(self, &user, rules.into_iter().collect());
        user
    }

    /// A new user with the operating ClusterRole less `verbs` on `resource`, which is
    /// [`Kind::qualified`] or a subresource such as `pods/eviction`.
    #[track_caller]
    pub fn operator_without(&self, verbs: &[&str], resource: &str) -> User {
        let (name, group) = resource.split_once('.').unwrap_or((resource, ""));
        let (taken, kept): (Vec<_>, Vec<_>) =
            user::shipped_rules("nodemaint-operate").into_iter().partition(|rule| {
                rule["apiGroups"][0] == group
                    && rule["resources"][0] == name
                    && verbs.iter().any(|verb| rule["verbs"][0] == *verb)
            });
        assert!(!taken.is_empty(), "the operating role has no {verbs:?} on {resource}");
        self.user_with(kept)
    }

    /// A new operator who may not read `kind`.
    pub fn operator_blind_to(&self, kind: Kind) -> User {
        self.operator_without(&["get", "list", "watch"], &kind.qualified())
    }

    /// Kills the API server. Its port then refuses connections.
    pub fn stop_apiserver(&self) {
        self.server.stop_apiserver();
    }

    /// Starts it again on the same port and etcd, and waits until it is ready.
    pub fn start_apiserver(&self) {
        self.server
            .start_apiserver()
            .unwrap_or_else(|logs| panic!("the API server did not come back\n{logs}"));
    }

    pub fn restart_apiserver(&self) {
        self.stop_apiserver();
        self.start_apiserver();
    }

    /// Runs the real kube-scheduler and kube-controller-manager until the result is dropped.
    #[must_use]
    pub fn start_controllers(&self) -> impl Sized + use<> {
        self.server.start_controllers()
    }

    /// Compacts etcd: every earlier continue token, and a new watch from any earlier version, gets 410.
    pub fn compact(&self) {
        self.server.compact();
    }

    /// The requests of all but the test's own [`Api`], since the start or [`Cluster::clear_audit`].
    pub fn audit(&self) -> Vec<Audited> {
        audit::read(&self.server.file("audit.log"), self.audit_offset.load(Ordering::Relaxed))
    }

    pub fn clear_audit(&self) {
        let length = self.server.file("audit.log").metadata().unwrap().len();
        self.audit_offset.store(length, Ordering::Relaxed);
    }
}
