//! The same arguments reach the same server as the same user as they do for kubectl.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

fn cluster() -> Cluster {
    let cluster = Cluster::new();
    cluster.free_nodes(&["n1"]);
    cluster
}

/// Runs both tools, checks that the server saw one identity, and returns the plugin's request.
#[track_caller]
fn side_by_side(cluster: &Cluster, flags: &str, adjust: impl Fn(Invocation) -> Invocation) -> Audited {
    let [theirs, ours] = ["get nodes", "nodemaint status"].map(|command| {
        cluster.clear_audit();
        adjust(cluster.kubectl(&format!("{command} {flags}"))).run().success();
        cluster.audit().into_iter().find(|request| request.resource == "nodes").expect("a read of nodes")
    });
    let comparable = Audited { uri: ours.uri.clone(), user_agent: ours.user_agent.clone(), ..theirs };
    assert_eq!(ours, comparable);
    ours
}

/// The usual kubeconfig, with other credentials for its current user.
fn with_user(cluster: &Cluster, user: Value) -> Value {
    let mut config = cluster.kubeconfig(&User::operator());
    config["users"][0]["user"] = user;
    config
}

/// A URL that refuses connections. The port is one end of a connection, so nobody else can take it.
fn closed_port() -> (String, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("https://{}", holder.local_addr().unwrap()), (listener, holder))
}

/// An HTTP proxy that leads only to the cluster, and the request lines that it gets.
fn tunnel(cluster: &Cluster) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = cluster.url().trim_start_matches("https://").to_owned();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head.first().cloned().unwrap_or_default());
            let upstream = TcpStream::connect(&server).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    (url, receiver)
}

/// Installs a credential plugin that runs `script`, and returns the user that calls it.
fn plugin_user(cluster: &Cluster, script: &str) -> Value {
    cluster.sandbox().executable("login", &format!("#!/bin/sh\n{script}\n"));
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "login", "interactiveMode": "IfAvailable",
        "args": ["argument"], "env": [{"name": "SETTING", "value": "value"}], "provideClusterInfo": true,
    }})
}

/// A shell command that prints an ExecCredential.
fn issue(status: Value) -> String {
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("cat <<'END'\n{credential}\nEND")
}

#[track_caller]
fn fails_with(invocation: Invocation, message: &str) -> Output {
    let output = invocation.run().code(1).stderr_has(message);
    let is_short = output.stdout.is_empty() && output.stderr.lines().count() == 2;
    output.check(is_short, "nothing but the error and its hint")
}

#[test]
fn flags_choose_the_context_the_user_and_the_token() {
    let cluster = cluster();
    let user = |flags: &str| side_by_side(&cluster, flags, |run| run).user;
    assert_eq!(user("--request-timeout 20 --disable-compression --cache-dir cache"), "operator");
    assert_eq!(user("--context reader"), "reader");
    assert_eq!(user("--context reader --user=colleague"), "colleague");
    assert_eq!(user(&format!("--token {}", User::reader().token)), "reader");
}

#[test]
fn requests_name_the_plugin_and_its_version() {
    let request = side_by_side(&cluster(), "", |run| run);
    assert_eq!(request.user_agent, concat!("kubectl-nodemaint/", env!("CARGO_PKG_VERSION")));
}

#[test]
fn flags_choose_the_server_and_how_to_trust_it() {
    let cluster = cluster();
    let (closed, _port) = closed_port();
    let mut config = cluster.kubeconfig(&User::operator());
    let real = json!({"name": "real", "cluster": config["clusters"][0]["cluster"]});
    config["clusters"] = json!([{"name": "e2e", "cluster": {"server": closed}}, real]);
    let (url, authority) = (cluster.url(), cluster.ca_file());
    for flags in [
        "--cluster real --tls-server-name localhost".to_owned(),
        "--cluster real --insecure-skip-tls-verify=true".to_owned(),
        format!("-s {url} --certificate-authority {}", authority.display()),
    ] {
        assert_eq!(side_by_side(&cluster, &flags, |run| run.kubeconfig(config.clone())).user, "operator");
    }
}

#[test]
fn flags_alone_are_enough() {
    let cluster = cluster();
    let flags = format!("-s {} --insecure-skip-tls-verify --token {}", cluster.url(), User::reader().token);
    assert_eq!(side_by_side(&cluster, &flags, |run| run.without_env("KUBECONFIG")).user, "reader");
}

#[test]
fn the_flag_outranks_the_variable_which_outranks_the_home_file() {
    let cluster = cluster();
    cluster.sandbox().write(".kube/config", cluster.kubeconfig(&User::reader()).to_string());
    cluster.sandbox().write("other", cluster.kubeconfig(&User::colleague()).to_string());
    assert_eq!(side_by_side(&cluster, "--kubeconfig other", |run| run).user, "colleague");
    assert_eq!(side_by_side(&cluster, "", |run| run).user, "operator");
    assert_eq!(side_by_side(&cluster, "", |run| run.without_env("KUBECONFIG")).user, "reader");
}

#[test]
fn merged_files_give_way_to_the_first_and_keep_their_relative_paths() {
    let cluster = cluster();
    let first =
        json!({"current-context": "", "users": [{"name": "operator", "user": {"tokenFile": "token"}}]});
    cluster.sandbox().write("a/config", first.to_string());
    cluster.sandbox().write("a/token", format!("{}\n", User::reader().token));
    cluster.sandbox().write("b/config", cluster.kubeconfig(&User::operator()).to_string());
    let merged = |run: Invocation| run.env("KUBECONFIG", "missing:a/config::b/config");
    assert_eq!(side_by_side(&cluster, "", merged).user, "reader");
}

#[test]
fn a_token_file_outranks_the_token_beside_it() {
    let cluster = cluster();
    let file = cluster.sandbox().write("token", User::reader().token);
    let config = with_user(&cluster, json!({"token": User::operator().token, "tokenFile": file}));
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).user, "reader");
}

#[test]
fn a_client_certificate_logs_in() {
    let cluster = cluster();
    let ClientCertificate { certificate, key } = cluster.client_certificate("carol", OPERATORS);
    let config = with_user(&cluster, json!({"client-certificate": certificate, "client-key": key}));
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).user, "carol");
    let flags = format!("--client-certificate {} --client-key {}", certificate.display(), key.display());
    assert_eq!(side_by_side(&cluster, &flags, |run| run).user, "carol");
}

#[test]
fn impersonation_carries_the_user_uid_groups_and_extras() {
    let cluster = cluster();
    let flags = "--user admin --as dana --as-uid 7 --as-group readers --as-group night-shift";
    let request = side_by_side(&cluster, flags, |run| run);
    assert_eq!((&*request.user, &*request.as_user, &*request.as_uid), ("admin", "dana", "7"));
    assert_eq!(request.as_groups[..2], ["readers", "night-shift"]);

    let extra = json!({"example.test/team": ["a", "b"]});
    let user =
        json!({"token": User::admin().token, "as": "erin", "as-groups": [READERS], "as-user-extra": extra});
    let config = with_user(&cluster, user);
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).as_extra, extra);

    cluster.clear_audit();
    let extras = "--as-user-extra example.test/team=a --as-user-extra example.test/team=b";
    cluster.run(&format!("status {flags} {extras}")).success();
    assert_eq!(cluster.audit()[0].as_extra, extra);
}

#[test]
fn a_credential_plugin_runs_once_and_learns_what_kubectl_tells_it() {
    let cluster = cluster();
    let record = r#"echo "$1 $SETTING $KUBERNETES_EXEC_INFO" >> runs"#;
    let script = format!("{record}\n{}", issue(json!({"token": User::reader().token})));
    let config = with_user(&cluster, plugin_user(&cluster, &script));
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).user, "reader");

    let runs = cluster.sandbox().read("runs");
    let runs: Vec<_> = runs.lines().filter(|line| !line.is_empty()).collect();
    assert_eq!(runs.len(), 2, "one run for each tool");
    for run in runs {
        let info: Value = serde_json::from_str(run.strip_prefix("argument value ").unwrap()).unwrap();
        assert_eq!(info["spec"]["interactive"], false);
        assert_eq!(info["spec"]["cluster"]["server"], cluster.url());
    }
}

#[test]
fn a_credential_plugin_may_issue_a_certificate_and_yields_to_a_token() {
    let cluster = cluster();
    let files = cluster.client_certificate("carol", OPERATORS);
    let [certificate, key] =
        [files.certificate, files.key].map(|file| std::fs::read_to_string(file).unwrap());
    let script = issue(json!({"clientCertificateData": certificate, "clientKeyData": key, "token": null}));
    let config = with_user(&cluster, plugin_user(&cluster, &script));
    let user = |flags: &str| side_by_side(&cluster, flags, |run| run.kubeconfig(config.clone())).user;
    assert_eq!(user(""), "carol");
    assert_eq!(user(&format!("--token {}", User::reader().token)), "reader");
}

#[test]
fn a_credential_plugin_runs_again_when_its_token_has_expired() {
    let cluster = cluster();
    let old = issue(json!({"token": User::expired().token, "expirationTimestamp": ago(60)}));
    let new = issue(json!({"token": User::reader().token}));
    let script = format!("if [ -e ran ]; then\n{new}\nelse\ntouch ran\n{old}\nfi");
    cluster
        .nodemaint("status")
        .kubeconfig(with_user(&cluster, plugin_user(&cluster, &script)))
        .run()
        .success();
    assert_eq!(cluster.audit()[0].user, "reader");
}

#[test]
fn an_oidc_token_is_sent_as_it_is_and_never_renewed() {
    let (cluster, (issuer, _port)) = (cluster(), closed_port());
    let run = |token: &str| {
        let config = json!({"id-token": token, "refresh-token": "one-use", "idp-issuer-url": issuer, "client-id": "a"});
        let user = json!({"auth-provider": {"name": "oidc", "config": config}});
        cluster.nodemaint("status").kubeconfig(with_user(&cluster, user))
    };
    run(&User::reader().token).run().success();
    fails_with(run("expired"), "kubectl auth whoami");
}

#[test]
fn a_proxy_url_applies_to_loopback_and_the_environments_proxy_does_not() {
    let cluster = cluster();
    let (proxy, requests) = tunnel(&cluster);
    side_by_side(&cluster, "", |run| run.env("HTTPS_PROXY", &proxy));
    assert_eq!(requests.try_iter().count(), 0);

    let mut config = cluster.kubeconfig(&User::operator());
    config["clusters"][0]["cluster"]["proxy-url"] = json!(proxy);
    cluster.nodemaint("status").kubeconfig(config).run().success();
    let target = cluster.url().trim_start_matches("https://");
    assert_eq!(requests.try_recv().unwrap(), format!("CONNECT {target} HTTP/1.1"));
}

#[test]
fn verbose_mode_logs_requests_and_no_credential() {
    let cluster = cluster();
    let token = User::reader().token;
    let server = cluster.url().replace("://", "://name:url-password@");
    let output = cluster.run(&format!("status -v=9 --token {token} --server {server}")).success();
    let logged = format!("GET {}/api/v1/nodes", cluster.url());
    output
        .stderr_has(&logged)
        .never_says(&token)
        .never_says(&User::operator().token)
        .never_says("url-password");
}

#[test]
fn no_kubeconfig_is_one_clear_message() {
    fails_with(Sandbox::new().nodemaint("status"), "no kubeconfig found").stderr_has(".kube/config");
}

#[test]
fn an_unreachable_server_is_one_clear_message() {
    let (url, _port) = closed_port();
    let run = Sandbox::new().nodemaint(&format!("status --server {url} --insecure-skip-tls-verify"));
    fails_with(run, &format!("cannot reach the API server at {url}: Connection refused"));
}

#[test]
fn an_expired_token_is_one_clear_message() {
    let cluster = cluster();
    let run = cluster.nodemaint("status").user(&User::expired());
    fails_with(run, "rejected your credentials").never_says(&User::expired().token);
}

#[test]
fn other_mistakes_are_one_clear_message_each() {
    let cluster = cluster();
    let stranger = cluster.client_certificate("stranger", "none").certificate;
    for (flags, message) in [
        ("--context typo", r#"no context named "typo""#),
        ("--user typo", r#"no user named "typo""#),
        ("--kubeconfig typo", "cannot read the kubeconfig typo"),
        ("--as admin", "refused the impersonation"),
        ("--as-group readers", "need a user"),
        ("--client-certificate typo --client-key typo", "typo"),
        ("--tls-server-name elsewhere.test", "not valid for name"),
        (&format!("--certificate-authority {}", stranger.display()), "unknown authority"),
    ] {
        cluster.kubectl(&format!("get nodes {flags}")).run().code(1);
        fails_with(cluster.nodemaint(&format!("status {flags}")), message);
    }
}

#[test]
fn a_failing_credential_plugin_is_named_and_its_output_is_not_repeated() {
    let cluster = cluster();
    for (script, why) in [("echo hunter2; exit 3", "exit status: 3"), ("echo hunter2", "its output is not")] {
        let run = cluster.nodemaint("status").kubeconfig(with_user(&cluster, plugin_user(&cluster, script)));
        fails_with(run, &format!("the credential plugin login failed: {why}")).never_says("hunter2");
    }
    let missing = json!({"exec": {"command": "./no-such-login", "installHint": "Ask your admin"}});
    fails_with(cluster.nodemaint("status").kubeconfig(with_user(&cluster, missing)), "Ask your admin");
}

#[test]
fn nulls_and_empty_values_count_as_missing() {
    let cluster = cluster();
    let script = format!(
        "[ \"${{SETTING-unset}}$1\" = '' ] || exit 1\n{}",
        issue(json!({"token": User::reader().token}))
    );
    let mut user = plugin_user(&cluster, &script.replace("k8s.io/v1", "k8s.io/v1beta1"));
    user["exec"] = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "login", "interactiveMode": "",
        "args": [null], "env": [{"name": "SETTING", "value": null}], "provideClusterInfo": null,
    });
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {}}, {"name": "b", "context": null}],
        "clusters": [{"name": "", "cluster": {"server": cluster.url(), "certificate-authority": cluster.ca_file()}}],
        "users": [
            {"name": null, "user": user},
            {"name": "b", "user": {"auth-provider": {"name": "oidc", "config": null}}},
            {"name": "c", "user": {"auth-provider": {"config": null}, "exec": {"interactiveMode": "sometimes"}}},
        ],
        "extensions": [{"name": "a"}],
    });
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).user, "reader");
}

#[test]
fn the_last_of_two_equal_keys_wins() {
    let cluster = cluster();
    let config = with_user(&cluster, json!({"token": "first"})).to_string();
    let second = format!(r#""first", "token": "{}""#, User::reader().token);
    cluster.sandbox().write("twice", config.replace(r#""first""#, &second));
    assert_eq!(side_by_side(&cluster, "--kubeconfig twice", |run| run).user, "reader");
}

/// What `base64 FILE` prints.
fn wrapped(text: &str) -> String {
    text.as_bytes().chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}

#[test]
fn data_may_be_wrapped_and_hold_blocks_of_no_use() {
    let cluster = cluster();
    let files = cluster.client_certificate("carol", OPERATORS);
    let block = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let read = |file: &Path| std::fs::read_to_string(file).unwrap();
    let both =
        wrapped(&(block("CERTIFICATE REQUEST", "QUJD") + &read(&files.key) + &read(&files.certificate)));
    let bundle =
        wrapped(&(block("CERTIFICATE", "QUJD") + &block("CERTIFICATE", "Q!") + &read(&cluster.ca_file())));
    let mut config = with_user(&cluster, json!({"client-certificate-data": both, "client-key-data": both}));
    config["clusters"][0]["cluster"] = json!({"server": cluster.url(), "certificate-authority-data": bundle});
    assert_eq!(side_by_side(&cluster, "", |run| run.kubeconfig(config.clone())).user, "carol");
}

#[test]
fn a_client_certificate_may_be_x509_version_1() {
    let cluster = cluster();
    let key = rcgen::KeyPair::generate().unwrap();
    let mut der = rcgen::CertificateParams::default().self_signed(&key).unwrap().der().to_vec();
    let version_3 = [0xa0, 3, 2, 1, 2];
    let at = memchr::memmem::find(&der, &version_3).unwrap();
    der[at + 4] = 0;
    cluster.sandbox().write("v1.crt", pem::encode(&pem::Pem::new("CERTIFICATE", der)));
    cluster.sandbox().write("v1.key", key.serialize_pem());
    // The handshake uses the certificate. The cluster's authority has not signed it, so the token logs in.
    let flags = "--client-certificate v1.crt --client-key v1.key";
    assert_eq!(side_by_side(&cluster, flags, |run| run).user, "operator");
    assert_eq!(side_by_side(&cluster, "--client-key v1.key", |run| run).user, "operator");
}

#[test]
fn a_client_key_that_cannot_work_is_one_clear_message() {
    let cluster = cluster();
    let carol = cluster.client_certificate("carol", OPERATORS).certificate;
    // SEC 1: version 1, a secret of 66 bytes, and the curve's OID.
    let p521 =
        [&[0x30, 0x50, 2, 1, 1, 4, 66][..], &[1; 66], &[0xa0, 7, 6, 5, 0x2b, 0x81, 4, 0, 0x23]].concat();
    for (key, message) in [
        (pem::encode(&pem::Pem::new("EC PRIVATE KEY", p521)), "P-256, P-384 or Ed25519"),
        (rcgen::KeyPair::generate().unwrap().serialize_pem(), "does not belong to the client certificate"),
        ("hunter2".to_owned(), "holds no PEM private key"),
    ] {
        cluster.sandbox().write("key", key);
        let run =
            cluster.nodemaint(&format!("status --client-certificate {} --client-key key", carol.display()));
        fails_with(run, message).never_says("hunter2");
    }
}

#[test]
fn a_name_to_impersonate_need_not_be_ascii() {
    let request =
        side_by_side(&cluster(), "--user admin --as zoë --as-group readers --as-group équipe", |run| run);
    assert_eq!((&*request.as_user, &*request.as_groups[1]), ("zoë", "équipe"));
}

#[test]
fn a_credential_that_never_expires_is_asked_for_once() {
    let cluster = cluster();
    for never in ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"] {
        cluster.sandbox().write("runs", "");
        let credential = issue(json!({"token": User::reader().token, "expirationTimestamp": never}));
        let config = with_user(&cluster, plugin_user(&cluster, &format!("echo run >> runs\n{credential}")));
        side_by_side(&cluster, "", |run| run.kubeconfig(config.clone()));
        assert_eq!(cluster.sandbox().read("runs"), "run\nrun\n", "one run for each tool");
    }
}

#[test]
fn kuberc_says_which_credential_plugins_may_run() {
    let cluster = cluster();
    let script = format!("echo \"$0\" > ran\n{}", issue(json!({"token": User::reader().token})));
    let config = with_user(&cluster, plugin_user(&cluster, &script));
    let status = |flags: &str| cluster.nodemaint(&format!("status {flags}")).kubeconfig(config.clone());
    let allow = |entry: Value| {
        let kuberc = json!({"credentialPluginPolicy": "Allowlist", "credentialPluginAllowlist": [entry]});
        cluster.sandbox().write("list", kuberc.to_string());
    };
    let denied = r#"does not allow the credential plugin "login""#;
    cluster.sandbox().write("ran", "");
    cluster.sandbox().write(".kube/kuberc", "credentialPluginPolicy: DenyAll");
    fails_with(status(""), denied);
    allow(json!({"command": "/elsewhere/login"}));
    fails_with(status("--kuberc list"), denied);
    assert_eq!(cluster.sandbox().read("ran"), "");

    status("").env("KUBERC", "off").run().success();
    allow(json!({"command": cluster.sandbox().read("ran").trim()}));
    status("--kuberc list").run().success();
    allow(json!({"name": "login"}));
    status("").env("KUBERC", "list").run().success();
}
