//! The items of one list, whose kind may be named only after them.

use std::collections::BTreeSet;

use super::collector::Collector;
use super::error::{FileError, Problem};
use crate::decode::RawObject;
use crate::snapshot::{Generic, Kind, ObjectRef};

#[derive(Default)]
pub(super) struct ListItems {
    /// What the list's own kind, such as `NodeList`, says of items that name none.
    item_kind: Option<Kind>,
    /// The same, for a list of any kind.
    item_type: String,
    is_kind_known: bool,
    /// A plain `List`, whose items must name their own kinds.
    is_mixed: bool,
    /// Items that wait for the list's kind to be read, each with its line.
    waiting: Vec<(RawObject, usize)>,
    seen: BTreeSet<(Kind, String)>,
}

fn item_kind(list: &RawObject) -> Option<Kind> {
    Kind::identify(list.api_version(), list.kind_name().strip_suffix("List")?)
}

fn item_type(list: &RawObject) -> String {
    Generic::type_of(list.api_version(), list.kind_name().trim_end_matches("List"))
}

impl ListItems {
    /// `header` is what came before the items.
    pub fn new(header: &RawObject) -> Self {
        let is_kind_known = !header.kind_name().is_empty() && !header.api_version().is_empty();
        ListItems {
            is_mixed: header.kind_name() == "List",
            item_kind: item_kind(header).filter(|_| is_kind_known),
            item_type: item_type(header),
            is_kind_known,
            ..ListItems::default()
        }
    }

    pub fn add(&mut self, item: RawObject, line: usize, collector: &mut Collector) -> Result<(), FileError> {
        if item.kind_name() == "List" || item_kind(&item).is_some() {
            let message = "a list inside a list; join their items instead".to_owned();
            return Err(Problem::Syntax { format: "list", message }.at(line));
        }
        let is_anonymous = item.kind_name().is_empty() && !item.name().is_empty() && !item.has_node_info();
        if is_anonymous && self.is_kind_known {
            collector.add_generic(&item, &self.item_type);
        }
        if is_anonymous && !self.is_kind_known {
            collector.check_room(self.waiting.len())?;
            self.waiting.push((item, line));
        } else if is_anonymous && self.is_mixed {
            collector.warn(line, &format!("{:?} names no kind, and was left out", item.name()));
        } else if let Some(ObjectRef { kind, namespace, .. }) =
            collector.add_item(item, self.item_kind, line)?
        {
            self.seen.insert((kind, namespace));
        }
        Ok(())
    }

    pub fn close(
        mut self,
        list: &RawObject,
        line: usize,
        collector: &mut Collector,
    ) -> Result<(), FileError> {
        let name = list.kind_name();
        (self.item_kind, self.is_kind_known, self.is_mixed) = (item_kind(list), true, name == "List");
        self.item_type = item_type(list);
        for (item, line) in std::mem::take(&mut self.waiting) {
            self.add(item, line, collector)?;
        }
        if !list.continue_token().is_empty() {
            collector.warn(line, "this is one page of a longer list, so what it lacks may still exist");
            return Ok(());
        }
        let notes = &mut collector.file;
        notes.objects += usize::from(name.ends_with("List"));
        notes.lists_crds |= name == "CustomResourceDefinitionList";
        notes.lists_namespaces |= name == "NamespaceList";
        let (typed, loose): (BTreeSet<_>, _) =
            self.seen.into_iter().partition(|(kind, _)| Some(*kind) == self.item_kind);
        notes.loose.extend(loose);
        if let Some(kind) = self.item_kind {
            notes.typed_lists.insert((kind, typed.into_iter().map(|(_, namespace)| namespace).collect()));
        }
        Ok(())
    }
}
