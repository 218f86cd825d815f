//! Who can log in, and with which rights.

use serde::Deserialize;
use serde_json::{Value, json};

use super::object::elements;
use super::{Api, Draft, Kind, Object, eventually};

/// The group that is bound to `docs/rbac/operate.yaml` and `namespaced.yaml`.
pub const OPERATORS: &str = "operators";
/// The group that is bound to `docs/rbac/read.yaml`.
pub const READERS: &str = "readers";

/// The server reads its tokens once, so users with rules of their own are laid in ahead.
pub(super) const SPARE_USERS: usize = 2000;

const SHIPPED: [(&str, &str); 3] = [
    (include_str!("../../../docs/rbac/read.yaml"), READERS),
    (include_str!("../../../docs/rbac/operate.yaml"), OPERATORS),
    (include_str!("../../../docs/rbac/namespaced.yaml"), OPERATORS),
];

/// The holder of a bearer token. See also [`Cluster::user_with`](super::Cluster::user_with).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub token: String,
    group: &'static str,
}

impl User {
    fn new(name: &str, group: &'static str) -> Self {
        // Random for each run, since other users of the machine can reach a loopback port.
        static SECRET: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
            let random = ring::rand::generate(&ring::rand::SystemRandom::new()).unwrap();
            u64::from_le_bytes(random.expose())
        });
        User { name: name.to_owned(), token: format!("{name}-{:016x}", *SECRET), group }
    }

    /// The default: it has the shipped operating roles and nothing else.
    pub fn operator() -> Self {
        User::new("operator", OPERATORS)
    }

    /// A second operator, and so a second default holder.
    pub fn colleague() -> Self {
        User::new("colleague", OPERATORS)
    }

    /// Has only the shipped reading role.
    pub fn reader() -> Self {
        User::new("reader", READERS)
    }

    /// May do anything, impersonation included.
    pub fn admin() -> Self {
        User::new("admin", "system:masters")
    }

    /// Can log in, and has no role.
    pub fn nobody() -> Self {
        User::new("nobody", "unbound")
    }

    /// Has a token that the server does not accept, like one that has expired.
    pub fn expired() -> Self {
        User::new("expired", "unbound")
    }

    pub(super) fn harness() -> Self {
        User::new("harness", "system:masters")
    }

    pub(super) fn spare(number: usize) -> Self {
        assert!(number < SPARE_USERS, "out of users: raise SPARE_USERS");
        User::new(&format!("limited-{number}"), "unbound")
    }

    pub(super) fn named() -> [User; 6] {
        [User::operator(), User::colleague(), User::reader(), User::admin(), User::nobody(), User::expired()]
    }
}

pub(super) fn token_file() -> String {
    let valid = User::named().into_iter().filter(|user| *user != User::expired());
    let users = valid.chain([User::harness()]).chain((0..SPARE_USERS).map(User::spare));
    users.map(|User { name, token, group }| format!("{token},{name},{name},{group}\n")).collect()
}

/// An RBAC rule.
pub fn rule(verbs: &[&str], kind: Kind) -> Value {
    json!({"apiGroups": [kind.group()], "resources": [kind.plural()], "verbs": verbs})
}

fn shipped_roles() -> impl Iterator<Item = (Object, &'static str)> {
    SHIPPED.into_iter().flat_map(|(text, group)| {
        let documents = serde_yaml::Deserializer::from_str(text);
        documents.map(move |document| (Object(Value::deserialize(document).unwrap()), group))
    })
}

/// The rules of a role in `docs/rbac`, split so that each has one verb and one resource.
pub fn shipped_rules(role: &str) -> Vec<Value> {
    let (role, _) = shipped_roles().find(|(found, _)| found.name() == role).expect("a shipped role");
    let mut rules = Vec::new();
    for whole in elements(&role["rules"]) {
        for resource in elements(&whole["resources"]) {
            for verb in elements(&whole["verbs"]) {
                let mut single = whole.clone();
                single["resources"] = json!([resource]);
                single["verbs"] = json!([verb]);
                rules.push(single);
            }
        }
    }
    rules
}

pub(super) fn install_shipped_roles(api: &Api) {
    for (role, group) in shipped_roles() {
        let kind = if role["kind"] == "Role" { Kind::Role } else { Kind::ClusterRole };
        api.add(Draft::new(kind, &role.id()).merge(role.0.clone()));
        bind(api, kind, &role.id(), json!({"kind": "Group", "name": group}));
    }
}

fn bind(api: &Api, kind: Kind, role: &str, subject: Value) {
    let binding = if kind == Kind::Role { Kind::RoleBinding } else { Kind::ClusterRoleBinding };
    let reference = json!({"kind": kind.name(), "name": super::kind::split_id(role).1});
    api.add(Draft::new(binding, role).merge(json!({"roleRef": reference, "subjects": [subject]})));
}

/// Returns once the authorizer, which works from a cache, has seen the rules.
pub(super) fn grant(api: &Api, user: &User, mut rules: Vec<Value>) {
    rules.push(json!({"nonResourceURLs": ["/granted"], "verbs": ["get"]}));
    api.add(Draft::new(Kind::ClusterRole, &user.name).merge(json!({"rules": rules})));
    bind(api, Kind::ClusterRole, &user.name, json!({"kind": "User", "name": user.name}));
    let review =
        json!({"spec": {"user": user.name, "nonResourceAttributes": {"path": "/granted", "verb": "get"}}});
    eventually("the new role is in force", || {
        api.must("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"]
            == true
    });
}
