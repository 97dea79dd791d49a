//! Lists that come in pages: tags and referrers.

use crossplane_net::url;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::registry::answer::Answer;
use crate::registry::manifest::{INDEX, null_as_empty};
use crate::registry::repository::check_tag;
use crate::registry::{Descriptor, Digest, Error, Session};

/// ECR refuses larger pages.
const TAGS_ON_A_PAGE: usize = 1000;
const MOST_PAGES: usize = 1000;
/// Over all the pages of a list. What is kept of them takes a few times as much.
const MOST_BYTES: usize = 8 << 20;

trait Page: DeserializeOwned {
    const WHAT: &str;
    const MEDIA_TYPE: &str;

    /// Where the list may go on although no link says so.
    fn sequel(&self) -> Option<String> {
        None
    }
}

#[derive(Deserialize)]
struct Tags {
    #[serde(default, deserialize_with = "null_as_empty")]
    tags: Vec<String>,
}

impl Page for Tags {
    const WHAT: &str = "the list of tags";
    const MEDIA_TYPE: &str = "application/json";

    /// The specification lets a full page come without a link.
    fn sequel(&self) -> Option<String> {
        let last = self
            .tags
            .last()
            .filter(|_| self.tags.len() == TAGS_ON_A_PAGE)?;
        Some(format!(
            "?n={TAGS_ON_A_PAGE}&{}",
            url::encode(&[("last", last)])
        ))
    }
}

#[derive(Deserialize)]
struct Referrers {
    #[serde(default, deserialize_with = "null_as_empty")]
    manifests: Vec<Descriptor>,
}

impl Page for Referrers {
    const WHAT: &str = "the list of referrers";
    const MEDIA_TYPE: &str = INDEX;
}

impl Session {
    /// Every tag, sorted as text. What is no valid tag could not be pulled, and is left out.
    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        let resource = format!("tags/list?n={TAGS_ON_A_PAGE}");
        let first = self
            .request(Method::GET, &resource, Tags::MEDIA_TYPE)
            .await?;
        if first.status() == StatusCode::NOT_FOUND {
            return Err(Error::NoRepository(self.repository().to_string()));
        }
        let pages = self
            .transfer(Tags::WHAT.into(), self.pages::<Tags>(first))
            .await?;
        let mut tags: Vec<_> = pages.into_iter().flat_map(|page| page.tags).collect();
        tags.sort_unstable();
        tags.dedup();
        tags.retain(|tag| check_tag(tag).is_ok());
        Ok(tags)
    }

    /// The manifests whose subject is `subject`, such as its signatures.
    pub async fn referrers(&self, subject: &Digest) -> Result<Vec<Descriptor>, Error> {
        let first = self
            .request(Method::GET, &format!("referrers/{subject}"), INDEX)
            .await?;
        // The specification has only 404 for a registry without this API, but not all follow it.
        let is_index = first
            .header("content-type")
            .is_some_and(|kind| kind.starts_with(INDEX));
        if matches!(first.status().as_u16(), 400 | 404..=406)
            || (first.status().is_success() && !is_index)
        {
            return match self.manifest(&format!("sha256-{}", subject.hex())).await {
                Ok(Some(index)) => Ok(index.manifests),
                Ok(None) | Err(Error::Content { .. }) => Ok(Vec::new()),
                Err(error) => Err(error),
            };
        }
        let pages = self
            .transfer(Referrers::WHAT.into(), self.pages::<Referrers>(first))
            .await?;
        Ok(pages.into_iter().flat_map(|page| page.manifests).collect())
    }

    async fn pages<P: Page>(&self, mut answer: Answer) -> Result<Vec<P>, Error> {
        let what = P::WHAT;
        let endless = |limit, unit| Error::Endless {
            what: what.to_owned(),
            limit,
            unit,
        };
        let (mut pages, mut bytes) = (Vec::new(), 0);
        while pages.len() < MOST_PAGES {
            let here = answer.url().clone();
            let broken = |fault: String| Error::protocol(&url::host(&here), fault);
            let link = answer
                .headers("link")
                .find_map(next_link)
                .map(str::to_owned);
            let body = answer.document(what).await?;
            bytes += body.len();
            if bytes > MOST_BYTES {
                return Err(endless(MOST_BYTES, "bytes"));
            }
            let page: P = serde_json::from_slice(&body)
                .map_err(|_| broken(format!("sent something that is not {what}")))?;
            let next = (link.or_else(|| page.sequel()))
                .map(|next| url::follow(&here, &next, false))
                .transpose()
                .map_err(|fault| broken(format!("continues {what} at {fault}")))?;
            pages.push(page);
            // A registry that ignores `last` sends the same page again.
            match next.filter(|next| *next != here) {
                Some(next) => answer = self.request_url(next, P::MEDIA_TYPE).await?,
                None => return Ok(pages),
            }
        }
        Err(endless(MOST_PAGES, "pages"))
    }
}

/// The target of the link whose relation is `next`.
pub(crate) fn next_link(header: &str) -> Option<&str> {
    header.split('<').skip(1).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let (_, relations) = parameters
            .split([';', ','])
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        let mut relations = relations.split([' ', '"']);
        relations
            .any(|relation| relation.eq_ignore_ascii_case("next"))
            .then_some(target)
    })
}
