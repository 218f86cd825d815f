//! Follows the links from a node or a pool, and quotes what the objects at their ends say.
//! This explains, and changes no verdict.
//!
//! `search` is the way in, and lists the steps. Each step adds to one `walk`:
//!
//! - `records` follows objects of any kind. `kinds` chooses which to read, `reader` reads them, and `index` finds them.
//! - `holder` says what is a holder's, and `start` when its claim began. `holders_pods` and `controllers` look at the pods that do its work.
//! - `pods` looks at the other pods, and `events` at Events. `pool` starts from a pool.
//! - `marks` follows work that is noted in a field or an annotation, `taints` finds who should lift a taint, and
//!   `disks` what may fill a disk.
//! - `absences`, `repetitions` and `disagreements` find what no single object says.
//!
//! `says` turns an object, a pod or an Event into statements. At the end `blame` decides which of them show that a
//! holder has failed, and `rank` puts the facts in order.

mod absences;
mod blame;
mod controllers;
mod disagreements;
mod disks;
mod events;
mod fact;
mod holder;
mod holders_pods;
mod index;
mod kinds;
mod link;
mod marks;
mod pods;
mod pool;
mod rank;
mod reader;
mod records;
mod repetitions;
mod says;
mod search;
mod start;
mod taints;
mod walk;

pub(crate) use fact::{Fact, Movement, Related, Relevance, Topic, Via, Weight, names};
pub(crate) use search::Search;
pub(super) use start::Start;
