//! The faults, and how a command must fare with each.

use std::sync::Arc;

use super::case::{Case, CleanRun};
use crate::support::*;

/// Short, and yet so long that a busy machine rarely makes another request miss it.
pub const IMPATIENT: &str = "--request-timeout 2s";

pub const READ_FAULTS: [Fault; 6] = [
    Fault::Throttle(1),
    Fault::Status(500),
    Fault::Status(503),
    Fault::Status(409),
    Fault::Stall,
    Fault::CutInBody,
];

const WRITE_FAULTS: [Fault; 7] = [
    Fault::Throttle(1),
    Fault::Status(500),
    Fault::Status(503),
    Fault::Status(409),
    Fault::Stall,
    Fault::CutAfter,
    Fault::KILL_AFTER,
];

/// The ones that a command takes seconds to give up on.
const LASTING_FAULTS: [Fault; 4] = [Fault::Throttle(1), Fault::Status(409), Fault::Stall, Fault::CutBefore];

/// Writes are counted from 1.
#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    AtWrite(usize, Fault),
    /// This write and all later ones.
    FromWrite(usize, Fault),
    /// The write gets no answer, and the server applies it just before its repetition.
    LateWrite(usize),
    /// The server applies the write, and is never heard from again.
    GoneAfterWrite(usize),
    /// The first read of every kind that the command reads.
    AtReads(Fault),
    ExpiredInMidList,
}

impl Trouble {
    pub fn all(clean: &CleanRun, endures: bool) -> Vec<Trouble> {
        let mut all = READ_FAULTS.map(Trouble::AtReads).to_vec();
        all.extend(clean.requests.iter().any(Request::is_a_later_page).then_some(Trouble::ExpiredInMidList));
        for write in 1..=clean.writes() {
            all.extend(WRITE_FAULTS.map(|fault| Trouble::AtWrite(write, fault)));
            all.push(Trouble::FromWrite(write, Fault::Status(503)));
            all.extend([Trouble::LateWrite(write), Trouble::GoneAfterWrite(write)]);
        }
        all.extend(LASTING_FAULTS.iter().filter(|_| endures).map(|fault| Trouble::FromWrite(1, *fault)));
        all
    }

    /// The slow ones go first, so that they sleep while the others work.
    pub fn is_slow(self) -> bool {
        matches!(self, Trouble::FromWrite(..) | Trouble::AtReads(Fault::Stall | Fault::Throttle(_)))
    }

    fn inject(self, proxy: &Arc<Proxy>) {
        // A rule that held the proxy would keep it alive.
        let weak = Arc::downgrade(proxy);
        match self {
            Trouble::AtWrite(write, fault) => proxy.on(When::write(write), fault),
            Trouble::FromWrite(write, fault) => proxy.on(When::write(write).always(), fault),
            Trouble::LateWrite(write) => {
                proxy.on(When::write(write), Fault::CutBefore).before(When::write(write), move |_, lost| {
                    let (lost, path) = (lost.clone(), lost.path.clone());
                    let repetition =
                        When::matching(move |request| request.is_write() && request.path == path);
                    weak.upgrade().unwrap().before(repetition, move |api, _| {
                        // A run's renewal may have changed the node, and then the late write meets a conflict.
                        let late =
                            api.request(&lost.method, &format!("{}?{}", lost.path, lost.query), &lost.json());
                        assert!(late.map_or_else(|refusal| refusal.code == 409, |_| true));
                    });
                })
            }
            Trouble::GoneAfterWrite(write) => {
                proxy.on(When::write(write), Fault::CutAfter).after(When::write(write), move |_, _| {
                    weak.upgrade().unwrap().on(When::any().always(), Fault::CutBefore);
                })
            }
            Trouble::AtReads(fault) => {
                Kind::read().fold(&**proxy, |proxy, kind| proxy.on(When::read_of(kind), fault))
            }
            Trouble::ExpiredInMidList => {
                proxy.page_size(1).on(When::matching(Request::is_a_later_page), Fault::Status(410));
                proxy.before(When::matching(Request::is_a_later_page), move |_, _| {
                    weak.upgrade().unwrap().page_size(500);
                })
            }
        };
    }

    /// The limit is for the outage. On a busy machine it may strike an earlier request, and that is exit 4.
    fn test_within_a_time_limit(self, case: &Case, clean: &CleanRun) {
        case.run_disturbed(clean, || {
            self.inject(&case.proxy);
            let output = case.command("--timeout 15s").run();
            let has_timed_out = output.exit == Some(4) && output.mentions("timed out");
            let has_failed = output.exit == Some(1) && case.proxy.fired() > 0;
            output.check(has_failed || has_timed_out, "exit 1 for the fault, or exit 4 for the time limit")
        });
    }

    pub fn test(self, case: &Case, clean: &CleanRun) {
        let stalls = matches!(
            self,
            Trouble::AtWrite(_, Fault::Stall)
                | Trouble::FromWrite(_, Fault::Stall)
                | Trouble::AtReads(Fault::Stall)
        );
        let lasts = matches!(self, Trouble::FromWrite(..) | Trouble::GoneAfterWrite(_));
        if lasts && case.waits_out_an_outage() {
            return self.test_within_a_time_limit(case, clean);
        }
        let (output, is_finished) = case.run_disturbed(clean, || {
            self.inject(&case.proxy);
            let mut output = case.command(if stalls { IMPATIENT } else { "" }).run();
            // A busy machine can run out the short timeout before the command has changed anything.
            while stalls
                && case.proxy.fired() == 0
                && output.stdout.is_empty()
                && output.mentions("within 2s")
            {
                output = case.command(IMPATIENT).run();
            }
            let has_struck = case.proxy.fired() > 0 || (stalls && output.mentions("within 2s"));
            output.check(has_struck, "the fault to strike")
        });
        match self {
            Trouble::AtWrite(_, Fault::KILL_AFTER) => {
                let is_killed = output.signal.is_some();
                output.check(is_killed, "it to be killed")
            }
            Trouble::FromWrite(..) | Trouble::GoneAfterWrite(_) => output.code(1),
            // No server answers a read so. It is not repeated, and the kind counts as unread.
            Trouble::AtReads(Fault::Status(409)) => output.says("injected fault 409"),
            _ if stalls && !(output.exit == Some(0) && is_finished) => output.says("within 2s"),
            _ => {
                let is_done = output.exit == Some(0) && is_finished;
                output.check(is_done, "the first run to finish the job")
            }
        };
    }
}
