//! A count or a percentage, as in `maxUnavailable`.

use serde::{Deserialize, Serialize};

use crate::fields::{Read, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Amount::Count(count) => count as usize,
            Amount::Percent(percent) => total.saturating_mul(percent as usize).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Amount::Count(count) => count as usize,
            Amount::Percent(percent) => total.saturating_mul(percent as usize) / 100,
        }
    }
}

pub(super) fn amount(value: &Tree) -> Read<'_, Amount> {
    let text = value.text()?;
    match text.strip_suffix('%') {
        Some(percent) => percent.parse().map(Amount::Percent),
        None => text.parse().map(Amount::Count),
    }
    .or_else(|_| value.is_not("a count or a percentage"))
}
