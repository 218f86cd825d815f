//! Properties of what `why`, `status` and `doctor` say of the same generated clusters.

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::related::with_any;
use super::*;
use crate::claim::Subject;
use crate::diagnose::Verdict;
use crate::report::{Listed, Status, WhyItem};
use crate::snapshot::ObjectRef;
use crate::testing::ailments::Ailment;
use crate::testing::generated::{Member, cases, fleets};
use crate::testing::objects::{controller, pod};
use crate::testing::scenes::Scene;
use crate::testing::{NODE, for_all, take};
use crate::transition::Targets;

/// What can go wrong with an object of a holder's.
#[derive(Clone, Copy, Debug)]
enum Mishap {
    Crashes,
    CannotPullItsImage,
    PodHasFailed,
    RecordHasFailed,
    RecordIsDeleted,
}

const MISHAPS: [Mishap; 5] = [
    Mishap::Crashes,
    Mishap::CannotPullItsImage,
    Mishap::PodHasFailed,
    Mishap::RecordHasFailed,
    Mishap::RecordIsDeleted,
];

/// A scene, its agent, and a kind of its program's API group.
const HOLDERS: [(&str, &str, &str); 6] = [
    ("kured: locked", "kured", "kured.example.com/v1"),
    ("mco: drained", "machine-config-daemon", "machine-config.example.com/v1"),
    ("sriov: drained", "sriov-network-config-daemon", "sriov.example.com/v1"),
    ("flatcar: rebooting", "update-agent", "flatcar.example.com/v1"),
    ("karpenter: disrupting", "karpenter", "karpenter.sh/v1"),
    ("fleetd: repairing", "fleetd", "fleetd.example.com/v1"),
];

impl Mishap {
    fn befall(self, cluster: Cluster, agent: &str, api_version: &str) -> Cluster {
        let mut own_pod = pod(&format!("{agent}-x7k2p"));
        own_pod.meta.owners = vec![controller("DaemonSet", agent)];
        let mut record = json!({
            "apiVersion": api_version, "kind": "NodeClaim", "metadata": {"name": "r-1"}, "spec": {"nodeName": NODE},
        });
        match self {
            Mishap::Crashes => return cluster.with(failing(own_pod, "CrashLoopBackOff")),
            Mishap::CannotPullItsImage => return cluster.with(failing(own_pod, "ImagePullBackOff")),
            Mishap::PodHasFailed => {
                return cluster.with(Pod { phase: PodPhase::Failed, ready_condition: false, ..own_pod });
            }
            Mishap::RecordHasFailed => record["status"] = json!({"phase": "Failed"}),
            Mishap::RecordIsDeleted => record["metadata"]["deletionTimestamp"] = json!(minutes_ago(1)),
        }
        with_any(cluster, [record])
    }
}

fn why(cluster: &Cluster, node: &Node) -> WhyItem {
    cluster.decide(|view| WhyItem::all(&[Subject::Node(node)], &Shell::default(), view)).remove(0)
}

fn status(cluster: &Cluster) -> Status {
    let listed = Listed { explains: true, all: true, ..Listed::default() };
    let all = Targets::Matching(Selector::default());
    cluster.decide(|view| Status::of(&all, &listed, view)).ok().unwrap()
}

fn tainted_since(cluster: Cluster, minutes: i64) -> Cluster {
    cluster.edit_node(|node| {
        for taint in &mut node.taints {
            taint.time_added = Some(minutes_ago(minutes));
        }
    })
}

fn first_command(item: &WhyItem) -> &str {
    item.next.first().and_then(|step| step.command.as_deref()).unwrap_or_default()
}

#[test]
fn nothing_is_called_planned_beside_a_failing_or_deleted_object_of_the_holder() {
    let planned_before = Cell::new(0);
    let values =
        (select(&HOLDERS[..]), select(&MISHAPS[..]), select(&[0, 5, 45, 600][..]), any::<[bool; 2]>());
    for_all(400, values, |((scene, agent, api_version), mishap, minutes, [is_held, is_cordoned_by_hand])| {
        let scene = Scene::named(scene);
        let cordoned =
            if is_cordoned_by_hand { scene.alone().cordoned_by("kubectl", &[]) } else { scene.cordoned() };
        let mut cluster = tainted_since(cordoned, minutes);
        if is_held {
            cluster.run(take("firmware"));
        }
        planned_before.set(planned_before.get() + status(&cluster).fleet.as_planned);

        let cluster = mishap.befall(cluster, agent, api_version);
        assert_eq!(status(&cluster).fleet.as_planned, 0);
        let item = why(&cluster, cluster.node());
        let commands: Vec<&str> = item.next.iter().filter_map(|step| step.command.as_deref()).collect();
        assert!(commands.iter().all(|command| !command.contains("nodemaint wait")), "{commands:?}");
        let rows = item.evidence.iter().map(|row| row.says.as_str());
        for text in
            rows.chain([item.summary.as_str()]).chain(item.next.iter().map(|step| step.purpose.as_str()))
        {
            assert!(!text.contains("as planned") && !text.contains("nothing shows"), "{text}");
        }
        if !matches!(mishap, Mishap::RecordIsDeleted) {
            assert_says(&item.summary, "is stuck");
            assert!(codes(&cluster).contains(&"claim-stalled"), "{:?}", codes(&cluster));
        }
    });
    assert!(planned_before.get() > 40, "only {planned_before:?} were planned without the mishap");
}

#[test]
fn the_first_advice_never_contradicts_the_headline() {
    let (waits, stalls) = (Cell::new(0), Cell::new(0));
    let ailment = prop::option::weighted(0.3, select(&Ailment::ALL[..]));
    let mishap = prop::option::weighted(0.3, (select(&MISHAPS[..]), select(&HOLDERS[..])));
    // Most generated cases have several holders or a leftover, so one program's orderly work is mixed in.
    let orderly = prop::option::weighted(0.3, select(&HOLDERS[..]));
    let values = (cases(), orderly, ailment, mishap, prop::bool::weighted(0.3));
    for_all(1500, values, |(case, orderly, ailment, mishap, has_a_budget)| {
        let mut cluster = orderly
            .map_or_else(|| case.build(), |(scene, ..)| tainted_since(Scene::named(scene).cordoned(), 5));
        if let Some(ailment) = ailment {
            cluster = ailment.afflict(cluster);
        }
        if let Some((mishap, (_, agent, api_version))) = mishap {
            cluster = mishap.befall(cluster, agent, api_version);
        }
        if has_a_budget {
            cluster = cluster.with(guarded("web")).with(budget());
        }
        let item = why(&cluster, cluster.node());
        let (headline, first) = (&item.summary, first_command(&item));
        let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| headline.contains(phrase));
        let frees = first.contains("nodemaint uncordon") || first.contains("--override");
        let is_alarming =
            says_any(&["stuck", "has not moved", "Look first", "unwell", "keeps rebooting", "deleted"]);
        if item
            .next
            .iter()
            .any(|step| step.command.as_ref().is_some_and(|one| one.contains("nodemaint wait")))
        {
            waits.set(waits.get() + 1);
            assert!(!is_alarming && says_any(&["last moved", "waits for"]), "{headline}: {first}");
        }
        if says_any(&["stuck", "unwell", "keeps rebooting", "not been Ready", "deleted"]) {
            stalls.set(stalls.get() + 1);
            assert!(!item.next.is_empty() && !frees, "{headline}: {first}");
        }
        if let Some((_, object)) = headline.split_once("Look first at ") {
            let name = object.split(['/', ' ']).nth(1).unwrap().trim_end_matches('.');
            assert!(first.contains(name), "{headline}: {first}");
        }
        match item.subject.verdict {
            Verdict::Exposed => assert!(first.contains("nodemaint cordon"), "{headline}: {first}"),
            Verdict::Held | Verdict::Unverified => {
                assert!(!first.contains("--override"), "{headline}: {first}")
            }
            Verdict::Orphaned | Verdict::Free => {}
        }
    });
    assert!(waits.get() > 10 && stalls.get() > 100, "{waits:?} {stalls:?}");
}

#[test]
fn status_why_and_doctor_agree_on_each_node() {
    for_all(200, fleets(), |members| {
        let fleet = Cluster::fleet(members.iter().map(Member::build));
        let all = findings(&fleet);
        let of_doctor: BTreeSet<&ObjectRef> =
            all.iter().flat_map(|one| one.about.iter().chain(&one.due_to)).collect();
        let status = status(&fleet);
        for item in &status.items {
            let is_a_victim = all.iter().any(|finding| finding.victims.contains(&item.name));
            let is_reported =
                of_doctor.contains(&item.reference) || (is_a_victim && item.verdict != Verdict::Free);
            assert_eq!(item.attention.is_some(), is_reported, "{}: {all:#?}", item.name);

            let of_why = why(&fleet, fleet.get(&item.reference).unwrap()).subject;
            assert_eq!(of_why.attention, item.attention);
            for (own, listed) in of_why.claims.iter().zip(&item.claims) {
                assert_eq!((own.progress, own.progress_since), (listed.progress, listed.progress_since));
            }
        }
        if let Some(worst) = status.items.iter().find(|item| item.attention.is_some()) {
            assert_eq!(status.worst.unwrap().1, worst.reference);
        }
    });
}
