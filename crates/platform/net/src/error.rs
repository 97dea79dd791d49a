//! Why a request got no response, in words that are the same on every attempt.

use std::error::Error as StdError;
use std::io;
use std::io::ErrorKind;

use rustls::{CertificateError, InvalidMessage};

use crate::tls;
use crate::url::UnsafeUrl;

type Cause<'a> = &'a (dyn StdError + 'static);

const CLOSED: &str = "the connection was closed";
const TIMED_OUT: &str = "timed out";

/// Why a request got no response. Each `host` is `host[:port]`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{host} is unreachable: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{host} does not speak TLS")]
    NotTls { host: String },
    #[error("the certificate of {host} is not trusted: {cause}")]
    Untrusted { host: String, cause: String },
    #[error("{host} redirects to {target}")]
    UnsafeRedirect { host: String, target: UnsafeUrl },
    #[error("{host} redirects without end")]
    EndlessRedirects { host: String },
    #[error("{host} cannot be sent a token with control characters")]
    InvalidToken { host: String },
}

pub(crate) fn timed_out(host: String) -> Error {
    Error::Unreachable {
        host,
        cause: TIMED_OUT.into(),
    }
}

/// Reduces an error of the HTTP stack to its cause.
pub(crate) fn explain(host: String, error: Cause<'_>) -> Error {
    let chain: Vec<_> = std::iter::successors(Some(error), |error| beneath(*error)).collect();
    let root = chain.last().copied().unwrap_or(error);
    let mentions = |words| {
        chain
            .iter()
            .any(|error| error.to_string().starts_with(words))
    };
    // hyper-util keeps the types of these errors private.
    let at_proxy = mentions("tunnel error") || mentions("SOCKS error");
    let not_tls = rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType);
    let cause = if root.downcast_ref() == Some(&not_tls) && !at_proxy {
        return Error::NotTls { host };
    } else if let Some(rustls::Error::InvalidCertificate(fault)) = root.downcast_ref() {
        return Error::Untrusted {
            host,
            cause: describe(fault),
        };
    } else if mentions("dns error") {
        "the name does not resolve".into()
    } else if let Some(error) = root.downcast_ref::<io::Error>() {
        match error.kind() {
            // Which of these a dying server causes is a race.
            ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted
            | ErrorKind::BrokenPipe
            | ErrorKind::NotConnected
            | ErrorKind::UnexpectedEof => CLOSED.into(),
            kind => kind.to_string(),
        }
    } else if root.is::<tokio::time::error::Elapsed>() {
        TIMED_OUT.into()
    } else if root
        .downcast_ref::<hyper::Error>()
        .is_some_and(|error| !error.is_parse())
    {
        CLOSED.into()
    } else {
        root.to_string()
    };
    let cause = if at_proxy {
        format!("{cause}, at the proxy")
    } else {
        cause
    };
    Error::Unreachable { host, cause }
}

/// Like `source`, which skips the error that an `io::Error` wraps.
fn beneath(error: Cause<'_>) -> Option<Cause<'_>> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => {
            let inner = error.get_ref()?;
            let says_more = error.kind() != ErrorKind::UnexpectedEof;
            says_more.then_some(inner as Cause<'_>)
        }
        None => error.source(),
    }
}

fn describe(fault: &CertificateError) -> String {
    // rustls' words for the first two include the current time.
    match fault {
        CertificateError::ExpiredContext { .. } => "it has expired".into(),
        CertificateError::NotValidYetContext { .. } => "it is not valid yet".into(),
        fault if *fault == CertificateError::UnknownIssuer || tls::is_authority(fault) => {
            "its issuer is in neither the system's roots nor the CA bundle".into()
        }
        fault => fault.to_string(),
    }
}
