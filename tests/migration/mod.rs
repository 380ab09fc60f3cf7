//! Migrations and narrowing changes under faults, judged by what etcd holds.

mod admission;
mod bystanders;
mod conversion;
mod defaults;
mod denials;
mod drain;
mod late;
mod marks;
mod narrowing;
mod new_version;
mod others;
mod outages;
mod pace;
mod pages;
mod plan;
mod progress;
mod relay;
mod removal;
mod repair;
mod requests;
mod rollback;
mod round_trip;
mod rules;
mod seeded;
mod stored_versions;
pub mod webhooks;
pub mod widgets;
