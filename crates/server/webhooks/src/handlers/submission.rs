//! One write, as it goes from rule to rule.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::validation::structure;
use crossplane_object::problem::Invalid;
use crossplane_runtime::off_thread;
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
