//! `requestors`: lists, joins and leaves NVIDIA NodeMaintenances.

use anyhow::Result;
use jiff::SignedDuration;

use crate::cli::arguments::{Nodes, Overrides, ReasonFlag, Timeout, WriteFlags, duration};
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::table::Column::{Detail, Plain, Prose};
use crate::cli::write::WriteCommand;
use crate::programs::requestor::Role;
use crate::report::RequestorItem;
use crate::rules::maintenance::SHARED_PREFIX;
use crate::snapshot::{EvictionSpec, GapCause, JobWait, Maintenance, Selector, View};
use crate::transition::{Join, Leave, NewMaintenance, RequestorId};
use crate::words::age;

pub(super) const HELP: &str = "\
List, add and remove the requestors of NVIDIA NodeMaintenances

Examples:
  # Who has asked for which node, and are they still at work?
  kubectl nodemaint requestors list

  # Have the maintenance operator empty a node for you, and give it back
  kubectl nodemaint requestors add nic-03 --requestor ops.example.com --wait
  kubectl nodemaint requestors remove nic-03 --requestor ops.example.com";

const LIST: &str = "\
List each NodeMaintenance's owner and additional requestors

Examples:
  # Of one node, with the objects' names
  kubectl nodemaint requestors list nic-03 -o wide";

const ADD: &str = "\
Join a node's NodeMaintenance, or create one

The options for a new one apply only if there is none to join; -n gives its namespace, which is
otherwise default. A new one lasts until you remove yourself: the operator does not time it out.

Examples:
  # Return once the node is drained and Ready for maintenance
  kubectl nodemaint requestors add nic-03 --requestor ops.example.com --wait --timeout 30m

  # Let batch jobs finish first
  kubectl nodemaint requestors add nic-03 --requestor ops.example.com --wait-for-pods app=batch";

const REMOVE: &str = "\
Leave a node's NodeMaintenance; its owner deletes it

It refuses to remove a program that is still at work, or to delete the object before it is Ready
while others are listed.

Examples:
  # When your work is done
  kubectl nodemaint requestors remove nic-03 --requestor ops.example.com --reason 'NIC replaced'";

#[derive(clap::Subcommand)]
pub(in crate::cli) enum RequestorsCommand {
    #[command(long_about = LIST)]
    List(Nodes),
    #[command(long_about = ADD)]
    Add(Box<Add>),
    #[command(long_about = REMOVE)]
    Remove(Remove),
}

#[derive(clap::Args)]
pub(in crate::cli) struct Add {
    #[command(flatten)]
    nodes: Nodes,
    /// Your id, such as ops.example.com
    #[arg(long, value_name = "ID")]
    requestor: RequestorId,
    /// Return only when the NodeMaintenance is Ready
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    new: NewFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for a new NodeMaintenance")]
struct NewFlags {
    /// It is named PREFIX-NODE; NVIDIA's operators join only under the default
    #[arg(long, value_name = "PREFIX", default_value = SHARED_PREFIX)]
    name_prefix: String,
    /// Only cordon the node
    #[arg(long, conflicts_with_all = ["force", "delete_emptydir_data", "pod_selector", "drain_timeout"])]
    no_drain: bool,
    /// Also evict pods that no controller will recreate
    #[arg(long)]
    force: bool,
    /// Also evict pods with an emptyDir volume, whose data is lost
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Evict only the pods with these labels [default: all without a driver's drain.skip label]
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<Selector>,
    /// How long one attempt to drain may take; the operator then starts again [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    drain_timeout: Option<u32>,
    /// Before draining, wait until no pod with these labels is left
    #[arg(long, value_name = "SELECTOR")]
    wait_for_pods: Option<Selector>,
    /// How long to wait for those pods [default: for ever]
    #[arg(long, value_name = "DURATION", value_parser = seconds, requires = "wait_for_pods")]
    wait_for_pods_timeout: Option<u32>,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Remove {
    #[command(flatten)]
    nodes: Nodes,
    /// The id to remove
    #[arg(long, value_name = "ID")]
    requestor: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    reason: ReasonFlag,
    #[command(flatten)]
    write: WriteFlags,
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    let whole = |duration: SignedDuration| i32::try_from(duration.as_secs()).map(i32::unsigned_abs);
    whole(duration(text)?).map_err(|_| "that is too long")
}

impl NewFlags {
    fn maintenance(self, namespace: Option<String>) -> NewMaintenance {
        let drain = EvictionSpec {
            enable: None,
            force: self.force,
            delete_empty_dir: self.delete_emptydir_data,
            pod_selector: self
                .pod_selector
                .map_or_else(NewMaintenance::shared_selector, |selector| selector.to_string()),
            timeout_seconds: self.drain_timeout,
        };
        let wait = |selector: Selector| JobWait {
            pod_selector: selector.to_string(),
            timeout_seconds: self.wait_for_pods_timeout.unwrap_or(0),
        };
        NewMaintenance {
            namespace: namespace.unwrap_or_else(|| NewMaintenance::default().namespace),
            prefix: self.name_prefix,
            drain: (!self.no_drain).then_some(drain),
            wait: self.wait_for_pods.map(wait),
        }
    }
}

impl RequestorsCommand {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let namespace = session.connection.options().namespace.filter(|namespace| !namespace.is_empty());
        match self {
            RequestorsCommand::List(nodes) => list(&nodes, namespace, session).await,
            RequestorsCommand::Add(add) => {
                let Add { nodes, requestor, wait, timeout, reason, write, new } = *add;
                let writer =
                    WriteCommand::open_timed(session, "requestors add", write, None, timeout).await?;
                let new = new.maintenance(namespace);
                let join = |node, _: &_| Join::new(node, requestor.clone(), new.clone(), wait);
                writer.because(reason).on_each(&nodes, join).await
            }
            RequestorsCommand::Remove(Remove { nodes, requestor, overrides, reason, write }) => {
                let writer = WriteCommand::open(session, "requestors remove", write, None).await?;
                let requestor = RequestorId::listed(&requestor);
                // The operator may end the maintenance at once, and no undo brings that back.
                writer
                    .because(reason)
                    .without_undo()
                    .on_each(&nodes, |node, caller| {
                        Leave::new(node, requestor.clone(), caller.clone(), overrides.claims.clone())
                    })
                    .await
            }
        }
    }
}

async fn list(nodes: &Nodes, namespace: Option<String>, session: &Session) -> Result<Exit> {
    let targets = nodes.given();
    let find = |view: &View| -> Result<_, Failure> {
        let subjects = targets.as_ref().map(|targets| targets.resolve(view)).transpose()?;
        let wanted = |found: &Maintenance| {
            subjects
                .as_ref()
                .is_none_or(|subjects| subjects.iter().any(|subject| subject.meta().name == found.node))
                && namespace.as_ref().is_none_or(|namespace| *namespace == found.meta.namespace)
        };
        match RequestorItem::all(wanted, view) {
            Err(gap) if gap.cause == GapCause::NotInDump => Ok(Vec::new()),
            items => Ok(items?),
        }
    };
    let answer = session.ask(find).await?;
    session.list(answer.value, &answer.gaps, |items| {
        let mut table = session.table([
            Plain("NODE"),
            Plain("REQUESTOR"),
            Plain("ROLE"),
            Plain("PHASE"),
            Plain("AGE"),
            Detail("NAMESPACE").when(session.is_wide()),
            Detail("NODEMAINTENANCE").when(session.is_wide()),
            Plain("AT WORK"),
            Prose("EVIDENCE"),
        ]);
        for item in items {
            let RequestorItem { node, requestor, namespace, maintenance, evidence, .. } = item;
            let role = if item.role == Role::Owner { "owner" } else { "additional" };
            let phase = format!("{}{}", item.phase, if item.deleting { ",Terminating" } else { "" });
            let age = item.created.map(|created| age(answer.now, created)).unwrap_or_default();
            let at_work = item.at_work.map_or("unknown", |at_work| if at_work { "yes" } else { "no" });
            table.row(&[node, requestor, &role, &phase, &age, namespace, maintenance, &at_work, evidence]);
        }
        session.terminal.out().table(&table);
    })
}
