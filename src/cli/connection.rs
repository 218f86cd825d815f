//! kubectl's connection flags, which a plugin has to parse for itself.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction};
use jiff::SignedDuration;

use crate::cluster::{ConnectOptions, without_userinfo};

#[derive(clap::Args, Clone, Default)]
#[command(args_override_self = true)]
pub(crate) struct ConnectionFlags {
    /// Path to the kubeconfig file
    #[arg(long, value_name = "FILE", common = true)]
    kubeconfig: Option<String>,
    /// Kubeconfig context to use
    #[arg(long, value_name = "NAME", common = true)]
    context: Option<String>,
    /// Namespace of a NodeMaintenance
    #[arg(short, long, value_name = "NAME", common = true)]
    namespace: Option<String>,
    /// Kubeconfig cluster to use
    #[arg(long, value_name = "NAME", common = false)]
    cluster: Option<String>,
    /// Kubeconfig user to use
    #[arg(long, value_name = "NAME", common = false)]
    user: Option<String>,
    /// Address of the API server
    #[arg(short, long, value_name = "URL", common = false)]
    server: Option<String>,
    /// Name to expect in the server's certificate
    #[arg(long, value_name = "NAME", common = false)]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, switch = (), common = false)]
    insecure_skip_tls_verify: Option<bool>,
    /// Certificates to check the server's against
    #[arg(long, value_name = "FILE", common = false)]
    certificate_authority: Option<String>,
    /// Client certificate for TLS
    #[arg(long, value_name = "FILE", common = false)]
    client_certificate: Option<String>,
    /// Key of the client certificate
    #[arg(long, value_name = "FILE", common = false)]
    client_key: Option<String>,
    /// Bearer token
    #[arg(long, allow_hyphen_values = true, common = false)]
    token: Option<String>,
    /// User name for basic authentication
    #[arg(long, value_name = "NAME", common = false)]
    username: Option<String>,
    /// Password for basic authentication
    #[arg(long, allow_hyphen_values = true, common = false)]
    password: Option<String>,
    /// User or service account to impersonate
    #[arg(long = "as", value_name = "USER", common = false)]
    as_user: Option<String>,
    /// UID to impersonate
    #[arg(long, value_name = "UID", common = false)]
    as_uid: Option<String>,
    /// Group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", common = false)]
    as_group: Vec<String>,
    /// Extra attribute to impersonate; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, common = false)]
    as_user_extra: Vec<(String, String)>,
    /// Time limit of one request, such as 10s or 2m; 0 is none [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = timeout, common = false)]
    request_timeout: Option<Duration>,
    /// Do not ask the server to compress its answers
    #[arg(long, switch = (), common = false)]
    disable_compression: Option<bool>,
    /// Fail at the end if the server sent a warning
    #[arg(long, switch = (), common = false)]
    warnings_as_errors: Option<bool>,
    /// Log each request to stderr, at any level above 0
    #[arg(short = 'v', long = "v", value_name = "LEVEL", num_args = 0..=1, default_missing_value = "6")]
    #[arg(value_parser = level, common = true)]
    verbosity: Option<u32>,

    // These mean nothing here, but an alias or a script may pass them to every kubectl command.
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true, switch = ())]
    match_server_version: Option<bool>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile_output: Option<String>,
    #[arg(long, global = true, hide = true)]
    vmodule: Option<String>,
    #[arg(long, global = true, hide = true)]
    log_flush_frequency: Option<String>,
}

/// Settings that the attributes above share.
trait ConnectionArg {
    /// A connection option; `-h` shows only the common ones.
    fn common(self, common: bool) -> Self;
    /// A boolean as kubectl takes it: `--flag`, `--flag=true` or `--flag=false`.
    fn switch(self, _: ()) -> Self;
}

impl ConnectionArg for Arg {
    fn common(self, common: bool) -> Self {
        self.global(true).help_heading("Connection options").hide_short_help(!common)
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

impl ConnectionFlags {
    pub fn options(&self) -> ConnectOptions {
        let flags = self.clone();
        ConnectOptions {
            kubeconfig: flags.kubeconfig.map(PathBuf::from),
            context: flags.context,
            cluster: flags.cluster,
            user: flags.user,
            namespace: flags.namespace,
            server: flags.server,
            tls_server_name: flags.tls_server_name,
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify == Some(true),
            certificate_authority: flags.certificate_authority,
            client_certificate: flags.client_certificate,
            client_key: flags.client_key,
            token: flags.token.map(Into::into),
            username: flags.username,
            password: flags.password.map(Into::into),
            as_user: flags.as_user,
            as_uid: flags.as_uid,
            as_groups: flags.as_group,
            as_user_extra: flags.as_user_extra,
            request_timeout: flags.request_timeout,
            disable_compression: flags.disable_compression == Some(true),
            log_requests: flags.verbosity.is_some_and(|level| level > 0),
            warnings_as_errors: flags.warnings_as_errors == Some(true),
        }
    }

    /// The given flags that choose cluster and identity, for a command that we print. Never a credential.
    pub fn repeatable_words(&self) -> Vec<String> {
        let single = [
            ("--kubeconfig", &self.kubeconfig),
            ("--context", &self.context),
            ("--cluster", &self.cluster),
            ("--user", &self.user),
            ("--server", &self.server.as_deref().map(without_userinfo)),
            ("--tls-server-name", &self.tls_server_name),
            ("--certificate-authority", &self.certificate_authority),
            ("--client-certificate", &self.client_certificate),
            ("--client-key", &self.client_key),
            ("--as", &self.as_user),
            ("--as-uid", &self.as_uid),
        ];
        let pairs = (single.into_iter().filter_map(|(flag, value)| Some((flag, value.clone()?))))
            .chain(self.as_group.iter().map(|group| ("--as-group", group.clone())))
            .chain(
                self.as_user_extra.iter().map(|(key, value)| ("--as-user-extra", format!("{key}={value}"))),
            );
        let insecure = (self.insecure_skip_tls_verify == Some(true)).then_some("--insecure-skip-tls-verify");
        pairs.flat_map(|(flag, value)| [flag.to_owned(), value]).chain(insecure.map(str::to_owned)).collect()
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

fn level(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "expected a number; write -v=6, or put -v last")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        connection: ConnectionFlags,
    }

    fn parse(line: &str) -> Result<ConnectionFlags, clap::Error> {
        Command::try_parse_from(["test"].into_iter().chain(line.split(' '))).map(|parsed| parsed.connection)
    }

    #[test]
    fn repeated_flags_carry_no_credential() {
        let line = "--context a --context b --token secret --username u --password secret \
            -s https://u:secret@example.test --as-group x --as-group y -n ns -v --insecure-skip-tls-verify";
        assert_eq!(
            parse(line).unwrap().repeatable_words().join(" "),
            "--context b --server https://example.test --as-group x --as-group y --insecure-skip-tls-verify"
        );
    }

    #[test]
    fn values_are_written_as_for_kubectl() {
        for line in ["-v", "-v6", "-v=6", "-v 6", "--v=6"] {
            assert!(parse(line).unwrap().options().log_requests, "{line}");
        }
        assert!(!parse("-v=0").unwrap().options().log_requests);
        assert!(!parse("--insecure-skip-tls-verify=false").unwrap().options().insecure_skip_tls_verify);
        for (text, millis) in [("0", 0), ("7", 7000), ("500ms", 500), ("1m30s", 90_000), ("1.5s", 1500)] {
            assert_eq!(timeout(text), Ok(Duration::from_millis(millis)));
        }
        assert!(timeout("-1s").is_err() && timeout("soon").is_err());
    }

    #[test]
    fn flags_that_only_kubectl_needs_are_accepted() {
        let line = "--cache-dir c --match-server-version --kuberc k --profile none --profile-output p \
            --vmodule a=1 --log-flush-frequency 5s";
        assert!(parse(line).unwrap().repeatable_words().is_empty());
    }
}
