//! `why -o wide`: everything that was read, section by section, with nothing cut.

use jiff::Timestamp;

use super::notes;
use crate::cli::cells::claims_table;
use crate::cli::commands::doctor;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::Stream;
use crate::diagnose::Via;
use crate::report::{RelatedItem, WhyItem};
use crate::words::{age, join};

pub(super) fn print(item: &WhyItem, now: Timestamp, out: Stream) {
    for line in &item.headline {
        out.line(line);
    }
    if !item.subject.claims.is_empty() {
        out.blank().table(&claims_table(&item.subject.claims));
    }
    if !item.related.is_empty() {
        out.blank().table(&related_table(&item.related, now));
    }
    out.paragraph(&sentences(item, now));
    print_list("It may not be fit for work:", &item.cautions, out);
    print_list("Other conditions:", &item.conditions, out);
    print_list("Taints:", &item.taints, out);
    if !item.pods.is_empty() {
        out.blank().table(&pods_table(item));
    }
    if !item.findings.is_empty() {
        out.blank().table(&doctor::table(&item.findings, true));
    }
    if !item.timeline.is_empty() {
        out.blank().table(&timeline_table(item, now));
    }
    if !item.checked.is_empty() || !item.caveats.is_empty() || !item.next.is_empty() {
        out.blank();
    }
    if !item.checked.is_empty() {
        out.line(&format!("Checked, no claim: {}.", join(&item.checked)));
    }
    for caveat in &item.caveats {
        out.line(caveat);
    }
    notes::print_advice_on_the_policy(item, true, out);
    out.steps(&item.next);
}

fn sentences(item: &WhyItem, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    for claim in &item.subject.claims {
        lines.extend(claim.waits_for.as_ref().map(|what| format!("{} waits for {what}.", claim.id)));
    }
    for route in &item.routes {
        let versions =
            route.versions.clause("it").map(|clause| format!(", which {clause},")).unwrap_or_default();
        let mut line = format!("The {}{versions} is in {}.", route.driver.title(), route.state);
        if !route.ahead.is_empty() {
            line += &format!(" Its next states: {}.", join(&route.ahead));
        }
        lines.push(line);
        lines.push(match &route.blocked_by {
            Some(what) => format!("It waits because {what}."),
            None => "Nothing blocks its next step.".to_owned(),
        });
    }
    for leftover in &item.leftovers {
        lines.push(format!("A marker is left over. reset would {leftover}."));
    }
    lines.extend(notes::about_the_node(item, now));
    lines.extend(notes::policy_lines(item));
    lines
}

fn print_list(heading: &str, items: &[String], out: Stream) {
    if items.is_empty() {
        return;
    }
    out.blank().line(heading);
    for item in items {
        out.line(&format!("  {item}"));
    }
}

/// An object's facts stand together, where its most telling one would.
fn related_table(related: &[RelatedItem], now: Timestamp) -> Table {
    let mut facts: Vec<&RelatedItem> = related.iter().collect();
    facts.sort_by_key(|fact| related.iter().position(|first| first.name() == fact.name()));
    let mut table = Table::new([Plain("OBJECT"), Prose("SAYS"), Plain("FOR")]);
    let mut previous = String::new();
    for fact in facts {
        let object = if fact.name() == previous { " ".to_owned() } else { fact.name() };
        let says = match fact.events {
            None => fact.says.clone(),
            Some(1) => format!("Event: {}", fact.says),
            Some(times) => format!("Event, {times} times: {}", fact.says),
        };
        table.row(&[&object, &says, &fact.since.map_or(" ".to_owned(), |since| age(now, since))]);
        previous = fact.name();
    }
    table
}

fn pods_table(item: &WhyItem) -> Table {
    let mut table = Table::new([Plain("NAMESPACE"), Plain("POD LEFT"), Prose("KEPT BY")]);
    let has_a_webhook = item.related.iter().any(|one| one.via == Via::Webhook);
    let otherwise = if has_a_webhook { "perhaps a webhook" } else { "nothing seen" };
    for pod in &item.pods {
        let reasons: Vec<&str> =
            pod.kept_by.iter().chain(&pod.refused_by_default).map(String::as_str).collect();
        let kept_by = if reasons.is_empty() { otherwise.to_owned() } else { reasons.join("; ") };
        table.row(&[&pod.namespace, &pod.name, &kept_by]);
    }
    table
}

fn timeline_table(item: &WhyItem, now: Timestamp) -> Table {
    let mut table = Table::new([Plain("AGO"), Prose("WHAT"), Plain("SOURCE")]);
    for moment in &item.timeline {
        let ago = format!("{}{}", if moment.exact { "" } else { ">=" }, age(now, moment.time));
        table.row(&[&ago, &moment.what, &moment.source]);
    }
    table
}
