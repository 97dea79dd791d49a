//! The ConversionReview protocol.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::Error;
use crate::weight::overweight;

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
    message: String,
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

    pub fn objects(&self) -> Result<Vec<&RawValue>, Error> {
        // The parser's error is dropped, since it would quote a value.
        serde_json::from_str(self.objects.get()).map_err(|_| Error::NotAList)
    }
}

/// Parses one of a request's objects. `number` counts from 1, for messages.
pub(super) fn parse_object(object: &RawValue, number: usize) -> Result<Value, Error> {
    let json = object.get().as_bytes();
    if let Some(weight) = overweight(json) {
        return Err(Error::TooLarge { number, weight });
    }
    // What is stored must stay readable, so the limit on nesting is that of the caches.
    crossplane_runtime::parse(json).map_err(|cause| Error::Unparsable { number, cause })
}

/// The review that answers with all of the objects, or with none and the cause.
pub(crate) fn answer(
    uid: &str,
    outcome: &Result<Vec<Box<RawValue>>, Error>,
) -> serde_json::Result<String> {
    let (status, message, converted_objects) = match outcome {
        Ok(objects) => ("Success", String::new(), &objects[..]),
        Err(cause) => ("Failure", cause.to_string(), &[][..]),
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
