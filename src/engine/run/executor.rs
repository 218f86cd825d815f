//! Runs operations that come one by one, side by side on one reader, so that no node polls by itself.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::{Notify, oneshot};

use crate::cluster::Cluster;
use crate::engine::execute::Execution;
use crate::engine::job::Job;
use crate::engine::read::ReadCache;
use crate::engine::{Consent, Engine, Reader};
use crate::transition::Reuse;

pub(super) struct Executor {
    pub is_for_slow_stages: bool,
    pub reuse: Reuse,
    inbox: RefCell<Vec<(Job, oneshot::Sender<Job>)>>,
    arrival: Notify,
}

impl Executor {
    /// One for each sort of stage.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for is_for_slow_stages in [false, true] {
            for reuse in [Reuse::Nothing, Reuse::Installations, Reuse::RecentReads] {
                all.push(Executor {
                    is_for_slow_stages,
                    reuse,
                    inbox: RefCell::default(),
                    arrival: Notify::new(),
                });
            }
        }
        all
    }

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
    pub async fn serve(&self, engine: &Engine<'_>, cluster: &Cluster, cache: &Rc<ReadCache>) {
        loop {
            self.arrival.notified().await;
            let mut execution = Execution::new(engine, cluster, Consent::Always);
            let mut reader = Reader::new(&engine.source).sharing(cache, self.reuse);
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
