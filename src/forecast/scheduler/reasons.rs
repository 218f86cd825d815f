//! Says why replacements lack room.

use std::collections::BTreeSet;

use super::census::Counted;
use super::node_filter::Misfit;
use super::node_table::NodeId;
use super::pod_set::SetId;
use super::relocation::Placing;
use crate::snapshot::Resources;
use crate::words::{count, join};

impl<'a> Placing<'a, '_> {
    /// For replacements of which only `places` can be placed. `alike` are as for [`Placing::most_places`].
    pub fn why_room_is_lacking(&self, alike: &[SetId], places: usize) -> String {
        let pods = self.pods_in(alike);
        let open: Vec<NodeId> = self.open_nodes().take(pods).collect();
        let filter = &self.replacement.filter;
        let by_resources =
            open.iter().map(|id| filter.capacity(self.relocation.entry(*id))).fold(0, usize::saturating_add);
        let cause = if open.is_empty() {
            self.why_no_node_is_open()
        } else if by_resources > places {
            format!("its {} allows no other node", self.names_of_its_rules())
        } else {
            self.what_runs_out(&open, pods)
        };
        if places == 0 { cause } else { format!("there is room for {places} of {pods}: {cause}") }
    }

    /// For replacements that fit in some orders of events, but perhaps not in all.
    pub fn why_room_is_in_doubt(&self) -> String {
        if self.together().any(|peers| !peers.has_a_staying_pod()) {
            return "the pods that it must be near move too".to_owned();
        }
        if !self.open_nodes().any(|id| self.node(id).is_ready()) {
            return "only nodes that are not Ready have room for it".to_owned();
        }
        match self.names_of_its_rules().as_str() {
            "" => "other pods may take its room first".to_owned(),
            rules => format!("its {rules} may allow no node once other pods have moved"),
        }
    }

    fn names_of_its_rules(&self) -> String {
        let mut names = BTreeSet::new();
        for pods in self.apart() {
            names.insert(if matches!(pods.counted, Counted::HostPorts(_)) {
                "host port"
            } else {
                "pod anti-affinity"
            });
        }
        if !self.rules.together.is_empty() {
            names.insert("pod affinity");
        }
        if !self.rules.spread.is_empty() {
            names.insert("topology spread");
        }
        Vec::from_iter(names).join(" or ")
    }

    /// The resource that lets the open nodes take the fewest pods.
    fn what_runs_out(&self, open: &[NodeId], pods: usize) -> String {
        let free_on_each =
            |resource: &'a str| open.iter().map(move |id| self.relocation.entry(*id).free.get(resource));
        let places = |(resource, amount): &(&'a str, i64)| {
            free_on_each(resource).map(|free| free / amount).fold(0, i64::saturating_add)
        };
        match self.replacement.filter.resources().min_by_key(places) {
            Some((resource, amount)) if resource != Resources::PODS => {
                let wanted = in_words(resource, amount.saturating_mul(pods as i64));
                let free = in_units(resource, free_on_each(resource).fold(0, i64::saturating_add));
                format!("they need {wanted}, and the nodes that fit have {free} free")
            }
            _ => "the other nodes are then at their limit of pods".to_owned(),
        }
    }

    /// It tells of the node that comes nearest, since that is the one to do something about.
    fn why_no_node_is_open(&self) -> String {
        let filter = &self.replacement.filter;
        let nearest =
            self.search.nearest_node(&self.relocation.fleet.table, |id| !self.relocation.is_drained(id));
        let misfits = nearest.map(|id| filter.misfits(self.relocation.entry(id))).unwrap_or_default();
        let is_unselected = misfits.iter().any(|misfit| matches!(misfit, Misfit::Volume | Misfit::Selection));
        let Some(nearest) = nearest.filter(|_| !is_unselected) else {
            let mut others = self.relocation.fleet.table.ids().filter(|id| !self.relocation.is_drained(*id));
            return if others.next().is_none() {
                "no other node is in service".to_owned()
            } else if !filter.volumes.is_empty()
                && misfits.first().is_none_or(|first| *first == Misfit::Volume)
            {
                format!("no other node can reach its volume {}", join(&self.set.sample.volume_claims))
            } else {
                "no other node matches its node selector or affinity".to_owned()
            };
        };
        let faults: Vec<String> =
            misfits.iter().take(2).map(|misfit| self.fault_of(nearest, misfit)).collect();
        format!("the nearest fit, {}, {}", self.node(nearest).name(), faults.join(", and "))
    }

    /// Completes "the node ...".
    fn fault_of(&self, id: NodeId, misfit: &Misfit) -> String {
        match misfit {
            Misfit::Volume => "cannot reach its volume".to_owned(),
            Misfit::Selection => "does not match its node selector".to_owned(),
            Misfit::Cordon => "is cordoned".to_owned(),
            Misfit::Taint(taint) => format!("has the taint {}", taint.key),
            Misfit::HostPort => "has its host port in use".to_owned(),
            Misfit::Lacks(Resources::PODS) => "is at its limit of pods".to_owned(),
            Misfit::Lacks(resource) => {
                let free = in_units(resource, self.relocation.entry(id).free.get(resource).max(0));
                let wanted = in_words(resource, self.replacement.filter.requests.get(resource));
                format!("has {free} free of the {wanted} that it needs")
            }
        }
    }
}

/// An amount as a manifest would give it, such as `0.5` or `12Gi`.
fn in_units(resource: &str, amount: i64) -> String {
    const MEBIBYTE: i64 = 1 << 20;
    const GIBIBYTE: i64 = 1 << 30;
    let is_in_bytes =
        matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
    if resource == "cpu" {
        (amount as f64 / 1000.0).to_string()
    } else if is_in_bytes && amount > 0 && amount % GIBIBYTE == 0 {
        format!("{}Gi", amount / GIBIBYTE)
    } else if is_in_bytes && amount >= MEBIBYTE {
        format!("{}Mi", amount / MEBIBYTE)
    } else {
        amount.to_string()
    }
}

/// Such as `1.5 CPUs` or `8 nvidia.com/gpu`.
fn in_words(resource: &str, amount: i64) -> String {
    match resource {
        "cpu" if amount == 1000 => count(1, "CPU"),
        "cpu" => format!("{} CPUs", in_units(resource, amount)),
        _ if resource.contains('/') => format!("{amount} {resource}"),
        _ => format!("{} of {resource}", in_units(resource, amount)),
    }
}
