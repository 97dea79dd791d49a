//! What every connection of one server uses.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::settings::Settings;
use crate::memory::MemoryPool;
use crate::{Metrics, Routes};

/// A draining server that has had no call for this long assumes that traffic has moved.
const QUIET: Duration = Duration::from_secs(1);
pub(super) struct Shared {
    pub tls: TlsAcceptor,
    pub routes: Routes,
    pub settings: Settings,
    pub writes: MemoryPool,
    pub usages: MemoryPool,
    /// Guards have a pool of their own: one that is kept waiting may fail open and allow a deletion.
    pub guards: MemoryPool,
    /// Conversions have a pool of their own: other handlers, while they hold memory, read objects that
    /// the API server must first have converted.
    pub conversions: MemoryPool,
    pub metrics: Metrics,
    /// Cancelled when shutdown begins: each reply retires its connection.
    pub draining: CancellationToken,
    /// Cancelled when draining ends: connections finish their open calls and close.
    pub stopping: CancellationToken,
    pub last_call: Mutex<Instant>,
}

impl Shared {
    /// Turns unready and waits for traffic to move to other replicas.
    pub async fn drain(&self) {
        self.draining.cancel();
        let period = self.settings.drain;
        info!(?period, "draining webhook connections");
        sleep(period).await;
        let quiet = async {
            loop {
                let quiet_at = *self.last_call.lock() + QUIET;
                if quiet_at <= Instant::now() {
                    break;
                }
                sleep_until(quiet_at).await;
            }
        };
        if tokio::time::timeout(period, quiet).await.is_err() && !period.is_zero() {
            warn!("stopping although webhook calls are still arriving");
        }
    }
}
