//! What the mutating policy notes on a node: who cordoned it, and whose cordon it has kept on.
//!
//! Stamps outlive the policy, so one is believed only if its time fits the cordon.

use jiff::{SignedDuration, Timestamp};

use super::{Bit, FIELD_MANAGER, Node, Writer};

/// How long after a cordon its taint may be dated.
const TAINT_DELAY: SignedDuration = SignedDuration::from_mins(1);
const CORDONED_BY: &str = "kubectl-nodemaint/cordoned-by";
const KEPT_FROM: &str = "kubectl-nodemaint/kept-from";
/// The field managers that owned the cordon until an uncordon was kept. Empty once they have let go.
const KEPT_FOR: &str = "kubectl-nodemaint/kept-for";
/// The last owner that let go, or nothing. Only a policy that keeps `kept-for` up to date by itself writes this.
const LET_GO: &str = "kubectl-nodemaint/let-go";

impl Node {
    /// A stamp is `USER TIME`, or only `USER`. A user's name may have spaces.
    fn stamp(&self, key: &str) -> Option<(&str, Option<Timestamp>)> {
        let text = self.meta.annotation(key)?;
        let dated = text.rsplit_once(' ').and_then(|(user, time)| Some((user, Some(time.parse().ok()?))));
        Some(dated.unwrap_or((text, None)))
    }

    fn is_of_an_earlier_cordon(&self, time: Option<Timestamp>) -> bool {
        self.cordoned_at().zip(time).is_some_and(|(tainted, time)| tainted.duration_since(time) > TAINT_DELAY)
    }

    fn user_under_this_cordon(&self, key: &str) -> Option<&str> {
        let (user, time) = self.stamp(key).filter(|_| self.bit.on)?;
        let is_dated = self.cordoned_at().is_some()
            || self.meta.annotation(KEPT_FOR).is_some()
            || self.bit.writer.as_ref()?.time == time;
        (time.is_some() && is_dated && !self.is_of_an_earlier_cordon(time)).then_some(user)
    }

    pub fn cordoned_by(&self) -> Option<&str> {
        self.user_under_this_cordon(CORDONED_BY)
    }

    /// The last program whose uncordon had no effect.
    pub fn kept_from(&self) -> Option<&str> {
        self.user_under_this_cordon(KEPT_FROM)
    }

    pub fn uncordoned_by(&self) -> Option<&str> {
        Some(self.stamp("kubectl-nodemaint/uncordoned-by").filter(|_| !self.bit.on)?.0)
    }

    /// Whether the uncordon that was kept was this owner's own. A cordon from before the policy has no
    /// stamp, but many programs log in under the name that they write as.
    fn has_let_go(&self, owner: &str) -> bool {
        // Today's policy knows more than the stamps show: the job may be another, or may have cordoned again.
        if self.meta.annotation(LET_GO).is_some() {
            return false;
        }
        let Some((lifter, _)) = self.stamp(KEPT_FROM) else { return false };
        match self.stamp(CORDONED_BY) {
            Some((cordoner, time)) => cordoner == lifter && !self.is_of_an_earlier_cordon(time),
            None => {
                lifter.rsplit(':').next() == Some(owner)
                    && !["manager", "unknown", "default", "oc"].contains(&owner)
                    && !owner.starts_with("kubectl")
            }
        }
    }

    /// For a node that has just been decoded. A kept uncordon leaves the cordon with no owner in `managedFields`, so
    /// this gives it back to its writers. If the only one has itself let go, it passes to the holds.
    pub fn with_its_kept_writers(self) -> Node {
        let time = self.stamp(KEPT_FROM).and_then(|(_, time)| time);
        if !self.bit.on || self.is_of_an_earlier_cordon(time) {
            return self;
        }
        let present =
            self.bit.writer.iter().flat_map(|one| std::iter::once(&one.manager).chain(&one.co_owners));
        let present: Vec<&str> = present.map(String::as_str).collect();
        let (mut kept, joined): (Vec<&str>, _) = match self.meta.annotation(KEPT_FOR) {
            Some(list) => (list.split(',').filter(|name| !name.is_empty()).collect(), present),
            // The policy of the first release put the owners back into `managedFields`.
            None if self.kept_from().is_some() && matches!(present[..], [only] if self.has_let_go(only)) => {
                (Vec::new(), Vec::new())
            }
            None => return self,
        };
        if matches!(kept[..], [only] if self.has_let_go(only)) {
            kept.clear();
        }
        kept.retain(|name| !joined.contains(name) && *name != FIELD_MANAGER);
        let writer = match (self.bit.writer.clone().filter(|_| !joined.is_empty()), &kept[..]) {
            (Some(mut writer), _) => {
                writer.co_owners.extend(kept.iter().map(|name| (*name).to_owned()));
                writer
            }
            (None, []) => Writer { manager: FIELD_MANAGER.to_owned(), time, ..Writer::default() },
            (None, [first, rest @ ..]) => {
                let co_owners = rest.iter().map(|name| (*name).to_owned()).collect();
                Writer { manager: (*first).to_owned(), time, markers: Vec::new(), co_owners }
            }
        };
        Node { bit: Bit { on: true, writer: Some(writer) }, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Cluster, minutes_ago};

    #[test]
    fn a_stamp_of_an_earlier_cordon_is_not_believed() {
        let cordoned = Cluster::new().cordoned_by("kubectl", &[]);
        let cordoner = |text: &str| {
            cordoned.clone().annotated(CORDONED_BY, text).node().cordoned_by().map(str::to_owned)
        };
        let time = cordoned.node().cordoned_at().unwrap();
        assert_eq!(cordoner(&format!("CN=Night Shift {time}")).as_deref(), Some("CN=Night Shift"));
        assert_eq!(cordoner(&format!("admin {}", minutes_ago(100_000))), None);
        assert_eq!(cordoner("admin"), None);
    }

    #[test]
    fn a_kept_cordon_is_its_writers_unless_the_only_one_has_let_go() {
        let (now, long_ago) = (minutes_ago(60), minutes_ago(9000));
        for (owner, kept_for, cordoner, lifter, time, writers) in [
            (None, Some("kubectl"), Some("alice"), "robot", now, "kubectl"),
            (None, Some(""), None, "robot", now, FIELD_MANAGER),
            (None, Some("op"), Some("robot"), "robot", now, FIELD_MANAGER),
            (None, Some("a,b"), Some("robot"), "robot", now, "a b"),
            (None, Some("the-scaler"), None, "system:the-scaler", now, FIELD_MANAGER),
            (None, Some("manager"), None, "system:serviceaccount:x:manager", now, "manager"),
            (Some("applier"), Some("kubectl"), Some("alice"), "robot", now, "applier kubectl"),
            (Some("applier"), Some(""), None, "robot", now, "applier"),
            (Some("op"), None, Some("robot"), "robot", now, FIELD_MANAGER),
            (Some("kubectl"), None, Some("alice"), "robot", now, "kubectl"),
            (Some("op"), None, Some("robot"), "robot", long_ago, "op"),
            (Some("op"), Some("kubectl"), Some("alice"), "robot", long_ago, "op"),
        ] {
            let mut node = Cluster::new().cordoned_by(owner.unwrap_or_default(), &[]).node().clone();
            node.bit.writer = node.bit.writer.filter(|_| owner.is_some());
            node.meta.annotations.set(KEPT_FOR, kept_for);
            node.meta.annotations.set(KEPT_FROM, Some(&format!("{lifter} {time}")));
            node.meta.annotations.set(CORDONED_BY, cordoner.map(|user| format!("{user} {time}")).as_deref());
            let writer = node.with_its_kept_writers().bit.writer.unwrap();
            assert_eq!(
                [vec![writer.manager], writer.co_owners].concat().join(" "),
                writers,
                "{owner:?} {kept_for:?}"
            );
        }
    }
}
