//! What a [`RunState`](super::RunState) and its driver say to each other.

use super::lease::LocalRun;
use super::node_result::NodeEnd;
use super::script::{EarlierCommand, Script, ScriptExit, ScriptTarget};
use super::stage::NodeRun;
use super::survey::Survey;
use crate::claim::rollout::RolloutNote;
use crate::transition::Outcome;

pub(crate) enum RunEvent {
    /// Time has passed.
    Tick,
    /// So much time has passed unseen that other runs may have taken over.
    Woke,
    Surveyed(Box<Survey>),
    /// The nodes cannot be read.
    Outage(String),
    StageEnded(Box<StageEnd>),
    Exited {
        node: String,
        exit: ScriptExit,
    },
    Inspected {
        run: String,
        local: LocalRun,
    },
    Collected {
        node: String,
        command: EarlierCommand,
    },
    /// Begin nothing new.
    Interrupted,
    /// Stop what is under way, too.
    Aborted,
}

pub(crate) struct StageEnd {
    pub run: NodeRun,
    pub outcome: Outcome,
    /// It failed for want of a server or of a credential, which may come back.
    pub met_an_outage: bool,
}

#[derive(Debug)]
pub(crate) enum RunAction {
    /// Run the stage, and answer with [`RunEvent::StageEnded`].
    Submit(Box<NodeRun>),
    /// End that node's stage early.
    Stop(String),
    /// Answer with [`RunEvent::Exited`].
    Spawn(Script, ScriptTarget),
    /// Renew the lease on the first of these nodes that has it.
    Renew(RolloutNote, Vec<String>),
    /// Look for this run on this computer, and answer with [`RunEvent::Inspected`].
    Inspect(String),
    /// Look for the command of another run on this computer, and answer with [`RunEvent::Collected`].
    Collect(ScriptTarget),
    /// It is printed only where no display shows the nodes under way.
    Mention(String),
    /// A node's name, and what it waits for.
    TellOfAWait(String),
    Say(String),
    Warn(String),
    Announce(Box<NodeEnd>),
}
