//! What a Usage does when it is deleted, or stops protecting an object.
//!
//! Every step can be repeated and the finalizer goes last, so a successor finishes what a dead
//! leader began.

use crossplane_admission::usage::{End, Usage, reach};
use crossplane_api::names::finalizers;
use crossplane_object::in_use::{forget_attempt, marked};
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{remove_finalizer, set_condition};
use crossplane_runtime::{Cache, During, Error, Failure, Key, ReconcileContext, Subject};

use super::{GET_USED, GET_USER, Protector, RESOLVE, outline};

const FIND: &str = "FindUsages";
const UNMARK: &str = "RemoveInUseLabel";
const FINISH: &str = "RemoveFinalizer";

impl Protector {
    pub(super) async fn release(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<(), Failure> {
        if !subject.object().has_finalizer(finalizers::USAGE) {
            return Ok(());
        }
        let usage = Usage::read(subject.object()).during(RESOLVE)?;
        if let Some(by) = usage.by.as_ref().filter(|_| usage.outlasts_user)
            && let Some(user) = self.remaining(ctx, subject, by).await.during(GET_USER)?
        {
            let message = format!("Waiting for {} {user} to go", by.kind);
            set_condition(subject, status::deleting().with_message(message));
            return Ok(());
        }

        if let Some(former) = usage.former() {
            let _turn = self.locks.of(former.identity().name).await;
            self.let_go(ctx, &usage, former, false).await?;
        }
        let _turn = self.locks.of(usage.of.identity().name).await;
        subject.confirm(ctx).await.during(FINISH)?;
        self.let_go(ctx, &usage, &usage.of, true).await?;
        remove_finalizer(ctx, subject, finalizers::USAGE)
            .await
            .during(FINISH)
    }

    async fn remaining(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        by: &End,
    ) -> Result<Option<Key>, Error> {
        let Some((cache, key)) = self.locate_end(by).await? else {
            return Ok(None);
        };
        let user = outline(ctx.get_confirming_absence(&cache, &key).await)?;
        let user = user.filter(|user| reach::may_be_user(subject.object(), user));
        Ok(user.map(|_| key))
    }

    async fn locate_end(&self, end: &End) -> Result<Option<(Cache, Key)>, Error> {
        let object = end.identity();
        self.locate((&end.api_version, &end.kind), object.namespace, object.name)
            .await
    }

    /// Lifts an object's protection, unless another Usage protects it. If the Usage
    /// `is_going`, it replays a refused deletion on the way. The caller has the object's turn.
    pub(super) async fn let_go(
        &self,
        ctx: &ReconcileContext,
        usage: &Usage,
        end: &End,
        is_going: bool,
    ) -> Result<(), Failure> {
        let Some((cache, key)) = self.locate_end(end).await.during(GET_USED)? else {
            return Ok(());
        };
        let used = match outline(cache.read_live(&key).await) {
            // A Usage cannot have labelled what core may not read, and must not stay for it.
            Err(error)
                if usage.labelled.is_none() && (error.has_code(403) || error.has_code(405)) =>
            {
                None
            }
            used => used.during(GET_USED)?,
        };
        let Some(used) = used else {
            return Ok(());
        };
        let (writer, mut unmarked) = (ctx.writer(), marked(&used, false));
        let replays = is_going && usage.replays_deletion;
        // A deleted Usage that does not replay leaves the note, as upstream's does. No later one acts on it.
        if !is_going {
            forget_attempt(&mut unmarked);
        }
        if !replays && unmarked == used {
            return Ok(());
        }
        let all = self
            .protection
            .usages
            .protecting_live(&used)
            .await
            .during(FIND)?;
        if all.iter().any(|other| other.uid != usage.uid) {
            return Ok(());
        }
        let used = writer
            .replace(&cache, used, &unmarked)
            .await
            .during(UNMARK)?;
        if replays && !self.replay(ctx, usage, &cache, &used).await? {
            let mut forgotten = used.clone();
            forget_attempt(&mut forgotten);
            writer
                .replace(&cache, used, &forgotten)
                .await
                .during(UNMARK)?;
        }
        Ok(())
    }
}
