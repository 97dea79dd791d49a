//! Reviews the deletion of an object that is labelled as in use, and the removal of that label.

use std::collections::BTreeMap;

use crossplane_admission::usage;
use crossplane_admission::usage::attempt::Attempt;
use crossplane_admission::usage::{Identity, Phase};
use crossplane_api::names::labels;
use crossplane_object::{Unstructured, in_use};
use crossplane_runtime::{Kind, ReplicaWriter};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_core::Status;
use kube_core::admission::Operation;
use kube_core::response::reason;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ask::ask;
use super::unavailable;
use crate::protection::Usages;
use crate::{Handler, Request, Verdict};

/// The handler for [`USAGE_PATH`](crossplane_admission::configuration::USAGE_PATH).
pub struct Deletions {
    usages: Usages,
    writer: ReplicaWriter,
    namespace: String,
}

impl Deletions {
    /// Refused deletions are recorded in `namespace`, for the leader to find.
    pub fn new(usages: Usages, client: kube::Client, namespace: String) -> Self {
        Self {
            usages,
            writer: ReplicaWriter::new(client),
            namespace,
        }
    }

    /// Returns once the record is stored, so that it outlives every replica.
    async fn record(&self, attempt: &Attempt) -> Result<(), crossplane_runtime::Error> {
        let record = attempt.record(&self.namespace);
        match self
            .writer
            .create(&Kind::namespaced::<ConfigMap>(), &record)
            .await
        {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

/// All that matters of an object that is in use.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outline {
    api_version: String,
    kind: String,
    metadata: Metadata,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Handler for Deletions {
    type Object = Option<Outline>;

    async fn review(&self, request: Request<Self::Object>) -> Verdict {
        // The items of a collection are deleted by requests that have no name, so the object is asked.
        let outline = json!(request.old_object);
        let object = Identity::of(&outline);
        if request.operation != Operation::Delete || object.name.is_empty() {
            let message = "this webhook reviews only deletions, and needs their oldObject";
            return Verdict::refuse(Status::failure(message, reason::BAD_REQUEST).with_code(400));
        }
        let usages = match ask(self.usages.protecting(&outline)).await {
            Ok(usages) => usages,
            Err(why) => {
                let message = format!("cannot tell whether {object} is in use: {why}");
                return unavailable(&message);
            }
        };
        let Some(message) = usage::refusal(object, usages.iter().map(|usage| &**usage)) else {
            return Verdict::allow();
        };

        let mut verdict = in_use(&message);
        let replays = usages.iter().any(|usage| usage.replays_deletion);
        if !request.dry_run
            && let Some(attempt) = Attempt::new(&outline, &request.options, replays)
            && let Err(why) = ask(self.record(&attempt)).await
        {
            tracing::warn!(%object, why = why.to_string(), "Cannot record a refused deletion");
            verdict
                .warnings
                .push(format!("This deletion will not be replayed: {why}"));
        }
        verdict
    }
}

/// The handler for [`IN_USE_LABEL_PATH`](crossplane_admission::configuration::IN_USE_LABEL_PATH). Without the
/// label, the API server would not ask about a deletion.
pub struct LabelRemovals(pub Usages);

impl Handler for LabelRemovals {
    type Object = Option<Outline>;

    async fn review(&self, request: Request<Self::Object>) -> Verdict {
        let (before, after) = (json!(request.old_object), json!(request.object));
        if before.name().is_empty() || in_use::is_marked(&after) {
            return Verdict::allow();
        }
        // The leader removes the label just after a Usage has changed, which a cache may not show.
        let object = Identity::of(&before);
        let mut usages = match ask(self.0.protecting_live(&before)).await {
            Ok(usages) => usages,
            Err(why) => {
                return unavailable(&format!("cannot tell whether {object} is in use: {why}"));
            }
        };
        usages.retain(|usage| usage.phase == Phase::Living);
        match usage::refusal(object, usages.iter().map(|usage| &**usage)) {
            Some(why) => in_use(&format!("the label {} must stay: {why}", labels::IN_USE)),
            None => Verdict::allow(),
        }
    }
}

fn in_use(message: &str) -> Verdict {
    Verdict::refuse(Status::failure(message, "InUse").with_code(409))
}
