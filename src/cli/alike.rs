//! Finds what differs only by node, so that the screens of a large fleet stay short.

use std::collections::BTreeMap;

use crate::plan::{Sentence, Warning};
use crate::snapshot::{Kind, ObjectRef};

/// Fewer are as quick to read one by one.
pub(super) const MANY: usize = 4;

/// The items with one key, in the order in which each key first comes.
pub(super) fn grouped<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut places = BTreeMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// "gpu-1, gpu-2 and 53 more".
pub(super) fn few_of(names: &[String]) -> String {
    match names {
        [first, second, _, _, ..] => format!("{first}, {second} and {} more", names.len() - 2),
        names => names.join(", "),
    }
}

/// `text` as it reads for any of several nodes or pools. Texts that differ only by their subject come out equal.
pub(super) fn for_each_subject(text: &str, subject: &ObjectRef) -> String {
    let noun = noun(subject);
    let name = subject.name.as_str();
    if name.is_empty() {
        return text.to_owned();
    }
    let mut general = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(name) {
        let end = start + name.len();
        let (before, after) = (&text[..start], &text[end..]);
        if before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric) {
            continue;
        }
        general += &text[copied..start];
        if before.ends_with(['-', '/', '.', '=']) || after.starts_with(['-', '/']) {
            // It is a part of another name, such as that of the node's NodeMaintenance.
            general += &noun.to_uppercase();
        } else {
            general += &format!("each {noun}");
        }
        copied = end;
    }
    general + &text[copied..]
}

pub(super) fn noun(subject: &ObjectRef) -> &'static str {
    if subject.kind == Kind::Pool { "pool" } else { "node" }
}

/// Of many sentences that are equal but for their subjects, the first stands for the rest.
pub(super) fn folded<'a>(sentences: impl IntoIterator<Item = &'a Sentence>) -> Vec<String> {
    let mut lines = Vec::new();
    for mut group in
        grouped(sentences, |sentence| (sentence.subject.as_ref().map(|one| one.kind), &sentence.detail))
    {
        group.dedup();
        match &group[..] {
            [first, rest @ ..] if group.len() >= MANY => {
                let others: Vec<_> =
                    rest.iter().flat_map(|one| &one.subject).map(ObjectRef::argument).collect();
                lines.push(format!("{} (the same for {})", first.text, few_of(&others)));
            }
            few => lines.extend(few.iter().map(|sentence| sentence.text.clone())),
        }
    }
    lines
}

pub(super) fn folded_warnings(warnings: &[&Warning]) -> Vec<String> {
    folded(warnings.iter().map(|warning| &warning.sentence))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::snapshot::Node;
    use crate::testing::generated::{Member, fleets};
    use crate::testing::{Cluster, caller, for_all, terms};
    use crate::transition::{Operation, Release, Reset, ResetOptions, Take};

    #[test]
    fn one_differing_number_among_many_alike_warnings_stays() {
        let xid = |node: usize| {
            let number = if node == 7 { 79 } else { 13 };
            Sentence::about(&ObjectRef::node(&format!("gpu-{node}")), |name| {
                format!("{name} has Xid {number}")
            })
        };
        let sentences: Vec<_> = (1..=20).map(xid).collect();
        let wanted = ["gpu-1 has Xid 13 (the same for gpu-2, gpu-3 and 16 more)", "gpu-7 has Xid 79"];
        assert_eq!(folded(&sentences), wanted);
    }

    #[test]
    fn only_the_subjects_own_name_is_taken_out_of_a_text() {
        let text = "gpu-1 has nodemaintenance/ops-gpu-1, and waits for gpu-10";
        let general = "each node has nodemaintenance/ops-NODE, and waits for gpu-10";
        assert_eq!(for_each_subject(text, &ObjectRef::node("gpu-1")), general);
    }

    #[test]
    fn a_sentence_that_all_nodes_share_word_for_word_is_said_once() {
        assert_eq!(folded(&vec![Sentence::from("pods cannot be read"); 5]), ["pods cannot be read"]);
    }

    #[test]
    fn no_folded_warning_hides_a_differing_one() {
        let folds = Cell::new(0);
        for_all(150, fleets(), |members| {
            let fleet = Cluster::fleet(members.iter().chain(&members).map(Member::build));
            let mut warnings = Vec::new();
            for node in fleet.all::<Node>(Kind::Node).iter().map(|node| node.meta.reference()) {
                let operations: [Operation; 3] = [
                    Reset::named(node.clone(), ResetOptions::new(caller("janitor"))).into(),
                    Take::new(node.clone(), terms("firmware")).into(),
                    Release::new(node, caller("earlier"), vec!["manual".to_owned()]).into(),
                ];
                warnings.extend(
                    operations.iter().flat_map(|one| one.next(&fleet.snapshot, &[]).notices.warnings),
                );
            }
            let lines = folded_warnings(&Vec::from_iter(&warnings));
            // A reader who puts another node's name into a folded line gets that node's own warning.
            let stands_for = |line: &String, warning: &Warning| {
                let Some(((first, _), own)) =
                    line.rsplit_once(" (the same for ").zip(warning.sentence.subject.as_ref())
                else {
                    return *line == warning.to_string();
                };
                folds.set(folds.get() + 1);
                (1..=2 * members.len())
                    .any(|at| first.replace(&format!("m-{at}"), &own.name) == warning.to_string())
            };
            for warning in &warnings {
                assert!(lines.iter().any(|line| stands_for(line, warning)), "{warning} is not in {lines:#?}");
            }
        });
        assert!(folds.get() > 100, "only {} warnings were folded", folds.get());
    }
}
