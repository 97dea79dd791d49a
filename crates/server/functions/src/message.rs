//! What is done to every request before it is sent, and to every response before it is used.

use crossplane_api::protocol::function::{
    Capability, RequestMeta, RunFunctionRequest, RunFunctionResponse, Severity,
};
use crossplane_api::protocol::{MOST_VALUES, Message, Struct};
use sha2::{Digest, Sha256};

use crate::Error;

const CAPABILITIES: [Capability; 5] = [
    Capability::Capabilities,
    Capability::RequiredResources,
    Capability::Credentials,
    Capability::Conditions,
    Capability::RequiredSchemas,
];

/// Gives a request its `meta`. Equal requests get equal tags.
pub fn seal(request: &mut RunFunctionRequest, size_limit: usize) -> Result<String, Error> {
    request.meta = None;
    let size = request.encoded_len();
    if size > size_limit {
        return Err(Error::TooLarge {
            what: "request",
            size,
            limit: size_limit,
        });
    }
    let tag = hex::encode(Sha256::digest(request.encode_to_vec()));
    request.meta = Some(RequestMeta {
        tag: tag.clone(),
        capabilities: CAPABILITIES.map(i32::from).into(),
    });
    Ok(tag)
}

/// Checks each of a response's objects, and encodes it anew. SDKs write maps in any order, which
/// would give the next step's request a new tag each time.
pub fn normalise(response: &mut RunFunctionResponse, nesting: usize) -> Result<(), Error> {
    let mut values_left = MOST_VALUES;
    let mut check = |object: &mut Option<Struct>, what: std::fmt::Arguments| {
        if let Some(object) = object {
            let normalised = object.normalised(nesting, &mut values_left);
            *object = normalised.map_err(|it| Error::Unreadable(what.to_string(), it))?;
        }
        Ok::<_, Error>(())
    };
    check(&mut response.context, format_args!("the context"))?;
    check(&mut response.output, format_args!("the output"))?;
    if let Some(desired) = &mut response.desired {
        if let Some(composite) = &mut desired.composite {
            check(
                &mut composite.resource,
                format_args!("the composite resource"),
            )?;
        }
        for (name, it) in &mut desired.resources {
            check(&mut it.resource, format_args!("the resource {name:?}"))?;
        }
    }
    Ok(())
}

/// The most severe of a response's results.
pub fn severity(response: &RunFunctionResponse) -> Severity {
    let has = |severity: &Severity| response.results.iter().any(|it| it.severity() == *severity);
    let worst = [Severity::Fatal, Severity::Warning].into_iter().find(has);
    worst.unwrap_or(Severity::Normal)
}
