//! Fits sentences and commands to a terminal, which would otherwise break them inside a word.

use std::borrow::Cow;

use console::measure_text_width;

const COMMAND_INDENT: &str = "  ";
const CONTINUED: &str = " \\";
/// Errors that wrap other errors name the cause last, so the end of a long text is kept too.
const KEPT_AT_THE_START: usize = 240;
const KEPT_AT_THE_END: usize = 120;
const LONGEST_TEXT: usize = 480;

/// Puts as many pieces on each line as fit. A piece that fits on no line is left whole.
fn fill<'a>(pieces: impl IntoIterator<Item = &'a str>, indents: [&str; 2], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + 1 + measure_text_width(piece) <= width => {
                *line += &format!(" {piece}")
            }
            Some(_) => lines.push(format!("{}{piece}", indents[1])),
            None => lines.push(format!("{}{piece}", indents[0])),
        }
    }
    lines
}

/// The further lines of an indented text are indented further.
pub(super) fn words(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        return text.to_owned();
    }
    let rest = text.trim_start_matches(' ');
    let indent = &text[..text.len() - rest.len()];
    fill(rest.split(' '), [indent, &indent.repeat(2)], width).join("\n")
}

/// Indented, and continued with a backslash between two words, never inside quotes.
pub(super) fn command(text: &str, width: usize) -> String {
    if COMMAND_INDENT.len() + measure_text_width(text) <= width {
        return format!("{COMMAND_INDENT}{text}");
    }
    let mut pieces: Vec<String> = Vec::new();
    for part in text.split(' ') {
        match pieces.last_mut() {
            Some(piece) if is_in_quotes(piece) || is_value_of(piece, part) => *piece += &format!(" {part}"),
            _ => pieces.push(part.to_owned()),
        }
    }
    let indents = [COMMAND_INDENT, &COMMAND_INDENT.repeat(2)];
    let lines = fill(pieces.iter().map(String::as_str), indents, width.saturating_sub(CONTINUED.len()));
    // A word that fits on no line is broken by the terminal in any case, and then one line is easier to copy.
    if lines.iter().any(|line| measure_text_width(line) + CONTINUED.len() > width) {
        return format!("{COMMAND_INDENT}{text}");
    }
    lines.join(&format!("{CONTINUED}\n"))
}

fn is_in_quotes(piece: &str) -> bool {
    shlex::split(piece).is_none()
}

fn is_value_of(flag: &str, word: &str) -> bool {
    flag.starts_with('-') && !flag.contains([' ', '=']) && !word.starts_with('-')
}

/// Without the middle of a very long text.
pub(super) fn shortened(text: &str) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= LONGEST_TEXT {
        return text.into();
    }
    let start: String = text.chars().take(KEPT_AT_THE_START).collect();
    let end: String = text.chars().skip(length - KEPT_AT_THE_END).collect();
    let (start, end) = whole_words(&start, &end);
    format!("{start} [... cut; -o wide shows all ...] {end}").into()
}

/// At most `limit` characters. Errors that wrap other errors name the cause last, so the middle goes.
pub(in crate::cli) fn cut_to(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = " ... ";
    let length = text.chars().count();
    if length <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(GAP.len()) / 2;
    let start: String = text.chars().take(half).collect();
    let end: String = text.chars().skip(length - half).collect();
    let (start, end) = whole_words(&start, &end);
    format!("{start}{GAP}{end}").into()
}

/// A word that was cut in two is left out, unless it is all there is.
fn whole_words<'t>(start: &'t str, end: &'t str) -> (&'t str, &'t str) {
    (
        start.rsplit_once(' ').map_or(start, |(words, _)| words),
        end.split_once(' ').map_or(end, |(_, words)| words),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::quote;

    #[test]
    fn a_wrapped_command_has_the_same_words_at_every_width() {
        let words = [
            "kubectl",
            "nodemaint",
            "cordon",
            "gpu-1",
            "--reason",
            "it's  a \"b\" \\ c",
            "--holder",
            "a # b",
        ];
        let line = words.map(quote).join(" ");
        for width in 0..100 {
            let wrapped = command(&line, width);
            let joined = wrapped.replace(" \\\n    ", " ");
            assert_eq!(joined.trim_start(), line);
            let mut read = shlex::split(&wrapped).unwrap();
            // shlex takes a backslash and its newline for an empty word, where a shell takes them for nothing.
            read.retain(|word| !word.is_empty());
            assert_eq!(read, words, "{wrapped}");
            assert!(width < 40 || wrapped.lines().all(|line| line.len() <= width), "{wrapped}");
        }
    }

    #[test]
    fn a_sentence_that_quotes_a_command_is_not_laid_out_as_one() {
        let text = "GpuFault is True (\"the vendor says: kubectl delete node gpu-1\")";
        assert_eq!(words(text, 80), text);
        assert_eq!(words(text, 44), "GpuFault is True (\"the vendor says: kubectl\ndelete node gpu-1\")");
    }

    #[test]
    fn a_very_long_text_keeps_its_start_and_its_end() {
        let text = format!("failed: {} disk full", "é".repeat(5000));
        let short = shortened(&text);
        assert!(short.starts_with("failed: ") && short.ends_with(" disk full") && short.contains("-o wide"));
        assert!(short.chars().count() < LONGEST_TEXT);
        assert_eq!(shortened("short"), "short");
    }
}
