//! Reads the file that `--config` names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::failure::Failure;
use crate::plan::Hint;
use crate::snapshot::{Config, ConfigMap};
use crate::transition::Report;

pub(super) fn load(path: &Path) -> Result<ConfigMap, Failure> {
    let fail = |why: String, advice: &str| {
        let message = format!("cannot use the configuration {}: {why}", path.display());
        Failure::error(Report::new(message).hint(Hint::advice(advice)))
    };
    // One byte past the limit is enough to tell that the file is too large.
    let most = Config::MOST_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most).read_to_end(&mut bytes))
        .map_err(|error| fail(error.to_string(), "Give --config the path of a file that you can read"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let config = ConfigMap::with_text(&text);
    match &*config.file.parsed {
        Ok(_) => Ok(config),
        Err(error) => Err(fail(error.to_string(), "Correct that line, and run the command again")),
    }
}
