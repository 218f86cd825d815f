//! Who holds a node or a pool, and what is wrong with a cluster.

mod assessment;
mod cautions;
mod witness;

pub use assessment::Verdict;
pub(crate) use assessment::{Assessment, Since};
pub(crate) use cautions::cautions;
pub(crate) use witness::Author;
