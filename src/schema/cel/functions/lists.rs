//! The functions on lists: Kubernetes' own, and CEL's extension.

use std::cmp::Ordering;

use cel::common::types::{CelDouble, CelInt};

use super::{
    Answer, Argument, Call, Item, MAX_COMPARISONS, Scalar, boolean, boxed, failure, integer, list, operators, view,
};
use crate::schema::cel::values::{self, contains, equal, is_known};

pub(super) const NAMES: &str =
    "isSorted sum min max indexOf lastIndexOf includes slice flatten reverse distinct sort #sortBy lists.range";

/// What the server charges for a call that makes a list, besides its items.
const NEW_LIST: usize = 11;
/// Go keeps the order of equal items only up to this length.
const MAX_STABLE_SORT: usize = 12;

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    use Argument::{Int, List};
    let budget = &mut { MAX_COMPARISONS };
    Some(match (call.name, call.arguments) {
        ("isSorted", [List(items)]) => {
            boolean(!orders(&items.iter().collect::<Vec<_>>())?.contains(&Ordering::Greater))
        }
        ("sum", [List(items)]) => sum(items)?,
        ("min", [List(items)]) => extreme(items, Ordering::Less)?,
        ("max", [List(items)]) => extreme(items, Ordering::Greater)?,
        ("indexOf" | "lastIndexOf", [List(items), _]) => {
            let matches = items.iter().map(|item| equal(&**item, &*call.values[1], budget));
            let mut matches = matches.collect::<Option<Vec<_>>>()?.into_iter();
            let found = if call.name == "indexOf" { matches.position(|it| it) } else { matches.rposition(|it| it) };
            integer(found.map_or(-1, |it| it as i64))
        }
        ("includes", [List(items), _]) => boolean(contains(*items, &*call.values[1], budget)?),
        ("includes", [_, _]) => boolean(equal(&*call.values[0], &*call.values[1], budget)?),
        ("lists.range", [Int(length @ 0..)]) => {
            call.charge(usize::try_from(*length).ok()?.saturating_add(NEW_LIST))?;
            list((0..*length).map(integer))
        }
        (_, [List(items), rest @ ..]) => return rearranged(call, items, rest),
        _ => return None,
    })
}

/// The functions that make a list from the items of another.
fn rearranged<'a, 'v>(call: &Call<'_, 'v>, items: &'a [Item<'v>], rest: &[Argument<'_, 'v>]) -> Option<Answer<'v>> {
    use Argument::{Int, List};
    let charge_pairs = || call.charge(items.len().saturating_pow(2).saturating_mul(21) / 10);
    let chosen: Vec<&'a Item<'v>> = match (call.name, rest) {
        ("reverse", []) => items.iter().rev().collect(),
        ("slice", [Int(start), Int(end)]) => {
            let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
            match range.and_then(|(start, end)| items.get(start..end)) {
                Some(slice) => slice.iter().collect(),
                None => return Some(failure()),
            }
        }
        ("flatten", []) => flatten(items, 1)?,
        ("flatten", [Int(depth @ 0..)]) => {
            call.charge(items.len().saturating_mul(usize::try_from(*depth).ok()?))?;
            flatten(items, *depth)?
        }
        ("distinct", []) => charge_pairs().and_then(|()| distinct(items))?,
        ("sort", []) => charge_pairs().and_then(|()| sorted(items, items, true))?,
        ("#sortBy", [List(keys)]) => {
            charge_pairs().and_then(|()| sorted(items, keys, items.len() <= MAX_STABLE_SORT))?
        }
        _ => return None,
    };
    call.charge(NEW_LIST)?;
    Some(list(chosen.into_iter().cloned().map(Ok)))
}

/// `None` for two types, which only a list of `dyn` can hold.
fn compare(one: &Item<'_>, other: &Item<'_>) -> Option<Ordering> {
    one.as_comparer().filter(|_| one.get_type().name() == other.get_type().name())?.compare(&**other).ok()
}

/// How each item compares with the next.
fn orders(items: &[&Item<'_>]) -> Option<Vec<Ordering>> {
    items.windows(2).map(|pair| compare(pair[0], pair[1])).collect()
}

fn extreme<'v>(items: &[Item<'v>], wanted: Ordering) -> Option<Answer<'v>> {
    let Some(first) = items.first() else { return Some(failure()) };
    let best =
        items.iter().try_fold(first, |best, item| Some(if compare(item, best)? == wanted { item } else { best }));
    Some(Ok(best?.clone()))
}

/// The sum of no items has the type that the schema gives them, which is not known here.
fn sum<'v>(items: &[Item<'v>]) -> Option<Answer<'v>> {
    Some(match view(&**items.first()?) {
        Argument::Int(_) => {
            let numbers: Vec<i64> =
                items.iter().map(|it| Some(**it.downcast_ref::<CelInt>()?)).collect::<Option<_>>()?;
            numbers.into_iter().try_fold(0, i64::checked_add).map_or_else(failure, integer)
        }
        Argument::Scalar(Scalar::Duration(_)) => {
            boxed(items.iter().try_fold(Scalar::Duration(0), |sum, it| operators::sum(&sum, 1, it.downcast_ref()?))?)
        }
        _ => {
            let sum = items.iter().try_fold(0.0, |sum, it| Some(sum + it.downcast_ref::<CelDouble>()?.inner()))?;
            boxed(CelDouble::from(sum))
        }
    })
}

fn flatten<'a, 'v>(items: &'a [Item<'v>], depth: i64) -> Option<Vec<&'a Item<'v>>> {
    let mut flat = Vec::new();
    for item in items {
        match values::items(&**item).filter(|_| depth > 0) {
            Some(inner) => flat.extend(flatten(inner, depth - 1)?),
            None => flat.push(Some(item).filter(|it| is_known(&***it))?),
        }
    }
    Some(flat)
}

fn distinct<'a, 'v>(items: &'a [Item<'v>]) -> Option<Vec<&'a Item<'v>>> {
    let (mut kept, mut budget) = (Vec::<&Item<'v>>::new(), MAX_COMPARISONS);
    for item in items {
        let mut matches = kept.iter().map(|earlier| equal(&**item, &***earlier, &mut budget));
        if !matches.find(|it| *it != Some(false)).unwrap_or(Some(false))? {
            kept.push(item);
        }
    }
    Some(kept)
}

/// `None` if two keys are equal, and `allows_ties` is not set.
fn sorted<'a, 'v>(items: &'a [Item<'v>], keys: &[Item<'v>], allows_ties: bool) -> Option<Vec<&'a Item<'v>>> {
    // Rust's sort may panic unless the order is total.
    keys.iter().try_for_each(|key| compare(key, keys.first()?).map(drop))?;
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|one, other| compare(one.0, other.0).unwrap_or(Ordering::Equal));
    let (keys, items): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    (allows_ties || !orders(&keys)?.contains(&Ordering::Equal)).then_some(items)
}
