//! Reading and writing connection Secrets.

use crossplane_cluster::{Cache, During, Error, Failure, Key, Pass, Subject};
use crossplane_composition::object::Unstructured;
use crossplane_composition::secret::{self, Address};
use jiff::Timestamp;
use serde_json::Value;

use crate::context::tree;

/// Reads a Secret, and follows it.
pub async fn read(pass: &Pass, secrets: &Cache, at: Address<'_>) -> Result<Option<Value>, Error> {
    tree(
        pass.read(secrets, &Key::namespaced(at.namespace, at.name))
            .await,
    )
}

/// Stores what `decide` makes of the subject's Secret. If that is news, the subject's status says when.
pub async fn publish(
    pass: &Pass,
    secrets: &Cache,
    subject: &mut Subject,
    reason: &'static str,
    decide: impl FnOnce(&Value, Address, Option<&Value>) -> Result<Value, secret::Error>,
) -> Result<(), Failure> {
    let Some(at) = secret::address(subject.object()) else {
        return Ok(());
    };
    let live = read(pass, secrets, at).await.during(reason)?;
    let desired = decide(subject.object(), at, live.as_ref()).during(reason)?;
    let written = match live {
        Some(live) if live == desired => return Ok(()),
        Some(live) => pass.writer().replace(secrets, live, &desired).await,
        None => pass.writer().create(secrets, &desired).await,
    };
    written.during(reason)?;
    pass.inform(
        reason,
        format!(
            "Wrote the connection details to Secret {}/{}",
            at.namespace, at.name
        ),
    );
    subject.status.put(
        &["connectionDetails", "lastPublishedTime"],
        format!("{:.0}", Timestamp::now()),
    );
    Ok(())
}
