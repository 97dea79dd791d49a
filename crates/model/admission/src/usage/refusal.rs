//! The message with which the webhook refuses a deletion.

use super::identity::Identity;
use super::parsed::Usage;

/// What to tell someone who deletes an object that these Usages protect. Without any, nothing.
pub fn refusal<'a>(
    object: Identity<'_>,
    usages: impl ExactSizeIterator<Item = &'a Usage>,
) -> Option<String> {
    let count = usages.len();
    let first = usages.min_by_key(|usage| &usage.title)?;
    let why = first
        .details()
        .map(|why| format!(": {why}"))
        .unwrap_or_default();
    let title = &first.title;
    Some(match count {
        1 => format!("{object} is in use, and is protected by {title}{why}"),
        _ => format!(
            "{object} is in use, and is protected by {count} Usages, the first of which is {title}{why}"
        ),
    })
}
