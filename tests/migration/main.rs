//! Migrations and narrowing changes under faults, judged by what etcd holds.
#![allow(clippy::unwrap_used)]

mod admission;
mod conversion;
mod drain;
mod late;
mod outages;
mod pages;
mod plan;
mod progress;
mod repair;
mod requests;
mod rules;
mod seeded;
mod stored_versions;
#[path = "../support/mod.rs"]
mod support;
mod webhooks;
mod widgets;
