//! Amounts of resources, as the scheduler counts them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shared;

/// By name. CPU is in thousandths, and all else in whole units. Both are rounded up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Resources(Vec<(Arc<str>, i64)>);

impl Resources {
    pub const PODS: &str = "pods";

    /// `None` if some text is no quantity.
    pub fn parse(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Option<Self> {
        let mut resources = Resources::default();
        for (name, text) in pairs {
            let decimals = if name.as_ref() == "cpu" { 3 } else { 0 };
            resources.set(name.as_ref(), quantity(text.as_ref(), decimals)?);
        }
        Some(resources)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    pub fn get(&self, name: &str) -> i64 {
        self.iter().find(|(known, _)| *known == name).map_or(0, |(_, amount)| amount)
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match self.0.binary_search_by(|(known, _)| (**known).cmp(name)) {
            Ok(at) => self.0[at].1 = amount,
            Err(at) => self.0.insert(at, (shared(name), amount)),
        }
    }

    /// Sets each resource of `other` to `join(own, other's)`.
    pub fn join(&mut self, other: &Resources, join: fn(i64, i64) -> i64) {
        other.iter().for_each(|(name, amount)| self.set(name, join(self.get(name), amount)));
    }
}

/// `text` times ten to the `decimals`, rounded up. Like Kubernetes, it stops at the largest `i64`.
fn quantity(text: &str, decimals: i32) -> Option<i64> {
    let text = text.trim().strip_prefix('+').unwrap_or(text.trim());
    let (number, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let power = |prefixes: &str, prefix: &str| {
        prefixes.find(prefix).filter(|_| prefix.len() == 1).map(|at| at as i32)
    };
    let (twos, tens) = match (suffix, suffix.strip_suffix('i')) {
        ("", _) => (0, 0),
        (_, Some(prefix)) => (10 * (power("KMGTPE", prefix)? + 1), 0),
        _ if let Some(at) = power("num kMGTPE", suffix) => (0, 3 * (at - 3)),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?),
    };
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("0{whole}{fraction}").parse().ok().filter(|_| !matches!(number, "" | "."))?;
    let tens = tens.saturating_add(decimals).saturating_sub(fraction.len().try_into().ok()?);
    let scale = 10_i128.checked_pow(tens.unsigned_abs()).unwrap_or(i128::MAX);
    let value = digits.saturating_mul(1 << twos);
    let value =
        if tens < 0 { value / scale + i128::from(value % scale != 0) } else { value.saturating_mul(scale) };
    Some(value.try_into().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::quantity;

    #[test]
    fn every_spelling_is_read_exactly() {
        for (text, thousandths) in [
            ("1", 1000),
            ("+1.5", 1500),
            (".5", 500),
            ("2.", 2000),
            ("100m", 100),
            ("1500u", 2),
            ("1n", 1),
            ("0.0001", 1),
            ("0", 0),
            ("2k", 2_000_000),
            ("1.5Ki", 1_536_000),
            ("12e-1", 1200),
            ("1E3", 1_000_000),
            ("1e+2", 100_000),
            ("1e-99", 1),
            ("1E", i64::MAX),
        ] {
            assert_eq!(quantity(text, 3), Some(thousandths), "{text}");
        }
        assert_eq!(quantity("9007199254740993", 0), Some(9_007_199_254_740_993));
        assert_eq!(quantity("7Ei", 0), Some(7 << 60));
        assert_eq!(quantity("128974848000m", 0), quantity("123Mi", 0));
        for bad in ["", ".", "1K", "1ki", "1i", "Mi", "1.2.3", "1e", "-1", "1 Gi"] {
            assert_eq!(quantity(bad, 0), None, "{bad}");
        }
    }
}
