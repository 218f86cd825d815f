//! Starts a supervisor, and follows it until its script has ended.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::sleep;

use super::child::describe;
use super::node_files::log_name;
use super::protocol::{OTHER_VERSION, Order, Report, Request, TOLD_TO_STOP, VERSION, cannot_run, encode};
use super::relay::Relay;
use crate::cluster::Handover;
use crate::engine::run::{SUPERVISOR_ENTRY, Scripts};
use crate::engine::signals::Signals;
use crate::transition::{Script, ScriptExit, ScriptFailure, ScriptTarget};

/// On Linux this is the running program, even once its file has been replaced or deleted.
const RUNNING_PROGRAM: &str = "/proc/self/exe";

impl Scripts {
    pub(in crate::engine::run) async fn run(
        &self,
        script: Script,
        target: &ScriptTarget,
        signals: &Signals,
    ) -> ScriptExit {
        if signals.aborted.is_raised() {
            // The signal came too early to be passed on.
            return ScriptExit::Stopped(ScriptFailure::new(TOLD_TO_STOP));
        }
        let order = self.order(script, target, signals);
        let has_a_prefix = self.max_parallel > 1 || script != Script::Command;
        let mut relay = Relay::new(&*self.board, has_a_prefix.then(|| format!("{}: ", target.node)));
        let (process, socket) = match start(&order) {
            Ok(started) => started,
            Err(error) => return cannot_run(format!("its supervisor did not start: {error}")),
        };

        self.board.lend_the_terminal(order.is_attached);
        let reported = follow(socket, &order, &mut relay, signals).await;
        relay.finish();
        self.board.lend_the_terminal(false);

        match reported {
            Some(exit) => {
                // It stays for as long as something in the background has the script's output open.
                tokio::task::spawn_local(end_of(process));
                exit
            }
            None => exit_without_a_report(end_of(process).await, &order),
        }
    }

    fn order(&self, script: Script, target: &ScriptTarget, signals: &Signals) -> Order {
        let shell_line = match script {
            Script::Gate => Some(self.gate.clone().unwrap_or_default()),
            Script::Verify => Some(self.verify.clone().unwrap_or_default()),
            Script::Command => None,
        };
        let (program, arguments) = match shell_line {
            Some(line) => ("/bin/sh".into(), vec!["-c".into(), line.into()]),
            None => (self.program.clone(), self.arguments.clone()),
        };
        let log = match &self.log_dir {
            Some(folder) if script != Script::Gate => Some(folder.join(log_name(&target.node)).into()),
            _ => None,
        };
        Order {
            script,
            target: target.clone(),
            program,
            arguments,
            is_attached: script == Script::Command && self.may_prompt(),
            timeout: self.timeout,
            log,
            kubeconfig: self.handover.as_ref().map(Handover::kubeconfig),
            heeded_signals: signals.heeded.clone(),
        }
    }
}

/// The supervisor has none of our output, so whoever reads that does not wait for it.
pub(super) fn supervisor_command() -> io::Result<Command> {
    let program = if Path::new(RUNNING_PROGRAM).exists() {
        PathBuf::from(RUNNING_PROGRAM)
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    command.arg0("nodemaint").args([SUPERVISOR_ENTRY, VERSION]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

fn start(order: &Order) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let socket = UnixStream::from_std(ours)?;
    let mut command = supervisor_command()?;
    // The node's name is only for whoever reads the list of processes.
    command.arg(&order.target.node).stdin(OwnedFd::from(theirs));
    if !order.is_attached {
        // In a session of its own, a process gets no signal from the terminal, and fails at once if it opens it.
        ProcessSession.pre_spawn(&mut command, &CommandWrap::with_new("", |_| {}))?;
    }
    Ok((command.spawn()?, socket))
}

/// `None` if the supervisor has ended without a word on the script's exit.
async fn follow(
    mut socket: UnixStream,
    order: &Order,
    relay: &mut Relay<'_>,
    signals: &Signals,
) -> Option<ScriptExit> {
    let mut urgent_signals = signals.subscribe();
    let (reader, mut writer) = socket.split();
    let mut reports = BufReader::new(reader).lines();
    writer.write_all(&encode(order).ok()?).await.ok()?;

    let mut is_waiting_for_room = false;
    // Only a gate is ended by the first signal, since its answer is no longer needed.
    let mut ends_when_interrupted = order.script == Script::Gate;
    loop {
        let request = tokio::select! {
            biased;
            Ok(signal) = urgent_signals.recv() => Request::PassOn { signal },
            () = signals.interrupted.raised(), if ends_when_interrupted => {
                ends_when_interrupted = false;
                Request::Terminate
            }
            () = relay.room(), if is_waiting_for_room => {
                is_waiting_for_room = false;
                Request::MoreOutput
            }
            line = reports.next_line() => match serde_json::from_str(&line.ok()??).ok()? {
                Report::Ended(exit) => return Some(exit),
                Report::Output(chunk) => {
                    relay.pass_on(chunk);
                    is_waiting_for_room = true;
                    continue;
                }
            },
        };
        // A supervisor that has just ended takes no request, and its report is still to be read.
        let _ = writer.write_all(&encode(&request).ok()?).await;
    }
}

/// It polls, since to be told would take another descriptor for each process.
async fn end_of(mut process: Child) -> io::Result<ExitStatus> {
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(status) = process.try_wait()? {
            return Ok(status);
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(5));
    }
}

fn exit_without_a_report(supervisor: io::Result<ExitStatus>, order: &Order) -> ScriptExit {
    let how = match supervisor {
        // It handles these before it starts the script, so the script never began.
        Ok(status) if status.signal().is_some_and(|signal| order.heeded_signals.contains(&signal)) => {
            return ScriptExit::Stopped(ScriptFailure::new(TOLD_TO_STOP));
        }
        Ok(status) if status.code() == Some(OTHER_VERSION.into()) => {
            return cannot_run("this program was replaced by another version");
        }
        Ok(status) => describe(status),
        Err(error) => format!("was lost ({error})"),
    };
    let mut failure = ScriptFailure::new(format!("may still be running: its supervisor {how}"));
    failure.log = order.log.as_ref().map(PathBuf::from);
    ScriptExit::Failed(failure)
}
