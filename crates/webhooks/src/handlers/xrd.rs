//! Reviews XRDs, by asking the API server whether it would take their CRDs.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_cluster::{Error, Key, Reader, ReplicaWriter, off_thread};
use crossplane_composition::conversion::crd::{check_adoption, check_withdrawal};
use crossplane_composition::definition::Api;
use crossplane_composition::validation::{
    Invalid, Problem, Report,
    xrd::{definitions, mappings, origin},
};
use kube_core::Status;
use serde_json::{Value, json};

use super::{ask, crds, decode, name_of, unchecked, verdict};
use crate::{Request, Verdict};

pub(super) struct Xrds {
    pub reader: Reader,
    pub writer: ReplicaWriter,
}

impl Xrds {
    pub async fn review(&self, request: &Request) -> Verdict {
        let (name, object) = (name_of(request), request.object.clone());
        // No upstream release checks an XRD that is written as v2, so that only gets warnings.
        // One with mappings cannot have come from there.
        let has_mappings = |xrd: &Value| xrd["spec"]["versionMappings"].get(0).is_some();
        let is_mapped = has_mappings(&request.object);
        let enforced = is_mapped
            || has_mappings(&request.old_object)
            || (request.request_kind.as_ref()).is_none_or(|kind| kind.version == "v1");
        let report = match off_thread(move || render(object)).await {
            Err(invalid) => invalid.into(),
            Ok((rendered, warnings)) => match ask(self.objections(rendered, is_mapped)).await {
                Ok(errors) => Report { errors, warnings },
                Err(why) => return unchecked::<Xrd>(&name, &why, enforced),
            },
        };
        verdict::<Xrd>(&name, if enforced { report } else { report.lenient() })
    }

    /// What is wrong with the first CRD that is refused. The next has the same schema.
    async fn objections(&self, rendered: Rendered, is_mapped: bool) -> Result<Vec<Problem>, Error> {
        for (api, crd) in rendered {
            match self.dry_run(&crd).await {
                Ok(Some(live)) => {
                    let outcome = if is_mapped {
                        check_adoption(&live)
                    } else {
                        check_withdrawal(&live, &crd)
                    };
                    if let Err(stranded) = outcome {
                        return Ok(vec![Problem::invalid("spec", stranded.to_string())]);
                    }
                }
                Ok(None) => {}
                Err(Error::Refused { status, .. }) if matches!(status.code, 400 | 413 | 422) => {
                    return Ok(problems(api, *status));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Vec::new())
    }

    /// Returns the CRD that would be replaced. The leader may be writing it, so a conflict is tried
    /// again until the caller gives up.
    async fn dry_run(&self, crd: &Value) -> Result<Option<Value>, Error> {
        let (kind, key) = (crds(), Key::of(crd));
        loop {
            let live = self.reader.get::<Value>(&kind, &key).await?;
            let outcome = match live.clone() {
                None => self.writer.dry_run_create(&kind, crd).await,
                Some(mut live) => {
                    live["spec"] = crd["spec"].clone();
                    self.writer.dry_run_replace(&kind, &live).await
                }
            };
            if !outcome.as_ref().is_err_and(Error::is_conflict) {
                return outcome.map(|()| live);
            }
        }
    }
}

type Rendered = Vec<(Api, Value)>;

/// The XRD's CRDs, and warnings about its mappings.
fn render(object: Value) -> Result<(Rendered, Vec<Problem>), Invalid> {
    let xrd = decode(object)?;
    let crds = definitions(&xrd)?.into_iter();
    let Report { errors, warnings } = mappings(&xrd);
    Invalid::check(errors)?;
    Ok((crds.map(|(api, crd)| (api, json!(crd))).collect(), warnings))
}

fn problems(api: Api, status: Status) -> Vec<Problem> {
    let causes = status
        .details
        .map(|details| details.causes)
        .unwrap_or_default();
    if causes.is_empty() {
        return vec![Problem::invalid("spec", status.message)];
    }
    causes
        .into_iter()
        .map(|cause| Problem::invalid(origin(api, &cause.field), cause.message))
        .collect()
}
