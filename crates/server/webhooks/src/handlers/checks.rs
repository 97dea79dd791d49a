//! Which check is behind each rule.

use crossplane_admission::Rule;
use crossplane_runtime::{Caches, Reader, ReplicaWriter};

use super::composition::{self, Compositions};
use super::guards::Guards;
use super::xrd::Xrds;
use super::{Options, Submission};
use crate::Verdict;

/// Evaluates any rule as if it were enforced.
pub(crate) struct Checks {
    xrds: Xrds,
    compositions: Compositions,
    pub guards: Guards,
}

impl Checks {
    pub fn new(caches: &Caches, client: kube::Client, options: Options) -> Self {
        let reader = Reader::new(client.clone());
        Self {
            xrds: Xrds {
                reader: reader.clone(),
                writer: ReplicaWriter::new(client.clone()),
            },
            guards: Guards::new(caches, client),
            compositions: Compositions { reader, options },
        }
    }

    pub async fn run(&self, rule: Rule, submission: &Submission) -> Verdict {
        let request = &submission.request;
        match rule {
            Rule::XrdValidation => self.xrds.review(request).await,
            Rule::CompositionStructure => composition::review_structure(submission).await,
            Rule::CompositionSchemas => self.compositions.review_paths(submission).await,
            Rule::AmbiguousSelector => self.guards.review_labels(request).await,
            Rule::XrdDeletion
            | Rule::CompositionDeletion
            | Rule::ConfigurationDeletion
            | Rule::ProviderDeletion
            | Rule::ProviderKindDeletion
            | Rule::CompositionRevisionDeletion
            | Rule::CompositionRolloutDeletion
            | Rule::CoreKindDeletion
            | Rule::NamespaceDeletion => {
                self.guards.review_deletion(rule, &request.old_object).await
            }
        }
    }
}
