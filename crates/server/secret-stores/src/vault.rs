//! Entries in a KV secrets engine, laid out as ess-plugin-vault lays them out.

mod session;
mod transport;

use std::sync::Arc;

use crossplane_api::secrets::{KvVersion, VaultStore};
use crossplane_composition::store::{Entry, texts};
use crossplane_leader::Term;
use crossplane_object::Unstructured;
use http::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use self::session::Session;
use self::transport::Transport;
use crate::{Error, Found};

/// Version 1 has no metadata, so labels are among the values, under keys that begin with this.
const LABEL_PREFIX: &str = "metadata:";

pub struct Vault {
    session: Arc<Session>,
    mount: String,
    version: KvVersion,
    _renewal: AbortOnDropHandle<Option<()>>,
}

impl Vault {
    pub async fn new(
        config: &VaultStore,
        token: &str,
        authorities: &str,
        term: &Term,
    ) -> Result<Self, Error> {
        let transport = Transport::new(config, authorities).await?;
        let session = Arc::new(Session::new(transport, &config.auth, token)?);
        Ok(Self {
            _renewal: AbortOnDropHandle::new(term.spawn(Arc::clone(&session).keep_alive())),
            session,
            mount: config.mount_path.clone(),
            version: config.version,
        })
    }

    /// Whatever the version, `raw` has the `data` and `metadata` of version 2.
    pub async fn read(&self, path: &str) -> Result<Option<Found>, Error> {
        let raw = match self.version {
            KvVersion::V1 => (self.get("", path).await?).map(|data| json!({"data": data})),
            KvVersion::V2 => self.read_versioned(path).await?,
        };
        Ok(raw.map(|raw| {
            let mut labels = texts(&raw["metadata"]["custom_metadata"]);
            let mut data = Vec::new();
            for (key, value) in texts(&raw["data"]) {
                match self.label_in(&key) {
                    Some(label) => drop(labels.insert(label.to_owned(), value)),
                    None => data.push((key, value.into_bytes())),
                }
            }
            let entry = Entry::new(data.into_iter().collect(), labels);
            Found { entry, raw }
        }))
    }

    async fn read_versioned(&self, path: &str) -> Result<Option<Value>, Error> {
        let raw = match self.get("data", path).await? {
            Some(raw) => raw,
            // An entry with no version yet, or whose last is deleted, still has its owner.
            None => match self.get("metadata", path).await? {
                Some(it) => json!({"metadata": {
                    "version": it["current_version"],
                    "custom_metadata": it["custom_metadata"],
                }}),
                None => return Ok(None),
            },
        };
        match raw["metadata"]["version"].as_u64() {
            None => Err(self.unversioned()),
            // Somebody has only prepared settings for it, such as `max_versions`.
            Some(0) if texts(&raw["metadata"]["custom_metadata"]).is_empty() => Ok(None),
            Some(_) => Ok(Some(raw)),
        }
    }

    pub async fn write(
        &self,
        path: &str,
        live: Option<&Found>,
        entry: &Entry,
    ) -> Result<(), Error> {
        let raw = live.map_or(&Value::Null, |it| &it.raw);
        // Values that are not strings are somebody else's, and stay.
        let mut data = raw["data"].clone();
        for key in live.iter().flat_map(|it| it.dropped_by(entry)) {
            data.unset(&[key]);
        }
        for (key, value) in &entry.data {
            let refusal = |why| Error::Failed(format!("the key {key:?} {why}"));
            if self.label_in(key).is_some() {
                return Err(refusal("would be read back as a label"));
            }
            let text = str::from_utf8(value)
                .map_err(|_| refusal("has a value that is not UTF-8, and Vault holds only text"))?;
            data.put(&[key], text);
        }
        if self.version == KvVersion::V1 {
            for (key, value) in &entry.labels {
                data.put(&[&format!("{LABEL_PREFIX}{key}")], value.as_str());
            }
            return self.post("", path, &data).await;
        }

        // The owner goes first, so that a crash leaves no values that nobody answers for.
        if live.is_none_or(|it| it.entry.labels != entry.labels) {
            let labels = json!({"custom_metadata": entry.labels});
            self.post("metadata", path, &labels).await?;
        }
        // Nothing has yet shown that the engine has versions, or that no other creator came between.
        if live.is_none() {
            let claimed = self.read(path).await?;
            let lost = "the entry has not kept its owner; custom metadata needs Vault 1.9";
            if claimed.ok_or(Error::because(lost))?.entry.labels != entry.labels {
                return Err(Error::Outdated);
            }
        }
        if data != raw["data"] {
            let version = raw["metadata"]["version"].as_u64().unwrap_or(0);
            let body = json!({"data": data, "options": {"cas": version}});
            self.post("data", path, &body).await?;
        }
        Ok(())
    }

    /// Deletes all versions.
    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        let url = match self.version {
            KvVersion::V1 => self.url("", path),
            KvVersion::V2 => self.url("metadata", path),
        };
        let answer = self.session.send(Method::DELETE, &url, None).await?;
        answer.accepted().map(drop)
    }

    async fn get(&self, part: &str, path: &str) -> Result<Option<Value>, Error> {
        let url = self.url(part, path);
        let answer = self.session.send(Method::GET, &url, None).await?;
        if answer.is_absence() {
            return Ok(None);
        }
        match &answer.accepted()?["data"] {
            data @ Value::Object(_) => Ok(Some(data.clone())),
            _ => Err(Error::because("the server's answer is not one of Vault's")),
        }
    }

    async fn post(&self, part: &str, path: &str, body: &Value) -> Result<(), Error> {
        let url = self.url(part, path);
        let answer = self.session.send(Method::POST, &url, Some(body)).await?;
        answer.accepted().map(drop)
    }

    fn url(&self, part: &str, path: &str) -> String {
        format!("{}/{part}/{path}", self.mount)
    }

    fn label_in<'k>(&self, key: &'k str) -> Option<&'k str> {
        (key.strip_prefix(LABEL_PREFIX)).filter(|_| self.version == KvVersion::V1)
    }

    fn unversioned(&self) -> Error {
        Error::Failed(format!(
            "the engine at {:?} has no versions; set spec.vault.version to v1",
            self.mount
        ))
    }
}
