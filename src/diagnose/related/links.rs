//! Follows owners, references and names from a node or a pool, three links at most.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::fact::{names, rank};
use super::index::{GenericIndex, Naming};
use super::says::{self, Statement};
use super::types::{self, ATTACHMENTS, JOBS, MOST_GUESSED, MOST_KINDS};
use super::{Fact, HolderNames, Relevance, Via, Weight};
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::{FIELD_MANAGER, Hint};
use crate::programs::declarations;
use crate::rules::pool::{Rollout, is_unsettled};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{
    ApiType, Declaration, Event, GapCause, Generic, Kind, Meta, Node, ObjectRef, Pod, Pool, Query, View,
};

const MOST_LINKS: u8 = 3;
const MOST_OBJECTS: usize = 48;
const MOST_FACTS: usize = 60;
const EVENTS_OF_AN_OBJECT: usize = 4;

/// What was found around one node or pool.
#[derive(Default)]
pub(crate) struct Related {
    /// What says most comes first.
    pub facts: Vec<Fact>,
    /// What the holders have done on the node, in any order.
    pub movements: Vec<super::Movement>,
    /// Every object that was reached, with the Events that were quoted.
    pub objects: BTreeSet<ObjectRef>,
    /// The kinds that were wanted and not read, by the reason.
    pub unread: BTreeMap<String, BTreeSet<String>>,
}

impl Related {
    /// The fact that best tells what the node waits for.
    pub fn cause(&self) -> Option<&Fact> {
        self.facts.first().filter(|fact| fact.weight >= Weight::Waiting)
    }
}

/// One command's search. It keeps the kinds that are read, for all its nodes together, within the bound.
pub(crate) struct Search<'a, 'v> {
    pub(super) view: &'v View<'a>,
    /// One list of all Events serves a whole fleet.
    pub(super) is_for_the_fleet: bool,
    kinds: RefCell<BTreeSet<String>>,
}

/// How an object was reached.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub via: Via,
    pub relevance: Relevance,
    pub depth: u8,
    /// It leads up from a pod, so each owner is that pod's own.
    pub is_from_a_pod: bool,
}

impl Link {
    pub fn first(via: Via, relevance: Relevance) -> Self {
        Link { via, relevance, depth: 1, is_from_a_pod: via == Via::Pod }
    }

    /// For the pod that does the work. Whatever else fails, it fails because of that.
    pub fn at_the_end(self) -> Self {
        Link { depth: 2 * MOST_LINKS, ..self }
    }

    pub fn then(self, via: Via, at_most: Relevance) -> Self {
        Link { via, relevance: self.relevance.min(at_most), depth: self.depth + 1, ..self }
    }
}

/// One search under way.
pub(super) struct Walk<'a, 'v, 's> {
    pub search: &'s Search<'a, 'v>,
    pub holder: HolderNames,
    pub subject: ObjectRef,
    found: Related,
    queue: VecDeque<(&'a Generic, Link)>,
}

impl<'a, 'v> Search<'a, 'v> {
    pub fn new(view: &'v View<'a>, is_for_the_fleet: bool) -> Self {
        Search { view, is_for_the_fleet, kinds: RefCell::default() }
    }

    fn walk(
        &self,
        subject: ObjectRef,
        holder: HolderNames,
        steps: impl FnOnce(&mut Walk<'a, 'v, '_>),
    ) -> Related {
        let mut walk =
            Walk { search: self, holder, subject, found: Related::default(), queue: VecDeque::new() };
        self.view.optional(|| {
            steps(&mut walk);
            while let Some((object, link)) = walk.queue.pop_front() {
                walk.read(object, link);
            }
        });
        rank(&mut walk.found.facts, &walk.subject);
        walk.found.facts.truncate(MOST_FACTS);
        walk.found
    }

    pub fn around(&self, assessment: &Assessment<'a>) -> Related {
        let subject = assessment.subject;
        let holder = self.view.optional(|| HolderNames::of(assessment.holders(), subject, self.view));
        self.walk(subject.reference(), holder, |walk| match subject {
            Subject::Node(node) => {
                walk.start_at_the_node(node);
                walk.start_at_the_pods(node, assessment);
            }
            Subject::Pool(pool) => walk.start_at_the_pool(pool),
        })
    }

    /// The objects of the kinds that a program lists.
    pub fn objects_of(&self, program: &Declaration) -> Vec<&'a Generic> {
        let mut objects = Vec::new();
        self.walk(ObjectRef::node(""), HolderNames::default(), |walk| {
            objects = walk.declared(&program.objects)
        });
        objects
    }

    /// What one object says, without following its links.
    pub fn said_by(&self, object: &'a Generic) -> Vec<Fact> {
        let link = Link::first(Via::Holder, Relevance::Holder);
        let say = |walk: &mut Walk| walk.say(&object.meta.reference(), link, says::of_object(object));
        self.walk(object.meta.reference(), HolderNames::default(), say).facts
    }

    fn types(&self) -> Vec<&'a ApiType> {
        self.view.all(Kind::ApiType).items
    }
}

impl<'a> Walk<'a, '_, '_> {
    fn note_unread(&mut self, why: &str, what: &str) {
        self.found.unread.entry(why.to_owned()).or_default().insert(what.to_owned());
    }

    /// Has a kind read, if the cluster serves it and there is room. An empty namespace stands for all.
    pub fn list(&mut self, type_name: &str, namespace: &str, most_kinds: usize) {
        let (view, mut kinds) = (self.search.view, self.search.kinds.borrow_mut());
        let Some(found) = view
            .first::<ApiType>(Query::all(Kind::ApiType))
            .found()
            .and_then(|_| view.at_hand::<ApiType>(&ApiType::named(type_name).meta.reference()))
        else {
            return;
        };
        if found.kind() == ApiType::ANY_KIND {
            return self.note_unread("their API does not answer", found.group());
        }
        if !kinds.contains(type_name) && kinds.len() >= most_kinds {
            return self.note_unread(&format!("at most {MOST_KINDS} kinds are read"), type_name);
        }
        kinds.insert(type_name.to_owned());
        let query = Query::generic(type_name);
        let is_narrow = found.namespaced && !namespace.is_empty();
        match view.require(if is_narrow { query.within(namespace) } else { query }).map_err(|gap| gap.cause) {
            Err(GapCause::Forbidden { .. }) => self.note_unread("you may not list them", type_name),
            Err(GapCause::Failed(why)) => self.note_unread(&why, type_name),
            _ => {}
        }
    }

    fn declared(&mut self, kinds: &[String]) -> Vec<&'a Generic> {
        let mut objects = Vec::new();
        if kinds.is_empty() {
            return objects;
        }
        for found in
            self.search.types().into_iter().filter(|one| kinds.iter().any(|kind| one.is_called(kind)))
        {
            self.list(&found.meta.name, "", MOST_KINDS);
            objects.extend(
                self.search.view.starting_with::<Generic>(Kind::Generic, &format!("{}/", found.meta.name)),
            );
        }
        objects
    }

    fn start_at_the_node(&mut self, node: &'a Node) {
        let (view, own) = (self.search.view, Link { depth: 0, ..Link::first(Via::Itself, Relevance::Node) });
        if let Some(GapCause::Failed(why)) =
            view.require(Query::all(Kind::ApiType)).err().map(|gap| gap.cause)
        {
            self.note_unread(&why, "any other kind");
        }
        self.say(&self.subject.clone(), own, says::deletion(node.meta.deletion_timestamp, &node.finalizers));
        self.events(&node.meta, node.name(), own);
        let domains = types::domains(node);
        let key = format!("kinds for {domains:?} {:?} {:?}", self.holder.names, self.holder.kinds);
        let likely = view.remember(key, || types::likely(&self.search.types(), &domains, &self.holder));
        for type_name in [JOBS, ATTACHMENTS].into_iter().chain(likely.iter().map(String::as_str)) {
            self.list(type_name, "", MOST_GUESSED);
        }
        self.owners(&node.meta, own);
        let index = GenericIndex::of(view);
        for object in index.owned_by(&format!("node/{}", node.name())) {
            self.reach(object, Link::first(Via::Owned, Relevance::Node));
        }
        let mut named = Vec::from_iter(index.naming(node.name()));
        if named.len() > MOST_OBJECTS {
            // Many quiet objects must not crowd out the one that tells.
            let weight = |object| says::of_object(view.at_hand(object)?).iter().map(|said| said.weight).max();
            named.sort_by_cached_key(|(_, object)| std::cmp::Reverse(weight(object)));
        }
        for (naming, object) in named.into_iter().take(MOST_OBJECTS) {
            self.named_by(object, naming, node);
        }
    }

    fn named_by(&mut self, object: &ObjectRef, naming: &Naming, node: &Node) {
        let view = self.search.view;
        let Some(found) = view.at_hand::<Generic>(object) else { return };
        let is_another_nodes = || {
            let mentions_one =
                |name: &String| name != node.name() && view.at_hand::<Node>(&ObjectRef::node(name)).is_some();
            view.node(found.name()).found().is_some() || found.mentions.iter().any(mentions_one)
        };
        // A Job that ended days ago is not why a node that nobody holds is in trouble now.
        let is_history = !node.bit.on
            && found.meta.name.starts_with(JOBS)
            && found
                .conditions
                .iter()
                .flat_map(|one| one.since)
                .max()
                .is_some_and(|end| view.now().duration_since(end).as_hours() >= 24);
        match naming {
            Naming::Entry(entry) => {
                let state = entry.split_once(": ").map_or(Weight::Note, |(_, state)| says::weight_of(state));
                let link = Link::first(Via::Name, self.relevance_of(found));
                self.say(object, link, [Statement::new(state, &format!("for this node, {entry}"), None)]);
                self.reach(object, Link::first(Via::Name, Relevance::Nearby));
            }
            Naming::InPart if self.found.objects.contains(object) || is_another_nodes() => {}
            _ if is_history => {}
            Naming::Whole | Naming::InPart => self.reach(object, Link::first(Via::Name, Relevance::Node)),
        }
    }

    /// For an object that is about the node.
    fn relevance_of(&self, object: &Generic) -> Relevance {
        if self.holder.owns_the_kind(object.type_name()) { Relevance::Holder } else { Relevance::Node }
    }

    fn start_at_the_pool(&mut self, pool: &'a Pool) {
        let view = self.search.view;
        self.events(&pool.meta, &self.subject.argument(), Link::first(Via::Itself, Relevance::Node));
        let is_updating = pool.conditions.iter().any(|one| one.kind == "Updating" && one.is_true());
        let Some(rollout) =
            (is_updating || is_unsettled(pool)).then(|| Rollout::of(pool, view).ok()).flatten()
        else {
            return;
        };
        for program in declarations(view.config()).filter(|one| one.objects.contains(&Kind::Pool.qualified()))
        {
            self.holder.add_name(&program.name);
            self.holder
                .kinds
                .extend(program.objects.iter().filter(|kind| **kind != Kind::Pool.qualified()).cloned());
        }
        self.reach_the_declared();
        let members = [rollout.updating(), rollout.waiting(), rollout.members()].into_iter().flatten();
        for name in members.take(3) {
            let agents = view.pods_on(name).items.into_iter().filter(|pod| self.holder.runs(pod));
            for pod in agents.collect::<Vec<_>>() {
                self.reach_if_unwell(pod, Link::first(Via::Holder, Relevance::Holder));
            }
        }
    }

    /// Of a holder's objects that do not name the node, only those that have failed can bear on it.
    pub fn reach_the_declared(&mut self) {
        let (view, kinds) = (self.search.view, self.holder.kinds.clone());
        let has_failed = |object: &&Generic| {
            object.mentions.is_empty()
                && says::of_object(object).iter().any(|one| one.weight == Weight::Failure)
        };
        let failed = view.remember(format!("failed {kinds:?}"), || {
            let failed = self.declared(&kinds).into_iter().filter(has_failed);
            Vec::from_iter(failed.take(MOST_OBJECTS / 4).map(|object| object.meta.reference()))
        });
        failed.iter().for_each(|object| self.reach(object, Link::first(Via::Holder, Relevance::Nearby)));
    }

    /// False if it has been reached before, or there is no room.
    pub fn is_new(&mut self, object: &ObjectRef) -> bool {
        self.found.objects.len() < 2 * MOST_OBJECTS && self.found.objects.insert(object.clone())
    }

    pub fn reach(&mut self, object: &ObjectRef, link: Link) {
        let Some(found) = self.search.view.at_hand::<Generic>(object) else { return };
        if link.depth <= MOST_LINKS && self.queue.len() < MOST_OBJECTS && self.is_new(object) {
            let relevance =
                if link.relevance == Relevance::Node { self.relevance_of(found) } else { link.relevance };
            self.queue.push_back((found, Link { relevance, ..link }));
        }
    }

    fn reach_by_name(&mut self, type_name: &str, namespace: &str, name: &str, link: Link) {
        if link.depth > MOST_LINKS || !Generic::is_worth_reading(type_name) {
            return;
        }
        self.list(type_name, namespace, MOST_KINDS);
        let named = self.search.view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/{name}"));
        let is_in_reach = |object: &Generic| {
            ["", &object.meta.namespace].contains(&namespace) || object.meta.namespace.is_empty()
        };
        if let Some(object) = named.into_iter().find(|object| object.name() == name && is_in_reach(object)) {
            self.reach(&object.meta.reference(), link);
        }
    }

    pub fn owners(&mut self, meta: &Meta, link: Link) {
        // A Machine's owner covers many nodes.
        let at_most =
            if meta.kind == Kind::Node || link.is_from_a_pod { Relevance::Node } else { Relevance::Nearby };
        for owner in meta.owners.iter().take(4) {
            let type_name = Generic::type_of(&owner.api_version, &owner.kind);
            self.reach_by_name(&type_name, &meta.namespace, &owner.name, link.then(Via::Owner, at_most));
        }
    }

    pub fn workload_of(&mut self, pod: &Pod, link: Link) {
        self.owners(&pod.meta, link);
        let workload = Workload::of(pod);
        if workload.kind != WorkloadKind::BarePod {
            let link = link.then(Via::Owner, Relevance::Node);
            self.reach_by_name(&workload.type_name(), &workload.namespace, &workload.name, link);
            self.namesakes(&workload.name, &workload.namespace, link);
        }
    }

    /// Some operators set no owner on the workload that they make, and only give it their own object's name.
    fn namesakes(&mut self, name: &str, namespace: &str, link: Link) {
        self.read_events(namespace);
        let view = self.search.view;
        let by_name = view.remember("events by name".to_owned(), || {
            let mut by_name = BTreeMap::<_, BTreeSet<String>>::new();
            for event in view.starting_with::<Event>(Kind::Event, "") {
                let Some((_, name)) = event.about.split_once('/').filter(|(kind, _)| *kind != "pod") else {
                    continue;
                };
                by_name
                    .entry((event.meta.namespace.clone(), name.to_owned()))
                    .or_default()
                    .insert(event.about.clone());
            }
            by_name
        });
        for about in by_name.get(&(namespace.to_owned(), name.to_owned())).into_iter().flatten().take(4) {
            let object =
                ObjectRef { kind: Kind::Generic, namespace: namespace.to_owned(), name: about.clone() };
            let mut events = self.events_from(about, namespace);
            events.retain(|event| event.about == *about);
            self.quote(&object, events, link, &Hint::describe(&object));
        }
    }

    fn read(&mut self, object: &'a Generic, link: Link) {
        let (reference, said) = (object.meta.reference(), says::of_object(object));
        let is_a_job = object.type_name() == JOBS;
        if is_a_job && object.conditions.iter().any(|one| one.kind == "Complete" && one.is_true()) {
            return;
        }
        self.say(&reference, link, said);
        self.events(&object.meta, &reference.path(), link);
        self.owners(&object.meta, link);
        if is_a_job {
            self.pods_of_the_job(object, link);
        }
        if link.relevance == Relevance::Nearby {
            return;
        }
        for owned in
            GenericIndex::of(self.search.view).owned_by(&object.meta.name).iter().take(MOST_OBJECTS / 4)
        {
            let is_anothers =
                |found: &Generic| !found.mentions.is_empty() && !found.mentions.contains(&self.subject.name);
            if ["", &owned.namespace].contains(&object.meta.namespace.as_str())
                && !self.search.view.at_hand(owned).is_some_and(is_anothers)
            {
                self.reach(owned, link.then(Via::Owned, Relevance::Holder));
            }
        }
        for other in &object.references {
            let namespace =
                if other.namespace.is_empty() { &object.meta.namespace } else { &other.namespace };
            let type_name = Generic::type_of(&other.api_version, &other.kind);
            self.reach_by_name(
                &type_name,
                namespace,
                &other.name,
                link.then(Via::Reference, Relevance::Node),
            );
        }
    }

    pub fn say(&mut self, object: &ObjectRef, link: Link, said: impl IntoIterator<Item = Statement>) {
        self.add(object, link, said.into_iter().map(|one| (one, None)), &Hint::describe(object));
    }

    /// Each statement comes with its count, if it is an Event's.
    pub fn add(
        &mut self,
        object: &ObjectRef,
        link: Link,
        said: impl IntoIterator<Item = (Statement, Option<u32>)>,
        look: &Hint,
    ) {
        for (Statement { weight, text, since }, times) in said {
            // What an object of the whole fleet says of this node by name is about this node.
            let is_about_it = link.relevance == Relevance::Nearby && names(&text, &self.subject.name);
            self.found.facts.push(Fact {
                object: object.clone(),
                via: link.via,
                weight: if is_about_it { weight.max(Weight::Sign) } else { weight },
                relevance: if is_about_it { Relevance::Node } else { link.relevance },
                holders: Vec::new(),
                topic: super::Topic::State,
                says: text,
                since,
                times,
                depth: link.depth,
                is_from_a_pod: link.is_from_a_pod,
                look: look.clone(),
            });
        }
    }

    fn read_events(&self, namespace: &str) {
        let all = Query::all(Kind::Event);
        let _ =
            self.search.view.require(if self.search.is_for_the_fleet { all } else { all.within(namespace) });
    }

    /// The Events in a namespace whose subject starts with `prefix`.
    pub fn events_from(&self, prefix: &str, namespace: &str) -> Vec<&'a Event> {
        // The Events of what has no namespace are in `default`.
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        self.read_events(namespace);
        let mut events = self.search.view.starting_with::<Event>(Kind::Event, prefix);
        events.retain(|event| event.meta.namespace == namespace);
        events
    }

    /// `about` is as in [`Event::about`].
    pub fn events(&mut self, meta: &Meta, about: &str, link: Link) {
        let mut events = match meta.kind {
            Kind::Node | Kind::Pool if !self.search.is_for_the_fleet => {
                self.search.view.list(Query::all(Kind::Event).on(about)).items
            }
            Kind::Node | Kind::Pool => {
                let _ = self.search.view.require(Query::all(Kind::Event));
                self.search.view.optional(|| self.search.view.on_node(Kind::Event, about)).items
            }
            _ => self.events_from(about, &meta.namespace),
        };
        // Others are of an earlier object of this name.
        let is_this_ones = |event: &Event| meta.kind != Kind::Node || event.fits_the_uid_of(meta);
        events.retain(|event| event.about == about && event.source != FIELD_MANAGER && is_this_ones(event));
        self.quote(&meta.reference(), events, link, &Hint::describe(&meta.reference()));
    }

    pub fn quote(&mut self, object: &ObjectRef, mut events: Vec<&'a Event>, link: Link, look: &Hint) {
        let now = self.search.view.now();
        events.sort_by_key(|event| std::cmp::Reverse((event.is_warning, event.time)));
        let said = events.into_iter().filter_map(|event| Some((event, says::of_event(event, now)?)));
        for (event, mut said) in said.take(EVENTS_OF_AN_OBJECT) {
            // The holder's work does not go on by itself after its last warning, as a node's life does.
            if event.is_warning && link.relevance == Relevance::Holder && link.via == Via::Owned {
                said.weight = Weight::Failure;
            }
            let is_the_holders = object == &self.subject && self.holder.is_called(&event.source);
            let relevance = match () {
                () if is_the_holders => Relevance::Holder,
                // Anything may warn of a node, such as a full disk or a monitor.
                () if object == &self.subject && event.is_warning => Relevance::Nearby,
                () => link.relevance,
            };
            self.found.objects.insert(event.meta.reference());
            self.add(object, Link { relevance, ..link }, [(said, Some(event.count.max(1)))], look);
        }
    }
}
