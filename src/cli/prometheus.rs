//! `-o prometheus`: the text format that a textfile collector and a Pushgateway read.

use std::collections::BTreeMap;

use super::terminal::{Stream, escape};
use crate::report::metrics::{MetricLabels, Metrics};

/// The format takes any other character as it is, but a terminal would act on some.
fn quoted(value: &str) -> String {
    format!("\"{}\"", escape(value).replace('\\', r"\\").replace('"', "\\\""))
}

fn braces(labels: &MetricLabels) -> String {
    let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={}", quoted(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}

pub(super) fn print(metrics: &Metrics, out: Stream) {
    for (gauge, series) in &metrics.gauges {
        let name = gauge.name;
        // Escaping can make two values read alike, and one series twice is an error.
        let lines: BTreeMap<_, _> = series.iter().map(|(labels, value)| (braces(labels), value)).collect();
        let lines: String = lines.iter().map(|(labels, value)| format!("{name}{labels} {value}\n")).collect();
        out.raw(&format!("# HELP {name} {}\n# TYPE {name} gauge\n{lines}", gauge.help));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_cannot_end_its_quotes_or_its_line() {
        assert_eq!(super::quoted("a\"} 1\nb\\"), r#""a\"} 1\\nb\\""#);
    }
}
