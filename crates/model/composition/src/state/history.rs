//! `status.crossplane.history`: the last changes to an XR, which outlast its events.

use crossplane_object::Reference;
use crossplane_object::text::shortened;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Removals have a limit of their own, so that a run of edits does not push a deletion out.
pub const MOST_REMOVALS: usize = 20;
pub const MOST_OTHERS: usize = 10;
const LONGEST_MESSAGE: usize = 384;

/// What has happened. Within one second, a cause sorts before its effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    /// The user's fields in the spec have changed.
    Edited,
    /// The XR uses another revision.
    Moved,
    /// Deletions have begun to wait for a person.
    Held,
    /// A dropped resource was kept, and has lost its owner.
    Released,
    Deleted,
}

impl Change {
    /// Whether the XR has lost a resource.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Released | Self::Deleted)
    }

    /// How many records of this change, and of those that share its limit, are kept.
    pub fn limit(self) -> usize {
        if self.is_removal() {
            MOST_REMOVALS
        } else {
            MOST_OTHERS
        }
    }
}

/// One change. It holds names, and never the value of a field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub time: Timestamp,
    pub change: Change,
    /// The removed resource's name in the Composition.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Reference>,
    /// The [name](crate::removal::Cause::name) of a deletion's cause.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// What has changed or why, for a person.
    pub message: String,
}

impl Record {
    pub fn new(now: Timestamp, change: Change, message: &str) -> Self {
        Self {
            time: Timestamp::from_second(now.as_second()).unwrap_or(now),
            change,
            resource_name: String::new(),
            resource: None,
            cause: String::new(),
            message: shortened(message, LONGEST_MESSAGE),
        }
    }
}

/// Adds records to a history, which runs from the oldest to the latest and then loses its oldest.
/// Adding the same records again changes nothing.
pub fn add(history: &mut Vec<Record>, new: impl IntoIterator<Item = Record>) {
    for record in new {
        if !history.contains(&record) {
            history.push(record);
        }
    }
    // The sort is stable, so two edits within one second keep their order.
    history.sort_by_cached_key(|it| (it.time, it.change, it.resource.as_ref().map(Reference::id)));
    let (mut removals, mut others) = (0, 0);
    history.reverse();
    history.retain(|it| {
        let count = if it.change.is_removal() {
            &mut removals
        } else {
            &mut others
        };
        *count += 1;
        *count <= it.change.limit()
    });
    history.reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(second: i64, change: Change, name: &str) -> Record {
        Record {
            resource: Some(Reference {
                name: name.to_owned(),
                ..Reference::default()
            }),
            ..Record::new(Timestamp::from_second(second).unwrap(), change, "")
        }
    }

    #[test]
    fn edits_do_not_push_a_deletion_out() {
        let mut history = vec![record(1, Change::Deleted, "a")];
        add(
            &mut history,
            (2..50).map(|it| record(it, Change::Edited, "")),
        );
        let seconds: Vec<_> = history.iter().map(|it| it.time.as_second()).collect();
        assert_eq!(seconds, [1, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49]);
    }

    #[test]
    fn more_deletions_than_fit_can_be_added_twice() {
        let deletions = || (0..30).map(|it| record(1, Change::Deleted, &format!("r{it}")));
        let mut history = Vec::new();
        add(&mut history, deletions());
        let first = history.clone();
        add(&mut history, deletions());
        assert_eq!((history.len(), history), (MOST_REMOVALS, first));
    }
}
