//! Counts, lists and ages as they read in a sentence or a table.

use std::fmt::Display;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use sha2::{Digest, Sha256};

const SHOWN: usize = 5;

/// "1 node", "2 nodes".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The verb form that goes with `number` things.
pub(crate) fn agree<'a>(number: usize, one: &'a str, many: &'a str) -> &'a str {
    if number == 1 { one } else { many }
}

/// Every item, separated by commas.
pub(crate) fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The first few items, and how many more there are.
pub(crate) fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let first: Vec<T> = items.by_ref().take(SHOWN).collect();
    let more = match items.size_hint() {
        (least, Some(most)) if least == most => least,
        _ => items.count(),
    };
    first_of(first.len() + more, first)
}

/// As [`some_of`], where the caller knows that there are `total`.
pub(crate) fn first_of<T: Display>(total: usize, items: impl IntoIterator<Item = T>) -> String {
    let shown = join(items.into_iter().take(SHOWN));
    match total.saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub(crate) fn capitalized(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// The first line of a message from the cluster, cut to what a table can hold.
pub(crate) fn excerpt(text: &str) -> String {
    const LIMIT: usize = 160;
    let text = text.trim();
    let start: String = text.lines().next().unwrap_or_default().chars().take(LIMIT).collect();
    if start.len() < text.len() { format!("{start}...") } else { start }
}

/// Something written while we were reading is a little newer than `now`, and that is no error.
pub(crate) fn age(now: Timestamp, then: Timestamp) -> String {
    let age = now.duration_since(then);
    span(if age > SignedDuration::from_mins(-1) { age.max(SignedDuration::ZERO) } else { age })
}

/// A duration as kubectl's AGE column writes it.
pub(crate) fn span(duration: SignedDuration) -> String {
    const MINUTE: (i64, char) = (60, 'm');
    const HOUR: (i64, char) = (3600, 'h');
    const DAY: (i64, char) = (24 * 3600, 'd');
    const YEAR: (i64, char) = (365 * 24 * 3600, 'y');
    let seconds = duration.as_secs();
    let one = |(size, unit): (i64, char)| format!("{}{unit}", seconds / size);
    let two = |large: (i64, char), (size, unit): (i64, char)| match seconds % large.0 / size {
        0 => one(large),
        rest => format!("{}{rest}{unit}", one(large)),
    };
    match seconds {
        ..-1 => "<invalid>".to_owned(),
        s if s < 2 * MINUTE.0 => format!("{}s", s.max(0)),
        s if s < 10 * MINUTE.0 => two(MINUTE, (1, 's')),
        s if s < 3 * HOUR.0 => one(MINUTE),
        s if s < 8 * HOUR.0 => two(HOUR, MINUTE),
        s if s < 2 * DAY.0 => one(HOUR),
        s if s < 8 * DAY.0 => two(DAY, HOUR),
        s if s < 2 * YEAR.0 => one(DAY),
        s if s < 8 * YEAR.0 => two(YEAR, DAY),
        _ => one(YEAR),
    }
}

/// Stands for `parts` where they are too long or too secret to keep.
pub(crate) fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// One word of a command that can be pasted into a shell.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let word = word.replace('\0', "");
    shlex::try_quote(&word).map(|quoted| quoted.into_owned()).unwrap_or_default()
}

/// Whether `text` is `pattern`, where a `*` at either end of the pattern stands for anything.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(rest), Some(_)) => text.contains(rest.trim_end_matches('*')),
        (Some(end), None) => text.ends_with(end),
        (None, Some(start)) => text.starts_with(start),
        (None, None) => text == pattern,
    }
}

pub(crate) fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let with_units = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { with_units() };
    parsed
        .filter(|duration| !duration.is_negative())
        .ok_or("expected a duration with its unit, such as 90s, 15m, 2h or 3d")
}

/// Each run of white space, line breaks included, becomes one space.
pub(crate) fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_read_as_in_kubectl() {
        let (hour, day) = (3600, 86400);
        for (seconds, wanted) in [
            (-2, "<invalid>"),
            (-1, "0s"),
            (119, "119s"),
            (120, "2m"),
            (545, "9m5s"),
            (179 * 60, "179m"),
            (7 * hour + 300, "7h5m"),
            (47 * hour, "47h"),
            (7 * day + 5 * hour, "7d5h"),
            (400 * day, "400d"),
            (735 * day, "2y5d"),
            (9 * 366 * day, "9y"),
        ] {
            assert_eq!(span(SignedDuration::from_secs(seconds)), wanted);
        }
    }

    #[test]
    fn long_lists_and_messages_are_cut_and_say_so() {
        assert_eq!(some_of(1..=7), "1, 2, 3, 4, 5 and 2 more");
        assert_eq!(excerpt("failed to drain\nafter 1 hour"), "failed to drain...");
        assert_eq!(excerpt("short\n"), "short");
    }
}
