//! Reading, writing and deleting connection Secrets.

use std::sync::Arc;

use crossplane_composition::secret::{self, Address};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::engine::Engine;
use crate::error::{Error, StoreError};
use crate::event::Event;
use crate::reader::{Freshness, Reader, Role, Verb, Write};
use crate::store::{Deletion, Store, Subject};

pub async fn read(
    reader: &impl Reader,
    at: Address<'_>,
    freshness: Freshness,
) -> Result<Option<Arc<Value>>, StoreError> {
    reader
        .get(Role::ConnectionSecret, &at.reference(), freshness)
        .await
}

/// The Secret that an object wrote before its `writeConnectionSecretToRef` changed.
pub async fn read_former(
    engine: &Engine<'_, impl Store>,
    owner: &Value,
) -> Result<Option<Arc<Value>>, StoreError> {
    let unrecorded = engine.leader_state.unrecorded_secret(owner);
    let Some(at) = secret::former_address(owner, unrecorded.as_ref()) else {
        return Ok(None);
    };
    let found = read(engine.store, at, Freshness::ConfirmingAbsence).await?;
    Ok(found.filter(|it| secret::is_connection_secret_of(it, owner)))
}

/// Stores what `decide` makes of the subject's Secret, if it names one.
pub async fn update<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    reason: &'static str,
    decide: impl FnOnce(&Value, Address, Option<&Value>) -> Result<Value, secret::Error>,
) -> Result<(), Error> {
    if let Some(at) = secret::address(subject.object()) {
        let live = read(engine.store, at, Freshness::Cached).await?;
        let desired = decide(subject.object(), at, live.as_deref())?;
        write(engine, subject, reason, live.as_deref(), &desired).await?;
    }
    Ok(())
}

/// Makes the subject's Secret as `desired`. If that is news, the subject's status says when.
pub async fn write<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    reason: &'static str,
    live: Option<&Value>,
    desired: &Value,
) -> Result<(), StoreError> {
    if live == Some(desired) {
        return Ok(());
    }
    let write = Write {
        role: Role::ConnectionSecret,
        live,
        verb: Verb::Replace,
        body: desired,
    };
    if engine.store.write(write).await?.is_some() {
        engine.inform(
            reason,
            &format!("Wrote the connection details to {}", write.target()),
        );
        let now = format!("{:.0}", (engine.options.clock)());
        subject
            .status_mut()
            .put(&["connectionDetails", "lastPublishedTime"], now);
    }
    Ok(())
}

/// Deletes the `former` Secret, which the subject no longer names, and records the one that it does.
///
/// A refusal, such as a Usage's, does not keep the subject from using its new Secret.
pub async fn retire<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    reason: &'static str,
    former: Option<&Value>,
) -> Result<(), StoreError> {
    let owner = subject.object();
    if let Some(former) = former {
        if secret::is_entry_of(former, owner) {
            return Ok(());
        }
        let confirmed = engine.store.confirm(subject).await?;
        if let Err(error) = &engine
            .store
            .delete(&confirmed, Deletion::Secret(former))
            .await
        {
            engine.tell(Event::Postponed { reason, error });
            return Ok(());
        }
        let cause = "spec.writeConnectionSecretToRef no longer names it";
        engine.tell(Event::Deleted {
            owner,
            object: &Reference::to(former),
            reason,
            cause,
        });
    }
    let unrecorded = secret::unrecorded_address(owner).map(Address::reference);
    engine.leader_state.note_secret(owner, unrecorded);
    let written = secret::address(owner).map(Address::reference);
    secret::record_address(subject.status_mut(), written.as_ref());
    Ok(())
}
