//! Splits a description into its sections, and tells which of them are whole.

use crate::dump::error::{FileError, Problem};
use crate::dump::limits::{self, Limit};
use crate::dump::lines;
use crate::dump::window::Window;

/// In kubectl's order.
const NODE_HEADINGS: [&str; 21] = [
    "Name",
    "Roles",
    "Labels",
    "Annotations",
    "CreationTimestamp",
    "Taints",
    "Unschedulable",
    "Lease",
    "Conditions",
    "Addresses",
    "Capacity",
    "Allocatable",
    "System Info",
    "PodCIDR",
    "PodCIDRs",
    "ProviderID",
    "Node-Local ResourceSlices",
    "Non-terminated Pods",
    "Pods",
    "Allocated resources",
    "Events",
];
const TAB: usize = 8;
/// kubectl cuts each line of an annotation's value after this many bytes, and adds `...`.
const LONGEST_LINE: usize = 138;

struct Section {
    heading: String,
    /// The first is the rest of the heading's own line, indented to its column.
    lines: Vec<String>,
}

pub(super) struct Description(Vec<Section>);

/// How a line relates to the description that has been read so far.
enum LineKind<'t> {
    Heading(&'t str, &'t str),
    Inner,
    /// It belongs to whatever follows the description.
    Foreign,
}

impl Description {
    pub fn read(window: &mut Window<'_>, mut indent: usize) -> Result<Self, FileError> {
        let mut description = Description(Vec::new());
        let mut size = 0;
        loop {
            let number = window.line_number();
            let whole = window.peek_line(limits::OBJECT_BYTES)?;
            let length = whole.len();
            let own_indent = length - whole.trim_start_matches([' ', '\t']).len();
            // A selection with the mouse often leaves out the first line's indent.
            if description.0.len() == 1 && whole[own_indent..].starts_with("Roles:") {
                indent = own_indent;
            }
            let line = expand_tabs(whole[own_indent.min(indent)..].trim_ascii_end());
            // Each line also costs the memory of a String.
            size += length.max(line.len()) + 32;
            if size > limits::OBJECT_BYTES {
                return Err(Problem::Limit(Limit::ObjectSize).at(number));
            }
            match (description.classify(&line), description.0.last_mut()) {
                (LineKind::Heading(heading, rest), _) => {
                    let lines = vec![" ".repeat(heading.len() + 1) + rest];
                    description.0.push(Section { heading: heading.to_owned(), lines });
                }
                (LineKind::Inner, Some(section)) if length > 0 => section.lines.push(line),
                _ => return Ok(description),
            }
            window.consume(length);
        }
    }

    fn classify<'t>(&self, line: &'t str) -> LineKind<'t> {
        let last = self.0.last().map(|section| section.heading.as_str());
        let heading = line.split_once(':').filter(|(heading, _)| is_heading(heading));
        // A message of several lines goes on at the margin, where it can look like anything.
        let has_messages = matches!(last, Some("Conditions" | "Events"));
        match heading {
            Some(("Name", rest)) if last == Some("Conditions") && !rest.starts_with("  ") => LineKind::Inner,
            Some(("Name", _)) if last.is_some() => LineKind::Foreign,
            Some((heading, _)) if has_messages && !comes_after(heading, last) && self.may_be_a_node() => {
                LineKind::Inner
            }
            Some((heading, rest)) => LineKind::Heading(heading, rest),
            None if line.is_empty() || line.starts_with(' ') => LineKind::Inner,
            None if line.starts_with("```") => LineKind::Foreign,
            None if starts_something_else(line) && !self.may_be_in_a_condition() => LineKind::Foreign,
            // What a person put in place of some lines, or a line that was wrapped or lost its indent.
            None if self.may_be_a_node() => LineKind::Inner,
            None => LineKind::Foreign,
        }
    }

    /// A condition's message may quote JSON or YAML.
    fn may_be_in_a_condition(&self) -> bool {
        let conditions = self.0.last().filter(|section| section.heading == "Conditions");
        conditions
            .and_then(|section| section.lines.last())
            .is_some_and(|line| !line.is_empty() && !is_elision(line))
    }

    /// Every other kind has a heading that a node lacks among its first few.
    fn may_be_a_node(&self) -> bool {
        self.0.iter().take(7).all(|section| NODE_HEADINGS.contains(&section.heading.as_str()))
            || self.is_surely_a_node()
    }

    fn is_surely_a_node(&self) -> bool {
        self.0
            .iter()
            .take(NODE_HEADINGS.len())
            .any(|section| matches!(section.heading.as_str(), "Roles" | "Unschedulable"))
    }

    /// If Roles and Unschedulable were both cut out, it counts as a node only in a file that the user named.
    pub fn is_of_a_node(&self, is_named: bool) -> bool {
        let is_elided = self.0.iter().flat_map(|section| &section.lines).any(|line| is_elision(line));
        self.is_surely_a_node() || (is_named && is_elided && self.0.len() > 1 && self.may_be_a_node())
    }

    /// Whether the text reaches kubectl's last section, which depends on the user's rights and --show-events.
    pub fn has_an_end(&self) -> bool {
        let is_an_end =
            |last: &Section| matches!(last.heading.as_str(), "Allocated resources" | "Pods" | "Events");
        self.0.last().is_some_and(|last| is_an_end(last) && !last.lines.iter().any(|line| is_elision(line)))
    }

    /// Whether the section runs up to the heading `next`, with nothing left out.
    pub fn runs_into(&self, heading: &str, next: &str) -> bool {
        self.0.array_windows().any(|[first, second]| {
            first.heading == heading
                && second.heading == next
                && !first.lines.iter().any(|line| is_elision(line))
        })
    }

    pub fn lines(&self, heading: &str) -> impl Iterator<Item = &str> {
        let section = self.0.iter().find(|section| section.heading == heading);
        let lines = section.into_iter().flat_map(|section| &section.lines).map(String::as_str);
        lines.filter(|line| !matches!(line.trim(), "" | "<none>") && !is_elision(line))
    }

    pub fn value(&self, heading: &str) -> &str {
        self.lines(heading).next().unwrap_or_default().trim()
    }
}

fn comes_after(heading: &str, other: Option<&str>) -> bool {
    NODE_HEADINGS.iter().skip_while(|known| Some(**known) != other).skip(1).any(|known| *known == heading)
}

fn is_heading(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_uppercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c))
        && !lines::is_diagnostic(format!("{text}: ").as_bytes())
}

fn starts_something_else(line: &str) -> bool {
    let bytes = line.as_bytes();
    lines::starts_json(bytes) || lines::starts_object(bytes) || lines::is_error(bytes) || line == "---"
}

pub(super) fn is_cut_by_kubectl(line: &str) -> bool {
    line.len() > LONGEST_LINE && line.ends_with("...")
}

/// Such as `...`, `[…]`, `<snip>` or `# 40 lines omitted`.
fn is_elision(line: &str) -> bool {
    // A long JSON list begins and ends as an elision does.
    if is_cut_by_kubectl(line) {
        return false;
    }
    let line = line.trim();
    let has_dots = line.contains("..") || line.contains(". .") || line.contains('…');
    let is_remark = line.starts_with(['<', '[', '(', '#', '.', '…', '-', '*']);
    let says_so = || {
        ["snip", "omit", "trunc", "trim", "redact", "remov", "cut"]
            .iter()
            .any(|word| line.to_lowercase().contains(word))
    };
    is_remark && (has_dots || says_so())
}

/// Columns tell an annotation's key from its value, and an editor may have turned spaces into tabs.
fn expand_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        expanded += &" ".repeat(TAB - expanded.len() % TAB);
        expanded += piece;
    }
    expanded
}
