//! Runs a runbook's command or its gate for one node, and passes on what it prints.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Write};
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::future::join_all;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{sleep, timeout};

use super::flag::Flag;
use super::signals::{Child, Signals};
use super::{Board, Deadline, Runbook, TimedOut};
use crate::cluster::Handover;
use crate::transition::NodeRun;
use crate::words::quote;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
/// Something that the command left running may keep its output open.
const LAST_WORDS: Duration = Duration::from_millis(250);
const LONGEST_LINE: usize = 16 * 1024;

pub(super) enum ChildExit {
    Status(ExitStatus),
    TimedOut(TimedOut),
    CannotRun(io::Error),
}

impl ChildExit {
    pub fn code(&self) -> Option<i32> {
        if let ChildExit::Status(status) = self { status.code() } else { None }
    }

    /// What follows the program's name.
    pub fn describe(&self) -> String {
        match self {
            ChildExit::Status(status) => format!("failed ({status})"),
            ChildExit::TimedOut(timed_out) => timed_out.to_string(),
            ChildExit::CannotRun(error) => format!("could not be run ({error})"),
        }
    }
}

/// One process, and where its output goes.
struct Launch<'a> {
    command: Command,
    is_attached: bool,
    log: Option<PathBuf>,
    prefix: Option<String>,
    /// Ends the process.
    stop: &'a Flag,
    board: &'a dyn Board,
}

/// The shell's complaint, if it cannot even read the gate.
pub(crate) fn mistake_in_the_gate(gate: &str) -> Option<String> {
    if !cfg!(unix) {
        return None;
    }
    match Command::new("/bin/sh").args(["-n", "-c", gate]).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Some(error.to_string()),
    }
}

impl Runbook {
    pub(super) fn command_line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn log_of(&self, node: &str) -> Option<PathBuf> {
        Some(self.log_dir.as_ref()?.join(format!("{}.log", node.replace(std::path::is_separator, "_"))))
    }

    /// One command at a time may ask on the terminal.
    pub(super) fn is_attached(&self) -> bool {
        self.max_parallel == 1 && io::stdin().is_terminal()
    }

    pub(super) async fn run_command(&self, node: &NodeRun, signals: &Signals) -> ChildExit {
        let board = &*self.board;
        let is_attached = self.is_attached();
        let mut command = Command::new(&self.program);
        // The terminal sends these to all of its foreground, and the first must not end the command.
        if is_attached && cfg!(unix) {
            command = Command::new("/bin/sh");
            command.args(["-c", r#"trap '' INT HUP; exec "$@""#, "sh"]).arg(&self.program);
        }
        command.args(&self.arguments);
        let prefix = (self.max_parallel > 1).then(|| format!("{}: ", node.name()));
        let (log, stop) = (self.log_of(node.name()), &Flag::default());
        board.lend_the_terminal(is_attached);
        let exit =
            self.launch(Launch { command, is_attached, log, prefix, stop, board }, node, signals).await;
        board.lend_the_terminal(false);
        exit
    }

    pub(super) async fn run_gate(&self, gate: &str, node: &NodeRun, signals: &Signals) -> ChildExit {
        let board = &*self.board;
        let (shell, flag) = if cfg!(unix) { ("/bin/sh", "-c") } else { ("cmd", "/C") };
        let mut command = Command::new(shell);
        command.args([flag, gate]);
        let (prefix, stop) = (Some(format!("{}: ", node.name())), &signals.interrupted);
        self.launch(Launch { command, is_attached: false, log: None, prefix, stop, board }, node, signals)
            .await
    }

    async fn launch(&self, mut launch: Launch<'_>, node: &NodeRun, signals: &Signals) -> ChildExit {
        launch.command.env("NODE", node.name()).env("NODEMAINT_HOLDER", node.holder());
        launch
            .command
            .envs(self.handover.as_ref().and_then(Handover::kubeconfig).map(|list| ("KUBECONFIG", list)));
        let (mut process, pipes) = match launch.spawn(self.max_parallel) {
            Ok(spawned) => spawned,
            Err(error) => return ChildExit::CannotRun(error),
        };
        let child = Child { id: process.id(), is_attached: launch.is_attached };
        signals.children.borrow_mut().insert(child);
        let ended = Flag::default();
        let wait = async {
            let exit = wait(&mut process, child, Deadline::from_now(self.command_timeout), launch.stop).await;
            signals.children.borrow_mut().remove(&child);
            ended.raise();
            exit
        };
        let relays = pipes.into_iter().map(|(pipe, is_stdout)| launch.relay(pipe, is_stdout, &ended));
        tokio::join!(wait, join_all(relays)).0
    }
}

/// Polls, since to be told would take another descriptor for each process.
async fn exit_of(process: &mut std::process::Child) -> ChildExit {
    let mut pause = Duration::from_millis(2);
    loop {
        match process.try_wait() {
            Ok(Some(status)) => return ChildExit::Status(status),
            Ok(None) => sleep(pause).await,
            Err(error) => return ChildExit::CannotRun(error),
        }
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

async fn wait(
    process: &mut std::process::Child,
    child: Child,
    deadline: Option<Deadline>,
    stop: &Flag,
) -> ChildExit {
    let timed_out = tokio::select! {
        biased;
        exit = exit_of(process) => return exit,
        timed_out = Deadline::passed(deadline) => Some(ChildExit::TimedOut(timed_out)),
        () = stop.raised() => None,
    };
    child.terminate();
    let ended = timeout(GRACE, exit_of(process)).await;
    // What it started may have outlived it. An attached one's id may be another process's by now.
    if ended.is_err() || !child.is_attached {
        child.kill();
    }
    let exit = match ended {
        Ok(exit) => exit,
        Err(_) => exit_of(process).await,
    };
    timed_out.unwrap_or(exit)
}

fn append_to(log: &PathBuf) -> io::Result<File> {
    File::options().create(true).append(true).open(log)
}

impl Launch<'_> {
    /// The output goes through us, so that the loss of our terminal or reader does not end the process.
    /// Each pipe comes with whether it is stdout.
    fn spawn(&mut self, max_parallel: usize) -> io::Result<(std::process::Child, Vec<(PipeReader, bool)>)> {
        // It owns the writing ends, which must close here.
        let mut command = std::mem::replace(&mut self.command, Command::new(""));
        let mut pipes = Vec::new();
        if let Some(log) = self.log.as_ref().filter(|_| !self.is_attached) {
            let file = append_to(log)?;
            command.stdout(file.try_clone()?).stderr(file);
        } else {
            let (reader, mut writer) = io::pipe()?;
            pipes.push((reader, true));
            command.stdout(writer.try_clone()?);
            if has_two_descriptors_for_each_of(max_parallel) {
                let reader;
                (reader, writer) = io::pipe()?;
                pipes.push((reader, false));
            }
            command.stderr(writer);
        }
        if !self.is_attached {
            detach(command.stdin(Stdio::null()))?;
        }
        Ok((command.spawn()?, pipes))
    }

    async fn relay(&self, pipe: PipeReader, is_stdout: bool, ended: &Flag) {
        let Ok(mut pipe) = asynchronous(pipe) else { return };
        let (mut buffer, mut unsent) = (vec![0; LONGEST_LINE], Vec::new());
        let mut last_words = pin!(async {
            ended.raised().await;
            sleep(LAST_WORDS).await;
        });
        loop {
            let mut chunk = ReadBuf::new(&mut buffer);
            let read = std::future::poll_fn(|cx| Pin::new(&mut pipe).poll_read(cx, &mut chunk));
            let is_open = tokio::select! {
                read = read => read.is_ok(),
                () = &mut last_words => false,
            };
            let is_over = !is_open || chunk.filled().is_empty();
            if let Some(log) = &self.log {
                // A full disk must not end the command.
                let _ = append_to(log).and_then(|mut file| file.write_all(chunk.filled()));
            }
            unsent.extend_from_slice(chunk.filled());
            self.pass_on(&mut unsent, is_stdout, is_over);
            if is_over {
                return;
            }
        }
    }

    /// With a prefix, only whole lines go out, so that the nodes' lines do not mix.
    fn pass_on(&self, unsent: &mut Vec<u8>, is_stdout: bool, is_over: bool) {
        let mut text = Vec::new();
        match &self.prefix {
            None => text = std::mem::take(unsent),
            Some(prefix) => {
                let whole_lines = memchr::memrchr(b'\n', unsent).map_or(0, |at| at + 1);
                let end = if is_over || unsent.len() - whole_lines > LONGEST_LINE {
                    unsent.len()
                } else {
                    whole_lines
                };
                for line in unsent[..end].split_inclusive(|byte| *byte == b'\n') {
                    text.extend(
                        [prefix.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat(),
                    );
                }
                unsent.drain(..end);
            }
        }
        if !text.is_empty() {
            self.board.output(&text, is_stdout);
        }
    }
}

/// Otherwise stdout and stderr share a pipe. The connections to the API server need the rest.
#[cfg(unix)]
fn has_two_descriptors_for_each_of(commands: usize) -> bool {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    commands == 1 || limit.is_none_or(|limit| limit >= 2 * commands as u64 + 160)
}

/// In a session of its own, a process gets no signal from the terminal, and fails at once if it opens it.
#[cfg(unix)]
fn detach(command: &mut Command) -> io::Result<()> {
    use process_wrap::std::{CommandWrap, CommandWrapper, ProcessSession};

    ProcessSession.pre_spawn(command, &CommandWrap::with_new("", |_| {}))
}

#[cfg(unix)]
fn asynchronous(pipe: PipeReader) -> io::Result<tokio::process::ChildStdout> {
    tokio::process::ChildStdout::from_std(std::os::fd::OwnedFd::from(pipe).into())
}

#[cfg(windows)]
fn has_two_descriptors_for_each_of(_commands: usize) -> bool {
    true
}

#[cfg(windows)]
fn detach(command: &mut Command) -> io::Result<()> {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    Ok(())
}

#[cfg(windows)]
fn asynchronous(pipe: PipeReader) -> io::Result<tokio::process::ChildStdout> {
    tokio::process::ChildStdout::from_std(std::os::windows::io::OwnedHandle::from(pipe).into())
}
