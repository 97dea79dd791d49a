//! Which objects of a kind a cache holds, and how much of each.

/// Which objects of a kind a cache holds, and how much of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// All objects.
    Whole,
    /// All objects, indexed by the value of a label.
    IndexedBy(&'static str),
    /// All objects, indexed by the string at a JSON pointer.
    IndexedAt(&'static str),
    /// The objects that have a label, indexed by its value.
    Labelled(&'static str),
    /// The name and version of all objects. The rest of one is fetched when it is first read, and
    /// kept until it changes. For kinds of which few objects matter, or that hold secrets.
    OnDemand,
    /// All objects, each without the bulk that a function takes out. Whatever is read from such a
    /// cache, or returned by a write to it, is abridged.
    Abridged(Abridge),
}

/// A function that removes from an object the large fields that no reader of the cache needs.
#[derive(Clone, Copy, Debug)]
pub struct Abridge(pub fn(&mut serde_json::Value));

/// One function can have several addresses. Taking them for two only costs a second watch.
impl PartialEq for Abridge {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Eq for Abridge {}

impl View {
    pub(super) fn label(self) -> Option<&'static str> {
        match self {
            Self::IndexedBy(label) | Self::Labelled(label) => Some(label),
            Self::Whole | Self::IndexedAt(_) | Self::OnDemand | Self::Abridged(_) => None,
        }
    }
}
