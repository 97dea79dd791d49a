//! Who takes the next step: a user, a watch, a new leader, or one of the reconciles that are under way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossplane_composition::pipeline::Run;
use crossplane_object::{Reference, Unstructured};
use fastrand::Rng;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use parking_lot::Mutex;
use serde_json::Value;

use super::world::{Harm, Setting, World, allows, settings};
use crate::plan::{Action, Hold, Step};
use crate::tests::clock;
use crate::tests::cluster::{Trace, drive};
use crate::tests::fixtures::{bases, label_of};
use crate::tests::replica::{Cache, Fate, Replica, Request};
use crate::{Call, Functions, LeaderState, Reader, Role, StoreError};

const STEPS: u64 = 1_500;
const KINDS: [&str; 4] = ["App", "XApp", "Disk", "Settings"];
/// A change of a claim needs a few rounds to reach its resources and come back.
const ROUNDS_TO_SETTLE: usize = 12;

/// The function wants what its input, its XR and the object that it requires all allow.
impl Functions for Replica<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let required = self
                .get(Role::Composed, &Reference::to(&settings()), call.freshness)
                .await?
                .unwrap();
            let step = &call.steps[0];
            let response = bases(&run.request(step), |label| {
                allows(call.composite, label) && allows(&required, label)
            });
            run.take(step, response).unwrap();
            Ok(())
        })
    }
}

#[derive(Default)]
struct Term {
    /// Which replica leads.
    replica: usize,
    leader_state: LeaderState,
    is_fenced: AtomicBool,
}

struct Simulation {
    world: World,
    caches: [Mutex<Cache>; 2],
    random: Mutex<Rng>,
    confirms_nothing: bool,
    has_faults: AtomicBool,
    harm: Mutex<Option<Harm>>,
    report: Mutex<Report>,
    writes: AtomicU64,
}

struct Reconcile<'a> {
    term: Arc<Term>,
    subject: Reference,
    future: LocalBoxFuture<'a, ()>,
}

/// What has happened in a simulation, so that a test can tell that enough has.
#[derive(Debug, Default)]
pub struct Report {
    pub deletions: u64,
    pub actions: BTreeSet<&'static str>,
}

/// A word for a step, if it is one that a [`Report`] lists.
fn notable(step: &Step) -> Option<&'static str> {
    Some(match &step.action {
        Action::Update(_) if step.live.as_deref().map(label_of) != Some(&step.name) => "rename",
        Action::Wait { .. } => "wait",
        Action::Delete { .. } => "delete",
        Action::Terminating => "terminating",
        Action::Release => "release",
        Action::Hold {
            why: Hold::Protected(_),
        } => "protected",
        Action::Hold {
            why: Hold::Dependents { .. },
        } => "dependents",
        Action::Hold {
            why: Hold::Settling,
        } => "settling",
        Action::Hold {
            why: Hold::Braked { .. },
        } => "braked",
        _ => return None,
    })
}

/// Runs one simulation.
pub fn simulate(seed: u64, setting: Setting, confirms_nothing: bool) -> Result<Report, Harm> {
    let mut random = Rng::with_seed(seed);
    let simulation = Simulation {
        world: World::new(setting),
        caches: Default::default(),
        random: Mutex::new(random.fork()),
        confirms_nothing,
        has_faults: AtomicBool::new(true),
        harm: Mutex::default(),
        report: Mutex::default(),
        writes: AtomicU64::new(0),
    };
    (0..2).for_each(|replica| simulation.deliver_all(replica));
    let (mut term, mut running) = (Arc::<Term>::default(), Vec::<Reconcile>::new());
    for step in 1..=STEPS {
        match random.u8(..100) {
            0..=5 => simulation.world.act(&mut random),
            6..=10 => {
                // The leader's cache has its own writes.
                simulation.world.revise();
                simulation.caches[term.replica].lock().revisions =
                    simulation.world.truth.catalogue();
            }
            11..=12 => {
                simulation.world.collect();
                clock::advance(5);
            }
            13..=30 => simulation.deliver(random.usize(..2), random.usize(..KINDS.len() + 2)),
            31 => {
                term.is_fenced.store(true, Ordering::Relaxed);
                term = Arc::new(Term {
                    replica: 1 - term.replica,
                    ..Term::default()
                });
            }
            32..=54 => {
                // The driver never has two reconciles of one object.
                let is_idle = |it: &Arc<Value>| {
                    !running.iter().any(|other| {
                        Arc::ptr_eq(&other.term, &term) && other.subject == Reference::to(it)
                    })
                };
                let subject = random
                    .choice(simulation.subjects(term.replica))
                    .filter(is_idle);
                running.extend(subject.map(|it| simulation.begin(&term, it, step)));
            }
            _ if running.is_empty() => {}
            _ => {
                let position = random.usize(..running.len());
                if running[position].future.as_mut().now_or_never().is_some() {
                    running.swap_remove(position);
                }
            }
        }
        simulation.check(step)?;
    }
    term.is_fenced.store(true, Ordering::Relaxed);
    drop(running);
    simulation.settle()?;
    Ok(simulation.report.into_inner())
}

impl Simulation {
    /// Lets one of a replica's watches catch up.
    fn deliver(&self, replica: usize, watch: usize) {
        let mut cache = self.caches[replica].lock();
        match KINDS.get(watch) {
            Some(kind) => {
                cache.objects.retain(|_, it| it.kind() != *kind);
                let current = self.world.all(kind).into_iter();
                cache
                    .objects
                    .extend(current.map(|it| (Reference::to(&it).id(), it)));
            }
            None if watch == KINDS.len() => cache.compositions = self.world.truth.catalogue(),
            None => cache.revisions = self.world.truth.catalogue(),
        }
    }

    fn deliver_all(&self, replica: usize) {
        (0..KINDS.len() + 2).for_each(|watch| self.deliver(replica, watch));
    }

    /// The claims and XRs that a replica knows of, in an order that repeats.
    fn subjects(&self, replica: usize) -> Vec<Arc<Value>> {
        let cache = self.caches[replica].lock();
        let mut all: Vec<_> = cache
            .objects
            .values()
            .filter(|it| it.kind().ends_with("App"))
            .cloned()
            .collect();
        all.sort_by_key(|it| Reference::to(it).id());
        all
    }

    /// The subject is read now, and all else as the reconcile comes to it.
    fn begin(&self, term: &Arc<Term>, object: Arc<Value>, began: u64) -> Reconcile<'_> {
        let (subject, own_term) = (Reference::to(&object), Arc::clone(term));
        let future = async move {
            let replica = Replica {
                truth: &self.world.truth,
                cache: &self.caches[own_term.replica],
                network: &|request| self.carry(request, began),
                is_fenced: &own_term.is_fenced,
                confirms_nothing: self.confirms_nothing,
            };
            let observer = Mutex::<Trace>::default();
            // A failure is the driver's to retry, which the next reconcile stands for.
            drive(
                &replica,
                (&replica, &observer),
                (&own_term.leader_state, self.world.setting.brake_threshold),
                object,
            )
            .await
            .ok();
            let plan = observer.into_inner().plan;
            self.report
                .lock()
                .actions
                .extend(plan.iter().flat_map(|it| it.steps()).filter_map(notable));
        };
        Reconcile {
            term: Arc::clone(term),
            subject,
            future: future.boxed_local(),
        }
    }

    fn carry(&self, request: &Request, began: u64) -> Fate {
        let luck = self
            .has_faults
            .load(Ordering::Relaxed)
            .then(|| self.random.lock().u8(..25));
        if luck == Some(0) {
            return Fate::Refused(StoreError::unavailable("the connection was reset"));
        }
        if !matches!(request, Request::Read | Request::Confirm) {
            self.writes.fetch_add(1, Ordering::Relaxed);
        }
        if let Request::Delete(reference) = request {
            self.report.lock().deletions += 1;
            self.suspect(reference, began);
        }
        if luck == Some(1) {
            Fate::AnswerLost
        } else {
            Fate::Answered
        }
    }

    /// Takes note of a deletion that would be wrong. Its preconditions may still refuse it.
    fn suspect(&self, reference: &Reference, began: u64) {
        *self.harm.lock() = self.world.check_deletion(reference, began).err();
    }

    fn check(&self, step: u64) -> Result<(), Harm> {
        if let Some(harm) = self.harm.lock().take() {
            let reference = harm.object();
            let stays = |it: &Arc<Value>| it.name() == reference.name && !it.is_deleting();
            if !self.world.all(&reference.kind).iter().any(stays) {
                return Err(harm);
            }
        }
        self.world.check(step)
    }

    /// Ends the faults, and checks that one more leader brings everything to rest.
    fn settle(&self) -> Result<(), Harm> {
        self.has_faults.store(false, Ordering::Relaxed);
        self.world.lift_holds();
        self.world.revise();
        let (term, mut step) = (Arc::<Term>::default(), STEPS);
        for round in 0..=ROUNDS_TO_SETTLE {
            self.deliver_all(0);
            for subject in self.subjects(0) {
                step += 1;
                self.check(step)?;
                let writes = self.writes.load(Ordering::Relaxed);
                let mut reconcile = self.begin(&term, subject, step);
                while reconcile.future.as_mut().now_or_never().is_none() {
                    self.check(step)?;
                }
                self.check(step)?;
                if round == ROUNDS_TO_SETTLE && self.writes.load(Ordering::Relaxed) != writes {
                    return Err(Harm::Unsettled(reconcile.subject));
                }
            }
            self.world.collect();
        }
        self.world.check_settled()
    }
}
