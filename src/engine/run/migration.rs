//! Carries over a rollout that was left unfinished before nodes had records.

use std::fs;
use std::path::PathBuf;

use crate::cluster::Cluster;
use crate::engine::private_files::state_path;
use crate::engine::{Consent, Engine, ReadError, Reader};
use crate::transition::{Ending, Operation, Outcome, Phases, ProgressFile, RunPlan, RunRequest, Stop};

/// What is to be done once the plan is confirmed, and before any node is begun.
#[derive(Default)]
pub(crate) struct Migration {
    operations: Vec<Operation>,
    progress_file: Option<PathBuf>,
}

impl Migration {
    /// Plans the run as if the records had been written. `reader` goes on as if they had, too.
    pub async fn plan(
        request: &RunRequest<'_>,
        server: Option<&str>,
        reader: &mut Reader,
    ) -> Result<Result<(Migration, RunPlan), Stop>, ReadError> {
        let name = server.map(|server| ProgressFile::name(server, &request.options.job, &request.targets));
        let path = name.and_then(|name| state_path("rollouts", &name).ok());
        let text = path.as_ref().and_then(|path| fs::read_to_string(path).ok());
        let file = text.as_deref().and_then(ProgressFile::parse);
        let operations = match reader.ask(|view| request.migrations(file.as_ref(), view)).await? {
            Ok(operations) => operations,
            Err(stop) => return Ok(Err(stop)),
        };
        reader.suppose(&operations);
        let migration = Migration { operations, progress_file: path.filter(|_| file.is_some()) };
        Ok(reader.ask(|view| request.plan(view)).await?.map(|plan| (migration, plan)))
    }
}

impl Engine<'_> {
    pub(super) async fn migrate(&self, cluster: &Cluster, migration: &Migration) -> Result<(), ReadError> {
        let phases = Phases::side_by_side(migration.operations.clone());
        let previews =
            migration.operations.iter().map(|operation| Outcome::new(operation.subject())).collect();
        let mut reader = Reader::new(&self.source);
        let outcomes = self.execute(cluster, &phases, previews, &mut reader, Consent::Always).await;
        if let Some(failed) = outcomes.iter().find(|outcome| outcome.ending != Ending::Done) {
            let why = format!(
                "cannot record on {} what an earlier run did: {}",
                failed.subject, failed.report.message
            );
            return Err(ReadError::CannotBegin(why));
        }
        if let Some(path) = &migration.progress_file {
            // If it stays, the records count before it.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }
}
