//! How `status`, `why` and `doctor` read: what looks alarming is read once more.

use std::collections::BTreeSet;

use anyhow::Result;

use super::failure::Failure;
use super::session::Reading;
use crate::engine::Reader;
use crate::snapshot::{ObjectRef, View};

pub(super) async fn ask_and_recheck<T, E: Into<Failure>>(
    reader: &mut Reader,
    decide: impl Fn(&View) -> Result<T, E>,
    doubtful: impl Fn(&T) -> BTreeSet<ObjectRef>,
) -> Result<Reading<T>> {
    let decide = |view: &View| view.noting_gaps(|| decide(view));
    let (value, gaps) =
        reader.ask_and_recheck(decide, |(value, _)| value.iter().flat_map(&doubtful).collect()).await?;
    Ok(Reading { value: value.map_err(Into::into)?, gaps, now: reader.snapshot().now })
}
