//! Evaluates a rule on the objects that exist, as if each were being created.

use crossplane_admission::Rule;
use crossplane_admission::cohort::Member;
use crossplane_admission::progress::Survey;
use crossplane_admission::tally::Finding;
use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::Unstructured;
use crossplane_runtime::Kind;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Rules, finding};
use crate::Request;
use crate::handlers::Submission;

/// Each may ask the API server, which has reviews and reconciles to answer too.
const AT_ONCE: usize = 4;

/// Why a survey is not whole.
#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    /// The objects could not be listed.
    #[error(transparent)]
    Cluster(#[from] crossplane_runtime::Error),
    /// One object could not be judged, for the reason that its verdict gave.
    #[error("{0}")]
    Undecided(String),
}

impl Rules {
    /// What a rule about writes makes of the existing objects. Nothing is stored, and nothing counted.
    pub async fn survey(&self, rule: Rule) -> Result<Survey, SurveyError> {
        let kind = match rule {
            Rule::XrdValidation => Kind::cluster::<Xrd>(),
            _ => Kind::cluster::<Composition>(),
        };
        let mut objects: Vec<Value> = self.0.reader.list(&kind, "").await?;
        objects.retain(|it| !it.is_deleting());
        let mut survey = Survey {
            objects: objects.len(),
            objections: Vec::new(),
        };
        let judge = |object| async move {
            let request = Request::creating(object);
            let member = Member::of(&request.object);
            (
                member,
                self.0.checks.run(rule, &Submission::new(request)).await,
            )
        };
        let mut verdicts = stream::iter(objects).map(judge).buffer_unordered(AT_ONCE);
        while let Some((member, verdict)) = verdicts.next().await {
            match finding(&verdict) {
                Finding::Sound => {}
                Finding::Objection(why) => survey.objections.push((member, why)),
                Finding::Undecided => {
                    let why = verdict.refusal.map(|it| it.message);
                    return Err(SurveyError::Undecided(why.unwrap_or_default()));
                }
            }
        }
        Ok(survey)
    }
}
