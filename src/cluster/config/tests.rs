use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::*;
use crate::cluster::ClusterError;

const FILE: &str = "
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: 'https://a.test:6443/', tls-server-name: inner}}]
users: [{name: a, user: {tokenFile: token}}]
";

/// A home folder, and the variables of a process that lives in it.
struct Home(TempDir, Environment);

impl Home {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (home, service_account) = (Some(folder.path().to_owned()), folder.path().join("pod"));
        Home(folder, Environment { home, service_account, ..Environment::default() })
    }

    fn file(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    fn set(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.1.variables.insert(name.into(), value.into());
        self
    }

    fn kubeconfigs(self, names: &[&str]) -> Self {
        let list = std::env::join_paths(names.iter().map(|name| self.0.path().join(name))).unwrap();
        self.set("KUBECONFIG", list)
    }

    fn in_a_pod(self) -> Self {
        self.file("pod/token", "t")
            .set("KUBERNETES_SERVICE_HOST", "fd00::1")
            .set("KUBERNETES_SERVICE_PORT", "443")
    }

    fn resolve(&self, change: impl FnOnce(&mut ConnectOptions)) -> Result<Target, ClusterError> {
        let mut options = ConnectOptions::default();
        change(&mut options);
        Target::resolve(&options, &self.1)
    }

    fn error(&self, change: impl FnOnce(&mut ConnectOptions)) -> String {
        self.resolve(change).unwrap_err().to_string()
    }
}

fn home() -> Home {
    Home::new().file(".kube/config", FILE)
}

#[test]
fn the_first_file_to_set_something_wins_and_missing_files_are_skipped() {
    let first = "current-context: ''\nclusters: [{name: a, cluster: {server: 'https://first.test'}}]";
    let home = Home::new().file("1", first).file("sub/2", FILE).kubeconfigs(&["gone", "1", "sub/2"]);
    let target = home.resolve(|_| ()).unwrap();
    assert_eq!((&*target.context, &*target.server), ("a", "https://first.test"));
    assert_eq!(target.config.auth_info.token_file.map(PathBuf::from), Some(home.0.path().join("sub/token")));
}

#[test]
fn a_kubeconfig_variable_that_names_no_file_hides_the_home_file() {
    assert_eq!(home().set("KUBECONFIG", "").resolve(|_| ()).unwrap().server, "https://a.test:6443");
    let separator = std::env::join_paths(["", ""]).unwrap();
    assert_eq!(home().set("KUBECONFIG", separator).error(|_| ()), "no kubeconfig found");
}

#[test]
fn a_name_that_the_kubeconfig_lacks_is_an_error() {
    let x = || Some("x".to_owned());
    assert_eq!(home().error(|o| o.context = x()), r#"the kubeconfig has no context named "x""#);
    assert_eq!(home().error(|o| o.cluster = x()), r#"the kubeconfig has no cluster named "x""#);
    assert_eq!(home().error(|o| o.user = x()), r#"the kubeconfig has no user named "x""#);
}

#[test]
fn a_prompt_does_not_name_a_context_whose_server_was_replaced() {
    let target = home().resolve(|o| o.server = Some("https://u:secret@b.test/k8s/".into())).unwrap();
    assert_eq!(target.context, "https://b.test/k8s");
    assert_eq!(target.config.tls_server_name, None);
}

#[test]
fn no_credential_is_sent_without_tls() {
    let target = home().resolve(|o| (o.server, o.token) = (Some("b.test:8001".into()), Some("t".into())));
    let Target { server, config, .. } = target.unwrap();
    assert_eq!(server, "http://b.test:8001");
    assert!(config.auth_info.token.is_none() && config.auth_info.token_file.is_none());
}

#[test]
fn a_token_flag_replaces_the_token_file() {
    let user = home().resolve(|o| o.token = Some("flag".into())).unwrap().config.auth_info;
    assert_eq!((user.token.unwrap().expose_secret(), user.token_file), ("flag", None));
}

#[test]
fn a_pod_uses_its_service_account_only_when_nothing_names_a_server() {
    assert_eq!(Home::new().in_a_pod().resolve(|_| ()).unwrap().server, "https://[fd00::1]:443");
    assert_eq!(home().in_a_pod().resolve(|_| ()).unwrap().server, "https://a.test:6443");
    let elsewhere = Home::new().in_a_pod().resolve(|o| o.server = Some("https://b.test".into())).unwrap();
    assert_eq!(elsewhere.config.auth_info.token_file, None);
}

#[test]
fn a_mistake_in_a_pod_does_not_fall_back_to_its_own_cluster() {
    let pod = || Home::new().in_a_pod();
    assert!(pod().file(".kube/config", "[").error(|_| ()).starts_with("cannot read the kubeconfig"));
    assert!(pod().error(|o| o.kubeconfig = Some("gone".into())).starts_with("cannot read the kubeconfig"));
    assert!(pod().error(|o| o.context = Some("x".into())).contains("no context"));
}

#[test]
fn a_syntax_error_gives_its_line_and_does_not_quote_the_file() {
    let broken = "users:\n- name: a\n  user: {token: hunter2, [}\n";
    let error = Home::new().file(".kube/config", broken).error(|_| ());
    assert!(error.contains("line 3") && !error.contains("hunter2") && !error.contains('\n'), "{error}");
}

#[test]
fn a_kubeconfig_may_be_utf16() {
    let bytes: Vec<u8> = format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Home::new().file(".kube/config", bytes).resolve(|_| ()).unwrap().context, "a");
}

#[test]
fn the_environments_proxy_spares_loopback_and_what_no_proxy_names() {
    let proxied = |server: &str, no_proxy: &str| {
        let home = Home::new().set("https_proxy", "proxy.test:3128").set("NO_PROXY", no_proxy);
        home.resolve(|o| o.server = Some(server.into())).unwrap().config.proxy_url.is_some()
    };
    for (server, no_proxy, expected) in [
        ("https://api.a.test", "", true),
        ("http://api.a.test", "", false),
        ("https://127.0.0.1:6443", "", false),
        ("https://[::1]:6443", "", false),
        ("https://localhost", "", false),
        ("https://api.a.test", "b.test, a.test", false),
        ("https://api.a.test", "*.a.test", false),
        ("https://a.test", ".a.test", true),
        ("https://nota.test", "a.test", true),
        ("https://a.test:6443", "a.test:6443", false),
        ("https://a.test:6443", "a.test:443", true),
        ("https://192.0.2.1", "192.0.2.0/24", false),
        ("https://192.0.2.1", "*", false),
    ] {
        assert_eq!(proxied(server, no_proxy), expected, "{server} with NO_PROXY={no_proxy}");
    }
}

#[test]
fn a_proxys_password_is_sent_whole_or_refused_unseen() {
    let through = |proxy: &str| {
        Home::new().set("HTTPS_PROXY", proxy).resolve(|o| o.server = Some("https://a.test".into()))
    };
    let url = through("http://u:p@ss@proxy.test").unwrap().config.proxy_url.unwrap();
    assert_eq!(url, "http://u:p%40ss@proxy.test");
    let error = through("socks5://u:secret@proxy.test").unwrap_err().to_string();
    assert!(error.contains("socks5") && !error.contains("secret"), "{error}");
}

#[test]
fn a_username_alone_has_an_empty_password() {
    let target =
        Home::new().resolve(|o| (o.server, o.username) = (Some("https://a.test".into()), Some("u".into())));
    assert!(target.unwrap().config.auth_info.password.is_some());
}

#[test]
fn a_value_of_the_wrong_type_is_located_and_not_quoted() {
    let error = Home::new().file(".kube/config", "users: [{name: a, user: hunter2}]").error(|_| ());
    assert!(error.ends_with("config: the value of users[0].user is not valid"), "{error}");
}

fn with_plugin(kuberc: &str) -> Home {
    let config = FILE.replace("{tokenFile: token}", "{exec: {command: login}}");
    Home::new().file(".kube/config", config).file(".kube/kuberc", kuberc)
}

#[test]
fn a_kuberc_that_is_unclear_allows_no_plugin() {
    for unclear in [
        "credentialPluginPolicy: [",
        "credentialPluginPolicy: denyall",
        "credentialPluginPolicy: Allowlist",
        "credentialPluginAllowlist: [{name: login}]",
    ] {
        assert!(
            matches!(with_plugin(unclear).resolve(|_| ()), Err(ClusterError::BadKuberc { .. })),
            "{unclear}"
        );
    }
    assert!(matches!(
        with_plugin("").set("KUBERC", "gone").resolve(|_| ()),
        Err(ClusterError::BadKuberc { .. })
    ));
    assert!(with_plugin("aliases: []").resolve(|_| ()).is_ok());
}

#[test]
fn the_plugin_policy_concerns_every_program_that_would_run_and_nothing_else() {
    let denying = || with_plugin("credentialPluginPolicy: DenyAll");
    assert!(denying().resolve(|o| o.token = Some("t".into())).is_ok());
    assert!(denying().set("KUBECTL_KUBERC", "false").resolve(|_| ()).is_ok());
    let gcp = FILE.replace("{tokenFile: token}", "{auth-provider: {name: gcp, config: {cmd-path: gcloud}}}");
    assert!(denying().file(".kube/config", gcp).error(|_| ()).ends_with(r#"plugin "gcloud""#));
}
