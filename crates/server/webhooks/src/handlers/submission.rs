//! One write, as it goes from rule to rule.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::validation::structure;
use crossplane_object::problem::Invalid;
use crossplane_runtime::off_thread;
use kube_core::admission::Operation;
use tokio::sync::OnceCell;

use super::decode;
use crate::Request;

/// A request, and what several rules need to know about it. The first to ask finds it out.
pub(crate) struct Submission {
    pub request: Request,
    composition: OnceCell<Result<Arc<Composition>, Invalid>>,
}

impl Submission {
    pub fn new(request: Request) -> Self {
        Self {
            request,
            composition: OnceCell::new(),
        }
    }

    /// An object that was stored before the checks existed, or whose kinds have gone, must still be
    /// able to lose a finalizer or gain a label.
    pub fn changes_spec(&self) -> bool {
        let request = &self.request;
        match request.operation {
            Operation::Create => true,
            Operation::Update => request.object["spec"] != request.old_object["spec"],
            Operation::Delete | Operation::Connect => false,
        }
    }

    /// The Composition that is being written, if its structure is sound.
    pub async fn composition(&self) -> Result<Arc<Composition>, Invalid> {
        let check = || {
            let object = self.request.object.clone();
            off_thread(move || {
                let composition: Composition = decode(object)?;
                structure(&composition.spec).map(|_| Arc::new(composition))
            })
        };
        self.composition.get_or_init(check).await.clone()
    }
}
