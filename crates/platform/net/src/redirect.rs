//! Which redirects are followed, and where credentials go. These are pure decisions.

use http::{StatusCode, Uri};

use crate::{Error, Redirects, Request, url};

pub(crate) const MOST_REDIRECTS: usize = 10;

/// One URL on a request's way.
pub(crate) struct Hop {
    pub(crate) url: Uri,
    /// Whether the request's own headers are sent there.
    pub(crate) with_credentials: bool,
    is_first: bool,
}

impl Hop {
    pub(crate) fn first(request: &Request) -> Self {
        Self {
            url: request.url().clone(),
            with_credentials: true,
            is_first: true,
        }
    }

    /// Where this hop's response leads. `None` means that the response goes to the caller.
    pub(crate) fn next(
        &self,
        request: &Request,
        status: StatusCode,
        location: Option<&str>,
    ) -> Result<Option<Self>, Error> {
        let Some(location) = location else {
            return Ok(None);
        };
        // The body of a write holds a secret, which stripping headers would not protect.
        let redirects_read =
            request.only_reads() && matches!(status.as_u16(), 301..=303 | 307 | 308);
        match request.redirects {
            Redirects::Reads { may_drop_tls } if redirects_read => {
                let url = url::follow(&self.url, location, may_drop_tls).map_err(|target| {
                    let host = url::host(&self.url);
                    Error::UnsafeRedirect { host, target }
                })?;
                Ok(Some(Self {
                    with_credentials: url::same_origin(request.url(), &url),
                    url,
                    is_first: false,
                }))
            }
            Redirects::OnceWithCredentials
                if self.is_first && status == StatusCode::TEMPORARY_REDIRECT =>
            {
                let url = url::follow(&self.url, location, false).ok();
                Ok(url.map(|url| Self {
                    url,
                    with_credentials: true,
                    is_first: false,
                }))
            }
            _ => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use http::Method;

    use super::*;

    const READS: Redirects = Redirects::Reads {
        may_drop_tls: false,
    };
    const BLOBS: Redirects = Redirects::Reads { may_drop_tls: true };
    const ONCE: Redirects = Redirects::OnceWithCredentials;

    /// What becomes of a request to `https://a.test` that is sent on to each of `locations` in turn.
    fn outcome(redirects: Redirects, method: &str, status: u16, locations: &str) -> String {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let request = Request::new(method, Uri::from_static("https://a.test")).redirects(redirects);
        let mut hop = Hop::first(&request);
        for location in locations.split(' ') {
            match hop.next(&request, status.try_into().unwrap(), Some(location)) {
                Ok(Some(next)) => hop = next,
                Ok(None) => return "not followed".into(),
                Err(error) => return error.to_string(),
            }
        }
        let how = if hop.with_credentials {
            "with credentials"
        } else {
            "bare"
        };
        how.into()
    }

    #[test]
    fn credentials_leave_their_origin_only_where_the_request_says_so() {
        for (redirects, method, status, locations, expected) in [
            (READS, "GET", 302, "/b", "with credentials"),
            (
                READS,
                "HEAD",
                308,
                "https://A.test:443/b",
                "with credentials",
            ),
            (READS, "GET", 302, "https://b.test", "bare"),
            (READS, "GET", 302, "https://sub.a.test", "bare"),
            (READS, "GET", 302, "https://a.test:8443", "bare"),
            (READS, "GET", 302, "https://b.test /c", "bare"),
            (
                READS,
                "GET",
                302,
                "http://a.test",
                "a.test redirects to a plain-HTTP URL",
            ),
            (BLOBS, "GET", 302, "http://a.test", "bare"),
            (
                BLOBS,
                "GET",
                302,
                "http://[fe80::1]",
                "a.test redirects to a link-local address",
            ),
            (READS, "POST", 307, "/b", "not followed"),
            (READS, "GET", 201, "/b", "not followed"),
            (ONCE, "POST", 307, "https://b.test", "with credentials"),
            (
                ONCE,
                "GET",
                307,
                "https://b.test https://c.test",
                "not followed",
            ),
            (ONCE, "GET", 302, "https://b.test", "not followed"),
            (ONCE, "GET", 307, "http://b.test", "not followed"),
            (ONCE, "GET", 307, "https://[fe80::1]", "not followed"),
            (Redirects::Never, "GET", 302, "/b", "not followed"),
        ] {
            let case = format!("{redirects:?} {method} {status} {locations}");
            assert_eq!(
                outcome(redirects, method, status, locations),
                expected,
                "{case}"
            );
        }
    }
}
