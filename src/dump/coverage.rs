//! Decides which queries a dump answers in full, and so what it can prove absent.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::layout::{FileLocation, FileRole};
use crate::decode::RawObject;
use crate::snapshot::{GapCause, Kind, Meta, Query};

/// What `kubectl cluster-info dump` lists, one namespace at a time.
const CLUSTER_INFO_KINDS: [Kind; 4] = [Kind::Pod, Kind::Event, Kind::DaemonSet, Kind::Deployment];
/// Marks the default must-gather, which collects every CRD. An add-on's must-gather collects only its own.
const OPENSHIFT_CRD: &str = "clusterversions.config.openshift.io";

/// What one file showed, apart from its objects.
#[derive(Default)]
pub(super) struct FileNotes {
    pub location: FileLocation,
    /// Objects and lists of any kind.
    pub objects: usize,
    pub other_documents: usize,
    pub has_read_kinds: bool,
    pub has_other_kinds: bool,
    /// The kinds and namespaces of the objects that are in no typed list.
    pub loose: BTreeSet<(Kind, String)>,
    /// Lists such as `PodList`, with the namespaces of their items.
    pub typed_lists: BTreeSet<(Kind, BTreeSet<String>)>,
    /// The names in a layout's file of CRDs or of namespaces.
    pub foreign_names: BTreeSet<String>,
    pub lists_crds: bool,
    pub lists_namespaces: bool,
    /// The text of one of troubleshoot.sh's `*-errors.json`.
    pub failed_reads: Option<String>,
    /// From a snapshot file.
    pub asked: Vec<(Query, Option<GapCause>)>,
    pub newest: Option<Timestamp>,
    /// From must-gather's `timestamp`.
    pub captured: Option<Timestamp>,
}

impl FileNotes {
    pub fn is_evidence(&self) -> bool {
        self.has_read_kinds || !self.typed_lists.is_empty()
    }

    pub fn describes_the_dump(&self) -> bool {
        self.captured.is_some() || self.failed_reads.is_some() || (self.objects > 0 && self.is_index())
    }

    pub fn note_foreign(&mut self, object: &RawObject) {
        if self.is_index() {
            self.foreign_names.insert(object.name().to_owned());
        }
    }

    fn is_index(&self) -> bool {
        self.location.is_in_must_gather_crds()
            || self.is_troubleshoot("namespaces")
            || self.is_troubleshoot("custom-resource-definitions")
    }

    fn is_troubleshoot(&self, stem: &str) -> bool {
        self.location.stem() == stem && self.location.troubleshoot_root().is_some()
    }
}

/// The dump's "now": the newest time of any file. A must-gather's files all count as of its `timestamp`.
pub(super) fn capture_time(files: &[FileNotes]) -> Timestamp {
    let captures: Vec<_> =
        files.iter().filter_map(|file| Some((file.location.folder(), file.captured?))).collect();
    let time_of = |file: &FileNotes| {
        let around = captures.iter().filter(|(folder, _)| file.location.parts.starts_with(folder));
        around.map(|(_, time)| *time).min().or(file.newest)
    };
    files.iter().filter_map(time_of).max().unwrap_or(Timestamp::UNIX_EPOCH)
}

/// A file of `kubectl get` does not say which namespace or selector it was made with. But where a pod's
/// DaemonSet is missing from the DaemonSets, it had one.
pub(super) fn shows_a_filter<'a>(objects: impl Iterator<Item = &'a Meta>) -> bool {
    let mut present = BTreeSet::new();
    let mut owners = BTreeSet::new();
    for meta in objects {
        if meta.kind == Kind::DaemonSet {
            present.insert((&meta.namespace, &meta.name));
        }
        // The pods of a DaemonSet that was deleted outlive it for a moment.
        if meta.kind == Kind::Pod && meta.is_a_daemons() && meta.deletion_timestamp.is_none() {
            owners.extend(meta.controller().map(|owner| (&meta.namespace, &owner.name)));
        }
    }
    !present.is_empty() && !owners.is_subset(&present)
}

/// The queries that the files answer, and those that they record as failed, with the cause.
pub(super) fn answered(files: &[FileNotes], is_filtered: bool) -> BTreeMap<Query, Option<GapCause>> {
    let roots: BTreeSet<_> = files
        .iter()
        .filter_map(|file| file.location.layout_root().or(file.captured.map(|_| file.location.folder())))
        .collect();
    let mut answers: Vec<_> = files.iter().flat_map(|file| file.asked.iter().cloned()).collect();
    for file in files {
        let role = file.location.role(roots.iter().copied());
        let mut queries = shown_by(file, role);
        if is_filtered && role == FileRole::Plain {
            // Whoever filtered one list has probably filtered the others, so none counts for the whole cluster.
            queries.retain(|query| !query.kind.resource().namespaced || query.namespace.is_some());
        }
        answers.extend(queries.into_iter().map(|query| (query, None)));
    }
    answers.extend(uninstalled_on_openshift(files).map(|kind| (Query::all(kind), None)));
    let bundles: BTreeSet<_> = files.iter().filter_map(|file| file.location.troubleshoot_root()).collect();
    for root in bundles {
        let bundle =
            Bundle(files.iter().filter(|file| file.location.troubleshoot_root() == Some(root)).collect());
        answers.extend(
            Kind::ALL.iter().filter_map(|&kind| Some((Query::all(kind), bundle.read_of(kind)?.err()))),
        );
    }
    // The map keeps a query's last entry, so this lets one file's answer replace another's failure.
    answers.sort_by_key(|(_, failure)| failure.is_none());
    answers.into_iter().collect()
}

/// What one file answers by itself.
fn shown_by(file: &FileNotes, role: FileRole<'_>) -> Vec<Query> {
    let mut queries = Vec::new();
    let loose = file.loose.iter().map(|(kind, namespace)| (*kind, vec![namespace.as_str()], false));
    let typed = file
        .typed_lists
        .iter()
        .map(|(kind, namespaces)| (*kind, namespaces.iter().map(String::as_str).collect(), true));
    for (kind, mut namespaces, is_typed) in loose.chain(typed) {
        match role {
            _ if !kind.resource().namespaced => namespaces = vec![""],
            FileRole::Sample => namespaces.clear(),
            FileRole::NamespaceList(namespace) | FileRole::Troubleshoot { namespace: Some(namespace) }
                if namespaces.is_empty() =>
            {
                namespaces.push(namespace);
            }
            FileRole::NamespaceList(_) | FileRole::Troubleshoot { .. } => {}
            FileRole::Plain if is_typed && CLUSTER_INFO_KINDS.contains(&kind) && namespaces.len() <= 1 => {
                if namespaces.is_empty() && file.location.stem() == kind.resource().plural {
                    namespaces.extend(file.location.folder().last().map(String::as_str));
                }
            }
            FileRole::Plain => namespaces = vec![""],
        }
        let is_whole = role == FileRole::Plain || !kind.resource().namespaced;
        queries.extend(namespaces.into_iter().map(|namespace| match namespace {
            "" if is_whole => Query::all(kind),
            namespace => Query::all(kind).within(namespace),
        }));
    }
    queries
}

fn is_custom(kind: Kind) -> bool {
    let group = kind.resource().group;
    group.contains('.') && !group.ends_with(".k8s.io")
}

fn uninstalled_on_openshift(files: &[FileNotes]) -> impl Iterator<Item = Kind> {
    let folder =
        files.iter().filter(|file| file.location.is_in_must_gather_crds() && !file.location.is_named);
    let crds: BTreeSet<_> = folder.flat_map(|file| &file.foreign_names).map(String::as_str).collect();
    let is_missing =
        move |kind: &Kind| crds.contains(OPENSHIFT_CRD) && !crds.contains(kind.qualified().as_str());
    Kind::ALL.iter().copied().filter(|kind| is_custom(*kind)).filter(is_missing)
}

/// The files of one troubleshoot.sh bundle.
struct Bundle<'a>(Vec<&'a FileNotes>);

impl Bundle<'_> {
    /// How the listing of a kind in all namespaces went, if the bundle tells.
    fn read_of(&self, kind: Kind) -> Option<Result<(), GapCause>> {
        if is_custom(kind) {
            self.read_of_custom(kind)
        } else {
            self.has_every_namespace(kind).then_some(Ok(()))
        }
    }

    fn file(&self, stem: &str) -> Option<&FileNotes> {
        self.0.iter().copied().find(|file| file.is_troubleshoot(stem))
    }

    /// A bundle that was limited to some namespaces has them as a bare array, not as a `NamespaceList`.
    fn has_every_namespace(&self, kind: Kind) -> bool {
        let Some(all) = self.file("namespaces").filter(|file| file.lists_namespaces) else { return false };
        let lists = self.0.iter().filter(|file| file.typed_lists.iter().any(|(listed, _)| *listed == kind));
        let collected: BTreeSet<_> = lists.map(|file| file.location.stem()).collect();
        !collected.is_empty()
            && all.foreign_names.iter().all(|namespace| collected.contains(namespace.as_str()))
    }

    /// troubleshoot.sh lists the objects of every CRD, and writes no file for a kind that has none.
    fn read_of_custom(&self, kind: Kind) -> Option<Result<(), GapCause>> {
        let crds = self.file("custom-resource-definitions").filter(|file| file.lists_crds)?;
        let name = kind.qualified();
        if !crds.foreign_names.contains(&name) {
            return Some(Ok(()));
        }
        if let Some(errors) = self.file("custom-resources-errors").and_then(|file| file.failed_reads.as_ref())
        {
            let is_about_others = crds.foreign_names.iter().any(|crd| errors.contains(crd));
            if errors.contains(&name) || !is_about_others {
                return Some(Err(GapCause::Failed("the bundle's collector could not list them".to_owned())));
            }
        }
        // troubleshoot.sh skips a namespace where it has too few rights, and writes no pods for it.
        let is_limited = (self.file("namespaces").is_some() && !self.has_every_namespace(Kind::Pod))
            || self.file("namespaces-errors").is_some();
        // A user who names single files may have left out the one with the objects.
        let may_lack_some = crds.location.is_named || (kind.resource().namespaced && is_limited);
        (!may_lack_some).then_some(Ok(()))
    }
}
