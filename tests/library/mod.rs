//! The public API, used as an operator would use it, against a real API server.

mod errors;
mod helpers;
mod installing;
mod maintenance;
mod moves;
mod undo;
