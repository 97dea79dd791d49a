//! What came of a plan's writes.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_composition::composed::ResourceError;
use crossplane_composition::rendered::{Awaited, Origin};
use crossplane_object::Reference;
use serde_json::Value;

use crate::plan::{Action, Hold, Plan, Step};

/// The answer to one step's write.
pub(crate) type Answer = Result<Arc<Value>, ResourceError>;

/// A plan whose creations and updates have been tried.
#[derive(Clone, Debug)]
pub struct Applied {
    pub plan: Arc<Plan>,
    /// For each step, the answer to its write, if it had one.
    answers: Vec<Option<Answer>>,
}

/// One resource that the Composition describes.
#[derive(Clone, Copy, Debug)]
pub struct Resource<'a> {
    pub step: &'a Step,
    pub origin: &'a Origin,
    pub outcome: Outcome<'a>,
}

/// How such a resource stands.
#[derive(Clone, Copy, Debug)]
pub enum Outcome<'a> {
    /// It is as described, and this is the object.
    Stored(&'a Value),
    Waiting(&'a Awaited),
    /// It could not be planned, or its write was refused.
    Failed(&'a ResourceError),
}

impl<'a> Outcome<'a> {
    pub fn stored(self) -> Option<&'a Value> {
        match self {
            Self::Stored(object) => Some(object),
            Self::Waiting(_) | Self::Failed(_) => None,
        }
    }

    /// Why the resource was not written, for a person.
    pub fn obstacle(self) -> Option<String> {
        match self {
            Self::Stored(_) => None,
            Self::Waiting(on) => Some(on.to_string()),
            Self::Failed(error) => Some(error.message.clone()),
        }
    }
}

impl Applied {
    pub(crate) fn new(plan: Arc<Plan>, answers: Vec<Option<Answer>>) -> Self {
        Self { plan, answers }
    }

    /// A plan as it would stand if each write succeeded, for a caller that only reads.
    pub fn assumed(plan: Plan) -> Self {
        let answer = |step: &Step| {
            let change = step.action.change()?;
            Some(Ok(step
                .live
                .clone()
                .unwrap_or_else(|| Arc::new(change.body.clone()))))
        };
        let answers = plan.steps().iter().map(answer).collect();
        Self::new(Arc::new(plan), answers)
    }

    /// The resources that the Composition describes, in its order.
    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> + Clone {
        let steps = self.plan.steps().iter().zip(&self.answers);
        steps.filter_map(|(step, answer)| {
            let outcome = match (answer, &step.action) {
                (Some(Ok(stored)), _) => Outcome::Stored(stored),
                (Some(Err(error)), _) | (None, Action::Fail(error)) => Outcome::Failed(error),
                (None, Action::Wait { on }) => Outcome::Waiting(on),
                (None, _) => Outcome::Stored(step.live.as_deref()?),
            };
            Some(Resource {
                step,
                origin: step.origin.as_ref()?,
                outcome,
            })
        })
    }

    /// Each object that the XR has, in its latest known form. One whose update was refused comes in the
    /// desired form too, since that may have a mark which it has yet to get.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        let steps = self.plan.steps().iter().zip(&self.answers);
        let forms = steps.flat_map(|(step, answer)| match (answer, &step.action) {
            (Some(Ok(stored)), _) => [Some(&**stored), None],
            (Some(Err(_)), Action::Update(change)) => [step.live.as_deref(), Some(&change.body)],
            (_, Action::Unlist) => [None, None],
            _ => [step.live.as_deref(), None],
        });
        forms.flatten()
    }

    /// Whether any resource has an error. One that only waits has none.
    pub fn has_failure(&self) -> bool {
        self.resources()
            .any(|it| matches!(it.outcome, Outcome::Failed(_)))
    }
}

/// What came of a plan's deletions and releases.
#[derive(Clone, Debug, Default)]
pub struct Deletions {
    /// The resources whose deletion has been asked for.
    pub deleted: HashSet<Reference>,
    pub released: HashSet<Reference>,
    /// The resources whose deletion or release was refused, as it is while a Usage protects one.
    pub refused: Vec<(Reference, String)>,
    /// Why none was tried, if none was.
    pub held: Option<Hold>,
}
