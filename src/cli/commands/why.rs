//! `why`: every claim on a node or a pool with its evidence, and the next command.

use anyhow::Result;
use jiff::Timestamp;

use super::doctor;
use crate::claim::Moment;
use crate::cli::arguments::Nodes;
use crate::cli::cells::claims_table;
use crate::cli::failure::{Exit, Failure};
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::Stream;
use crate::cluster::Cluster;
use crate::diagnose::{Verdict, Via};
use crate::report::{Explanation, RelatedItem};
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

const RELATED_SHOWN: usize = 6;
const PODS_SHOWN: usize = 5;
const BLOCKED_PODS_SHOWN: usize = 10;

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
            Ok(Explanation::all(&targets.resolve(view)?, &session.shell, view))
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

/// The blocked pods come first, so a cut list loses those last.
fn pods_table(item: &Explanation, shows_all: bool) -> Table {
    let mut table = Table::new([Plain("NAMESPACE"), Plain("POD LEFT"), Prose("KEPT BY")]);
    let blocked = item.pods.iter().filter(|pod| pod.kept_by.is_some()).count();
    let shown = if shows_all { item.pods.len() } else { blocked.clamp(PODS_SHOWN, BLOCKED_PODS_SHOWN) };
    let has_a_webhook = item.related.iter().any(|one| one.via == Via::Webhook);
    let otherwise = if has_a_webhook { "perhaps a webhook" } else { "nothing seen" };
    for pod in item.pods.iter().take(shown) {
        let reasons: Vec<&str> =
            pod.kept_by.iter().chain(&pod.refused_by_default).map(String::as_str).collect();
        let kept_by = if reasons.is_empty() { otherwise.to_owned() } else { reasons.join("; ") };
        table.row(&[&pod.namespace, &pod.name, &kept_by]);
    }
    if item.pods.len() > shown {
        table.row(&[&" ", &format!("{} more", item.pods.len() - shown), &"-o wide lists them all"]);
    }
    table
}

fn related_table(item: &Explanation, now: Timestamp, shows_all: bool) -> Option<Table> {
    let mut table = Table::new([Plain("OBJECT"), Prose("SAYS"), Plain("FOR")]);
    let shown = item.related.iter().filter(|one| shows_all || one.is_telling);
    let mut shown: Vec<_> = shown.take(if shows_all { usize::MAX } else { RELATED_SHOWN }).collect();
    let place = |one: &RelatedItem| item.related.iter().position(|other| other.object == one.object);
    shown.sort_by_key(|one| place(one));
    for (at, one) in shown.iter().enumerate() {
        let is_first = at == 0 || shown[at - 1].object != one.object;
        let event = one
            .events
            .map(|times| if times > 1 { format!("Event, {times} times") } else { "Event".to_owned() });
        let name =
            one.namespace.as_ref().map_or(one.object.clone(), |space| format!("{} ({space})", one.object));
        let (object, says) = match (is_first, event) {
            (true, Some(event)) => (name, format!("{event}: {}", one.says)),
            (true, None) => (name, one.says.clone()),
            (false, event) => (format!("  {}", event.unwrap_or_default()), one.says.clone()),
        };
        table.row(&[&object, &says, &one.since.map_or(" ".to_owned(), |since| age(now, since))]);
    }
    (!shown.is_empty()).then_some(table)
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

    if let Some(table) = related_table(item, now, shows_all) {
        out.blank().table(&table);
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
        let versions =
            route.versions.clause("it").map(|clause| format!(", which {clause},")).unwrap_or_default();
        lines.push(format!("The {}{versions} is in {}.{ahead}", route.driver.title(), route.state));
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
            "The installed policy is of an older release, and protects holds less well. Apply it again",
            "kubectl nodemaint policy | kubectl apply -f -",
        )),
        Some(Enforcement::Off) if shows_all || item.is_threatened() => {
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
    // What came long before the cordon is history.
    let began = item.subject.since.unwrap_or(now).min(now);
    let is_shown = |moment: &&Moment| shows_all || began.duration_since(moment.time).as_hours() < 24;
    let moments: Vec<_> = item.timeline.iter().filter(is_shown).collect();
    for moment in &moments {
        let ago = format!("{}{}", if moment.exact { "" } else { ">=" }, age(now, moment.time));
        timeline.row(&[&ago, &moment.what, &moment.source]);
    }
    if !moments.is_empty() {
        out.blank().table(&timeline);
    }
    // That nobody else was found is the point only where nobody holds it for sure.
    let shows_checked = !item.checked.is_empty() && (shows_all || item.subject.verdict > Verdict::Held);
    if shows_checked || !item.caveats.is_empty() || !item.next.is_empty() {
        out.blank();
    }
    if shows_checked {
        out.line(&format!("Checked, no claim: {}.", join(&item.checked)));
    }
    item.caveats.iter().for_each(|caveat| out.quoting(caveat));
    out.steps(&item.next);
}
