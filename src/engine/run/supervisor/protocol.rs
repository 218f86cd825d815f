//! What `run` and a supervisor say to each other. Each message is a line of JSON.

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cluster::FixedKubeconfig;
use crate::transition::{Script, ScriptExit, ScriptFailure, ScriptTarget};

/// The supervisor's second argument. It refuses another version's, since the binary may have been replaced.
pub(super) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");
/// What the supervisor exits with then.
pub(super) const OTHER_VERSION: u8 = 64;

/// The first message of `run`. Without one the supervisor ends at once, with exit 0.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub script: Script,
    pub target: ScriptTarget,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// The script shares the terminal and the process group of `run`, so that it can prompt.
    pub is_attached: bool,
    pub timeout: Option<Duration>,
    pub log: Option<OsString>,
    pub kubeconfig: Option<FixedKubeconfig>,
    /// The signals that `run` listens to. The others stay ignored, as under `nohup`.
    pub heeded_signals: Vec<i32>,
}

/// The later messages of `run`.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// There is room for more output.
    MoreOutput,
    PassOn {
        signal: i32,
    },
    /// End the script, by force if need be.
    Terminate,
}

/// The supervisor's messages.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Output(Chunk),
    Ended(ScriptExit),
}

/// A piece of a script's output.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub is_stdout: bool,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub bytes: Vec<u8>,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// The `how` of a script that was told to stop.
pub(super) const TOLD_TO_STOP: &str = "was told to stop";

pub(super) fn cannot_run(cause: impl Display) -> ScriptExit {
    ScriptExit::CannotRun(ScriptFailure::new(format!("could not be run ({cause})")))
}
