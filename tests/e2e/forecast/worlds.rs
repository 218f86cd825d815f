//! Small seeded clusters that mix every modelled rule. Each keeps to its own nodes, so many share a server.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::operators::{Group, LIFTS_ON_A_CORDON};
use super::roomy;
use crate::support::*;

const HOST: &str = "kubernetes.io/hostname";

pub fn template(app: &str, mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([container("main", json!({}))]);
    }
    json!({"metadata": {"labels": {"app": app}}, "spec": spec})
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "example.invalid/image:1", "resources": resources})
}

/// What a world has beside ReplicaSets, Jobs and their budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theme {
    Plain,
    /// Pods with no controller, and pods with scratch data.
    Losses,
    /// Budgets that allow nothing until their operator sees a cordon.
    Operators,
    Groups,
    Priorities,
    /// `run` drains its nodes, this many at a time.
    Rollout(usize),
    /// It has more nodes and pods than the finer of the bounds takes.
    Large,
}

impl Theme {
    pub fn is_plain(self) -> bool {
        matches!(self, Theme::Plain | Theme::Losses)
    }

    fn of(seed: u64) -> Self {
        match seed % 20 {
            _ if seed % 40 == 19 => Theme::Large,
            1 | 11 => Theme::Losses,
            3 => Theme::Operators,
            5 | 15 => Theme::Groups,
            7 | 17 => Theme::Priorities,
            9 => Theme::Rollout(1),
            13 => Theme::Rollout(2),
            _ => Theme::Plain,
        }
    }
}

pub struct World {
    /// Its namespace, and the start of its nodes' names.
    pub name: String,
    pub theme: Theme,
    pub nodes: Vec<String>,
    pub drained: Vec<String>,
    pub group: Option<Group>,
    dice: DefaultHasher,
}

impl World {
    /// Makes its nodes and workloads.
    pub fn build(api: &Api, seed: u64) -> Self {
        let theme = Theme::of(seed);
        let mut world = World {
            name: format!("s{seed}"),
            theme,
            nodes: Vec::new(),
            drained: Vec::new(),
            group: None,
            dice: DefaultHasher::new(),
        };
        seed.hash(&mut world.dice);
        let size = if theme == Theme::Large { 40 } else { 3 + world.below(4) };
        let nodes: Vec<_> = (0..size).map(|number| format!("{}-n{number}", world.name)).collect();
        for name in &nodes {
            api.add(world.node(name));
        }
        let drained = match theme {
            Theme::Large => 4,
            Theme::Rollout(_) => world.pick(&[2, 3]),
            _ => world.pick(&[1, 1, 2]),
        };
        world.drained = nodes[..drained].to_vec();
        match theme {
            Theme::Groups => world.add_a_group(api),
            Theme::Losses => {
                drop(api.add(pod(&format!("{}/loner", world.name), &nodes[0]).bare().label("app", "loner")))
            }
            _ => {}
        }
        let workloads = if theme == Theme::Large { 24 } else { 3 + world.below(4) };
        for number in 0..workloads {
            world.add_workload(api, number);
        }
        world.nodes = nodes;
        world
    }

    /// It comes before the other workloads, so that it finds room.
    fn add_a_group(&mut self, api: &Api) {
        let main = container("main", json!({"requests": {"cpu": self.pick(&["1", "2"])}}));
        let spec = json!({
            "nodeSelector": {"world": self.name}, "containers": [main], "restartPolicy": "OnFailure",
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        });
        let group = Group { namespace: self.name.clone(), size: 3, spec, generation: 0 };
        group.create_its_pods(api);
        self.group = Some(group);
    }

    fn below(&mut self, bound: usize) -> usize {
        bound.hash(&mut self.dice);
        (self.dice.finish() % bound as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn node(&mut self, name: &str) -> Draft {
        let gpus = json!({"example.com/gpu": self.pick(&["0", "0", "2", "4"])});
        let mut node = roomy(name, self.pick(&[4, 8, 8]))
            .label("world", &self.name)
            .label("zone", self.pick(&["a", "b", "c"]))
            .label("disk", self.pick(&["ssd", "hdd"]))
            .status(json!({"capacity": gpus, "allocatable": gpus}));
        if self.one_in(5) {
            node =
                node.spec(json!({"taints": [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]}));
        }
        node
    }

    fn pod_spec(&mut self, api: &Api, app: &str) -> Value {
        let requests = json!({"cpu": self.pick(&["100m", "0.5", "1", "1500m", "2e0"]), "memory": self.pick(&["1Gi", "2G", "12Gi"])});
        let main = container("main", json!({"requests": requests}));
        let mut spec = json!({"nodeSelector": {"world": self.name}, "containers": [main]});
        let term = |app: &str, key: &str| json!([{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]);
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        for _ in 0..self.below(3) {
            let key = self.pick(&[HOST, "zone"]);
            match self.below(11) {
                0 => {
                    spec["containers"][0]["resources"]["limits"] =
                        json!({"example.com/gpu": self.pick(&["1", "2"])})
                }
                1 => spec["tolerations"] = json!([{"key": "dedicated", "operator": "Exists"}]),
                2 => spec["nodeSelector"]["disk"] = json!("ssd"),
                3 => {
                    let zone =
                        json!({"key": "zone", "operator": self.pick(&["In", "NotIn"]), "values": ["a"]});
                    spec["affinity"]["nodeAffinity"][required] =
                        json!({"nodeSelectorTerms": [{"matchExpressions": [zone]}]});
                }
                4 => spec["affinity"]["podAntiAffinity"][required] = term(self.pick(&[app, app, "w0"]), key),
                5 => spec["affinity"]["podAffinity"][required] = term(self.pick(&[app, "w0"]), key),
                6 => {
                    spec["topologySpreadConstraints"] = term(app, key);
                    spec["topologySpreadConstraints"][0]["maxSkew"] = json!(self.pick(&[1, 1, 2]));
                    spec["topologySpreadConstraints"][0]["whenUnsatisfiable"] = json!("DoNotSchedule");
                }
                7 => {
                    spec["containers"][0]["ports"] =
                        json!([{"containerPort": 80, "hostPort": self.pick(&[80, 81])}])
                }
                8 => {
                    let mut first = container("first", json!({"requests": {"cpu": self.pick(&["1", "3"])}}));
                    first["restartPolicy"] = json!(self.pick(&[None, Some("Always")]));
                    spec["initContainers"] = json!([first]);
                }
                9 => {
                    spec["tolerations"] = json!([{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}])
                }
                _ if spec["volumes"].is_null() => spec["volumes"] = self.add_volume(api, app, key),
                _ => {}
            }
        }
        spec
    }

    fn add_volume(&mut self, api: &Api, app: &str, key: &str) -> Value {
        let (name, size) = (format!("{}-{app}", self.name), json!({"storage": "1Gi"}));
        let number = self.below(2);
        let place = if key == HOST { format!("{}-n{number}", self.name) } else { "a".to_owned() };
        let terms = json!([{"matchExpressions": [{"key": key, "operator": "In", "values": [place]}]}]);
        api.add(Draft::new(Kind::Volume, &name).spec(json!({
            "capacity": size, "accessModes": ["ReadWriteMany"], "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        })));
        api.add(
            Draft::new(Kind::VolumeClaim, &format!("{}/{app}", self.name))
                .annotation("pv.kubernetes.io/bind-completed", "yes")
                .spec(json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": size}, "volumeName": name}))
                .status(json!({"phase": "Bound"})),
        );
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": app}}])
    }

    fn add_workload(&mut self, api: &Api, at: usize) {
        let app = format!("w{at}");
        let id = format!("{}/{app}", self.name);
        if self.one_in(6) {
            let spec = json!({"nodeSelector": {"world": self.name}, "restartPolicy": "Never", "tolerations": [{"key": "dedicated", "operator": "Exists"}]});
            let mut job = json!({"parallelism": 1 + self.below(2), "backoffLimit": self.below(3), "template": template(&app, spec)});
            if self.one_in(3) {
                let rule = json!({"action": self.pick(&["Ignore", "FailJob"]), "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
                job["podFailurePolicy"] = json!({"rules": [rule]});
            }
            return drop(api.add(Draft::new(Kind::Job, &id).spec(job)));
        }
        let selector = json!({"matchLabels": {"app": app}});
        let mut spec = self.pod_spec(api, &app);
        if self.theme == Theme::Losses && spec["volumes"].is_null() && self.one_in(2) {
            spec["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
        }
        if self.theme == Theme::Priorities {
            spec["containers"][0]["resources"]["requests"]["cpu"] = json!(self.pick(&["2", "3"]));
            spec["priorityClassName"] = json!(self.one_in(3).then_some("system-cluster-critical"));
        }
        let replicas = 1 + self.below(if self.theme == Theme::Large { 16 } else { 4 });
        let set = json!({"replicas": replicas, "selector": selector, "template": template(&app, spec)});
        api.add(Draft::new(Kind::ReplicaSet, &id).spec(set));
        if self.theme == Theme::Operators && self.one_in(2) {
            let owner = json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": app, "uid": app}});
            let budget =
                Draft::new(Kind::Budget, &id).spec(json!({"selector": selector, "maxUnavailable": 0}));
            api.add(
                budget.owned_by(&Object(owner)).label(LIFTS_ON_A_CORDON, self.pick(&["yes", "yes", "no"])),
            );
        } else if self.one_in(3) {
            let mut budget = json!({"selector": selector});
            budget[self.pick(&["minAvailable", "maxUnavailable"])] =
                [json!(1), json!(1), json!(2), json!("50%"), json!(0)][self.below(5)].clone();
            api.add(Draft::new(Kind::Budget, &id).spec(budget));
        }
    }
}
