//! Finds the documents in one file, among prompts, warnings and logs.

use std::io::Read;

use jiff::Timestamp;

use super::collector::Collector;
use super::error::{FileError, Problem};
use super::layout::{FileLocation, GPU_NODES};
use super::skipped::SkipReason;
use super::window::Window;
use super::{describe, json, limits, lines, yaml};

/// How much of a file or of a line is looked at to tell what it is.
const GLANCE: usize = 4096;
/// A file with this many other lines before its first object is taken for a log.
const LONGEST_PREAMBLE: usize = 10_000;

pub(super) fn read(
    location: &FileLocation,
    head: &[u8],
    stream: &mut dyn Read,
    collector: &mut Collector,
) -> Result<(), FileError> {
    let mut window = Window::new(head, stream);
    let start = window.peek(GLANCE)?;
    let looks_like_kubernetes = start.contains("apiVersion") || start.contains("metadata");
    let has_node_table = start.lines().any(lines::is_in_node_table);
    if start.contains('\0') && !looks_like_kubernetes {
        collector.skip(location, SkipReason::NotText);
        return Ok(());
    }
    if start.is_empty() {
        collector.skip(location, SkipReason::Empty);
        return Ok(());
    }

    collector.open(location);
    if location.file_name() == "timestamp" {
        collector.file.captured = capture_time(start);
    }
    if location.file_name() == GPU_NODES {
        collector.warn(1, "the GPU operator's must-gather describes only the nodes that have a GPU");
    }
    if location.troubleshoot_root().is_some() && location.file_name().ends_with("-errors.json") {
        let report = window.peek(limits::OBJECT_BYTES)?;
        collector.file.failed_reads = report.contains('"').then(|| report.to_owned());
        collector.close(SkipReason::NoErrorReported);
        return Ok(());
    }
    let is_data = location.is_named_like_data() || !location.file_name().contains('.');
    let must_parse = location.is_named || (is_data && looks_like_kubernetes);
    match documents(&mut window, collector) {
        Ok(()) if collector.file.objects > 0 => collector.close(SkipReason::OtherKinds),
        Ok(()) if has_node_table => collector.close(SkipReason::NodeTable),
        Ok(()) => collector.close(SkipReason::NoObjects),
        // An archive holds all sorts of files, and a flaw in a foreign one hides no evidence.
        Err(FileError { line: Some(line), problem }) if !must_parse && !collector.file.is_evidence() => {
            collector.close(SkipReason::Malformed { line, problem: problem.to_string() });
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

fn documents(window: &mut Window<'_>, collector: &mut Collector) -> Result<(), FileError> {
    let mut stray_lines = 0;
    let mut follows_stray_line = false;
    let mut fragment = None;
    let mut events = describe::UndatedEvents::default();
    while let Some((_, indent)) = window.skip_space()? {
        let number = window.line_number();
        let ahead = window.peek(GLANCE)?;
        let first_line = ahead.split('\n').next().unwrap_or_default();
        let (text, line) = (ahead.as_bytes(), first_line.as_bytes());
        let starts_yaml = lines::starts_flow_yaml(text)
            || (lines::starts_object(line) && (indent == 0 || fragment.is_none()))
            || (lines::first_field(line).is_some()
                && indent == 0
                && line.starts_with(b"-")
                && !follows_stray_line);
        follows_stray_line = false;
        if line.starts_with(lines::BYTE_ORDER_MARK) || lines::is_document_marker(line) {
            window.consume(3);
        } else if line.starts_with(b"#") {
            window.skip_line()?;
        } else if line.starts_with(b"==== START logs") {
            if !window.skip_past(b"==== END logs")? {
                return Err(Problem::Truncated("these logs never end").at(number));
            }
            window.skip_line()?;
        } else if lines::starts_json(text) {
            json::read(window, collector)?;
        } else if starts_yaml {
            // The parser rejects a list that lost its beginning only at its end, so report where it starts.
            let blame_fragment = |error| fragment.map_or(error, |line| Problem::Fragment.at(line));
            yaml::read(window, indent, collector).map_err(blame_fragment)?;
        } else if line.starts_with(b"Name:") {
            describe::read(window, indent, &mut events, collector)?;
        } else {
            if lines::is_error(line) && collector.file.location.is_named {
                let error = first_line.trim_ascii_end().replace(char::is_control, "?");
                collector.warn(number, &format!("the dump was made with an error: {error}"));
            }
            fragment = fragment.or(lines::is_fragment(line, indent).then_some(number));
            stray_lines += 1;
            follows_stray_line = true;
            if stray_lines > LONGEST_PREAMBLE && collector.file.objects == 0 {
                break;
            }
            window.skip_line()?;
        }
    }
    events.add_to(collector)?;
    match fragment {
        Some(line) if collector.file.is_evidence() => Err(Problem::Fragment.at(line)),
        _ => Ok(()),
    }
}

/// When a must-gather began, from Go's `2006-01-02 15:04:05.999 -0700 MST`. With its end time
/// as "now", every Lease that it collected early would look expired.
fn capture_time(text: &str) -> Option<Timestamp> {
    let mut words = text.split_whitespace();
    format!("{}T{}{}", words.next()?, words.next()?, words.next()?).parse().ok()
}
