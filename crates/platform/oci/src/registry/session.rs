//! Reading manifests and blobs from one repository.

use std::sync::OnceLock;
use std::time::Duration;

use crossplane_net::url::same_origin;
use crossplane_net::{Redirects, Request};
use http::{Method, StatusCode, Uri};
use tokio::time::timeout;

use crate::registry::access::Access;
use crate::registry::answer::Answer;
use crate::registry::download::{Download, Verifier};
use crate::registry::manifest::ANY_MANIFEST;
use crate::registry::repository::check_tag;
use crate::registry::{Descriptor, Digest, Error, Manifest, Repository, plain_http};

/// Ends a transfer that trickles just fast enough never to stall.
const LONGEST_TRANSFER: Duration = Duration::from_mins(15);

/// One repository, read with one set of logins. Tokens are reused for as long as the session lives.
pub struct Session {
    access: Access,
    allows_plain_http: bool,
    /// Settled by the first answer, so that a registry that has spoken HTTPS is never downgraded.
    scheme: OnceLock<&'static str>,
}

impl Session {
    pub(crate) fn new(access: Access, allows_plain_http: bool) -> Self {
        Self {
            access,
            allows_plain_http,
            scheme: OnceLock::new(),
        }
    }

    pub fn repository(&self) -> &Repository {
        &self.access.repository
    }

    /// The digest that `tag` points to. For a multi-platform image it is the index's.
    pub async fn resolve(&self, tag: &str) -> Result<Digest, Error> {
        check_tag(tag)?;
        match self
            .request(Method::HEAD, &format!("manifests/{tag}"), ANY_MANIFEST)
            .await
        {
            Ok(answer) if answer.status().is_success() => {
                if let Some(Ok(digest)) = answer.header("docker-content-digest").map(str::parse) {
                    return Ok(digest);
                }
            }
            // Some registries, and proxies before them, allow only GET.
            Ok(_) | Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
        let manifest = self.manifest(tag).await?;
        Ok(manifest
            .ok_or_else(|| self.missing(format!("tag {tag}")))?
            .digest)
    }

    /// The manifest with this tag or digest, if there is one.
    pub async fn manifest(&self, tag_or_digest: &str) -> Result<Option<Manifest>, Error> {
        let expected = if tag_or_digest.contains(':') {
            Some(tag_or_digest.parse::<Digest>()?)
        } else {
            check_tag(tag_or_digest)?;
            None
        };
        let answer = self
            .request(
                Method::GET,
                &format!("manifests/{tag_or_digest}"),
                ANY_MANIFEST,
            )
            .await?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let content_type = answer.header("content-type").unwrap_or_default().to_owned();
        let announced = answer
            .header("docker-content-digest")
            .and_then(|text| text.parse().ok());
        let what = format!("manifest {tag_or_digest}");
        let host = answer.host();
        let body = answer.document(&what).await?;
        let digest = Digest::of(&body);
        match expected.or(announced) {
            Some(expected) if expected != digest => Err(Error::DigestMismatch {
                what: "manifest",
                expected,
            }),
            // A login page differs each time, and so would a message with its digest.
            None if !body.trim_ascii_start().starts_with(b"{") => Err(Error::protocol(
                &host,
                format!("sent something that is not {what}"),
            )),
            _ => Manifest::parse(digest, &content_type, &body).map(Some),
        }
    }

    /// The whole of a blob of at most `limit` bytes, with its size and digest verified.
    pub async fn blob(&self, descriptor: &Descriptor, limit: u64) -> Result<Vec<u8>, Error> {
        let what = format!("blob {}", descriptor.digest);
        if descriptor.size > limit {
            return Err(Error::TooLarge {
                what,
                size: descriptor.size,
                limit,
            });
        }
        self.transfer(what, async {
            let mut download = self.download("blob", descriptor).await?;
            let mut content = Vec::new();
            while let Some(chunk) = download.next().await? {
                content.extend_from_slice(&chunk);
            }
            Ok(content)
        })
        .await
    }

    /// Puts the limit for a whole transfer on `work`.
    pub(crate) async fn transfer<T>(
        &self,
        what: String,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout(LONGEST_TRANSFER, Box::pin(work))
            .await
            .map_err(|_| Error::Stalled {
                host: self.repository().registry.clone(),
                what,
            })?
    }

    pub(crate) async fn download(
        &self,
        what: &'static str,
        descriptor: &Descriptor,
    ) -> Result<Download, Error> {
        let verifier = Verifier::new(what, descriptor);
        let answer = self
            .request(Method::GET, &format!("blobs/{}", descriptor.digest), "*/*")
            .await?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Err(self.missing(verifier.subject()));
        }
        let answer = answer.successful(&verifier.subject()).await?;
        Ok(Download { answer, verifier })
    }

    /// Asks for `resource` of the repository, over HTTPS if the registry speaks it.
    pub(crate) async fn request(
        &self,
        method: Method,
        resource: &str,
        accept: &'static str,
    ) -> Result<Answer, Error> {
        let repository = self.repository();
        repository.check()?;
        let over = async |scheme: &'static str| {
            let Repository { registry, path } = repository;
            let url = format!("{scheme}://{registry}/v2/{path}/{resource}")
                .parse()
                .map_err(|_| Error::name("repository", &repository.to_string()))?;
            // A digest vouches for a blob.
            let may_drop_tls = resource.starts_with("blobs/");
            let request = Request::new(method.clone(), url)
                .accept(accept)
                .redirects(Redirects::Reads { may_drop_tls });
            Box::pin(self.access.send(&request)).await
        };
        if let Some(scheme) = self.scheme.get() {
            return over(scheme).await;
        }
        let (scheme, outcome) = match over("https").await {
            Err(Error::Http(cause)) if self.is_silent(&cause) => {
                if !self.allows_plain_http {
                    let is_likely = plain_http::is_likely(&repository.registry, &cause);
                    return Err(if is_likely {
                        Error::PlainHttpNotAllowed(cause)
                    } else {
                        cause.into()
                    });
                }
                match over("http").await {
                    // This is how an HTTPS server answers plain HTTP.
                    Ok(answer) if answer.status() == StatusCode::BAD_REQUEST => {
                        return Err(cause.into());
                    }
                    outcome => ("http", outcome),
                }
            }
            outcome => ("https", outcome),
        };
        if outcome.is_ok() {
            self.scheme.get_or_init(|| scheme);
        }
        outcome
    }

    /// Whether it is the registry that did not answer, and not its token service or its store.
    fn is_silent(&self, error: &crossplane_net::Error) -> bool {
        use crossplane_net::Error::{NotTls, Unreachable};
        matches!(error, Unreachable { host, .. } | NotTls { host } if *host == self.repository().registry)
    }

    /// Asks for a URL that an earlier answer named, without credentials if it is not the registry's.
    pub(crate) async fn request_url(
        &self,
        url: Uri,
        accept: &'static str,
    ) -> Result<Answer, Error> {
        let scheme = self.scheme.get().unwrap_or(&"https");
        let registry = format!("{scheme}://{}", self.repository().registry).parse();
        let request = Request::get(url).accept(accept);
        if registry.is_ok_and(|registry| same_origin(&registry, request.url())) {
            Box::pin(self.access.send(&request)).await
        } else {
            Box::pin(self.access.shared.transport.send(&request)).await
        }
    }

    pub(crate) fn missing(&self, what: String) -> Error {
        Error::Missing {
            repository: self.repository().to_string(),
            what,
        }
    }
}
