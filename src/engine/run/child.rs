//! Runs a command, a gate or a verification for one node, and passes on what it prints.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Write};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::future::join_all;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{sleep, timeout};

use super::run_file::NodeLock;
use super::{Board, Scripts};
use crate::cluster::Handover;
use crate::engine::flag::Flag;
use crate::engine::signals::{Child, Signals};
use crate::engine::{Deadline, private_files};
use crate::transition::{NodeRun, RunPlan, Script, ScriptExit};
use crate::words::{digest, quote};

/// EX_TEMPFAIL.
const NOT_NOW: i32 = 75;
/// What a shell exits with if a program cannot be executed, or is not found.
const CANNOT_RUN: [i32; 2] = [126, 127];
/// A file's name has at most 255 bytes.
const LONGEST_LOG_NAME: usize = 200;
/// How often a command's output looks for room.
const BACKED_UP: Duration = Duration::from_millis(20);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
/// Something that the command left running may keep its output open.
const LAST_WORDS: Duration = Duration::from_millis(250);
const LONGEST_LINE: usize = 16 * 1024;

fn judge(status: io::Result<ExitStatus>) -> ScriptExit {
    let status = match status {
        Ok(status) => status,
        Err(error) => return ScriptExit::CannotRun(format!("could not be run ({error})")),
    };
    let how = format!("failed ({status})");
    match status.code() {
        Some(0) => ScriptExit::Success,
        Some(NOT_NOW) => ScriptExit::NotNow(how),
        Some(code) if CANNOT_RUN.contains(&code) => ScriptExit::CannotRun(how),
        _ => ScriptExit::Failed(how),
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

/// The shell's complaint, if it cannot read the line or find the program that it begins with.
pub(crate) fn mistake_in_a_shell_line(line: &str) -> Option<String> {
    if !cfg!(unix) {
        return None;
    }
    let complaint = |arguments: &[&str]| match Command::new("/bin/sh").args(arguments).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Some(error.to_string()),
    };
    let program = line.split_whitespace().next().filter(|word| quote(word) == *word && !word.contains('='));
    let is_missing = |program: &&str| match program.contains('/') {
        true => which::which(program).is_err(),
        false => complaint(&["-c", r#"command -v "$1""#, "sh", program]).is_some(),
    };
    complaint(&["-n", "-c", line])
        .or_else(|| Some(format!("there is no executable file {}", program.filter(is_missing)?)))
}

impl Scripts {
    pub(super) fn command_line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }

    /// What would fail every node, and must not cost a cordon.
    pub(super) fn check(&self, plan: &RunPlan) -> Result<(), String> {
        if let Some(folder) = &self.log_dir {
            let probed = private_files::create_folder(folder).and_then(|()| tempfile::tempfile_in(folder));
            probed.map_err(|error| format!("cannot write to the --log-dir {}: {error}", folder.display()))?;
        }
        reserve_descriptors(self.max_parallel.min(plan.nodes.len()))
    }

    fn log_of(&self, node: &str) -> Option<PathBuf> {
        let name = node.replace(std::path::is_separator, "_");
        let short = name.get(..LONGEST_LOG_NAME).filter(|start| start.len() < name.len());
        let name = short.map_or(name.clone(), |start| format!("{start}-{}", digest([node])));
        Some(self.log_dir.as_ref()?.join(format!("{name}.log")))
    }

    /// One command at a time may ask on the terminal.
    fn is_attached(&self) -> bool {
        self.max_parallel == 1 && io::stdin().is_terminal()
    }

    /// Where to look after a command has failed.
    pub fn advice_on_a_failure(&self) -> Vec<String> {
        let log = self.log_dir.iter().map(|folder| format!("each node's output is in {}", folder.display()));
        let prompt = "if it failed at a prompt: a command has a terminal only with --max-parallel 1";
        log.chain((!self.is_attached() && io::stdin().is_terminal()).then(|| prompt.to_owned())).collect()
    }

    pub(super) async fn run(&self, script: Script, node: &NodeRun, signals: &Signals) -> ScriptExit {
        let (board, never) = (&*self.board, Flag::default());
        let (lock, stdin) = match (script != Script::Gate).then(|| NodeLock::take(node.uid())) {
            Some(Ok(Some((lock, file)))) => (Some(lock), Some(file)),
            Some(Ok(None)) => return ScriptExit::NodeInUse,
            None | Some(Err(_)) => (None, None),
        };
        let is_attached = script == Script::Command && self.is_attached();
        let launch = Launch {
            command: self.command_for(script, stdin, is_attached),
            is_attached,
            log: self.log_of(node.name()).filter(|_| script != Script::Gate),
            prefix: (self.max_parallel > 1 || script != Script::Command)
                .then(|| format!("{}: ", node.name())),
            stop: if script == Script::Gate { &signals.interrupted } else { &never },
            board,
        };
        board.lend_the_terminal(is_attached);
        let exit = self.launch(launch, node, signals).await;
        board.lend_the_terminal(false);
        lock.into_iter().for_each(NodeLock::release);
        exit
    }

    /// The node's `lock` is an empty file, so as standard input it reads like none.
    fn command_for(&self, script: Script, lock: Option<File>, is_attached: bool) -> Command {
        let (shell, flag) = if cfg!(unix) { ("/bin/sh", "-c") } else { ("cmd", "/C") };
        let mut command = Command::new(shell);
        match script {
            Script::Gate => command.arg(flag).args(&self.gate),
            Script::Verify => command.arg(flag).args(&self.verify),
            // The terminal sends these signals to all of its foreground, and the first must not end the command.
            Script::Command if is_attached && cfg!(unix) => {
                let wrapper = r#"trap '' INT HUP; exec "$@" 9<&0 </dev/tty"#;
                command.args([flag, wrapper, "sh"]).arg(&self.program).args(&self.arguments)
            }
            Script::Command => {
                command = Command::new(&self.program);
                command.args(&self.arguments)
            }
        };
        if cfg!(unix) || !is_attached {
            command.stdin(lock.map_or(Stdio::null(), Stdio::from));
        }
        command
    }

    async fn launch(&self, mut launch: Launch<'_>, node: &NodeRun, signals: &Signals) -> ScriptExit {
        launch.command.env("NODE", node.name()).env("NODEMAINT_HOLDER", node.holder());
        launch
            .command
            .envs(self.handover.as_ref().map(Handover::kubeconfig).map(|list| ("KUBECONFIG", list)));
        let (mut process, pipes) = match launch.spawn(self.max_parallel) {
            Ok(spawned) => spawned,
            Err(error) => return judge(Err(error)),
        };
        let child = Child { id: process.id(), is_attached: launch.is_attached };
        signals.children.borrow_mut().insert(child);
        let ended = Flag::default();
        let wait = async {
            let exit = wait(&mut process, child, Deadline::from_now(self.timeout), launch.stop).await;
            signals.children.borrow_mut().remove(&child);
            ended.raise();
            exit
        };
        let relays = pipes.into_iter().map(|(pipe, is_stdout)| launch.relay(pipe, is_stdout, &ended));
        tokio::join!(wait, join_all(relays)).0
    }
}

/// Polls, since to be told would take another descriptor for each process.
async fn exit_of(process: &mut std::process::Child) -> ScriptExit {
    let mut pause = Duration::from_millis(2);
    loop {
        match process.try_wait() {
            Ok(Some(status)) => return judge(Ok(status)),
            Ok(None) => sleep(pause).await,
            Err(error) => return judge(Err(error)),
        }
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

async fn wait(
    process: &mut std::process::Child,
    child: Child,
    deadline: Option<Deadline>,
    stop: &Flag,
) -> ScriptExit {
    let timed_out = tokio::select! {
        biased;
        exit = exit_of(process) => return exit,
        timed_out = Deadline::passed(deadline) => Some(ScriptExit::Failed(timed_out.to_string())),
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

fn append_to(log: &Path) -> io::Result<File> {
    private_files::open(log, File::options().create(true).append(true))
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
            detach(&mut command)?;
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
            // The command waits for a slow reader, and the run does not. What an ended one has left is little.
            while self.board.is_backed_up() && !ended.is_raised() {
                sleep(BACKED_UP).await;
            }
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
            self.board.output(text, is_stdout);
        }
    }
}

/// Raises the limit where that is allowed.
#[cfg(unix)]
fn reserve_descriptors(commands: usize) -> Result<(), String> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let (Rlimit { current, maximum }, commands) = (getrlimit(Resource::Nofile), commands as u64);
    let (needed, ample) = (commands + (24 + 6 * commands).min(150), 2 * commands + 160);
    if current.is_some_and(|limit| limit < ample) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(maximum.unwrap_or(ample).min(ample)), maximum },
        );
    }
    match getrlimit(Resource::Nofile).current.filter(|limit| *limit < needed) {
        Some(limit) => Err(format!(
            "{commands} commands at once need {needed} file descriptors, and the limit is {limit}; lower --max-parallel, or raise ulimit -n"
        )),
        None => Ok(()),
    }
}

#[cfg(windows)]
fn reserve_descriptors(_commands: usize) -> Result<(), String> {
    Ok(())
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
