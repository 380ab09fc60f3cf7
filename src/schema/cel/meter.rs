//! What one evaluation has cost, and whether its result can be trusted.

use std::{
    any::Any,
    borrow::Cow,
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use cel::{
    ExecutionError,
    common::{
        types::{Kind, Type},
        value::{StaticVal, Val},
    },
};
use regex::Regex;

use crate::schema::validation::pattern;

/// No rule can spell this name.
pub(super) const VARIABLE: &str = "@meter";

static TYPE: Type = Type::simple_type(Kind::Opaque, "meter");

/// A rule's literal regular expressions, compiled once.
pub(super) type Patterns = HashMap<String, Regex>;

/// The crate's functions have no context, so this reaches ours as an argument.
#[derive(Clone, Debug)]
pub(super) struct Meter(Arc<State>);

#[derive(Debug)]
struct State {
    limit: u64,
    spent: AtomicU64,
    has_given_up: AtomicBool,
    patterns: Arc<Patterns>,
}

impl Meter {
    pub fn new(limit: u64, patterns: Arc<Patterns>) -> Self {
        Self(Arc::new(State { limit, patterns, spent: 0.into(), has_given_up: false.into() }))
    }

    pub fn charge(&self, cost: usize) -> Result<(), ExecutionError> {
        let spent = self.0.spent.load(Relaxed).saturating_add(cost as u64);
        self.0.spent.store(spent, Relaxed);
        if spent > self.0.limit { Err(self.give_up()) } else { Ok(()) }
    }

    /// `||` and `&&` swallow errors, so the error alone would not show that the result is a guess.
    pub fn give_up(&self) -> ExecutionError {
        self.0.has_given_up.store(true, Relaxed);
        ExecutionError::function_error(VARIABLE, "not evaluated")
    }

    pub fn has_given_up(&self) -> bool {
        self.0.has_given_up.load(Relaxed)
    }

    pub fn spent(&self) -> u64 {
        self.0.spent.load(Relaxed).min(self.0.limit)
    }

    pub fn pattern(&self, text: &str) -> Option<Cow<'_, Regex>> {
        if let Some(literal) = self.0.patterns.get(text) {
            return Some(Cow::Borrowed(literal));
        }
        // The server charges nothing to compile. This keeps a loop from doing it for long.
        self.charge(100 * (text.len() + 10)).ok()?;
        pattern::compile_unchecked(text).map(Cow::Owned)
    }
}

impl StaticVal for Meter {}

impl Val for Meter {
    fn get_type(&self) -> &Type {
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}
