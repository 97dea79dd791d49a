//! The engine's calls of functions in a preview.

use std::time::Instant;

use crossplane_composition::pipeline::Run;
use crossplane_engine::{Call, StoreError};
use crossplane_functions::{Caller, Error};
use crossplane_runtime::describe;
use futures::future::{BoxFuture, err};

use super::notebook::Notebook;
use crate::finding::Severity;
use crate::functions::{Functions, PreviewInputs};
use crate::mask::Secrets;
use crate::trace::Entry;
use crate::world::World;
use crate::{fields, trace};

/// Runs a pipeline's steps one by one, to see what each does.
pub struct Calls<'a> {
    pub world: &'a World<'a>,
    pub functions: &'a Functions,
    pub notebook: &'a Notebook<'a>,
    pub is_traced: bool,
}

impl crossplane_engine::Functions for Calls<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(self.run_steps(call, run))
    }
}

impl Calls<'_> {
    async fn run_steps(&self, call: Call<'_>, run: &mut Run) -> Result<(), StoreError> {
        let Self {
            world,
            functions,
            notebook,
            ..
        } = *self;
        notebook.begin_run();
        // A function that misses these may want other resources, so the preview cannot be relied on.
        for unreadable in world.store.take_skipped() {
            notebook.note(
                Severity::Unknown,
                None,
                format!("its functions get no connection details: {unreadable}"),
            );
        }
        let (inputs, began) = (PreviewInputs { functions, world }, Instant::now());
        let mut before = trace::desired(run);
        for (index, step) in call.steps.iter().enumerate() {
            let (field, told) = (format!("spec.pipeline[{index}]"), run.notes().len());
            let budget = functions.budget.saturating_sub(began.elapsed());
            let caller = Caller::composite(call.composite, call.composition, budget);
            let outcome = Box::pin(functions.client.run(
                std::slice::from_ref(step),
                run,
                &caller,
                &inputs,
            ))
            .await;

            let after = trace::desired(run);
            let mut made = Secrets::default();
            made.learn(&after);
            made.add_leaves(&after["XR"]["connectionDetails"]);
            world.secrets().extend(&made);
            world.secrets().add_parts(call.composite, &made);

            let notes = &run.notes()[told..];
            for note in notes.iter().filter(|it| it.is_warning) {
                notebook.note(Severity::Warning, Some(&field), note.attributed());
            }
            if self.is_traced {
                let entry = Entry {
                    within: step.name.clone(),
                    field: field.clone(),
                    action: step.function.to_string(),
                    changes: fields::between(&before, &after),
                    remarks: notes.iter().map(|it| it.message.clone()).collect(),
                    has_failed: outcome.is_err(),
                };
                notebook.edit_outcome(|it| it.trace.push(entry));
            }
            before = after;
            if let Err(stopped) = outcome {
                notebook.fail_step(severity_of(&stopped.error), field);
                return Err(StoreError::unavailable(describe(&stopped)));
            }
        }
        Ok(())
    }
}

/// Whether the step would fail in the cluster too, or only cannot be run from here.
fn severity_of(error: &Error) -> Severity {
    match error {
        Error::Unfetched(_, cause) if cause.is::<StoreError>() => Severity::Unknown,
        Error::Unlocated(_)
        | Error::Unreachable { .. }
        | Error::Timeout(_)
        | Error::Busy
        | Error::Stalled(_) => Severity::Unknown,
        _ => Severity::Error,
    }
}

/// For a claim, which has no pipeline.
pub struct NoCalls;

impl crossplane_engine::Functions for NoCalls {
    fn run<'a>(&'a self, _: Call<'a>, _: &'a mut Run) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(err(StoreError::unavailable("a claim calls no functions")))
    }
}
