//! kubectl's flags that say how to connect. As there, an empty text counts as not given.

use std::time::Duration;

use clap::{Arg, ArgAction};
use jiff::SignedDuration;
use secrecy::SecretString;

#[derive(clap::Args, Clone, Default)]
#[command(args_override_self = true)]
pub(crate) struct ConnectOptions {
    /// Path to the kubeconfig file
    #[arg(long, value_name = "FILE", connection = ())]
    pub kubeconfig: Option<String>,
    /// Kubeconfig context to use
    #[arg(long, value_name = "NAME", connection = ())]
    pub context: Option<String>,
    /// Namespace of a NodeMaintenance
    #[arg(short, long, value_name = "NAME", connection = ())]
    pub namespace: Option<String>,
    /// Kubeconfig cluster to use
    #[arg(long, value_name = "NAME", connection = ())]
    pub cluster: Option<String>,
    /// Kubeconfig user to use
    #[arg(long, value_name = "NAME", connection = ())]
    pub user: Option<String>,
    /// Address of the API server
    #[arg(short, long, value_name = "URL", connection = ())]
    pub server: Option<String>,
    /// Name to expect in the server's certificate
    #[arg(long, value_name = "NAME", connection = ())]
    pub tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, switch = (), connection = ())]
    pub insecure_skip_tls_verify: Option<bool>,
    /// Certificates to check the server's against
    #[arg(long, value_name = "FILE", connection = ())]
    pub certificate_authority: Option<String>,
    /// Client certificate for TLS
    #[arg(long, value_name = "FILE", connection = ())]
    pub client_certificate: Option<String>,
    /// Key of the client certificate
    #[arg(long, value_name = "FILE", connection = ())]
    pub client_key: Option<String>,
    /// Bearer token
    #[arg(long, allow_hyphen_values = true, connection = ())]
    pub token: Option<SecretString>,
    /// User name for basic authentication
    #[arg(long, value_name = "NAME", connection = ())]
    pub username: Option<String>,
    /// Password for basic authentication
    #[arg(long, allow_hyphen_values = true, connection = ())]
    pub password: Option<SecretString>,
    /// User or service account to impersonate
    #[arg(long = "as", value_name = "USER", connection = ())]
    pub as_user: Option<String>,
    /// UID to impersonate
    #[arg(long, value_name = "UID", connection = ())]
    pub as_uid: Option<String>,
    /// Group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", connection = ())]
    pub as_group: Vec<String>,
    /// Extra attribute to impersonate; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, connection = ())]
    pub as_user_extra: Vec<(String, String)>,
    /// Time limit of one request, such as 10s or 2m; 0 is none [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = timeout, connection = ())]
    pub request_timeout: Option<Duration>,
    /// Do not ask the server to compress its answers
    #[arg(long, switch = (), connection = ())]
    pub disable_compression: Option<bool>,
    /// Fail at the end if the server sent a warning
    #[arg(long, switch = (), connection = ())]
    pub warnings_as_errors: Option<bool>,
    /// kubectl's preferences file, for its credentialPluginPolicy
    #[arg(long, value_name = "FILE", connection = ())]
    pub kuberc: Option<String>,
    #[arg(skip)]
    pub log_requests: bool,
    /// Other clusters are read too, and their answers wait for this one's.
    #[arg(skip)]
    pub is_one_of_many: bool,
}

/// Settings that the attributes above share.
trait ConnectionArg {
    /// Every command takes it, and `options` lists it.
    fn connection(self, _: ()) -> Self;
    /// A boolean as kubectl takes it: `--flag`, `--flag=true` or `--flag=false`.
    fn switch(self, _: ()) -> Self;
}

impl ConnectionArg for Arg {
    fn connection(self, (): ()) -> Self {
        self.global(true).help_heading("Connection options")
    }

    fn switch(self, (): ()) -> Self {
        self.action(ArgAction::Set)
            .value_parser(clap::builder::BoolishValueParser::new())
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || Duration::try_from(text.parse::<SignedDuration>().ok()?).ok();
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(with_unit).ok_or("expected seconds, or a duration such as 500ms, 10s or 2m")
}

#[test]
fn a_timeout_is_written_as_for_kubectl() {
    for (text, millis) in [("0", 0), ("7", 7000), ("500ms", 500), ("1m30s", 90_000), ("1.5s", 1500)] {
        assert_eq!(timeout(text), Ok(Duration::from_millis(millis)));
    }
    assert!(timeout("-1s").is_err() && timeout("soon").is_err());
}
