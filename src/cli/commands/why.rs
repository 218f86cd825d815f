//! `why`: every claim on a node or a pool with its evidence, and the next command.

use anyhow::Result;
use jiff::Timestamp;

use super::doctor;
use crate::cli::arguments::Nodes;
use crate::cli::cells::claims_table;
use crate::cli::failure::{Exit, Failure};
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::Stream;
use crate::cluster::Cluster;
use crate::report::Explanation;
use crate::rules::enforcement::{DEFAULT_PROGRAMS, Enforcement, Stamps, counts_as_a_program};
use crate::snapshot::View;
use crate::transition::Stop;
use crate::words::{age, join};

pub(super) const HELP: &str = "\
Show who holds a node or a pool, why, and what to do next

Examples:
  # Who wants this node cordoned?
  kubectl nodemaint why gpu-07

  # Who paused this pool?
  kubectl nodemaint why mcp/worker

  # The same question, of a support bundle
  kubectl nodemaint why gpu-07 -f must-gather.tar.gz";

const PODS_SHOWN: usize = 5;
const PINNED_PODS_SHOWN: usize = 10;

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
            let subjects = targets.resolve(view)?.into_iter();
            Ok(subjects.map(|subject| Explanation::of(subject, &session.shell, view)).collect())
        };
        let mut reader = session.reader().await?;
        let mut answer = ask_and_recheck(&mut reader, explain, |items| Explanation::doubtful(items)).await?;
        if let Some(cluster) = session.source().await?.cluster() {
            prove_the_enforcement(&mut answer.value, cluster).await;
        }
        session.list(answer.value, &answer.gaps, |items| {
            for (at, item) in items.iter().enumerate() {
                let out = session.terminal.out();
                print(item, answer.now, session.is_wide(), if at > 0 { out.blank() } else { out });
            }
        })
    }
}

/// A server may ignore a policy without a word. One dry run stands for all the subjects.
async fn prove_the_enforcement(items: &mut [Explanation], cluster: &Cluster) {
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

fn print_list(heading: &str, items: &[String], out: Stream) {
    if !items.is_empty() {
        out.blank().line(heading);
        items.iter().for_each(|item| out.quoting(&format!("  {item}")));
    }
}

/// The pinned pods come first, so a cut list loses those last.
fn pods_table(item: &Explanation, shows_all: bool) -> Table {
    let mut table = Table::new([Plain("NAMESPACE"), Plain("POD LEFT"), Prose("KEPT BY")]);
    let pinned = item.pods.iter().filter(|pod| pod.kept_by.is_some()).count();
    let shown = if shows_all { item.pods.len() } else { pinned.clamp(PODS_SHOWN, PINNED_PODS_SHOWN) };
    for pod in item.pods.iter().take(shown) {
        table.row(&[&pod.namespace, &pod.name, &pod.kept_by.as_deref().unwrap_or("nothing seen")]);
    }
    if item.pods.len() > shown {
        table.row(&[&" ", &format!("{} more", item.pods.len() - shown), &"-o wide lists them all"]);
    }
    table
}

fn policy_lines(item: &Explanation) -> impl Iterator<Item = String> {
    let Stamps { cordoned_by, uncordoned_by, kept_from } = &item.stamps;
    let enforcement = item.enforcement.and_then(|enforcement| match enforcement {
        Enforcement::Off => None,
        Enforcement::People if item.policy_is_outdated => Some("The hold is enforced against people."),
        Enforcement::People => Some("The hold is enforced against people. A program can still lift it."),
        Enforcement::Everyone => Some("The hold is enforced against people and programs."),
    });
    let lines = [
        cordoned_by.as_ref().map(|user| format!("It was cordoned by the user {user}.")),
        uncordoned_by.as_ref().map(|user| format!("It was last uncordoned by the user {user}.")),
        kept_from.as_ref().map(|user| format!("The policy kept the cordon on when {user} tried to lift it.")),
        enforcement.map(str::to_owned),
    ];
    lines.into_iter().flatten()
}

fn print(item: &Explanation, now: Timestamp, shows_all: bool, out: Stream) {
    out.line(&item.summary);
    let claims = &item.subject.claims;
    if !claims.is_empty() {
        out.blank().table(&claims_table(claims));
    }

    let mut lines: Vec<String> = claims
        .iter()
        .filter_map(|claim| Some(format!("{} waits for {}.", claim.id, claim.waits_for.as_ref()?)))
        .collect();
    for route in &item.routes {
        let ahead = match route.ahead.is_empty() {
            true => String::new(),
            false => format!(" Its next states: {}.", join(&route.ahead)),
        };
        lines.push(format!("The {} is in {}.{ahead}", route.driver.title(), route.state));
        lines.push(match &route.blocked_by {
            Some(what) => format!("It waits because {what}."),
            None => "Nothing blocks its next step.".to_owned(),
        });
    }
    lines.extend(
        item.leftovers.iter().map(|leftover| format!("A marker is left over. reset would {leftover}.")),
    );
    lines.extend(
        item.skips
            .iter()
            .map(|skip| format!("Its upgrade is skipped by {}: {}.", skip.holder, skip.terms(now))),
    );
    lines.extend(item.rollouts.iter().map(|rollout| rollout.sentence(now)));
    lines.extend(policy_lines(item));
    out.paragraph(&lines);
    let about_the_policy = match item.enforcement {
        _ if item.policy_is_outdated => Some((
            "The installed policy is of an older release, and can strand a cordon. Apply it again",
            "kubectl nodemaint policy | kubectl apply -f -",
        )),
        Some(Enforcement::Off) => {
            Some(("Holds are not enforced here; see", "kubectl nodemaint policy --help"))
        }
        _ => None,
    };
    if let Some((words, command)) = about_the_policy {
        (if lines.is_empty() { out.blank() } else { out }).ending_in(words, command);
    }
    print_list("It may not be fit for work:", &item.cautions, out);
    print_list("Other conditions:", &item.conditions, out);
    print_list("Taints:", &item.taints, out);
    if !item.pods.is_empty() {
        out.blank().table(&pods_table(item, shows_all));
    }
    if !item.findings.is_empty() {
        out.blank().table(&doctor::table(&item.findings, shows_all));
    }

    let mut timeline = Table::new([Plain("AGO"), Prose("WHAT"), Plain("SOURCE")]);
    for moment in &item.timeline {
        let ago = format!("{}{}", if moment.exact { "" } else { ">=" }, age(now, moment.time));
        timeline.row(&[&ago, &moment.what, &moment.source]);
    }
    if !item.timeline.is_empty() {
        out.blank().table(&timeline);
    }
    if !(item.checked.is_empty() && item.caveats.is_empty() && item.next.is_empty()) {
        out.blank();
    }
    if !item.checked.is_empty() {
        out.line(&format!("Checked, no claim: {}.", join(&item.checked)));
    }
    item.caveats.iter().for_each(|caveat| out.quoting(caveat));
    out.steps(&item.next);
}
