//! What admission says to a write, with its warnings.

use anyhow::{Result, bail};
use http::Method;
use http::header::{CONTENT_TYPE, WARNING};
use serde_json::{Value, json};

use crate::{Cluster, ObjectExt, Ref};

/// The outcome of a review.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Answer {
    /// The write went through without comment.
    Allowed,
    /// The write went through, with these warnings.
    Warned(String),
    /// The write was refused with this message.
    Refused(String),
}

impl Answer {
    fn allowing(warnings: &[&str]) -> Self {
        match warnings {
            [] => Self::Allowed,
            some => Self::Warned(some.join("\n")),
        }
    }

    /// Asks one replica's webhook at `path`, as an API server would.
    pub async fn of_webhook(
        replica: &kube::Client,
        path: &str,
        mut request: Value,
    ) -> Result<Self> {
        request["uid"] = "1".into();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let call = http::Request::post(path).header(CONTENT_TYPE, "application/json");
        let review: Value = replica
            .request(call.body(review.to_string().into_bytes())?)
            .await?;
        if review["response"]["allowed"] != true {
            return Ok(Self::Refused(
                review.text("/response/status/message").to_owned(),
            ));
        }
        let warnings = review["response"]["warnings"]
            .as_array()
            .into_iter()
            .flatten();
        Ok(Self::allowing(
            &warnings.filter_map(Value::as_str).collect::<Vec<_>>(),
        ))
    }
}

impl Cluster {
    /// Tries to create an object, with these query parameters.
    pub async fn try_create(&self, object: &Value, query: &str) -> Result<Answer> {
        let path = self.path(&Ref::of(object)?).await?;
        let (collection, _name) = path.rsplit_once('/').unwrap_or_default();
        self.answer(Method::POST, &format!("{collection}?{query}"), object)
            .await
    }

    /// Tries to delete an object, with these `DeleteOptions`.
    pub async fn try_delete(&self, target: &Ref, options: &Value) -> Result<Answer> {
        self.answer(Method::DELETE, &self.path(target).await?, options)
            .await
    }

    async fn answer(&self, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, "application/json");
        let response = self
            .client()
            .send(request.body(serde_json::to_vec(body)?.into())?)
            .await?;
        let (head, body) = response.into_parts();
        let body: Value = serde_json::from_slice(&body.collect_bytes().await?)?;
        let warnings = head
            .headers
            .get_all(WARNING)
            .iter()
            .flat_map(|it| it.to_str());
        // The API server's own are about deprecated versions.
        let warnings: Vec<_> = warnings.filter(|it| !it.contains("deprecated")).collect();
        match head.status.as_u16() {
            ..300 => Ok(Answer::allowing(&warnings)),
            403 | 422 => Ok(Answer::Refused(body.text("/message").to_owned())),
            _ => bail!("{path}: {body}"),
        }
    }
}
