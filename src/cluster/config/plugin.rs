//! Runs an exec credential plugin.
//!
//! kube can do this too, but it runs the plugin three times for one client, so a person would log in
//! three times, and its errors quote the plugin's output, which may be a credential.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::yaml;
use crate::cluster::ClusterError;

/// Long enough for a login in a browser.
const PATIENCE: Duration = Duration::from_secs(300);

/// There is one terminal and one person, however many clusters need a credential.
static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Deserialize)]
struct Output {
    status: Issued,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Issued {
    pub token: String,
    /// PEM, as is the key.
    pub client_certificate_data: String,
    pub client_key_data: String,
    expiration_timestamp: String,
}

impl Issued {
    /// Plugins say "never" with Go's zero time, the year 1, or with a time too late for a `Timestamp`.
    pub fn expiry(&self) -> Option<Timestamp> {
        const ZERO_TIME: i64 = -62_135_596_800;
        self.expiration_timestamp.parse().ok().filter(|time: &Timestamp| time.as_second() != ZERO_TIME)
    }
}

pub(super) async fn run(exec: &ExecConfig) -> Result<Issued, ClusterError> {
    let Some(program) = &exec.command else {
        return Err(ClusterError::BadSettings("the user's exec section has no command".to_owned()));
    };
    let error = |why: &str, install_hint| ClusterError::Plugin {
        command: program.clone(),
        why: why.to_owned(),
        install_hint,
    };
    let failed = |why: &str| error(why, None);
    let interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(failed("it needs a terminal, and standard input is not one"));
    }

    let mut request = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = (exec.env.iter().flatten())
        .filter_map(|entry| Some((entry.get("name")?, entry.get("value").map_or("", String::as_str))));
    let _turn = ONE_AT_A_TIME.lock().await;
    let child = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                let general = || format!("install {program}, or add its folder to PATH");
                error("it is not installed", Some(exec.install_hint.clone().unwrap_or_else(general)))
            }
            _ => failed(&cause.to_string()),
        })?;
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output())
        .await
        .map_err(|_| failed(&format!("it did not finish within {PATIENCE:?}")))?
        .map_err(|cause| failed(&cause.to_string()))?;
    if !output.status.success() {
        return Err(failed(&output.status.to_string()));
    }

    let parsed = yaml::documents(&output.stdout).unwrap_or_default().into_iter().next();
    let Output { status: issued } = parsed.ok_or_else(|| failed("its output is not an ExecCredential"))?;
    if issued.token.is_empty() && issued.client_certificate_data.is_empty() {
        return Err(failed("it returned neither a token nor a certificate"));
    }
    Ok(issued)
}
