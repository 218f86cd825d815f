//! The rules of the outside world, a table for each.

mod drain;
mod pool;
mod slots;
mod versions;
