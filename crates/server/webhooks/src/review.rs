//! The AdmissionReview protocol: what the API server asks, and what a handler answers.

use crossplane_runtime::nesting;
use k8s_openapi::ByteString;
use kube_core::Status;
use kube_core::admission::Operation;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::weight::{LARGEST_TREE, overweight};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

/// Past this many characters in all, the API server cuts every warning short.
const WARNING_BUDGET: usize = 4096;
/// Room for the warning that counts those left out.
const WARNING_RESERVE: usize = 64;
/// So that one warning which quotes a long value cannot crowd out the others.
const LONGEST_WARNING: usize = 1024;

/// A write that the API server asks about. `O` is as much of an object as its handler reads.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<O = Value> {
    pub(crate) uid: String,
    pub operation: Operation,
    /// The object as it would be stored. Null for a deletion.
    #[serde(default)]
    pub object: O,
    /// The object as it is stored now. Null for a creation.
    #[serde(default)]
    pub old_object: O,
    /// Whether the write will be discarded. A handler must then change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// The client's options, such as a deletion's propagation policy.
    #[serde(default)]
    pub options: Value,
}

impl Request {
    /// What the API server would ask if `object` were created as a dry run.
    pub(crate) fn creating(object: Value) -> Self {
        Self {
            uid: String::new(),
            operation: Operation::Create,
            object,
            old_object: Value::Null,
            dry_run: true,
            options: Value::Null,
        }
    }
}

/// Why a body is not a review.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the review is nested {depth} levels deep, and the limit is {limit}")]
    TooDeep { depth: usize, limit: usize },
    #[error("the review would take {0} bytes once parsed, and the limit is {LARGEST_TREE}")]
    TooDense(usize),
    #[error("cannot parse the review")]
    Json(#[from] serde_json::Error),
    #[error("expected an {KIND} of {API_VERSION}")]
    WrongKind,
}

impl<O: DeserializeOwned + Default> Request<O> {
    pub(crate) fn parse(body: &[u8], nesting_limit: usize) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<R> {
            api_version: String,
            kind: String,
            request: R,
        }

        // Counting is many times quicker than measuring, and settles it for a review of usual size.
        let brackets = body.iter().filter(|byte| matches!(byte, b'{' | b'['));
        if brackets.count() > nesting_limit
            && let depth = nesting(body)
            && depth > nesting_limit
        {
            return Err(Error::TooDeep {
                depth,
                limit: nesting_limit,
            });
        }
        if let Some(weight) = overweight(body) {
            return Err(Error::TooDense(weight));
        }
        let mut parser = serde_json::Deserializer::from_slice(body);
        // serde_json's own limit is one short of ours.
        parser.disable_recursion_limit();
        let envelope = Envelope::deserialize(&mut parser)?;
        parser.end()?;
        if envelope.api_version != API_VERSION || envelope.kind != KIND {
            return Err(Error::WrongKind);
        }
        Ok(envelope.request)
    }
}

/// A handler's answer.
#[derive(Debug, Default)]
pub struct Verdict {
    /// Why the write is refused, with the code that the client gets. `None` allows it.
    pub refusal: Option<Status>,
    /// Shown to the client either way.
    pub warnings: Vec<String>,
    /// The JSON patch that a mutating webhook makes to the object.
    pub patch: Vec<Value>,
}

impl Verdict {
    /// Allows the write without comment.
    pub fn allow() -> Self {
        Self::default()
    }

    pub fn refuse(status: Status) -> Self {
        Self {
            refusal: Some(status),
            ..Self::default()
        }
    }

    pub(crate) fn into_review(self, uid: &str) -> serde_json::Result<String> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Review<'a> {
            api_version: &'a str,
            kind: &'a str,
            response: Response<'a>,
        }

        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Response<'a> {
            uid: &'a str,
            allowed: bool,
            status: Option<Status>,
            warnings: Vec<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch_type: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch: Option<ByteString>,
        }

        let patch = (!self.patch.is_empty()).then(|| serde_json::to_vec(&self.patch));
        serde_json::to_string(&Review {
            api_version: API_VERSION,
            kind: KIND,
            response: Response {
                uid,
                allowed: self.refusal.is_none(),
                status: self.refusal,
                warnings: deliverable(&self.warnings),
                patch_type: patch.is_some().then_some("JSONPatch"),
                patch: patch.transpose()?.map(ByteString),
            },
        })
    }
}

/// Shapes warnings so that they arrive: they travel as headers, and the API server drops one that
/// holds a control character.
fn deliverable(warnings: &[String]) -> Vec<String> {
    let mut room = WARNING_BUDGET - WARNING_RESERVE;
    let mut kept = Vec::new();
    for warning in warnings {
        let printable = warning
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c });
        let line: String = printable.take(LONGEST_WARNING).collect();
        let Some(left) = room.checked_sub(line.chars().count()) else {
            kept.push(format!("and {} more warnings", warnings.len() - kept.len()));
            break;
        };
        room = left;
        kept.push(line);
    }
    kept
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::json;

    use super::*;
    use crate::weight::weight;

    fn review(object: &str) -> String {
        let request = format!(r#"{{"uid":"u","operation":"UPDATE","object":{object}}}"#);
        format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","request":{request}}}"#)
    }

    #[test]
    fn a_review_that_would_fill_the_memory_is_refused_unread() {
        let list = |item: &str, bytes: usize| format!("[{}0]", item.repeat(bytes / item.len()));
        for item in [r#"{"a":{"a":{"a":0}}},"#, "{},", "[[[0]]],", r#""\"{{{","#] {
            let stored_twice = list(item, 3 << 20);
            assert!(weight(stored_twice.as_bytes()) < LARGEST_TREE, "{item}");
        }
        let dense = review(&list(r#"{"":0},"#, 4 << 20));
        let outcome = Request::<Value>::parse(dense.as_bytes(), 128);
        assert!(matches!(outcome, Err(Error::TooDense(_))));
    }

    #[test]
    fn fuzz_no_review_that_is_read_is_past_the_limit_on_nesting() {
        let json = Grammar {
            samples: &[],
            words: r#"[ ] [[ ]] { } " \ \" , : null 1e999 \ud800 "a":"#,
        };
        let clean = review(r#"{"a":[1,"\u00e9[",{"b":[null]}],"metadata":{"name":"x"}}"#);
        let mut accepted = 0;
        check(3_000, |rng| {
            let (body, limit) = (json.damage(rng, clean.as_bytes()), rng.usize(5..8));
            if let Ok(request) = Request::<Value>::parse(&body, limit) {
                assert!(nesting(request.object.to_string().as_bytes()) + 2 <= limit);
                let answer = Verdict::allow().into_review(&request.uid).unwrap();
                let answer: Value = serde_json::from_str(&answer).unwrap();
                assert_eq!(answer["response"]["uid"], request.uid);
                accepted += 1;
            }
        });
        assert!(accepted > 0);
    }

    fn random_json(rng: &mut fastrand::Rng, levels: usize) -> Value {
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..6))
                .filter_map(|_| rng.choice(['[', '{', '}', ']', '"', '\\', 'é']))
                .collect()
        };
        match (levels, rng.bool()) {
            (0, _) => text(rng).into(),
            (_, true) => json!([text(rng), random_json(rng, levels - 1), text(rng)]),
            (_, false) => json!({ text(rng): random_json(rng, levels - 1) }),
        }
    }

    #[test]
    fn brackets_and_quotes_inside_strings_do_not_count_as_nesting() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let levels = rng.usize(..12);
            let json = random_json(&mut rng, levels).to_string();
            assert_eq!(nesting(json.as_bytes()), levels, "{json}");
        }
    }

    #[test]
    fn warnings_lose_their_control_characters() {
        assert_eq!(deliverable(&["a\nb\u{1b}c".to_owned()]), ["a b c"]);
    }

    #[test]
    fn warnings_past_the_budget_are_counted() {
        let kept = deliverable(&vec!["é".repeat(2000); 10]);
        assert_eq!(kept.last().unwrap(), "and 7 more warnings");
        assert!(kept.concat().chars().count() <= WARNING_BUDGET);
    }
}
