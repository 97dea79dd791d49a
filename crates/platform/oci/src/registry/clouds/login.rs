//! What a cloud gives for one of its registries.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::registry::logins::Credential;

/// For a login that does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_mins(15);

pub(super) struct Login {
    pub(super) credential: Credential,
    pub(super) expires: Option<SystemTime>,
}

impl Login {
    /// How much longer the credential is valid.
    pub(super) fn lifetime(&self) -> Duration {
        self.expires.map_or(ASSUMED_LIFETIME, |time| {
            time.duration_since(SystemTime::now()).unwrap_or_default()
        })
    }
}

pub(super) fn unix_time(seconds: f64) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
}
