//! The steps of a deleted Usage, up to the removal of its finalizer.
//!
//! Every step can be repeated and the finalizer goes last, so a new leader finishes what the last
//! one began.

use super::parsed::Usage;
use super::resource::Resource;

/// What one reconcile has learnt and done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observed {
    /// Whether the object of `spec.by` exists. `None` until [`Step::ReadUser`].
    pub user_exists: Option<bool>,
    pub is_former_released: bool,
}

/// What the controller does next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    ReadUser(&'a Resource),
    /// End the reconcile, and go on protecting the object for as long as its user exists.
    WaitForUser(&'a Resource),
    /// [Release](super::release) the object that `spec.of` named before an edit.
    ReleaseFormer(&'a Resource),
    /// Confirm the Usage with the API server, [release](super::release) the object of `spec.of`, and
    /// remove the finalizer, all under that object's lock.
    Finish,
}

/// The next step of a deleted Usage that still has its finalizer.
pub fn next_step(usage: &Usage, observed: Observed) -> Step<'_> {
    let awaited_user = usage.by.as_ref().filter(|_| usage.outlasts_user);
    match (awaited_user, observed.user_exists, usage.former()) {
        (Some(user), None, _) => Step::ReadUser(user),
        (Some(user), Some(true), _) => Step::WaitForUser(user),
        (_, _, Some(former)) if !observed.is_former_released => Step::ReleaseFormer(former),
        _ => Step::Finish,
    }
}

#[cfg(test)]
mod tests {
    use crossplane_api::names::labels;
    use crossplane_object::Unstructured;
    use serde_json::json;

    use super::*;
    use crate::usage::set_labelled;

    #[test]
    fn a_composed_usage_waits_for_its_user_before_it_releases_anything() {
        let disk =
            |name| json!({"apiVersion": "v1", "kind": "Disk", "resourceRef": {"name": name}});
        let mut object = json!({"spec": {"of": disk("used"), "by": disk("user")}});
        let plain = Usage::read(&object).unwrap();
        object.put(&["metadata", "labels", labels::COMPOSITE], "xr");
        let composed = Usage::read(&object).unwrap();
        let former = json!({"apiVersion": "v1", "kind": "Disk", "metadata": {"name": "former"}});
        set_labelled(&mut object, Some(&former));
        let edited = Usage::read(&object).unwrap();

        let (user, former) = (composed.by.as_ref().unwrap(), edited.former().unwrap());
        for (usage, user_exists, is_former_released, expected) in [
            (&plain, None, false, Step::Finish),
            (&composed, None, false, Step::ReadUser(user)),
            (&composed, Some(true), false, Step::WaitForUser(user)),
            (&composed, Some(false), false, Step::Finish),
            (&edited, None, false, Step::ReadUser(user)),
            (&edited, Some(true), false, Step::WaitForUser(user)),
            (&edited, Some(false), false, Step::ReleaseFormer(former)),
            (&edited, Some(false), true, Step::Finish),
        ] {
            let observed = Observed {
                user_exists,
                is_former_released,
            };
            assert_eq!(next_step(usage, observed), expected, "{observed:?}");
        }
    }
}
