//! What a cloud gives for one of its registries.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::registry::logins::Credential;

/// A credential, and how long it is valid.
pub(super) struct Login {
    pub(super) credential: Credential,
    pub(super) lifetime: Duration,
}

pub(super) fn time_until(unix_seconds: f64) -> Option<Duration> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    Some(
        Duration::try_from_secs_f64(unix_seconds)
            .ok()?
            .saturating_sub(now),
    )
}
