//! Taking and releasing holds, on nodes and on pools.

mod adopt;
mod caller;
mod changes;
mod end_hold;
mod leave_pools;
mod lift;
mod live_run;
mod no_hold;
mod pause;
mod pool_nodes;
mod release;
mod settle;
mod take;
mod tell;
mod terms;
mod updates;

pub(crate) use caller::{Caller, Holder, Selection};
pub(crate) use leave_pools::LeavePools;
pub(super) use lift::{Lift, warn_of_reboots};
pub(crate) use pause::PausePool;
pub(crate) use release::Release;
pub(super) use settle::{Settlement, released_mark, settle};
pub(crate) use take::Take;
pub(super) use terms::difference;
pub(crate) use terms::{Reason, Terms};

use super::turn::Flow;
use super::{Report, Stop};
use crate::diagnose::Assessment;
use crate::plan::Hint;

/// A holds annotation that cannot be read is left as it is.
pub(super) fn require_readable(assessment: &Assessment) -> Flow<()> {
    let Some(damage) = &assessment.damage else { return Ok(()) };
    let subject = assessment.subject.reference();
    let hint = Hint::describe(&subject).to("to see who wrote it; repair or remove it once they agree");
    Err(Stop::failed(Report::new(format!("{subject}: {damage}")).hint(hint)))
}

/// A command that waits never takes a hold again that someone has ended.
fn released_meanwhile(assessment: &Assessment, caller: &Caller) -> Stop {
    let subject = assessment.subject.reference();
    let message = format!(
        "someone has ended {} on {} meanwhile, so this command stops",
        caller.claim(),
        subject.argument()
    );
    Stop::refused(Report::new(message).hint(Hint::why(&subject)))
}
