//! Gathers the objects of all files, keeping the newest of each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use jiff::Timestamp;

use super::coverage::{self, FileNotes};
use super::error::{DumpError, FileError, Problem};
use super::layout::FileLocation;
use super::limits::{self, Limit};
use super::origins::Origins;
use super::skipped::{SkipReason, Skipped};
use crate::decode::RawObject;
use crate::fields::REDACTED;
use crate::snapshot::{ApiType, GapCause, Generic, Kind, NodePart, Object, ObjectRef, Query, Snapshot};

/// More warnings than this would bury the answer, so the rest are only counted.
const MOST_WARNINGS: usize = 20;

#[derive(Debug)]
pub(crate) struct Dump {
    pub snapshot: Snapshot,
    pub skipped: Vec<Skipped>,
    /// A node is cordoned or a pool paused, and the dump was made without the record of who did it.
    pub lacks_managed_fields: bool,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Collector {
    /// Notes on the file that is being read.
    pub file: FileNotes,
    pub copied_by_aliases: usize,
    objects: BTreeMap<ObjectRef, DecodedObject>,
    files: Vec<FileNotes>,
    origins: Origins,
    files_found: usize,
    objects_found: usize,
    /// Kinds of which some object could not be read, so that none can be proved absent.
    damaged: BTreeMap<Kind, String>,
    skipped: Vec<Skipped>,
    warnings: Vec<String>,
    unshown_warnings: usize,
}

struct DecodedObject {
    object: Object,
    newest: Option<Timestamp>,
    has_managed_fields: bool,
}

impl DecodedObject {
    fn is_whole(&self) -> bool {
        !matches!(&self.object, Object::Node(node) if !node.unread.is_empty())
    }

    fn is_newer_than(&self, other: &DecodedObject) -> bool {
        let version = |kept: &DecodedObject| kept.object.meta().resource_version.parse::<u64>().ok();
        let by_version = version(self).zip(version(other)).map(|(mine, theirs)| mine.cmp(&theirs));
        let detail =
            |kept: &DecodedObject| (kept.is_whole(), kept.has_managed_fields, version(kept).is_some());
        // Only managedFields can make two copies of one version differ in their newest time.
        let by_age = by_version.unwrap_or_else(|| self.newest.cmp(&other.newest));
        by_age.then_with(|| detail(self).cmp(&detail(other))).is_gt()
    }
}

impl Collector {
    /// Whether a file that was found in a folder or an archive is worth opening.
    pub fn admits(&mut self, location: &FileLocation, is_regular: bool) -> Result<bool, DumpError> {
        self.files_found += 1;
        if self.files_found > limits::FILES {
            return location.name_in_error(Err(Problem::Limit(Limit::Files)));
        }
        match (is_regular, location.is_log()) {
            (true, false) => return Ok(true),
            (true, true) => self.skip(location, SkipReason::Log),
            (false, _) => self.skip(location, SkipReason::NotAFile),
        }
        Ok(false)
    }

    pub fn skip(&mut self, location: &FileLocation, why: SkipReason) {
        self.skipped.push(Skipped { name: location.name.clone(), why, is_named: location.is_named });
    }

    pub fn open(&mut self, location: &FileLocation) {
        self.file = FileNotes { location: location.clone(), ..FileNotes::default() };
    }

    pub fn close(&mut self, why_if_useless: SkipReason) {
        let file = std::mem::take(&mut self.file);
        if file.is_evidence() || file.has_other_kinds || file.describes_the_dump() {
            self.files.push(file);
        } else {
            self.skip(&file.location, why_if_useless);
        }
    }

    pub fn warn(&mut self, line: usize, text: &str) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(format!("{}, line {line}: {text}", self.file.location.name));
        } else {
            self.unshown_warnings += 1;
        }
    }

    /// Adds an object that is in no list.
    pub fn add(&mut self, raw: RawObject, line: usize) -> Result<(), FileError> {
        if let Some(ObjectRef { kind, namespace, .. }) = self.add_item(raw, None, line)? {
            self.file.loose.insert((kind, namespace));
        }
        Ok(())
    }

    /// Adds a node from `kubectl describe` text. `unread` are the parts that the text leaves out.
    pub fn add_described(
        &mut self,
        raw: RawObject,
        unread: Vec<NodePart>,
        line: usize,
    ) -> Result<(), FileError> {
        let Some(mut kept) = self.decode(raw, None, line)? else { return Ok(()) };
        if let Object::Node(node) = &mut kept.object {
            node.unread = unread;
        }
        self.file.loose.insert((Kind::Node, String::new()));
        self.keep(kept);
        Ok(())
    }

    /// Adds an object if it is of a kind that is read. `implied` stands in for a missing kind.
    pub fn add_item(
        &mut self,
        raw: RawObject,
        implied: Option<Kind>,
        line: usize,
    ) -> Result<Option<ObjectRef>, FileError> {
        self.add_generic(&raw, &Generic::type_of(raw.api_version(), raw.kind_name()));
        let Some(kept) = self.decode(raw, implied, line)? else { return Ok(None) };
        let reference = kept.object.meta().reference();
        self.keep(kept);
        Ok(Some(reference))
    }

    /// Keeps what an object of any kind says, beside its own view if it has one.
    pub fn add_generic(&mut self, raw: &RawObject, type_name: &str) {
        let Some(object) = Generic::is_worth_reading(type_name).then(|| raw.generic(type_name)).flatten()
        else {
            return;
        };
        let found = ApiType { namespaced: !object.meta().namespace.is_empty(), ..ApiType::named(type_name) };
        self.file.has_other_kinds = true;
        for object in [object, found.into()] {
            self.keep(DecodedObject { object, newest: None, has_managed_fields: false });
        }
    }

    fn decode(
        &mut self,
        raw: RawObject,
        implied: Option<Kind>,
        line: usize,
    ) -> Result<Option<DecodedObject>, FileError> {
        self.count(&raw, line)?;
        let kind = match raw.kind_name() {
            "" if raw.has_node_info() || self.file.location.is_insights_node() => Some(Kind::Node),
            "" => implied,
            name if name.eq_ignore_ascii_case("node") && raw.has_node_info() => Some(Kind::Node),
            name if raw.api_version().is_empty() => {
                implied.iter().chain(Kind::ALL).copied().find(|kind| kind.resource().kind == name)
            }
            _ => raw.kind(),
        };
        let Some(kind) = kind.filter(|kind| raw.is_wanted_as(*kind)) else {
            self.file.note_foreign(&raw);
            return Ok(None);
        };
        let (newest, has_managed_fields) = (raw.newest_time(), raw.has_managed_fields());
        self.file.newest = self.file.newest.max(newest);
        self.file.has_read_kinds = true;
        let mut object = match raw.into_object(kind) {
            Ok(object) => object,
            // Every command starts from the nodes, so an unreadable node fails the whole dump.
            Err(error) if kind == Kind::Node => return Err(Problem::Object(error).at(line)),
            Err(error) => {
                self.damage(kind, line, &error.to_string());
                return Ok(None);
            }
        };
        if object.meta().name.contains(REDACTED) || object.node().contains(REDACTED) {
            if kind != Kind::Node && !self.damaged.contains_key(&kind) {
                self.damage(kind, line, &format!("names in {} are redacted", kind.qualified()));
            }
            // Objects whose names were all replaced by the same word are still different objects.
            let meta = object.meta_mut();
            if meta.name.contains(REDACTED) {
                meta.name = format!("{}-{}", meta.name, meta.uid);
            }
        }
        Ok(Some(DecodedObject { object, newest, has_managed_fields }))
    }

    /// Adds an object of a snapshot file.
    pub fn restore(&mut self, object: Object) -> Result<(), FileError> {
        self.check_room(0)?;
        self.objects_found += 1;
        self.keep(DecodedObject { object, newest: None, has_managed_fields: true });
        Ok(())
    }

    pub fn check_room(&self, waiting: usize) -> Result<(), Problem> {
        if self.objects_found + waiting < limits::OBJECTS {
            Ok(())
        } else {
            Err(Problem::Limit(Limit::Objects))
        }
    }

    fn count(&mut self, raw: &RawObject, line: usize) -> Result<(), FileError> {
        self.check_room(0)?;
        if raw.name().is_empty() {
            self.file.other_documents += 1;
        } else {
            self.file.objects += 1;
            self.objects_found += 1;
        }
        if self.file.other_documents > limits::OTHER_DOCUMENTS {
            return Err(Problem::Limit(Limit::OtherDocuments).at(line));
        }
        Ok(())
    }

    fn keep(&mut self, new: DecodedObject) {
        self.origins.note(new.object.meta(), &self.file.location);
        match self.objects.entry(new.object.meta().reference()) {
            Entry::Occupied(old) if old.get().is_newer_than(&new) => {}
            Entry::Occupied(mut old) => drop(old.insert(new)),
            Entry::Vacant(slot) => drop(slot.insert(new)),
        }
    }

    fn damage(&mut self, kind: Kind, line: usize, why: &str) {
        self.warn(line, why);
        self.damaged
            .entry(kind)
            .or_insert_with(|| format!("{}, line {line}: {why}", self.file.location.name));
    }

    pub fn finish(mut self) -> Result<Dump, DumpError> {
        if !self.objects.keys().any(|object| object.kind == Kind::Node) {
            return Err(DumpError::NoNodes { skipped: self.skipped });
        }
        self.warnings.splice(..0, self.origins.check()?);
        let with_bits = || self.objects.values().filter_map(|kept| Some((kept.object.bit()?, kept)));
        let lacks_managed_fields =
            with_bits().any(|(bit, _)| bit.on) && !with_bits().any(|(_, kept)| kept.has_managed_fields);

        let mut snapshot = Snapshot::new(coverage::capture_time(&self.files));
        snapshot.seal();
        let is_filtered = coverage::shows_a_filter(self.objects.values().map(|kept| kept.object.meta()));
        for (query, failure) in coverage::answered(&self.files, is_filtered) {
            if !self.damaged.contains_key(&query.kind) {
                snapshot.record(query, failure);
            }
        }
        for (kind, why) in self.damaged {
            snapshot.record(Query::all(kind), Some(GapCause::Failed(why)));
        }
        self.objects.into_values().for_each(|kept| snapshot.add(kept.object));
        if self.unshown_warnings > 0 {
            self.warnings.push(format!("and {} more warnings", self.unshown_warnings));
        }
        Ok(Dump { snapshot, skipped: self.skipped, lacks_managed_fields, warnings: self.warnings })
    }
}
