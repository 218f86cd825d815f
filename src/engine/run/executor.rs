//! Runs operations that come one by one, side by side on one reader, so that no node polls by itself.

use std::cell::RefCell;

use tokio::sync::{Notify, oneshot};

use crate::cluster::Cluster;
use crate::engine::execute::Execution;
use crate::engine::job::Job;
use crate::engine::{Consent, Engine, Reader};

#[derive(Default)]
pub(super) struct Executor {
    inbox: RefCell<Vec<(Job, oneshot::Sender<Job>)>>,
    arrival: Notify,
}

impl Executor {
    /// Returns the job once it is over. [`Executor::serve`] must be running.
    pub async fn submit(&self, job: Job) -> Job {
        let (sender, answer) = oneshot::channel();
        self.inbox.borrow_mut().push((job, sender));
        self.arrival.notify_one();
        match answer.await {
            Ok(job) => job,
            Err(_) => std::future::pending().await,
        }
    }

    /// Never ends.
    pub async fn serve(&self, engine: &Engine<'_>, cluster: &Cluster) {
        loop {
            self.arrival.notified().await;
            let mut execution = Execution::new(engine, cluster, Consent::Always);
            let mut reader = Reader::new(&engine.source);
            let mut senders = Vec::new();
            loop {
                for (job, sender) in self.inbox.take() {
                    execution.jobs.push(job);
                    senders.push(sender);
                }
                if execution.jobs.is_empty() {
                    break;
                }
                execution.round(&mut reader, self.arrival.notified()).await;
                while let Some(at) = execution.jobs.iter().position(|job| job.is_over) {
                    // Whoever submitted it may have stopped waiting.
                    let _ = senders.remove(at).send(execution.jobs.remove(at));
                }
            }
        }
    }
}
