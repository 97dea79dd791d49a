//! Reviews the deletions that `prevent-destroy`, `on-removal` or an order may forbid.

use std::fmt::Display;
use std::sync::Arc;

use crossplane_admission::cascade::{self, Turn};
use crossplane_admission::configuration::{
    KEEP_PATH, MARKED_NAMESPACE_PATH, ORDER_PATH, OTHER_NAMESPACE_PATH, PREVENT_DESTROY_PATH,
};
use crossplane_admission::prevent_destroy;
use crossplane_object::{Reference, Unstructured};
use crossplane_runtime::{Error, Key, Kind, Reader};
use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value;

use super::ask::ask;
use super::lookup::controller_of;
use super::{forbidden, unavailable};
use crate::marks::Marks;
use crate::{Handler, Request, Routes, Verdict};

/// `routes` with the handlers for those deletions.
pub fn with_lifecycle(routes: Routes, reader: &Reader, marks: &Arc<Marks>) -> Routes {
    let namespaces = |is_registered| Namespaces {
        marks: Arc::clone(marks),
        is_registered,
    };
    routes
        .with(PREVENT_DESTROY_PATH, Marked)
        .with(MARKED_NAMESPACE_PATH, namespaces(true))
        .with(OTHER_NAMESPACE_PATH, namespaces(false))
        .with(KEEP_PATH, Kept(reader.clone()))
        .with(ORDER_PATH, Ordered(reader.clone()))
}

struct Marked;

impl Handler for Marked {
    type Object = Value;

    async fn review(&self, request: Request) -> Verdict {
        let refusal = prevent_destroy::refusal(&request.old_object, &request.options);
        refusal.map_or_else(Verdict::allow, |it| forbidden(&it))
    }
}

struct Namespaces {
    marks: Arc<Marks>,
    /// Whether the leader has listed the namespace as having a marked object.
    is_registered: bool,
}

impl Handler for Namespaces {
    type Object = Value;

    async fn review(&self, request: Request) -> Verdict {
        let namespace = &request.old_object;
        let holds = ask(self.marks.holding(namespace.name())).await;
        // A namespace that no mark is known to hold must not depend on Crossplane.
        if holds.is_err() && !self.is_registered {
            return Verdict::allow();
        }
        let refusal = holds.map(|it| prevent_destroy::namespace_refusal(namespace, &it));
        answer(namespace, refusal)
    }
}

struct Kept(Reader);

impl Handler for Kept {
    type Object = Value;

    async fn review(&self, request: Request) -> Verdict {
        let object = &request.old_object;
        let controller = ask(controller_of(&self.0, object)).await;
        let refusal = controller.map(|it| cascade::keeping(object, &request.options, &it));
        answer(object, refusal)
    }
}

struct Ordered(Reader);

impl Handler for Ordered {
    type Object = Value;

    async fn review(&self, request: Request) -> Verdict {
        let object = &request.old_object;
        answer(object, ask(self.refusal(object)).await)
    }
}

impl Ordered {
    async fn refusal(&self, object: &Value) -> Result<Option<String>, Error> {
        let controller = controller_of(&self.0, object).await?;
        Ok(match cascade::turn(object, &controller) {
            Turn::Free => None,
            Turn::Later(message) => Some(message),
            Turn::LaterIfTerminating(namespace, message) => {
                let (kind, key) = (Kind::cluster::<Namespace>(), Key::cluster(namespace));
                let namespace: Option<Value> = self.0.get(&kind, &key).await?;
                namespace.filter(Value::is_deleting).map(|_| message)
            }
        })
    }
}

/// A look-up that failed refuses too, since a deletion cannot be undone.
fn answer(object: &Value, refusal: Result<Option<String>, impl Display>) -> Verdict {
    match refusal {
        Ok(None) => Verdict::allow(),
        Ok(Some(message)) => forbidden(&message),
        Err(why) => unavailable(&format!(
            "cannot tell whether {} may be deleted: {why}",
            Reference::to(object)
        )),
    }
}
