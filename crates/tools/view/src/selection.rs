//! Lists that the API server narrows by more than labels, or cuts down to metadata.

use std::time::Duration;

use crossplane_runtime::{Kind, Scope};
use kube::api::ListParams;
use kube::core::Request;
use serde_json::Value;

const PAGE_SIZE: u32 = 500;
const TIMEOUT: Duration = Duration::from_mins(1);

/// Which objects of a kind to list, and how much of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// A label selector.
    pub labels: String,
    /// A field selector.
    pub fields: String,
    pub is_metadata_only: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ListError {
    #[error("no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("{1}")]
    Refused(u16, String),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
    #[error(transparent)]
    Client(Box<kube::Error>),
}

impl Selection {
    /// Selects the objects whose fields have these values.
    pub fn by_fields(fields: &[(&str, &str)]) -> Self {
        let escaped = |value: &str| {
            let value = value.replace('\\', "\\\\");
            value.replace(',', "\\,").replace('=', "\\=")
        };
        let terms = fields.iter();
        let terms = terms.map(|(field, value)| format!("{field}={}", escaped(value)));
        Self {
            fields: terms.collect::<Vec<_>>().join(","),
            ..Self::default()
        }
    }

    /// Reads every page.
    pub(crate) async fn list(
        &self,
        client: &kube::Client,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<Vec<Value>, ListError> {
        let root = if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let within = namespace.filter(|_| kind.scope() == Scope::Namespaced);
        let within = within
            .map(|it| format!("namespaces/{it}/"))
            .unwrap_or_default();
        let path = format!("/{root}/{}/{within}{}", kind.api_version(), kind.plural());
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let mut parameters = ListParams {
            label_selector: given(&self.labels),
            field_selector: given(&self.fields),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        let (collection, mut objects) = (Request::new(path), Vec::new());
        loop {
            let request = if self.is_metadata_only {
                collection.list_metadata(&parameters)?
            } else {
                collection.list(&parameters)?
            };
            let answer = tokio::time::timeout(TIMEOUT, client.request::<Value>(request)).await;
            let mut page = match answer.map_err(|_| ListError::Timeout)? {
                Ok(page) => page,
                Err(kube::Error::Api(status)) => {
                    return Err(ListError::Refused(status.code, status.message));
                }
                Err(error) => return Err(ListError::Client(Box::new(error))),
            };
            if let Some(Value::Array(items)) = page.get_mut("items") {
                objects.append(items);
            }
            parameters.continue_token = page["metadata"]["continue"].as_str().and_then(given);
            if parameters.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_a_term_to_a_field_selector() {
        let selection = Selection::by_fields(&[("a", r"b,c=d\"), ("e", "f")]);
        assert_eq!(selection.fields, r"a=b\,c\=d\\,e=f");
    }
}
