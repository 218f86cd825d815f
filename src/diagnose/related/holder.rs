//! Which objects are a holder's: by their owner, their labels, their API group or a declaration.
//!
//! A part of an object's name proves nothing, since a user's `llm-finetuning-0` is no work of a program named `tuning`.

use super::start::Start;
use crate::claim::manager::WriterKind;
use crate::claim::{Claim, ClaimId};
use crate::diagnose::Assessment;
use crate::programs::{declarations, declarations_of, maintenance};
use crate::rules::controller::Controller;
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{ApiType, DaemonSet, Declaration, Deployment, Generic, Kind, Labels, Node, Pod, View};
use crate::words::fits;

/// Many programs have one of these in their names, so alone it names none.
const COMMON: &[&str] = &[
    "agent",
    "cluster",
    "controller",
    "driver",
    "hold",
    "machine",
    "main",
    "maintenance",
    "manager",
    "node",
    "operator",
    "program",
    "system",
    "unknown",
    "update",
    "upgrade",
];

/// The parts of one program are named after it and their role.
const ROLES: [&str; 6] = ["-controller-manager", "-controller", "-manager", "-operator", "-daemon", "-agent"];

/// The labels whose value is the name of the program that a pod belongs to.
const NAME_LABELS: [&str; 5] =
    ["app", "k8s-app", "name", "app.kubernetes.io/name", "app.kubernetes.io/component"];
/// These are also on pods that a program can do without, such as its dashboard.
const FAMILY_LABELS: [&str; 2] = ["app.kubernetes.io/part-of", "app.kubernetes.io/managed-by"];

const MOST_DEPLOYMENTS: usize = 4;

/// Everyone has objects there.
pub(super) const SHARED_NAMESPACES: [&str; 2] = ["default", "kube-system"];

/// The party behind one claim, with all that is known of its objects.
pub(super) struct Holder<'a> {
    pub id: ClaimId,
    pub start: Start,
    pub set_the_cordon: bool,
    /// Its own declaration, and those of its requestors.
    pub programs: Vec<&'a Declaration>,
    /// For a program whose own file describes its controller.
    pub controller: Option<&'static Controller>,
    /// The names of its programs, without a role.
    pub names: Vec<String>,
    /// Where its controllers and agents are.
    namespaces: Vec<String>,
    /// The API groups that its requestors are named after.
    requestor_groups: Vec<String>,
    /// An id such as `PROGRAM/NAME` or `PROGRAM/NAMESPACE/NAME` stands for one of the program's objects.
    own_object: Option<OwnObject<'a>>,
}

struct OwnObject<'a> {
    program: &'a Declaration,
    namespace: String,
    name: String,
}

impl<'a> Holder<'a> {
    /// One for each claim but our own holds, which do no work on a node.
    pub fn all(assessment: &Assessment, view: &View<'a>) -> Vec<Self> {
        let claims = assessment.holders().filter(|claim| !claim.id.is_hold());
        claims.map(|claim| Holder::of(claim, assessment, view)).collect()
    }

    /// For a program that works on the subject without a claim.
    pub fn without_a_claim(program: &'a Declaration) -> Self {
        let mut holder = Holder::new(program.claim_id());
        holder.add_program(program);
        holder
    }

    fn new(id: ClaimId) -> Self {
        Holder {
            id,
            start: Start::Unknown,
            set_the_cordon: false,
            programs: Vec::new(),
            controller: None,
            names: Vec::new(),
            namespaces: Vec::new(),
            requestor_groups: Vec::new(),
            own_object: None,
        }
    }

    fn of(claim: &Claim, assessment: &Assessment, view: &View<'a>) -> Self {
        let mut holder = Holder {
            start: Start::of(claim, assessment),
            set_the_cordon: claim.explains_the_bit() && assessment.subject.bit().on,
            controller: claim.controller,
            ..Holder::new(claim.id.clone())
        };
        if claim.id == ClaimId::Manual {
            return holder;
        }
        let id = claim.id.to_string();
        // The id of a declared program is only our word for it.
        if declarations_of(&claim.id, view.config()).into_iter().next().is_none() {
            holder.add_name(id.trim_start_matches("program/").split('/').next().unwrap_or_default());
        }
        if let Some(writer) = assessment.subject.bit().manager()
            && claim.explains_the_bit()
            && WriterKind::of(Some(writer)) == WriterKind::Program
        {
            holder.add_name(writer);
        }
        for program in declarations_of(&claim.id, view.config()) {
            holder.add_program(program);
            if let Some(rest) = id.strip_prefix(&format!("{}/", program.claim_id())) {
                let (namespace, name) = rest.split_once('/').unwrap_or(("", rest));
                holder.own_object =
                    Some(OwnObject { program, namespace: namespace.to_owned(), name: name.to_owned() });
            }
        }
        if let Some(node) = assessment.subject.node() {
            holder.add_requestors(node, view);
            holder.namespaces = namespaces_of(&holder, view);
        }
        holder
    }

    fn add_program(&mut self, program: &'a Declaration) {
        self.programs.push(program);
        for name in [&program.name].into_iter().chain(&program.writers).chain(&program.agents) {
            self.add_name(name);
        }
    }

    /// Whoever asked for a NodeMaintenance does the work under it.
    fn add_requestors(&mut self, node: &Node, view: &View<'a>) {
        let maintenances = crate::rules::maintenance::on_node(node.name(), view).items;
        let Some(own) = maintenances.into_iter().find(|one| maintenance::id_of(one) == self.id) else {
            return;
        };
        for requestor in [&own.owner].into_iter().chain(&own.additional) {
            self.add_name(requestor);
            self.requestor_groups.push(requestor.clone());
            for program in declarations(view.config()) {
                if program.name == *requestor || program.requestors.contains(requestor) {
                    self.add_program(program);
                }
            }
        }
    }

    fn add_name(&mut self, name: &str) {
        let name = without_its_role(name);
        if is_distinctive(&name) && !self.names.contains(&name) {
            self.names.push(name);
        }
    }

    /// Whether it is known where the holder's work shows. That of a requestor may show anywhere.
    pub fn is_described(&self) -> bool {
        let is_built_in = self.programs.iter().any(|program| program.id.is_some());
        let knows_its_requestors = self.requestor_groups.is_empty() || self.programs.len() > 1;
        (is_built_in || self.kinds().next().is_some()) && knows_its_requestors
    }

    /// The kinds that its declarations list.
    pub fn kinds(&self) -> impl Iterator<Item = &'a String> {
        self.programs.iter().flat_map(|program| kinds_of(program))
    }

    /// Whether `name` is the holder's, or that of one of its roles, such as its controller.
    pub fn is_called(&self, name: &str) -> bool {
        !self.names.is_empty() && self.names.contains(&without_its_role(name))
    }

    /// A guess. It may add a quote or choose a kind to read, and feeds no finding.
    pub fn may_be_named_in(&self, text: &str) -> bool {
        self.names.iter().chain(&self.requestor_groups).any(|name| text.contains(name))
    }

    /// For an object that is about the node.
    pub fn owns(&self, object: &Generic) -> bool {
        let namespace = &object.meta.namespace;
        if self.owns_the_kind(object.type_name()) {
            return !self.is_another_claims(object.type_name(), namespace, object.name());
        }
        for owner in &object.meta.owners {
            let type_name = Generic::type_of(&owner.api_version, &owner.kind);
            if self.owns_the_kind(&type_name) {
                return !self.is_another_claims(&type_name, namespace, &owner.name);
            }
        }
        if object.node_labels.iter().any(|key| self.owns_the_key(key)) {
            return true;
        }
        let is_beside_its_own_object =
            self.own_object.as_ref().is_some_and(|own| own.namespace == *namespace);
        is_beside_its_own_object && !namespace.is_empty() && !SHARED_NAMESPACES.contains(&namespace.as_str())
    }

    /// Whether a kind such as `repair.fixer.example.com` is declared as the holder's, or is in a group of its name.
    fn owns_the_kind(&self, type_name: &str) -> bool {
        let kind = ApiType::named(type_name);
        self.kinds().any(|declared| kind.is_called(declared)) || self.owns_the_domain(kind.group())
    }

    fn owns_the_domain(&self, domain: &str) -> bool {
        self.requestor_groups.iter().any(|group| group == domain)
            || domain.split('.').any(|part| self.is_called(part))
    }

    fn owns_the_key(&self, key: &str) -> bool {
        self.node_labels().any(|label| label == key)
            || key.split_once('/').is_some_and(|(domain, _)| self.owns_the_domain(domain))
    }

    pub fn node_labels(&self) -> impl Iterator<Item = &'a str> {
        self.programs.iter().filter_map(|program| program.node_label.as_deref())
    }

    /// For an object that it owns.
    pub fn stands_for(&self, object: &Generic) -> bool {
        self.own_object.as_ref().is_some_and(|own| own.name == object.name())
    }

    /// Whether the object is of the same kind as the one that the claim stands for, and is not that one.
    fn is_another_claims(&self, type_name: &str, namespace: &str, name: &str) -> bool {
        let Some(own) = &self.own_object else { return false };
        let kind = ApiType::named(type_name);
        let is_own = own.name == name && (own.namespace.is_empty() || own.namespace == namespace);
        !is_own && kinds_of(own.program).any(|declared| kind.is_called(declared))
    }

    /// Programs label a pod with `GROUP/name`, for the object that it works for.
    fn works_for_another_claim(&self, pod: &Pod) -> bool {
        let Some(own) = &self.own_object else { return false };
        kinds_of(own.program).any(|kind| {
            let group = kind.split_once('.').map_or("", |(_, group)| group);
            pod.meta.label(&format!("{group}/name")).is_some_and(|name| name != own.name)
        })
    }

    fn has_labelled(&self, labels: &Labels) -> bool {
        NAME_LABELS
            .iter()
            .chain(&FAMILY_LABELS)
            .filter_map(|key| labels.get(key))
            .any(|name| self.is_called(name))
    }

    /// Whether the pod is one that the holder makes or replaces for a piece of work, as opposed to its agent.
    pub fn works_through(&self, pod: &Pod) -> bool {
        let mut selectors = self.programs.iter().flat_map(|program| &program.pods);
        selectors.any(|selector| selector.matches(&pod.meta.labels)) && !self.works_for_another_claim(pod)
    }

    pub fn runs(&self, pod: &Pod) -> bool {
        if self.works_through(pod) {
            return true;
        }
        if self.works_for_another_claim(pod) {
            return false;
        }
        let workload = Workload::of(pod);
        if !workload.is_an_operators() && self.is_a_strangers(pod, &workload) {
            return false;
        }
        let is_its_workload = match workload.kind {
            // An agent's DaemonSet is often renamed, and its container hardly ever.
            WorkloadKind::DaemonSet => {
                self.is_called(&workload.name) || pod.containers.iter().any(|one| self.is_called(&one.name))
            }
            WorkloadKind::Deployment | WorkloadKind::StatefulSet => self.is_called(&workload.name),
            _ if workload.is_an_operators() => {
                let type_name = workload.type_name();
                self.owns_the_kind(&type_name)
                    && !self.is_another_claims(&type_name, &workload.namespace, &workload.name)
            }
            _ => false,
        };
        is_its_workload || self.has_labelled(&pod.meta.labels)
    }

    /// Anybody may give a pod the holder's name, so it must also be where the holder is.
    fn is_a_strangers(&self, pod: &Pod, workload: &Workload) -> bool {
        let namespace = &pod.meta.namespace;
        let mut families = FAMILY_LABELS.iter().filter_map(|key| pod.meta.label(key));
        let is_at_home = self.namespaces.contains(namespace)
            || namespace == "kube-system"
            || self.may_be_named_in(namespace);
        if is_at_home || families.any(|name| self.is_called(name)) {
            return false;
        }
        match workload.kind {
            WorkloadKind::DaemonSet => false,
            WorkloadKind::BarePod => true,
            _ => !self.namespaces.is_empty(),
        }
    }

    pub fn has_as_its_agent(&self, set: &DaemonSet) -> bool {
        let mut selectors = self.programs.iter().flat_map(|program| &program.pods);
        selectors.any(|selector| selector.matches(&set.match_labels) || selector.matches(&set.meta.labels))
            || self.is_called(&set.meta.name)
            || set.containers.iter().any(|name| self.is_called(name))
            || self.has_labelled(&set.match_labels)
    }

    pub fn has_as_its_controller(&self, deployment: &Deployment) -> bool {
        let mut own_labels = NAME_LABELS.iter().filter_map(|key| deployment.pod_labels.get(key));
        self.declares(deployment)
            || self.is_called(&deployment.meta.name)
            || own_labels.any(|label| self.is_called(label))
    }

    pub fn declares(&self, deployment: &Deployment) -> bool {
        let mut patterns = self.programs.iter().flat_map(|program| &program.controllers);
        patterns.any(|pattern| fits(pattern, &deployment.meta.name))
    }
}

pub(super) fn deployments_of<'a>(holder: &Holder, view: &View<'a>) -> Vec<&'a Deployment> {
    if let Some(controller) = holder.controller {
        return Vec::from_iter(controller.deployment(view).found());
    }
    if holder.names.is_empty() {
        return Vec::new();
    }
    // Any assessment of a node has read them all already.
    let found = view.remember(format!("controllers of {} {:?}", holder.id.party(), holder.names), || {
        let mut all = view.all::<Deployment>(Kind::Deployment).items;
        all.retain(|deployment| holder.has_as_its_controller(deployment));
        // Beside the controller that is declared, a namesake in another namespace is a stranger.
        let declared = all.iter().filter(|deployment| holder.declares(deployment));
        let namespaces: Vec<String> = declared.map(|deployment| deployment.meta.namespace.clone()).collect();
        all.retain(|deployment| namespaces.is_empty() || namespaces.contains(&deployment.meta.namespace));
        // A part that was switched off beside one that runs is not missed.
        if all.iter().any(|deployment| deployment.ready_replicas > 0) {
            all.retain(|deployment| deployment.replicas > 0 || deployment.ready_replicas > 0);
        }
        Vec::from_iter(all.into_iter().take(MOST_DEPLOYMENTS).map(|deployment| deployment.meta.reference()))
    });
    found.iter().filter_map(|deployment| view.at_hand(deployment)).collect()
}

/// The namespaces of a holder's controllers and agents.
fn namespaces_of(holder: &Holder, view: &View) -> Vec<String> {
    let of_its_agents =
        view.remember(format!("namespaces of {} {:?}", holder.id.party(), holder.names), || {
            let mut sets = view.all::<DaemonSet>(Kind::DaemonSet).items;
            sets.retain(|set| holder.has_as_its_agent(set));
            Vec::from_iter(sets.into_iter().map(|set| set.meta.namespace.clone()))
        });
    let mut namespaces = Vec::clone(&of_its_agents);
    namespaces
        .extend(deployments_of(holder, view).iter().map(|deployment| deployment.meta.namespace.clone()));
    namespaces
}

pub(super) fn kinds_of(program: &Declaration) -> impl Iterator<Item = &String> {
    program.objects.iter().chain(&program.records)
}

/// Whether a word can stand for one program.
pub(super) fn is_distinctive(name: &str) -> bool {
    name.len() > 3 && !COMMON.contains(&name)
}

fn without_its_role(name: &str) -> String {
    let mut name = name.to_lowercase();
    for role in ROLES {
        if let Some(program) = name.strip_suffix(role)
            && !COMMON.contains(&program)
        {
            name = program.to_owned();
        }
    }
    name
}
