//! The maintenance operator on a pool: it pauses the pool for as long as a member is in maintenance.

use super::maintenance::MaintenanceOperator;
use crate::claim::manager::{SHARED_MANAGER, wrote_with};
use crate::claim::{Actor, ActorContext, Claim, ClaimId, Claimant, Ends, NeedsCordon, Stage, Uncordoner};
use crate::plan::Draft;
use crate::rules::maintenance::{POOL_LABEL, POOL_MARKER};
use crate::snapshot::{Gap, Kind, Maintenance, Pool, View};
use crate::words::some_of;

const ID: ClaimId = ClaimId::program("maintenance-operator");
const PAUSE: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);

/// The objects labelled with this pool whose node still exists.
fn in_pool<'a>(pool: &Pool, view: &View<'a>) -> Result<Vec<&'a Maintenance>, Gap> {
    let labelled = view.remember(format!("maintenances of {}", pool.name()), || {
        let all = view.all::<Maintenance>(Kind::Maintenance).complete()?.into_iter();
        let labelled = all.filter(|found| found.meta.label(POOL_LABEL) == Some(pool.name()));
        Ok::<Vec<_>, Gap>(labelled.map(|found| found.meta.reference()).collect())
    });
    let labelled = labelled.as_deref().map_err(Gap::clone)?.iter();
    let nodes: Vec<_> = labelled
        .filter_map(|object| view.get::<Maintenance>(object).found())
        .map(|found| view.node(&found.node).known().map(|node| node.map(|_| found)))
        .collect();
    nodes.into_iter().filter_map(Result::transpose).collect()
}

fn marker(pool: &Pool, value: Option<&str>) -> Draft {
    Draft::default().annotation(&pool.meta, POOL_MARKER, value)
}

impl Actor<Pool> for MaintenanceOperator {
    fn claims(&self, pool: &Pool, cx: &ActorContext) -> Vec<Claim> {
        let marked = pool.meta.annotation(POOL_MARKER) == Some("true");
        // A hold takes the marker off. The maintenances that began under it still need the pause.
        let counts = marked || cx.ledger.has_told(&ID);
        let relies = |found: &&Maintenance| found.has_begun() && (pool.bit.on || !found.is_terminating());
        let claim = match in_pool(pool, cx.view) {
            Ok(found) if found.iter().any(|maintenance| counts || relies(maintenance)) => {
                let nodes = some_of(found.iter().map(|maintenance| &maintenance.node));
                PAUSE
                    .active(format!("it needs the pause for the maintenance of {nodes}"))
                    .needing(NeedsCordon::Always)
                    .waiting_for("the pool's last NodeMaintenance to be deleted")
            }
            Ok(_) if marked => {
                PAUSE.orphaned("its marker is left; no NodeMaintenance of this pool names a node")
            }
            Err(gap) if counts => PAUSE.judged("it paused the pool", Err(gap)),
            _ => return Vec::new(),
        };
        vec![claim.set_it_if(wrote_with(&pool.bit, POOL_MARKER)).cleared_by(marker(pool, None))]
    }

    fn uncordoners(&self, pool: &Pool, claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        let uncordoner = |claim: &Claim| {
            let (stage, hand_over) = if claim.is_orphaned() {
                (Stage::Idle, Draft::default())
            } else {
                (Stage::AtWork, marker(pool, Some("true")))
            };
            Uncordoner::with_record(ID, stage, SHARED_MANAGER, marker(pool, None), hand_over)
        };
        claims.iter().map(uncordoner).collect()
    }

    fn removed_by_holds(&self) -> Option<&'static str> {
        Some(POOL_MARKER)
    }

    fn checked_as(&self, _pool: &Pool) -> Option<String> {
        Some("the maintenance operator".to_owned())
    }
}
