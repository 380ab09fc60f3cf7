//! Lists taken as sets.

use super::{Answer, Argument, Call, Item, MAX_COMPARISONS, boolean};
use crate::schema::cel::values::contains;

pub(super) const NAMES: &str = "sets.contains sets.equivalent sets.intersects";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    let (Some(name), [Argument::List(one), Argument::List(other)]) = (call.name.strip_prefix("sets."), call.arguments)
    else {
        return None;
    };
    let budget = &mut { MAX_COMPARISONS };
    let mut count_in = |these: &[Item<'v>], those: &[Item<'v>]| {
        call.charge(these.len().saturating_mul(those.len()))?;
        these.iter().map(|item| contains(those, &**item, budget).map(usize::from)).sum::<Option<usize>>()
    };
    Some(boolean(match name {
        "contains" => count_in(other, one)? == other.len(),
        "intersects" => count_in(one, other)? > 0,
        // The server charges for both directions.
        _ => [count_in(one, other)?, count_in(other, one)?] == [one.len(), other.len()],
    }))
}
