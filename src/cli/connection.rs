//! kubectl's connection flags, which a plugin has to parse for itself.

use crate::cluster::{ConnectOptions, without_userinfo};

#[derive(clap::Args, Clone, Default)]
#[command(args_override_self = true)]
pub(crate) struct ConnectionFlags {
    #[command(flatten)]
    options: ConnectOptions,
    /// Log each request to stderr, at any level above 0
    #[arg(short = 'v', long = "v", value_name = "LEVEL", num_args = 0..=1, default_missing_value = "6")]
    #[arg(value_parser = level, global = true, help_heading = "Connection options")]
    verbosity: Option<u32>,

    // These mean nothing here, but an alias or a script may pass them to every kubectl command.
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true)]
    match_server_version: Option<Option<String>>,
    #[arg(long, global = true, hide = true)]
    profile: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile_output: Option<String>,
    #[arg(long, global = true, hide = true)]
    vmodule: Option<String>,
    #[arg(long, global = true, hide = true)]
    log_flush_frequency: Option<String>,
}

impl ConnectionFlags {
    pub fn options(&self) -> ConnectOptions {
        ConnectOptions { log_requests: self.verbosity.is_some_and(|level| level > 0), ..self.options.clone() }
    }

    pub fn of_context(&self, name: &str) -> Self {
        let options =
            ConnectOptions { context: Some(name.to_owned()), is_one_of_many: true, ..self.options.clone() };
        ConnectionFlags { options, ..self.clone() }
    }

    /// The first given flag that rules out several contexts: it names one cluster, or is a credential for one.
    pub fn flag_for_one_cluster(&self) -> Option<&'static str> {
        let given = &self.options;
        let flags = [
            ("--context", given.context.as_ref().is_some_and(|name| !name.is_empty())),
            ("--cluster", given.cluster.is_some()),
            ("--server", given.server.is_some()),
            ("--user", given.user.is_some()),
            ("--token", given.token.is_some()),
            ("--username", given.username.is_some()),
            ("--password", given.password.is_some()),
            ("--client-certificate", given.client_certificate.is_some()),
            ("--client-key", given.client_key.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// The given flags that choose cluster and identity, for a command that we print. Never a credential.
    pub fn repeatable_words(&self) -> Vec<String> {
        let given = &self.options;
        let single = [
            ("--kubeconfig", &given.kubeconfig),
            ("--context", &given.context),
            ("--cluster", &given.cluster),
            ("--user", &given.user),
            ("--server", &given.server.as_deref().map(without_userinfo)),
            ("--tls-server-name", &given.tls_server_name),
            ("--certificate-authority", &given.certificate_authority),
            ("--client-certificate", &given.client_certificate),
            ("--client-key", &given.client_key),
            ("--as", &given.as_user),
            ("--as-uid", &given.as_uid),
        ];
        let pairs = (single.into_iter().filter_map(|(flag, value)| Some((flag, value.clone()?))))
            .chain(given.as_group.iter().map(|group| ("--as-group", group.clone())))
            .chain(
                given.as_user_extra.iter().map(|(key, value)| ("--as-user-extra", format!("{key}={value}"))),
            );
        let insecure = (given.insecure_skip_tls_verify == Some(true)).then_some("--insecure-skip-tls-verify");
        pairs.flat_map(|(flag, value)| [flag.to_owned(), value]).chain(insecure.map(str::to_owned)).collect()
    }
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
        assert_eq!(
            parse("--insecure-skip-tls-verify=false").unwrap().options.insecure_skip_tls_verify,
            Some(false)
        );
    }

    #[test]
    fn flags_that_only_kubectl_needs_are_accepted() {
        let line = "--cache-dir c --match-server-version --kuberc k --profile none --profile-output p \
            --vmodule a=1 --log-flush-frequency 5s";
        assert!(parse(line).unwrap().repeatable_words().is_empty());
    }
}
