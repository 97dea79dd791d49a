//! How a registry wants to be shown a credential.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crossplane_net::url::UnsafeUrl;
use crossplane_net::{Request, url};
use http::Uri;
use http_auth::{ChallengeParser, ChallengeRef};
use serde::Deserialize;

use crate::registry::answer::Answer;
use crate::registry::logins::Credential;
use crate::registry::transport::Transport;
use crate::registry::{Error, Repository};

const MOST_SCOPES: usize = 16;

/// What a `WWW-Authenticate` header asks for.
#[derive(Clone)]
pub(crate) enum Challenge {
    Basic,
    Bearer(TokenService),
}

#[derive(Clone)]
pub(crate) struct TokenService {
    realm: Uri,
    service: Option<String>,
    scopes: Vec<String>,
}

impl Challenge {
    /// The challenge in the registry's answer. Bearer is preferred when there are several.
    pub(crate) fn of(answer: &Answer, repository: &Repository) -> Result<Option<Self>, Error> {
        let offers: Vec<_> = answer
            .headers("www-authenticate")
            .flat_map(|header| ChallengeParser::new(header).map_while(Result::ok))
            .collect();
        let offer = |scheme| {
            offers
                .iter()
                .find(|offer| offer.scheme.eq_ignore_ascii_case(scheme))
        };
        let Some(bearer) = offer("bearer") else {
            return Ok(offer("basic").map(|_| Self::Basic));
        };
        let realm = parameter(bearer, "realm")
            .ok_or(UnsafeUrl::Invalid)
            .and_then(|realm| url::follow(answer.url(), &realm, false))
            .map_err(|fault| {
                Error::protocol(
                    &answer.host(),
                    format!("names {fault} as its token service"),
                )
            })?;
        // A mirror may know the repository by another name, which only its own scope has.
        let mut scopes = vec![format!("repository:{}:pull", repository.path)];
        for scope in parameter(bearer, "scope")
            .unwrap_or_default()
            .split_whitespace()
            .take(MOST_SCOPES)
        {
            if !scopes.iter().any(|known| known == scope) {
                scopes.push(scope.to_owned());
            }
        }
        Ok(Some(Self::Bearer(TokenService {
            realm,
            service: parameter(bearer, "service"),
            scopes,
        })))
    }

    /// The `Authorization` header that `credential` earns, if it earns any.
    pub(crate) async fn respond(
        &self,
        transport: &Transport,
        credential: Option<&Credential>,
    ) -> Result<Option<String>, Error> {
        let request = match (self, credential) {
            (_, Some(Credential::RegistryToken(token))) => {
                return Ok(Some(format!("Bearer {token}")));
            }
            (Self::Basic, Some(Credential::Password { user, password })) => {
                return Ok(Some(basic(user, password)));
            }
            (Self::Basic, _) => return Ok(None),
            (Self::Bearer(service), None) => service.get()?,
            (Self::Bearer(service), Some(Credential::Password { user, password })) => service
                .get()?
                .secret_header("authorization", &basic(user, password))?,
            (Self::Bearer(service), Some(Credential::IdentityToken(token))) => {
                service.refresh(token)
            }
        };
        let answer = transport.send(&request).await?;
        if matches!(answer.status().as_u16(), 400 | 401 | 403 | 404) {
            return Ok(None);
        }
        let host = answer.host();
        let Issued {
            token,
            access_token,
        } = answer.json("a token").await?;
        let token = [token, access_token]
            .into_iter()
            .flatten()
            .find(|token| !token.is_empty());
        let token = token.ok_or_else(|| Error::protocol(&host, "sent an empty token"))?;
        Ok(Some(format!("Bearer {token}")))
    }
}

#[derive(Deserialize)]
struct Issued {
    token: Option<String>,
    access_token: Option<String>,
}

impl TokenService {
    fn get(&self) -> Result<Request, Error> {
        let mut query: Vec<_> = self
            .scopes
            .iter()
            .map(|scope| ("scope", scope.as_str()))
            .collect();
        query.extend(self.service.as_deref().map(|service| ("service", service)));
        let separator = if self.realm.query().is_some() {
            '&'
        } else {
            '?'
        };
        let url = format!("{}{separator}{}", self.realm, url::encode(&query))
            .parse()
            .map_err(|_| Error::protocol(&url::host(&self.realm), "needs too long a URL"))?;
        Ok(Request::get(url))
    }

    fn refresh(&self, token: &str) -> Request {
        Request::form(
            self.realm.clone(),
            &[
                ("grant_type", "refresh_token"),
                ("refresh_token", token),
                ("client_id", "crossplane"),
                ("service", self.service.as_deref().unwrap_or_default()),
                ("scope", &self.scopes.join(" ")),
            ],
        )
    }
}

fn parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    let (_, value) = challenge
        .params
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}

fn basic(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}
