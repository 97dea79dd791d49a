//! Drops the owner references that a restore has left stale, before the garbage collector sees them.

use crossplane_admission::configuration::{LABELLED_OWNERS_PATH, OWNERS_PATH};
use crossplane_admission::owners;
use crossplane_object::Unstructured;
use crossplane_runtime::Reader;
use serde_json::Value;

use super::ask::ask;
use super::lookup::owners_of;
use super::unavailable;
use crate::{Handler, Request, Routes, Verdict};

/// `routes` with the handlers for owner references.
pub fn with_owners(routes: Routes, reader: &Reader) -> Routes {
    let handler = |may_be_anothers| Owners {
        reader: reader.clone(),
        may_be_anothers,
    };
    routes
        .with(OWNERS_PATH, handler(false))
        .with(LABELLED_OWNERS_PATH, handler(true))
}

struct Owners {
    reader: Reader,
    /// Whether nothing but a label says that the object is Crossplane's.
    may_be_anothers: bool,
}

impl Handler for Owners {
    type Object = Value;

    async fn review(
        &self,
        Request {
            object, old_object, ..
        }: Request,
    ) -> Verdict {
        let owners = match ask(owners_of(&self.reader, &object)).await {
            Ok(owners) => owners,
            Err(why) => {
                let (kind, name) = (object.kind(), object.name());
                let message =
                    format!("cannot tell whether the owners of {kind} {name:?} exist: {why}");
                return unavailable(&message);
            }
        };
        if self.may_be_anothers && owners::is_anothers(&owners) {
            return Verdict::allow();
        }
        let patch = owners::dropping_stale(&object, &old_object, &owners);
        let warning = (!patch.is_empty()).then(|| {
            "Crossplane dropped the references to owners that it cannot find, so that the garbage collector keeps this object".to_owned()
        });
        Verdict {
            refusal: None,
            warnings: warning.into_iter().collect(),
            patch,
        }
    }
}
