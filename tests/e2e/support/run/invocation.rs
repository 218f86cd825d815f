//! A command that has yet to run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Output, Running, Sandbox, Terminal};
use crate::support::process::{Supervised, scratch_dir};
use crate::support::proxy::ClientSlot;
use crate::support::wait::PATIENCE;
use crate::support::{Cluster, Proxy, User};

/// End it with [`run`](Self::run), [`spawn`](Self::spawn) or [`terminal`](Self::terminal).
///
/// Its environment has only PATH, HOME, XDG_STATE_HOME and, on a cluster, KUBECONFIG.
#[derive(Clone)]
#[must_use = "nothing runs until .run(), .spawn() or .terminal()"]
pub struct Invocation {
    sandbox: Sandbox,
    program: PathBuf,
    arguments: Vec<OsString>,
    /// `None` removes a variable.
    env: BTreeMap<String, Option<OsString>>,
    endpoint: Option<Value>,
    user: User,
    kubeconfig: Option<Value>,
    proxy: Option<ClientSlot>,
    stdin: Vec<u8>,
    timeout: Duration,
}

/// Its current context is `user`'s. Each of the fixed users also has an entry and a context by name.
pub(in crate::support) fn kubeconfig(endpoint: &Value, user: &User) -> Value {
    let context =
        |name: &str, user: &User| json!({"name": name, "context": {"cluster": "e2e", "user": user.name}});
    let users: Vec<User> =
        [user.clone()].into_iter().chain(User::named().into_iter().filter(|other| other != user)).collect();
    let by_name = users.iter().map(|user| context(&user.name, user));
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": Cluster::CONTEXT,
        "clusters": [{"name": "e2e", "cluster": endpoint}],
        "users": users.iter().map(|user| json!({"name": user.name, "user": {"token": user.token}})).collect::<Value>(),
        "contexts": std::iter::once(context(Cluster::CONTEXT, user)).chain(by_name).collect::<Value>(),
    })
}

impl Invocation {
    pub(super) fn new(sandbox: &Sandbox, program: PathBuf) -> Self {
        Invocation {
            sandbox: sandbox.clone(),
            program,
            arguments: Vec::new(),
            env: BTreeMap::new(),
            endpoint: None,
            user: User::operator(),
            kubeconfig: None,
            proxy: None,
            stdin: Vec::new(),
            timeout: PATIENCE,
        }
    }

    pub(in crate::support) fn against(self, endpoint: Value) -> Self {
        Invocation { endpoint: Some(endpoint), ..self }
    }

    /// One more argument, as it is.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.insert(name.to_owned(), None);
        self
    }

    /// Runs as this user in place of [`User::operator`].
    pub fn user(self, user: &User) -> Self {
        Invocation { user: user.clone(), ..self }
    }

    /// Uses this kubeconfig in place of the generated one.
    pub fn kubeconfig(self, kubeconfig: Value) -> Self {
        Invocation { kubeconfig: Some(kubeconfig), ..self }
    }

    /// Talks to the proxy in place of the server.
    pub fn via(self, proxy: &Proxy) -> Self {
        Invocation { proxy: Some(proxy.client_slot()), ..self.against(json!({"server": proxy.url()})) }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Invocation { stdin: input.into(), ..self }
    }

    /// How long each wait for the process may take before the test fails. A minute by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Invocation { timeout, ..self }
    }

    /// Runs to the end, with no terminal.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Starts in the background.
    pub fn spawn(self) -> Running {
        let folder = scratch_dir();
        let file = |name: &str| folder.path().join(name);
        fs::write(file("stdin"), &self.stdin).unwrap();
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(self.sandbox.home());
        command.env_clear().envs(self.environment(folder.path()));
        command.stdin(File::open(file("stdin")).unwrap());
        command.stdout(File::create(file("stdout")).unwrap()).stderr(File::create(file("stderr")).unwrap());
        let process = self.announced(|| Supervised::spawn(&mut command));
        Running::new(process, self.line(), self.timeout, folder, self.sandbox)
    }

    /// Starts in a pseudo-terminal of 120 columns.
    pub fn terminal(self) -> Terminal {
        self.terminal_of_width(120)
    }

    pub fn terminal_of_width(self, columns: u16) -> Terminal {
        self.terminal_of_size(columns, 40)
    }

    pub fn terminal_of_size(mut self, columns: u16, rows: u16) -> Terminal {
        self.env.entry("TERM".to_owned()).or_insert_with(|| Some("xterm-256color".into()));
        let folder = scratch_dir();
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(rows, columns)).unwrap();
        let command = pty_process::blocking::Command::new(&self.program)
            .args(&self.arguments)
            .current_dir(self.sandbox.home())
            .env_clear()
            .envs(self.environment(folder.path()));
        let process = self.announced(|| Supervised::adopt(|| command.spawn(pts).unwrap()));
        Terminal::new(pty, Running::new(process, self.line(), self.timeout, folder, self.sandbox))
    }

    /// The slot is locked meanwhile, so that the proxy knows the pid before the first request.
    fn announced(&self, spawn: impl FnOnce() -> Supervised) -> Supervised {
        let slot = self.proxy.as_ref().map(|slot| slot.lock().unwrap());
        let process = spawn();
        if let Some(mut slot) = slot {
            *slot = Some((process.pid(), self.user.token.clone()));
        }
        process
    }

    fn environment(&self, folder: &Path) -> Vec<(String, OsString)> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.sandbox.bin()].into_iter().chain(std::env::split_paths(&inherited));
        let mut env = BTreeMap::from([
            ("PATH".to_owned(), Some(std::env::join_paths(path).unwrap())),
            ("HOME".to_owned(), Some(self.sandbox.home().into())),
            ("XDG_STATE_HOME".to_owned(), Some(self.sandbox.state().into())),
        ]);
        let generated = || self.endpoint.as_ref().map(|endpoint| kubeconfig(endpoint, &self.user));
        if let Some(config) = self.kubeconfig.clone().or_else(generated) {
            fs::write(folder.join("kubeconfig"), config.to_string()).unwrap();
            env.insert("KUBECONFIG".to_owned(), Some(folder.join("kubeconfig").into()));
        }
        env.extend(self.env.clone());
        env.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn line(&self) -> String {
        let words =
            self.program.file_name().into_iter().chain(self.arguments.iter().map(OsString::as_os_str));
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}
