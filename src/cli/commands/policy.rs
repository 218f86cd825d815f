//! `policy`: prints the admission policies that enforce holds.

use anyhow::Result;

use crate::cli::document::Format;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::plan::{Hint, Verb};
use crate::rules::enforcement::{DEFAULT_PROGRAMS, Support, counts_as_a_program};
use crate::snapshot::Kind;
use crate::transition::{Caller, Report};

pub(super) const HELP: &str = "\
Print admission policies that keep others from lifting a hold

Nothing runs in the cluster, and this command changes nothing. From Kubernetes 1.30, a person's
uncordon of a held node is refused. With MutatingAdmissionPolicy, a program's has no effect either.
The first lines of the output say what is enforced on your server.

Examples:
  # Turn enforcement on, and off again
  kubectl nodemaint policy | kubectl apply -f -
  kubectl nodemaint policy | kubectl delete -f -

  # For a Git repository, with no cluster at hand
  kubectl nodemaint policy --server-version 1.36 > nodemaint-policy.yaml";

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Print for this release of Kubernetes, such as 1.33, and ask no cluster
    #[arg(long, value_name = "VERSION", value_parser = minor_version)]
    server_version: Option<u32>,
    /// The user names of programs, which are never refused
    #[arg(long, value_name = "REGEX", default_value = DEFAULT_PROGRAMS, value_parser = pattern)]
    programs: String,
}

/// Takes what `kubectl version` prints too, such as `v1.33.4-eks-1`.
fn minor_version(text: &str) -> Result<u32, &'static str> {
    let minor = text.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split('.').next());
    minor.and_then(|minor| minor.parse().ok()).ok_or("expected a version of Kubernetes, such as 1.33")
}

/// The server would accept a broken pattern, and then ignore the whole policy.
fn pattern(text: &str) -> Result<String, String> {
    if text.is_empty() {
        return Err("an empty pattern would make every user a program".to_owned());
    }
    match regex_syntax::ast::parse::Parser::new().parse(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(error) => Err(format!("this is no regular expression: {}", error.kind())),
    }
}

async fn ask_the_server(session: &Session) -> Result<Option<Support>> {
    let Some(cluster) = session.source().await?.cluster() else {
        return Err(
            Failure::usage("a dump does not show what its server offers; give --server-version").into()
        );
    };
    let validating = cluster.served_version(Kind::ValidatingPolicy).await?;
    let mutating = cluster.served_version(Kind::MutatingPolicy).await?;
    Ok(Support::served(validating.as_deref(), mutating.as_deref()))
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        if !matches!(session.format, Format::Table | Format::Yaml) {
            return Err(Failure::usage("policy prints only YAML; leave out -o").into());
        }
        let support = match self.server_version {
            Some(minor) => Support::of_release(minor),
            None => ask_the_server(session).await?,
        };
        let Some(support) = support else {
            let report = Report::new("holds cannot be enforced here: that needs Kubernetes 1.30 or later");
            let hint = Hint::ours(Verb::Doctor).to("to find a hold that has been lifted");
            return Err(Failure::error(report.hint(hint)).into());
        };
        if self.server_version.is_none()
            && let Caller { user, .. } = session.caller(None).await?
            && counts_as_a_program(&user, &self.programs)
        {
            session.terminal.warn(&format!(
                "you are {user}, which counts as a program, so your uncordon is never refused; --programs says who counts"
            ));
        }
        session.terminal.out().raw(&support.manifest(&self.programs));
        Ok(Exit::Done)
    }
}
