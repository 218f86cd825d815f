//! `snapshot`: writes what the tool reads to one file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::failure::{Exit, Failure};
use crate::cli::session::{Session, ask};
use crate::dump;
use crate::engine::private_files;
use crate::snapshot::{Kind, Object, Query, View};
use crate::transition::{Report, for_sharing, survey};
use crate::words::count;

pub(super) const HELP: &str = "\
Save what nodemaint reads from a cluster to one file, for -f

status, why and doctor work on the file. For check, and for the plan of a drain, add --pods.
It has names, labels and the values that nodemaint reads. Of a node's other annotations it
has only the keys. Credentials in URLs and messages are masked, and only you can read the file.

Examples:
  # For a support case
  kubectl nodemaint snapshot cluster.json
  kubectl nodemaint doctor -f cluster.json

  # Compressed
  kubectl nodemaint snapshot | gzip > cluster.json.gz";

fn write(snapshot: &crate::Snapshot, to: impl Write) -> io::Result<()> {
    let mut buffered = BufWriter::new(to);
    dump::save(&for_sharing(snapshot), &mut buffered)?;
    buffered.flush()
}

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A file that does not exist yet [default: stdout]
    file: Option<PathBuf>,
    /// Also save every pod, and all else that check needs
    #[arg(long)]
    pods: bool,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let mut reader = session.reader().await?;
        let look = |view: &View| {
            if self.pods {
                for kind in Kind::ONLY_FOR_FORECASTS.into_iter().chain([Kind::Pod]) {
                    view.all::<Object>(kind);
                }
                view.list::<Object>(Query::autoscaler_status());
            }
            survey(view)
        };
        ask(&mut reader, look).await?;
        session.warn_of(&reader.snapshot().failures());
        let Some(path) = self.file.filter(|path| path.as_os_str() != "-") else {
            private_files::restrict_redirected_stdout();
            session.terminal.out().note(write(reader.snapshot(), io::stdout().lock()));
            return Ok(Exit::Done);
        };
        let failure =
            |error| Failure::error(Report::new(format!("cannot write {}: {error}", path.display())));
        let file =
            private_files::open(&path, File::options().write(true).create_new(true)).map_err(failure)?;
        write(reader.snapshot(), file).inspect_err(|_| drop(fs::remove_file(&path))).map_err(failure)?;
        let objects = count(reader.snapshot().objects().count(), "object");
        session.terminal.err().line(&format!("Saved {objects} to {}.", path.display()));
        Ok(Exit::Done)
    }
}
