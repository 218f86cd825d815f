//! Takes a script's output to its log, or to `run`, or else to a file in the state folder.
//!
//! Any of these may block, so a thread does the writing, and the time limit and the signals do not wait for it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::protocol::{Chunk, Order, Report, encode};
use crate::engine::private_files;
use crate::transition::ScriptExit;

/// How many chunks may be on their way before the script has to wait.
const CHUNKS_UNDER_WAY: usize = 8;
/// These are enough for all that an ended script has left in its pipes.
const LAST_CHUNKS: usize = 128;

/// What ends the wait for `run` to have room.
pub(super) enum Pace {
    MoreOutput,
    ScriptHasEnded,
    RunIsGone,
}

enum Item {
    Output(Chunk, OwnedSemaphorePermit),
    Exit(ScriptExit),
    End,
}

pub(super) struct Delivery {
    items: mpsc::Sender<Item>,
    room: Arc<Semaphore>,
    pub pace: mpsc::Sender<Pace>,
}

impl Delivery {
    /// The thread ends after [`Delivery::close`].
    pub fn start(order: &Order, run: UnixStream, spare_log: PathBuf) -> io::Result<(Self, JoinHandle<()>)> {
        let (items, queue) = mpsc::channel();
        let (pace, paces) = mpsc::channel();
        let mut writer = OutputWriter {
            log: Log::None,
            shows_what_is_logged: order.is_attached,
            run: Some(run),
            paces,
            waits_for_room: true,
            spare_log,
        };
        let log = order.log.clone();
        let thread = thread::Builder::new().spawn(move || {
            if let Some(path) = log {
                writer.open_the_log(Path::new(&path));
            }
            writer.write_all(queue);
        })?;
        Ok((Delivery { items, room: Arc::new(Semaphore::new(CHUNKS_UNDER_WAY)), pace }, thread))
    }

    pub async fn send(&self, chunk: Chunk) {
        if let Ok(permit) = Arc::clone(&self.room).acquire_owned().await {
            let _ = self.items.send(Item::Output(chunk, permit));
        }
    }

    /// The script has ended, and a slow reader must not hold up its exit.
    pub fn hurry(&self) {
        self.room.add_permits(LAST_CHUNKS);
        let _ = self.pace.send(Pace::ScriptHasEnded);
    }

    /// `run` gets it after the output so far, and gets nothing after it.
    pub fn report(&self, exit: ScriptExit) {
        let _ = self.items.send(Item::Exit(exit));
    }

    pub fn close(&self) {
        let _ = self.items.send(Item::End);
    }
}

enum Log {
    None,
    Open(File, PathBuf),
    Failed,
}

struct OutputWriter {
    log: Log,
    /// A prompt must be seen.
    shows_what_is_logged: bool,
    /// `None` once it is gone, or has the exit.
    run: Option<UnixStream>,
    paces: mpsc::Receiver<Pace>,
    waits_for_room: bool,
    spare_log: PathBuf,
}

impl OutputWriter {
    fn write_all(&mut self, queue: mpsc::Receiver<Item>) {
        for item in queue {
            match item {
                Item::Output(chunk, _room) => self.write(&chunk),
                Item::Exit(exit) => self.report(exit),
                Item::End => return,
            }
        }
    }

    fn open_the_log(&mut self, path: &Path) {
        match private_files::open(path, File::options().create(true).append(true)) {
            Ok(file) => self.log = Log::Open(file, path.to_owned()),
            Err(error) => self.give_up_the_log(path, &error),
        }
    }

    fn give_up_the_log(&mut self, path: &Path, error: &io::Error) {
        self.log = Log::Failed;
        let note = format!("Warning: cannot write to {}: {error}; the output follows here\n", path.display());
        self.write(&Chunk { is_stdout: false, bytes: note.into_bytes() });
    }

    fn write(&mut self, chunk: &Chunk) {
        let is_logged = self.write_to_the_log(chunk);
        if is_logged && !self.shows_what_is_logged {
            return;
        }
        let is_shown = self.send_to_run(chunk);
        if !is_logged && !is_shown {
            // If this fails too, the output is lost, and the script goes on.
            let opened =
                private_files::open_state_file(&self.spare_log, File::options().create(true).append(true));
            let _ = opened.and_then(|mut file| file.write_all(&chunk.bytes));
        }
    }

    fn write_to_the_log(&mut self, chunk: &Chunk) -> bool {
        let Log::Open(file, path) = &mut self.log else { return false };
        let Err(error) = file.write_all(&chunk.bytes) else { return true };
        let path = path.clone();
        self.give_up_the_log(&path, &error);
        false
    }

    fn send_to_run(&mut self, chunk: &Chunk) -> bool {
        self.tell_run(&Report::Output(chunk.clone()));
        if self.run.is_some() && self.waits_for_room {
            match self.paces.recv() {
                Ok(Pace::MoreOutput) => {}
                Ok(Pace::ScriptHasEnded) => self.waits_for_room = false,
                Ok(Pace::RunIsGone) | Err(_) => self.run = None,
            }
        }
        self.run.is_some()
    }

    fn report(&mut self, mut exit: ScriptExit) {
        if let Log::Failed = self.log
            && let ScriptExit::NotNow(failure)
            | ScriptExit::CannotRun(failure)
            | ScriptExit::Failed(failure)
            | ScriptExit::Stopped(failure) = &mut exit
        {
            failure.log = None;
        }
        self.tell_run(&Report::Ended(exit));
        self.run = None;
    }

    fn tell_run(&mut self, report: &Report) {
        let Some(run) = &mut self.run else { return };
        if encode(report).and_then(|line| run.write_all(&line)).is_err() {
            self.run = None;
        }
    }
}
