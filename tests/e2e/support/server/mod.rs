//! One etcd with one kube-apiserver, on loopback.

mod crds;
mod pki;
pub(super) mod pool;
mod tools;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

pub use pki::ClientCertificate;
use serde_json::{Value, json};
use tempfile::TempDir;
pub use tools::tool;

use super::process::{Supervised, scratch_dir};
use super::transport::Transport;
use super::wait::{PATIENCE, holds_within};
use super::{Api, Draft, Kind, audit, eventually, user};

/// Whether a server has the custom kinds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Crds {
    All,
    None,
}

pub(super) struct Server {
    pub api: Api,
    pub authority: pki::Authority,
    pub spare_users_taken: AtomicUsize,
    crds: Crds,
    port: u16,
    etcd_url: String,
    /// The uids that a wipe spares.
    furniture: BTreeSet<String>,
    apiserver: Mutex<Option<Supervised>>,
    etcd: Option<Supervised>,
    folder: TempDir,
}

impl Server {
    /// Tries more than once, since another process can take a port between our look and its use.
    fn start(crds: Crds) -> Self {
        let mut server = Self::boot(crds)
            .or_else(|_| Self::boot(crds))
            .unwrap_or_else(|logs| panic!("the test cluster did not start\n{logs}"));
        user::install_shipped_roles(&server.api);
        if crds == Crds::All {
            server.install_crds();
        }
        let objects = Kind::ALL.iter().flat_map(|kind| server.api.list(*kind));
        server.furniture = objects.map(|object| object.uid().to_owned()).collect();
        server
    }

    fn boot(crds: Crds) -> Result<Self, String> {
        let (authority, folder, port) = (pki::Authority::new(), scratch_dir(), free_port());
        authority.issue(folder.path(), "server", "servers", &["127.0.0.1", "localhost"]);
        let signing_key = rcgen::KeyPair::generate().unwrap();
        for (name, content) in [
            ("ca.crt", authority.pem.clone()),
            ("signing.key", signing_key.serialize_pem()),
            ("signing.pub", signing_key.public_key_pem()),
            ("tokens.csv", user::token_file()),
            ("audit.json", audit::policy().to_string()),
            ("audit.log", String::new()),
        ] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let mut server = Server {
            api: Api {
                transport: Transport::trusting(&authority.pem),
                url: format!("https://127.0.0.1:{port}"),
            },
            authority,
            spare_users_taken: AtomicUsize::new(0),
            crds,
            port,
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            furniture: BTreeSet::new(),
            apiserver: Mutex::new(None),
            etcd: None,
            folder,
        };
        let (clients, peers) = (&server.etcd_url, format!("http://127.0.0.1:{}", free_port()));
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=20 --election-timeout=100 \
             --listen-client-urls={clients} --advertise-client-urls={clients} --listen-peer-urls={peers} \
             --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        server.etcd = Some(server.launch("etcd", &flags));
        server.start_apiserver()?;
        Ok(server)
    }

    fn launch(&self, name: &str, flags: &str) -> Supervised {
        let log = File::create(self.file(&format!("{name}.log"))).unwrap();
        let mut command = Command::new(tool(name));
        // Collecting garbage less often saves much of the start-up time.
        command.args(flags.split_whitespace()).env_clear().env("GOGC", "300").current_dir(self.folder.path());
        Supervised::spawn(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log))
    }

    /// The scheduler and the controllers that make, replace and protect pods. They end when dropped.
    pub fn start_controllers(&self) -> [Supervised; 2] {
        let endpoint = json!({"server": self.api.url, "certificate-authority": self.file("ca.crt")});
        let kubeconfig = super::run::kubeconfig(&endpoint, &super::User::harness());
        fs::write(self.file("controllers.kubeconfig"), kubeconfig.to_string()).unwrap();
        let common = "--kubeconfig=controllers.kubeconfig --leader-elect=false --secure-port=0";
        let controllers = "--controllers=deployment,job,replicaset,disruption --kube-api-qps=200";
        [("kube-scheduler", ""), ("kube-controller-manager", controllers)].map(|(name, flags)| {
            let advice = "conda-forge's kubernetes-server has it";
            assert!(tool(name).is_file(), "this test needs {}; {advice}", tool(name).display());
            self.launch(name, &format!("{common} {flags}"))
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn stop_apiserver(&self) {
        self.apiserver.lock().unwrap().take();
    }

    /// Does nothing if it is running. The error is the end of the logs.
    pub fn start_apiserver(&self) -> Result<(), String> {
        let mut slot = self.apiserver.lock().unwrap();
        if slot.as_mut().is_some_and(|process| process.status().is_none()) {
            return Ok(());
        }
        // With no watch cache, a compaction of etcd expires versions at once.
        let flags = format!(
            "--etcd-servers={} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --cert-dir=. \
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://localhost \
             --service-account-key-file=signing.pub --service-account-signing-key-file=signing.key \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition \
             --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true \
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=10000 \
             --watch-cache=false --etcd-compaction-interval=0 --enable-priority-and-fairness=false",
            self.etcd_url, self.port
        );
        let process = slot.insert(self.launch("kube-apiserver", &flags));
        let is_ready = || ["/readyz", "/api/v1/namespaces/default"].iter().all(|path| self.answers(path));
        if holds_within(2 * PATIENCE, || process.status().is_some() || is_ready())
            && process.status().is_none()
        {
            return Ok(());
        }
        Err(["etcd.log", "kube-apiserver.log"].map(|name| self.tail(name)).join("\n"))
    }

    fn answers(&self, path: &str) -> bool {
        self.api.request("GET", path, &Value::Null).is_ok()
    }

    fn tail(&self, name: &str) -> String {
        let log = fs::read_to_string(self.file(name)).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        format!("--- {name}\n{}", lines[lines.len().saturating_sub(15)..].join("\n"))
    }

    fn install_crds(&self) {
        let present = self.api.ids(Kind::Crd);
        let missing: Vec<Kind> = Kind::custom().filter(|kind| !present.contains(&kind.qualified())).collect();
        self.api.add_all(missing.iter().copied().map(crds::crd));
        for kind in missing {
            eventually("a new CRD is served", || {
                self.answers(&kind.collection()) && self.answers(&kind.prefix())
            });
        }
    }

    pub fn remove_crd(&self, id: &str) {
        self.api.delete(Kind::Crd, id);
        eventually("the CRD is gone", || !self.api.exists(Kind::Crd, id));
    }

    pub fn compact(&self) {
        // A watch resumes after its version, so two more must pass before that is out of reach.
        let filler = || self.api.add(Draft::new(Kind::ServiceAccount, "compaction-filler"));
        filler();
        self.api.purge(Kind::ServiceAccount, "compaction-filler");
        let revision = filler().version().to_owned();
        self.api.purge(Kind::ServiceAccount, "compaction-filler");
        let request = http::Request::post(format!("{}/v3/kv/compaction", self.etcd_url));
        let body = json!({"revision": revision, "physical": true}).to_string();
        let status = self.api.transport.send(request, body.into_bytes()).unwrap().status();
        assert!(status.is_success(), "etcd answered the compaction with {status}");
    }

    /// Undoes what a test did. Namespaces stay, empty.
    fn wipe(&self) {
        self.start_apiserver().unwrap_or_else(|logs| panic!("the API server did not come back\n{logs}"));
        for &kind in Kind::ALL.iter().filter(|kind| ![Kind::Namespace, Kind::Crd].contains(kind)) {
            for object in self.api.list(kind).iter().filter(|object| !self.furniture.contains(object.uid())) {
                self.api.purge(kind, &object.id());
            }
        }
        for namespace in self.api.list(Kind::Namespace).iter().filter(|namespace| namespace.is_terminating())
        {
            let finalized = json!({"metadata": namespace["metadata"], "spec": {"finalizers": []}});
            self.api.must("PUT", &format!("{}/finalize", Kind::Namespace.path(namespace.name())), &finalized);
        }
        let is_ours =
            |id: &String| self.crds == Crds::All && Kind::custom().any(|kind| kind.qualified() == *id);
        self.api.ids(Kind::Crd).iter().filter(|id| !is_ours(id)).for_each(|id| self.remove_crd(id));
        if self.crds == Crds::All {
            self.install_crds();
        }
    }
}

/// Below the range that the kernel hands out, so that no client takes it during a restart.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || std::process::id().wrapping_mul(61).wrapping_add(TRIED.fetch_add(1, Ordering::Relaxed));
    let mut ports = std::iter::repeat_with(|| 20_000 + (next() % 12_000) as u16).take(12_000);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}
