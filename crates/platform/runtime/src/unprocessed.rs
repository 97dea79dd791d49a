//! Requests that a closing connection turned away.
//!
//! An API server sends a GOAWAY as it shuts down, and at random under `--goaway-chance`. The requests
//! that cross it on the wire fail, and HTTP/2 promises that the server has not acted on them
//! (RFC 9113, section 8.7). Nothing is promised about a connection that merely breaks.

use std::error::Error;

/// For a request that the API server turns away without looking at it.
pub(crate) const ATTEMPTS: usize = 10;

/// Whether the server is known not to have acted on a request, so that even a write may be sent again.
///
/// `error` must have come in the place of a response. One from a response's body proves nothing.
pub(crate) fn is_unprocessed(error: &(dyn Error + 'static)) -> bool {
    // h2 fails with the server's GOAWAY only the streams after the last one that the GOAWAY accepts.
    let is_refused = |error: &h2::Error| {
        error.is_remote()
            && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    std::iter::successors(Some(error), |&cause| cause.source()).any(|cause| {
        // hyper cancels a request that was still waiting for the connection.
        cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || cause.downcast_ref().is_some_and(is_refused)
    })
}
