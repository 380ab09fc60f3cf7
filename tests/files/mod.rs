//! Files as people save them: what is read, what is refused, and what `bundle export` writes back.

mod corpus;
mod export;
mod folders;
mod forms;
pub mod helpers;
mod identity;
mod limits;
mod mutations;
mod refusals;
mod scalars;
mod tools;
