//! The ConversionReview protocol.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::weight::{LARGEST_TREE, overweight};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";

/// Objects that the API server wants in another version.
#[derive(Deserialize)]
pub(crate) struct Request {
    pub uid: String,
    #[serde(rename = "desiredAPIVersion")]
    pub desired_api_version: String,
    objects: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    api_version: String,
    kind: String,
    request: Request,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    result: Outcome<'a>,
    converted_objects: &'a [Box<RawValue>],
}

#[derive(Serialize)]
struct Outcome<'a> {
    status: &'a str,
    message: &'a str,
}

impl Request {
    pub fn parse(body: &[u8]) -> serde_json::Result<Self> {
        let question: Question = serde_json::from_slice(body)?;
        if question.api_version != API_VERSION || question.kind != KIND {
            let problem = format!("expected a {KIND} of {API_VERSION}");
            return Err(serde_json::Error::custom(problem));
        }
        Ok(question.request)
    }

    /// Parses each object as it is asked for. No error quotes a value.
    pub fn objects(&self) -> Result<impl Iterator<Item = Result<Value, String>>, String> {
        let objects: Vec<&RawValue> = serde_json::from_str(self.objects.get())
            .map_err(|_| "the review's objects are not a list")?;
        Ok(objects.into_iter().zip(1_usize..).map(|(object, number)| {
            let json = object.get().as_bytes();
            if let Some(weight) = overweight(json) {
                return Err(format!(
                    "object {number} of the review would take {weight} bytes once parsed, and the limit is {LARGEST_TREE}"
                ));
            }
            // What is stored must stay readable, so the limit on nesting is that of the caches.
            crossplane_runtime::parse(json)
                .map_err(|error| format!("cannot parse object {number} of the review: {error}"))
        }))
    }
}

/// The review that answers with all of the objects, or with none and the cause.
pub(crate) fn answer(
    uid: &str,
    outcome: &Result<Vec<Box<RawValue>>, String>,
) -> serde_json::Result<String> {
    let (status, message, converted_objects) = match outcome {
        Ok(objects) => ("Success", "", &objects[..]),
        Err(cause) => ("Failure", cause.as_str(), &[][..]),
    };
    serde_json::to_string(&Answer {
        api_version: API_VERSION,
        kind: KIND,
        response: Response {
            uid,
            result: Outcome { status, message },
            converted_objects,
        },
    })
}
