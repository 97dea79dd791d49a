//! What a living Usage writes on itself: its finalizer, its details, and its user as an owner.

use crossplane_api::names::{annotations, finalizers};
use crossplane_object::{OWNERS, Unstructured};
use serde_json::{Value, json};

use super::parsed::Usage;

const DETAILS: &[&str] = &["metadata", "annotations", annotations::USAGE_DETAILS];
const OWNER: &[&str] = &["metadata", "annotations", annotations::USAGE_OWNER];

impl Usage {
    /// `object`, which this was read from, as it should be stored while it lives.
    pub fn in_force(&self, object: &Value, user: Option<&Value>) -> Value {
        let mut object = object.clone();
        object.add_finalizer(finalizers::USAGE);
        match self.details() {
            Some(details) => object.put(DETAILS, details),
            None => object.unset(DETAILS),
        }
        self.drop_former_user(&mut object, user);
        if let Some(user) = user {
            // The user may be its controller already, which it must stay.
            if !is_owned_by(&object, user) {
                object.add_owner(json!({
                    "apiVersion": user.api_version(), "kind": user.kind(), "name": user.name(), "uid": user.uid(),
                }));
            }
            object.put(OWNER, user.uid());
        }
        object
    }

    /// The deletion of a former user would otherwise delete the Usage, and end the protection.
    fn drop_former_user(&self, object: &mut Value, user: Option<&Value>) {
        let Some(uid) = object.text(OWNER) else {
            return;
        };
        let is_current = |owner: &Value| match (user, &self.by) {
            (Some(user), _) => user.uid() == uid,
            (None, Some(by)) => {
                by.kind == owner.kind() && by.name.as_deref() == owner.text(&["name"])
            }
            (None, None) => false,
        };
        let mut owners = object.items(OWNERS).to_vec();
        owners.retain(|it| it["uid"] != uid || it["controller"] == true || is_current(it));
        if owners.iter().all(|owner| owner["uid"] != uid) {
            object.put_unless_empty(OWNERS, owners);
            object.unset(OWNER);
        }
    }
}

pub(super) fn is_owned_by(object: &Value, owner: &Value) -> bool {
    let mut owners = object.items(OWNERS).iter();
    owners.any(|it| it["uid"] == owner.uid())
}
