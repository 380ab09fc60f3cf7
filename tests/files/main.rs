//! Files as people save them: what is read, what is refused, and what `bundle export` writes back.
#![allow(clippy::unwrap_used)]

mod corpus;
mod export;
mod folders;
mod forms;
mod helpers;
mod identity;
mod limits;
mod mutations;
mod refusals;
mod scalars;
#[path = "../support/mod.rs"]
mod support;
mod tools;
