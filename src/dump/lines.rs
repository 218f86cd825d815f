//! Tells the lines of a document from what a terminal or a person put around it.
//!
//! Each function takes text that starts at a line's first visible character.

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A shell prompt can start with a bracket too, and YAML with a brace.
pub(super) fn starts_json(text: &[u8]) -> bool {
    match text.split_first() {
        Some((b'{', rest)) => matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]),
        Some((b'[', rest)) => matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]),
        _ => false,
    }
}

/// YAML in braces, as `kubectl get -o kyaml` prints it.
pub(super) fn starts_flow_yaml(text: &[u8]) -> bool {
    text.strip_prefix(b"{").is_some_and(|rest| field_name(rest.trim_ascii_start()).is_some())
}

/// Whether a line is a top-level field that only Kubernetes objects are likely to start with.
pub(super) fn starts_object(line: &[u8]) -> bool {
    matches!(first_field(line), Some(b"apiVersion" | b"kind" | b"items" | b"metadata" | b"spec" | b"status"))
}

/// The name in `name: value` or `- name: value`.
pub(super) fn first_field(line: &[u8]) -> Option<&[u8]> {
    field_name(line.strip_prefix(b"- ").unwrap_or(line).trim_ascii_start())
}

/// The name in `name: value`, if it is spelled like a field of the API.
pub(super) fn field_name(line: &[u8]) -> Option<&[u8]> {
    let (name, rest) = line.split_at(line.iter().take(64).position(|byte| *byte == b':')?);
    let name = match name {
        [b'"', name @ .., b'"'] | [b'\'', name @ .., b'\''] => name,
        name => name,
    };
    let is_field = name.first().is_some_and(u8::is_ascii_lowercase)
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        && rest.get(1).is_none_or(u8::is_ascii_whitespace);
    (is_field && !is_diagnostic(line)).then_some(name)
}

pub(super) fn is_document_marker(line: &[u8]) -> bool {
    (line.starts_with(b"---") || line.starts_with(b"...")) && line.get(3).is_none_or(u8::is_ascii_whitespace)
}

pub(super) fn is_list_item(line: &[u8]) -> bool {
    line.starts_with(b"-") && line.get(1).is_none_or(u8::is_ascii_whitespace)
}

/// What kubectl prints on standard error, which can land between any two lines.
pub(super) fn is_diagnostic(line: &[u8]) -> bool {
    let is_klog = matches!(line, [b'I' | b'W' | b'E', a, b, c, d, b' ', ..] if [a, b, c, d].iter().all(|d| d.is_ascii_digit()));
    is_klog || is_error(line) || line.starts_with(b"Warning: ") || line.starts_with(b"warning: ")
}

pub(super) fn is_error(line: &[u8]) -> bool {
    line.starts_with(b"error: ") || line.starts_with(b"Error from server")
}

/// Whether a line that is outside every document looks like the inside of one.
pub(super) fn is_fragment(line: &[u8], indent: usize) -> bool {
    let has_key = line.split(u8::is_ascii_whitespace).next().is_some_and(|word| word.ends_with(b":"));
    let is_inner = indent > 0 && (has_key || is_list_item(line)) && !is_diagnostic(line);
    is_inner || matches!(line, [b'}' | b']' | b',', ..]) || (line.starts_with(b"\"") && has_key)
}

/// The header or a row of what `kubectl get nodes` prints. People often pass it through grep.
pub(super) fn is_in_node_table(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().take(3).collect();
    let is_status =
        |word: &str| word.split(',').all(|part| matches!(part, "Ready" | "NotReady" | "SchedulingDisabled"));
    words == ["NAME", "STATUS", "ROLES"] || matches!(words[..], [_, status, _] if is_status(status))
}
