//! The steps by which the macros with two variables take a map or a list apart, and put a map together.

use std::collections::HashMap;

use cel::common::types::CelMap;

use super::{Answer, Argument, Call, boxed, failure, integer, list};
use crate::schema::cel::values::is_known;

pub(super) const NAMES: &str = "#pairs #merge";

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("#pairs", [Argument::List(items)]) => {
            list((0..).zip(*items).map(|(index, item)| list([integer(index), Ok(item.clone())])))
        }
        ("#pairs", [_]) => {
            let map = call.values[0].downcast_ref::<CelMap<'_>>()?.inner();
            let mut entries: Vec<_> = map.iter().map(|it| is_known(&**it.1).then_some(it)).collect::<Option<_>>()?;
            // The server's order is random. A move must give the same value each time.
            entries.sort_by_key(|(key, _)| *key);
            list(entries.into_iter().map(|(key, value)| list([Ok(key.inner().clone_as_boxed()), Ok(value.clone())])))
        }
        ("#merge", [Argument::List(maps)]) => {
            let mut merged = HashMap::new();
            for map in *maps {
                for (key, value) in map.downcast_ref::<CelMap<'_>>()?.inner() {
                    if merged.insert(key.clone(), value.clone()).is_some() {
                        return Some(failure());
                    }
                }
            }
            boxed(CelMap::from(merged))
        }
        _ => return None,
    })
}
