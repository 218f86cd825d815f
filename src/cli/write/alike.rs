//! Finds what differs only by node, so that the screens of a large fleet stay short.

use std::collections::BTreeMap;

/// Fewer are as quick to read one by one.
pub(super) const MANY: usize = 4;

/// A sentence about `node` without the words that vary by node: its name, ages and counts.
pub(super) fn likeness(text: &str, node: &str) -> String {
    let varies = |word: &&str| {
        let is_the_name = word.trim_matches(|c: char| !c.is_alphanumeric()).rsplit('/').next() == Some(node);
        is_the_name || word.contains(|c: char| c.is_ascii_digit())
    };
    text.split(' ').filter(|word| !varies(word)).collect::<Vec<_>>().join(" ")
}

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

/// What to print in place of each of many alike sentences, each with its node: the first stands for the rest.
pub(super) fn folded<'a>(
    sentences: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> BTreeMap<String, Option<String>> {
    let mut replacements = BTreeMap::new();
    for mut group in grouped(sentences, |(text, node)| likeness(text, node)) {
        group.dedup_by_key(|(text, _)| *text);
        if let [(first, _), rest @ ..] = &group[..]
            && group.len() >= MANY
        {
            replacements.extend(rest.iter().map(|(text, _)| ((*text).to_owned(), None)));
            let shown = format!("{first} (and {} more like this; -o wide shows them)", rest.len());
            replacements.insert((*first).to_owned(), Some(shown));
        }
    }
    replacements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_many_alike_warnings_stands_for_the_rest_and_others_stay() {
        let nodes = ["ant", "bee", "cat", "dog"];
        let alike = nodes.map(|node| format!("node/{node} is not Ready"));
        let sentences = alike.iter().map(String::as_str).zip(nodes).chain([("dog has no GPU", "dog")]);
        let folds = folded(sentences);
        let first = "node/ant is not Ready (and 3 more like this; -o wide shows them)";
        assert_eq!(alike.map(|text| folds[&text].clone()), [Some(first.to_owned()), None, None, None]);
        assert!(!folds.contains_key("dog has no GPU"));
    }

    #[test]
    fn a_warning_that_all_nodes_share_word_for_word_is_left_alone() {
        assert!(folded(["a", "b", "c", "d"].map(|node| ("pods cannot be read", node))).is_empty());
    }
}
