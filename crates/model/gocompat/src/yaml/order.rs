//! The order of keys: natural, so that `a2` comes before `a10`.

use serde_json::{Map, Value};

use crate::strings::is_letter;

type Entry<'a> = (&'a String, &'a Value);

/// The entries in the order in which they are written.
///
/// The comparison has cycles (`v1beta1`, `v2`, `v10`), on which the standard library's sorts may
/// panic. A merge sort from byte order gives one answer whatever the keys are.
pub(super) fn sorted(map: &Map<String, Value>) -> Vec<Entry<'_>> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    merge_sort(entries)
}

fn merge_sort(mut entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    if entries.len() < 2 {
        return entries;
    }
    let mut merged = Vec::with_capacity(entries.len());
    let mut right = merge_sort(entries.split_off(entries.len() / 2))
        .into_iter()
        .peekable();
    for left in merge_sort(entries) {
        while let Some(earlier) = right.next_if(|entry| precedes(entry.0, left.0)) {
            merged.push(earlier);
        }
        merged.push(left);
    }
    merged.extend(right);
    merged
}

fn precedes(a: &str, b: &str) -> bool {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    match (is_letter(x), is_letter(y)) {
        (true, true) => x < y,
        (true, false) => false,
        (false, true) => true,
        (false, false) => {
            let ((shared, a), (_, b)) = (a.split_at(at), b.split_at(at));
            // A zero counts when the digits that both keys share are not all zeros.
            let inside_number = (x == '0' || y == '0')
                && shared
                    .trim_end_matches('0')
                    .ends_with(|c: char| c.is_ascii_digit());
            (digit_run(a, inside_number), x) < (digit_run(b, inside_number), y)
        }
    }
}

/// The value and length of the digits that `text` starts with. A long run wraps, as in Go.
fn digit_run(text: &str, after_a_one: bool) -> (i64, usize) {
    let digits = text.chars().map_while(|c| c.to_digit(10));
    digits.fold((after_a_one.into(), 0), |(value, length), digit| {
        (
            value.wrapping_mul(10).wrapping_add(digit.into()),
            length + 1,
        )
    })
}
