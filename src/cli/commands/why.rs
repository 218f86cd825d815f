//! `why`: who holds a node or a pool, the evidence, and the next command.

mod notes;
mod screen;
mod wide;

use anyhow::Result;

use crate::cli::arguments::Nodes;
use crate::cli::failure::{Exit, Failure};
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::cluster::Cluster;
use crate::report::WhyItem;
use crate::rules::enforcement::{DEFAULT_PROGRAMS, Enforcement, counts_as_a_program};
use crate::snapshot::View;
use crate::transition::Stop;

pub(super) const HELP: &str = "\
Show who holds a node or a pool, why, and what to do next

Examples:
  # Who wants this node cordoned?
  kubectl nodemaint why gpu-07

  # With every fact, its pods and its history
  kubectl nodemaint why gpu-07 -o wide

  # Who paused this pool?
  kubectl nodemaint why mcp/worker

  # The same question, of a support bundle
  kubectl nodemaint why gpu-07 -f must-gather.tar.gz";

#[derive(clap::Args)]
#[command(mut_arg("names", |arg| arg.help("Nodes, as NAME or node/NAME, and pools, as mcp/NAME")))]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.given().ok_or_else(|| {
            Failure::usage("why needs a node or mcp/POOL; kubectl nodemaint status lists them")
        })?;
        let explain = |view: &View| -> Result<Vec<_>, Stop> {
            Ok(WhyItem::all(&targets.resolve(view)?, &session.shell, view))
        };
        let mut reader = session.reader().await?;
        let mut answer = ask_and_recheck(&mut reader, explain, |items| WhyItem::doubtful(items)).await?;
        if let Some(cluster) = session.source().await?.cluster() {
            prove_the_enforcement(&mut answer.value, cluster).await;
        }
        session.list(answer.value, &answer.gaps, |items| {
            for (at, item) in items.iter().enumerate() {
                if at > 0 {
                    session.terminal.out().blank();
                }
                if session.is_wide() {
                    wide::print(item, answer.now, session.terminal.out());
                } else {
                    screen::print(item, answer.now, &session.terminal);
                }
            }
        })
    }
}

/// A server may ignore a policy without a word. One dry run stands for all the subjects.
async fn prove_the_enforcement(items: &mut [WhyItem], cluster: &Cluster) {
    let Some(item) = items.iter().filter(|item| item.is_kept_on()).max_by_key(|item| item.enforcement) else {
        return;
    };
    let Ok(user) = cluster.user().await else { return };
    let is_a_program = counts_as_a_program(&user, DEFAULT_PROGRAMS);
    if (!is_a_program || item.enforcement == Some(Enforcement::Everyone))
        && cluster.would_lift(&item.subject.reference).await
    {
        items.iter_mut().for_each(|item| item.disprove_the_enforcement(is_a_program));
    }
}
