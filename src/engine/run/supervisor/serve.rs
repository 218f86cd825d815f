//! The supervisor's life: take the lock, run the script, store its exit, free the lock, and tell `run`.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempPath;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{LocalSet, spawn_local};

use super::capture::Capture;
use super::child::{Inheritance, ScriptProcess, describe};
use super::delivery::{Delivery, Pace};
use super::node_files::{NodeFiles, NodeLock, write_privately};
use super::protocol::{OTHER_VERSION, Order, Report, Request, TOLD_TO_STOP, VERSION, cannot_run, encode};
use crate::engine::{Deadline, TimedOut};
use crate::transition::{Script, ScriptExit, ScriptFailure};

/// EX_TEMPFAIL.
const NOT_NOW: i32 = 75;
/// What a shell exits with if a program cannot be executed, or is not found.
const CANNOT_RUN: [i32; 2] = [126, 127];
/// How long the exit waits for the end of the output, which something in the background may keep open.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The `main` of a supervisor. Its standard input is the socket to `run`.
pub(crate) fn supervise() -> ExitCode {
    if std::env::args_os().nth(2).is_none_or(|version| version != VERSION) {
        return ExitCode::from(OTHER_VERSION);
    }
    match serve_an_order() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve_an_order() -> io::Result<()> {
    let mut line = String::new();
    if io::stdin().read_line(&mut line)? == 0 {
        return Ok(());
    }
    let order: Order = serde_json::from_str(&line)?;
    let mut run = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    if let Err(error) = serve(order, &run) {
        run.write_all(&encode(&Report::Ended(cannot_run(error)))?)?;
    }
    Ok(())
}

/// It fails only before the script has begun.
fn serve(order: Order, run: &UnixStream) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let files = NodeFiles::of(&order.target.uid)?;
    let (delivery, writer) = Delivery::start(&order, run.try_clone()?, files.spare_log(&order.target.node))?;
    let (sender, events) = unbounded_channel();
    let pace = delivery.pace.clone();
    let events_of_run = sender.clone();
    std::thread::Builder::new().spawn(move || read_requests(&pace, &events_of_run))?;

    let mut supervisor = Supervisor {
        order,
        files,
        delivery: Rc::new(delivery),
        events,
        outputs: Vec::new(),
        is_run_gone: false,
    };
    LocalSet::new().block_on(&runtime, async {
        listen_for_signals(&supervisor.order, &sender)?;
        let exit = supervisor.run_under_the_lock().await;
        supervisor.delivery.report(exit);
        supervisor.outlast_the_background().await;
        io::Result::Ok(())
    })?;
    supervisor.delivery.close();
    let _ = writer.join();
    Ok(())
}

enum Event {
    PassOn(Signal),
    Terminate,
    RunIsGone,
}

fn read_requests(pace: &mpsc::Sender<Pace>, events: &UnboundedSender<Event>) {
    for line in BufReader::new(io::stdin()).lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Request::MoreOutput) => {
                let _ = pace.send(Pace::MoreOutput);
            }
            Ok(Request::PassOn { signal }) => {
                let _ = events.send(Event::PassOn(Signal::from_named_raw(signal).unwrap_or(Signal::TERM)));
            }
            Ok(Request::Terminate) => {
                let _ = events.send(Event::Terminate);
            }
            Err(_) => break,
        }
    }
    let _ = pace.send(Pace::RunIsGone);
    let _ = events.send(Event::RunIsGone);
}

/// A handler stays for the life of the process, even with nobody to listen. The script does not inherit it.
fn listen_for_signals(order: &Order, events: &UnboundedSender<Event>) -> io::Result<()> {
    // A log that reaches `ulimit -f` must be an error like any other.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    for kind in order.heeded_signals.iter().copied().filter_map(Signal::from_named_raw) {
        let mut stream = signal(SignalKind::from_raw(kind.as_raw()))?;
        if order.is_attached && kind != Signal::TERM {
            // Until the script has begun, the terminal sends these to the supervisor too.
            continue;
        }
        let events = events.clone();
        spawn_local(async move {
            while stream.recv().await.is_some() {
                let _ = events.send(Event::PassOn(kind));
            }
        });
    }
    Ok(())
}

/// Why a script has ended.
enum Cause {
    Itself,
    ToldToStop,
    TimedOut(TimedOut),
}

struct Supervisor {
    order: Order,
    files: NodeFiles,
    delivery: Rc<Delivery>,
    events: UnboundedReceiver<Event>,
    /// The script's stdout and then its stderr, once it has begun.
    outputs: Vec<Rc<Capture>>,
    is_run_gone: bool,
}

impl Supervisor {
    async fn run_under_the_lock(&mut self) -> ScriptExit {
        if self.order.script == Script::Gate {
            return self.run_the_script(None).await.unwrap_or_else(cannot_run);
        }
        let lock = match self.files.lock() {
            Ok(Some(lock)) => lock,
            Ok(None) => return ScriptExit::NodeInUse,
            Err(error) => return cannot_run(format!("the node's lock cannot be taken: {error}")),
        };
        let is_the_command = self.order.script == Script::Command;
        if is_the_command && let Err(error) = self.files.forget_the_exit() {
            return cannot_run(format!("the state folder cannot be written: {error}"));
        }
        let exit = self.run_the_script(Some(&lock)).await.unwrap_or_else(cannot_run);
        if is_the_command {
            // If this fails, a live run still gets the report, and a later one finds the exit unknown.
            let _ = self.files.store_the_exit(&self.order.target.run, &exit);
        }
        drop(lock);
        exit
    }

    /// It fails only before the script has begun.
    async fn run_the_script(&mut self, lock: Option<&NodeLock>) -> io::Result<ScriptExit> {
        let kubeconfig = self.write_the_kubeconfig()?;
        let (stdout, stdout_writer) = Capture::new(true)?;
        let (stderr, stderr_writer) = Capture::new(false)?;
        let inheritance = Inheritance {
            lock,
            kubeconfig: kubeconfig.as_ref().map(|kubeconfig| kubeconfig.variable.as_os_str()),
            stdout: stdout_writer,
            stderr: stderr_writer,
            reading_ends: [stdout.reading_end(), stderr.reading_end()],
        };
        let mut process = ScriptProcess::start(&self.order, inheritance)?;
        for output in [Rc::new(stdout), Rc::new(stderr)] {
            self.outputs.push(Rc::clone(&output));
            let delivery = Rc::clone(&self.delivery);
            spawn_local(async move { output.copy_to(&delivery).await });
        }

        let (status, cause) = self.wait_for(&mut process).await;
        self.delivery.hurry();
        let _ = tokio::time::timeout(LAST_WORDS, all_closed(&self.outputs)).await;
        Ok(self.judge(status, cause))
    }

    fn write_the_kubeconfig(&self) -> io::Result<Option<WrittenKubeconfig>> {
        let Some(kubeconfig) = &self.order.kubeconfig else { return Ok(None) };
        let file = TempPath::try_from_path(self.files.kubeconfig(self.order.script))?;
        write_privately(&file, kubeconfig.text.as_bytes())?;
        Ok(Some(WrittenKubeconfig { variable: kubeconfig.variable(&file)?, _file: file }))
    }

    async fn wait_for(&mut self, process: &mut ScriptProcess) -> (io::Result<ExitStatus>, Cause) {
        let deadline = Deadline::from_now(self.order.timeout);
        let mut cause = Cause::Itself;
        loop {
            tokio::select! {
                biased;
                Some(event) = self.events.recv() => match event {
                    Event::PassOn(signal) => {
                        cause = Cause::ToldToStop;
                        process.send(signal);
                    }
                    Event::Terminate => return (process.terminate().await, Cause::ToldToStop),
                    Event::RunIsGone => self.is_run_gone = true,
                },
                status = process.wait() => {
                    // At a shutdown both processes get the signal at once, and ours may not be an event yet.
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    while let Ok(event) = self.events.try_recv() {
                        match event {
                            Event::PassOn(_) | Event::Terminate => cause = Cause::ToldToStop,
                            Event::RunIsGone => self.is_run_gone = true,
                        }
                    }
                    return (status, cause);
                }
                timed_out = Deadline::passed(deadline) => {
                    return (process.terminate().await, Cause::TimedOut(timed_out));
                }
            }
        }
    }

    fn judge(&self, status: io::Result<ExitStatus>, cause: Cause) -> ScriptExit {
        let code = status.as_ref().ok().and_then(ExitStatus::code);
        let last_line = self.outputs.iter().rev().find_map(|output| output.last_line());
        let log = match &self.order.log {
            Some(log) => Some(PathBuf::from(log)),
            None if self.is_run_gone && last_line.is_some() => {
                Some(self.files.spare_log(&self.order.target.node))
            }
            None => None,
        };
        // JSON has no way to write a path that is not Unicode.
        let log = log.map(|path| PathBuf::from(path.to_string_lossy().into_owned()));
        let failure = |how: String| ScriptFailure { how, code, last_line, log };
        match (cause, status) {
            (Cause::TimedOut(timed_out), _) => ScriptExit::Failed(failure(timed_out.to_string())),
            (Cause::ToldToStop, _) => ScriptExit::Stopped(failure(TOLD_TO_STOP.to_owned())),
            (Cause::Itself, Err(error)) => ScriptExit::Failed(failure(format!("was lost ({error})"))),
            (Cause::Itself, Ok(status)) => match code {
                Some(0) => ScriptExit::Success,
                Some(NOT_NOW) => ScriptExit::NotNow(failure(describe(status))),
                Some(code) if CANNOT_RUN.contains(&code) => ScriptExit::CannotRun(failure(describe(status))),
                _ => ScriptExit::Failed(failure(describe(status))),
            },
        }
    }

    /// What the script has left running may go on printing. Nobody waits for this, and a signal ends it.
    async fn outlast_the_background(&mut self) {
        loop {
            tokio::select! {
                () = all_closed(&self.outputs) => return,
                event = self.events.recv() => match event {
                    Some(Event::RunIsGone) => {}
                    Some(Event::PassOn(_) | Event::Terminate) | None => return,
                },
            }
        }
    }
}

/// The file is removed when this is dropped.
struct WrittenKubeconfig {
    /// The script's `$KUBECONFIG`.
    variable: OsString,
    _file: TempPath,
}

async fn all_closed(outputs: &[Rc<Capture>]) {
    for output in outputs {
        output.closed().await;
    }
}
