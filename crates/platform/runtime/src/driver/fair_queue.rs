//! A queue in which tenants take turns, so that a flood from one delays no other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::Key;

/// The namespace that an object is in or works for. Objects without one are a tenant together.
pub(super) type Tenant = Option<Arc<str>>;

#[derive(Debug, Default)]
pub(super) struct FairQueue {
    order: VecDeque<Tenant>,
    keys: HashMap<Tenant, VecDeque<Key>>,
}

impl FairQueue {
    pub(super) fn push(&mut self, tenant: Tenant, key: Key) {
        let queue = self.keys.entry(tenant.clone()).or_default();
        if queue.is_empty() {
            self.order.push_back(tenant);
        }
        queue.push_back(key);
    }

    /// The next key of the first tenant that has room. Those that have none keep their place.
    pub(super) fn pop(&mut self, has_room: impl Fn(&Tenant) -> bool) -> Option<(Tenant, Key)> {
        let tenant = self.order.remove(self.order.iter().position(has_room)?)?;
        let queue = self.keys.get_mut(&tenant)?;
        let key = queue.pop_front()?;
        if queue.is_empty() {
            self.keys.remove(&tenant);
        } else {
            self.order.push_back(tenant.clone());
        }
        Some((tenant, key))
    }
}
