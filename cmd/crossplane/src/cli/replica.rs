//! The flags of `core start` that tune a replica. A supervisor passes them on as they are.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use crossplane_controllers::Withheld;
use crossplane_leader::{Timings, TimingsError};
use crossplane_runtime::CircuitBreaker;
use crossplane_webhooks::Limits;

use super::functions::Calling;
use super::packages::Packaging;
use super::values::{
    bytes, dns_name, duration, interval, nesting, period, positive, watch_timeout,
};

#[derive(Args)]
pub struct ReplicaFlags {
    #[command(flatten)]
    pub election: Election,
    #[command(flatten)]
    pub reconciling: Reconciling,
    #[command(flatten)]
    pub admission: Admission,
    #[command(flatten)]
    pub packaging: Packaging,
    #[command(flatten)]
    pub calling: Calling,
}

/// Who stands for election. A supervisor settles this for its replicas.
#[derive(Args)]
#[command(next_help_heading = "Leadership")]
pub struct Candidacy {
    /// The name that begins this replica's identity in the Lease [default: the host's]
    #[arg(long, env = "POD_NAME", value_name = "NAME", value_parser = dns_name)]
    pub pod_name: Option<String>,

    /// A file in this pod's own emptyDir. It lets a restarted container free its Lease at once
    #[arg(long, env = "LOCK_FILE", value_name = "FILE")]
    pub lock_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Leadership")]
pub struct Election {
    /// Reconcile only while holding the Lease
    #[arg(
        id = "leader_election",
        long = "leader-election",
        short = 'l',
        env = "LEADER_ELECTION",
        default_value = "true"
    )]
    pub enabled: bool,

    /// How long standbys wait for a silent leader, in whole seconds
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = duration)]
    lease_duration: Duration,

    /// How far the Lease is lengthened while the API server is slow
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = duration)]
    max_lease_duration: Duration,

    /// How often the leader renews the Lease
    #[arg(long, default_value = "1s", value_name = "DURATION", value_parser = duration)]
    lease_renew_interval: Duration,

    /// How long before the Lease expires the leader stops writing
    #[arg(long, default_value = "1s", value_name = "DURATION", value_parser = duration)]
    lease_margin: Duration,
}

impl Election {
    pub fn timings(&self) -> Result<Timings, TimingsError> {
        Timings::new(
            self.lease_duration,
            self.max_lease_duration,
            self.lease_renew_interval,
            self.lease_margin,
        )
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reconciling")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Reconciling {
    /// How many objects each controller reconciles at once
    #[arg(
        long,
        alias = "max-reconcile-rate",
        default_value = "100",
        value_name = "N"
    )]
    max_concurrent_reconciles: NonZeroUsize,

    /// How often every object is reconciled although nothing changed
    #[arg(long, short, default_value = "1h", value_name = "DURATION", value_parser = period)]
    sync_interval: Duration,

    /// How often a composite resource is reconciled without realtime compositions, and a secret store is read
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = period)]
    poll_interval: Duration,

    /// The shortest interval that the annotation crossplane.io/poll-interval can set
    #[arg(long, default_value = "1s", value_name = "DURATION", value_parser = duration)]
    min_poll_interval: Duration,

    /// Rely on watches of composed resources, and do not poll
    #[arg(long, default_value = "true")]
    enable_realtime_compositions: bool,

    /// How many levels of composite resources may compose one another
    #[arg(long, default_value = "8", value_name = "N")]
    max_composite_depth: NonZeroUsize,

    /// How many composite resources of one Composition may lose resources within an hour, though their
    /// users did not ask for it. Beyond that, and always with 0, such deletions need consent
    #[arg(long, default_value_t = crossplane_controllers::Settings::default().deletion_brake_threshold, value_name = "N")]
    deletion_brake_threshold: usize,

    /// Follow a Composition's `deletionPolicy`
    #[arg(long)]
    enable_function_controlled_deletion: bool,

    /// Delete a Composition's revisions that are past its `unusedRevisionHistoryLimit`
    #[arg(long)]
    enable_composition_revision_gc: bool,

    /// Labels and annotations that are not copied from a claim to its composite resource, as patterns
    /// between commas. `gitops` stands for those of Argo CD, Flux and Helm
    #[arg(long, value_name = "PATTERNS")]
    claim_only_metadata: Vec<Withheld>,

    /// Publish connection details to the stores that `publishConnectionDetailsTo` names
    #[arg(long)]
    pub enable_external_secret_stores: bool,

    /// Put Usages into force, which also needs webhooks
    #[arg(long, default_value = "true")]
    pub enable_usages: bool,

    /// Record no events about cluster-scoped objects, which go to the namespace `default`
    #[arg(long)]
    restrict_namespaced_events: bool,

    /// How many reconciles of one object may write in a row before it is slowed down
    #[arg(long, default_value = "100", value_name = "N", value_parser = positive)]
    circuit_breaker_burst: f64,

    /// How many of those it earns back each second
    #[arg(long, default_value = "1", value_name = "N", value_parser = positive)]
    circuit_breaker_refill_rate: f64,

    /// How long a slowed object must stay calm to return to full speed
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    circuit_breaker_cooldown: Duration,

    /// How often each watch is opened anew, which bounds how long a silent one goes unnoticed
    #[arg(long, default_value = "290s", value_name = "DURATION", value_parser = watch_timeout)]
    pub watch_timeout: Duration,
}

impl Reconciling {
    pub fn withheld(&self) -> Withheld {
        self.claim_only_metadata.iter().cloned().collect()
    }

    pub fn settings(&self) -> crossplane_controllers::Settings {
        crossplane_controllers::Settings {
            workers: self.max_concurrent_reconciles.get(),
            poll_interval: self.poll_interval,
            min_poll_interval: self.min_poll_interval,
            sync_interval: self.sync_interval,
            realtime_compositions: self.enable_realtime_compositions,
            max_composite_depth: self.max_composite_depth.get(),
            deletion_brake_threshold: self.deletion_brake_threshold,
            function_controlled_deletion: self.enable_function_controlled_deletion,
            revision_gc_interval: (self.enable_composition_revision_gc)
                .then_some(self.poll_interval),
            restrict_namespaced_events: self.restrict_namespaced_events,
            circuit_breaker: CircuitBreaker {
                burst: self.circuit_breaker_burst,
                refill_rate: self.circuit_breaker_refill_rate,
                cooldown: self.circuit_breaker_cooldown,
            },
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Webhooks")]
pub struct Admission {
    /// Check a Composition's paths against the schemas of what it composes
    #[arg(long, default_value = "true")]
    enable_composition_webhook_schema_validation: bool,

    /// How long to go on answering after SIGTERM; under a supervisor, 1s unless told
    #[arg(long, default_value = "7s", value_name = "DURATION", value_parser = duration)]
    pub webhook_drain: Duration,

    /// How long each step of a change of authority waits for every replica to see the last
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = interval)]
    pub certificate_overlap: Duration,

    /// The largest admission review
    #[arg(long, default_value = "32Mi", value_name = "BYTES", value_parser = bytes)]
    max_review_size: usize,

    /// The deepest nesting in an admission review
    #[arg(long, default_value = "128", value_name = "N", value_parser = nesting)]
    max_review_nesting: usize,
}

impl Admission {
    pub fn options(&self) -> crossplane_webhooks::Options {
        crossplane_webhooks::Options {
            schema_validation: self.enable_composition_webhook_schema_validation,
        }
    }

    pub fn settings(&self) -> crossplane_webhooks::Settings {
        crossplane_webhooks::Settings {
            limits: Limits {
                review_bytes: self.max_review_size,
                nesting: self.max_review_nesting,
            },
            drain: self.webhook_drain,
            ..crossplane_webhooks::Settings::default()
        }
    }
}
