//! How an XR's `resourceRefs` are ordered. Each order is upstream's, so that a takeover rewrites none.

use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composite::Composite;
use crossplane_object::{Reference, Unstructured};

use crate::options::Options;

/// How `resourceRefs` is ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceOrder {
    /// One entry for each template, since a template without a name finds its resource by position.
    Positional,
    /// A pipeline's entries are sorted.
    Sorted(SortKey),
}

/// What a pipeline's entries are sorted by, after their type. The parts are joined with no separator,
/// so `db` comes before `db-replica` by one key, and in the namespace `prod` after it by the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The key of a namespaced XR, whose entries have no namespace, and of any XR before v2.3.2.
    Name,
    NameAndNamespace,
}

impl ReferenceOrder {
    pub(crate) fn of(revision: &CompiledRevision, xr: &Composite, options: &Options) -> Self {
        if let CompiledRevision::Templates(_) = revision {
            return Self::Positional;
        }
        let is_by_name = xr.object().namespace().is_some()
            || (options.keeps_older_order() && has_older_order(xr));
        Self::Sorted(if is_by_name {
            SortKey::Name
        } else {
            SortKey::NameAndNamespace
        })
    }
}

impl SortKey {
    /// The namespace comes again at the end, to order entries that differ in nothing else.
    pub(super) fn of(self, entry: &Reference) -> (String, &str) {
        let namespace = match self {
            Self::Name => "",
            Self::NameAndNamespace => &entry.namespace,
        };
        let parts = [&entry.api_version, &entry.kind, &entry.name, namespace];
        (parts.concat(), &entry.namespace)
    }
}

/// Whether the stored entries are in an order that only a release before v2.3.2 gives them.
fn has_older_order(xr: &Composite) -> bool {
    let entries = xr.entries();
    let is_sorted_by = |key: SortKey| {
        entries
            .iter()
            .is_sorted_by_key(|it| key.of(&it.reference).0)
    };
    !is_sorted_by(SortKey::NameAndNamespace) && is_sorted_by(SortKey::Name)
}
