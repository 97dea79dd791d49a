//! Errors as people read them.

use std::error::Error;

/// An error and its causes, on one line.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.join(": ")
}
