//! Waiting for objects to come, change and go.

use anyhow::{Context, Result, bail, ensure};
use crossplane_testkit::eventually;
use http::Method;
use serde_json::Value;

use crate::{Cluster, ObjectExt, Ref};

impl Cluster {
    /// Waits until an object exists and `holds`, and returns it.
    pub async fn until(
        &self,
        target: &Ref,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("{target} {what}"), || async {
            let object = self.get(target).await?;
            ensure!(holds(&object), "it is {}", describe(object));
            Ok(object)
        })
        .await
    }

    /// Waits until an object exists, and returns it.
    pub async fn until_present(&self, target: &Ref) -> Result<Value> {
        self.until(target, "to exist", |_| true).await
    }

    /// Waits until the field at a JSON pointer has a value.
    pub async fn until_field(
        &self,
        target: &Ref,
        pointer: &str,
        value: impl Into<Value>,
    ) -> Result<Value> {
        let value = value.into();
        let what = format!("to have {value} at {pointer}");
        self.until(target, &what, |object| {
            object.pointer(pointer) == Some(&value)
        })
        .await
    }

    /// Waits until a condition has a status and a reason, such as `True/Available`.
    pub async fn until_condition(&self, target: &Ref, kind: &str, state: &str) -> Result<Value> {
        self.until(target, &format!("to have {kind} {state}"), |object| {
            object.state(kind) == state
        })
        .await
    }

    /// Waits until an object does not exist.
    pub async fn until_gone(&self, target: &Ref) -> Result<()> {
        eventually(&format!("{target} to go"), || async {
            match self.find(target).await? {
                Some(object) => bail!("it is {}", describe(object)),
                None => Ok(()),
            }
        })
        .await
    }

    /// Waits for a Warning event about an object whose message has all these words, and returns it.
    pub async fn until_warning(&self, target: &Ref, words: &[&str]) -> Result<Value> {
        let object = self.get(target).await?;
        let path = format!(
            "/api/v1/events?fieldSelector=involvedObject.uid%3D{}",
            object.uid()
        );
        eventually(
            &format!("a warning about {target} with {words:?}"),
            || async {
                let events = self.send(Method::GET, &path, None).await?;
                let events = events.items("/items");
                let matches = |event: &&Value| {
                    event["type"] == "Warning"
                        && words
                            .iter()
                            .all(|word| event.text("/message").contains(word))
                };
                events.iter().find(matches).cloned().with_context(|| {
                    let seen: Vec<_> = events
                        .iter()
                        .map(|event| (event.text("/type"), event.text("/message")))
                        .collect();
                    format!("its events are {seen:#?}")
                })
            },
        )
        .await
    }

    /// Waits until an XR refers to an existing resource that was made from `template`.
    pub async fn composed(&self, composite: &Ref, template: &str) -> Result<Ref> {
        eventually(&format!("{composite} to compose {template}"), || async {
            let composite = self.get(composite).await?;
            for target in composite.resource_refs() {
                let resource = self.find(&target).await?.unwrap_or_default();
                if resource["metadata"]["annotations"]["crossplane.io/composition-resource-name"]
                    == template
                {
                    return Ok(target);
                }
            }
            bail!("it is {}", describe(composite))
        })
        .await
    }

    /// Waits until a claim is bound to an XR that exists.
    pub async fn composite_of(&self, claim: &Ref) -> Result<Ref> {
        let claim = self
            .until(claim, "to be bound", |claim| {
                claim["spec"]["resourceRef"].is_object()
            })
            .await?;
        let composite = serde_json::from_value(claim["spec"]["resourceRef"].clone())?;
        self.until_present(&composite).await?;
        Ok(composite)
    }
}

fn describe(mut object: Value) -> String {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    format!("{object:#}")
}
