//! Finds the nodes and pools that a command names.

use super::{Report, Stop};
use crate::claim::Subject;
use crate::plan::{Hint, Verb};
use crate::rules::pool::topology;
use crate::snapshot::{Gap, Kind, Lookup, Meta, ObjectRef, View};

pub(super) fn unreadable(gap: Gap) -> Stop {
    Stop::failed(Report::of_gap(gap.to_string(), &gap))
}

pub(crate) fn find<'a>(object: &ObjectRef, view: &View<'a>) -> Result<Subject<'a>, Stop> {
    match Subject::find(object, view) {
        Lookup::Found(subject) => Ok(subject),
        Lookup::Unknown(gap) => Err(unreadable(gap)),
        Lookup::Absent => Err(Stop::failed(not_found(object, view))),
    }
}

pub(super) fn no_pools(view: &View) -> Report {
    Report::new(match topology(view) {
        Some("External") => {
            "this cluster has no MachineConfigPools: its control plane is hosted, and there is nothing to pause"
        }
        _ => "this cluster has no MachineConfigPools; only OpenShift has them",
    })
}

fn not_found(object: &ObjectRef, view: &View) -> Report {
    let all = view.all::<Meta>(object.kind).items;
    let (noun, listing) = match object.kind {
        Kind::Pool if all.is_empty() => return no_pools(view),
        Kind::Pool => ("pool", Hint::ours(Verb::ListPools)),
        _ => ("node", Hint::ours(Verb::Status).with_switch("--all")),
    };
    let report = format!("there is no {noun} named \"{}\"", object.name);
    let pool = ObjectRef::pool(&object.name);
    match near_names(&object.name, all.iter().map(|meta| meta.name.as_str()))[..] {
        _ if ["node", "nodes", "mcp"].contains(&object.name.as_str()) => {
            Report::new(format!("{report}; the kind goes with the name, as in {}/NAME", object.name))
        }
        _ if view.optional(|| view.get::<Meta>(&pool)).found().is_some() => {
            Report::new(format!("{report}; did you mean {pool}?"))
        }
        [] => Report::new(report).hint(listing.to(format!("to see every {noun}"))),
        ref near => Report::new(format!("{report}; did you mean {}?", near.join(" or "))),
    }
}

/// Names that contain the one typed, as a full host name does its short form, or that are a slip away.
fn near_names<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let distance =
        |name: &str| if name.contains(&typed) { 1 } else { strsim::damerau_levenshtein(name, &typed) };
    let mut near: Vec<_> = names
        .map(|name| (distance(name), name))
        .filter(|(distance, _)| *distance <= 2 && *distance < typed.len())
        .collect();
    near.sort_unstable();
    let best = near.first().map(|(distance, _)| *distance);
    near.into_iter()
        .take_while(|(distance, _)| Some(*distance) == best)
        .take(3)
        .map(|(_, name)| name)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::near_names;

    #[test]
    fn a_slip_or_a_short_name_suggests_the_nearest() {
        let names = ["gpu-07", "gpu-12", "ip-10-0-4-159.ec2.internal"];
        assert_eq!(near_names("gpu-7", names.into_iter()), ["gpu-07"]);
        assert_eq!(near_names("GPU-21", names.into_iter()), ["gpu-12"]);
        assert_eq!(near_names("ip-10-0-4-159", names.into_iter()), ["ip-10-0-4-159.ec2.internal"]);
        assert!(near_names("zz", ["a", "n1"].into_iter()).is_empty());
        assert!(near_names("database", names.into_iter()).is_empty());
    }
}
