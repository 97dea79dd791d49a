//! The timings of an election, checked against each other.

use std::time::Duration;

/// No cluster is served by a longer Lease, and the bound keeps arithmetic on instants from overflowing.
const LONGEST_LEASE: Duration = Duration::from_hours(1);

/// Renewing more often than this would only load the API server.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// How long a Lease lasts and how it is kept. A value of this type is always consistent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    lease_duration: Duration,
    max_lease_duration: Duration,
    renew_interval: Duration,
    margin: Duration,
}

/// Why timings cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimingsError {
    /// A Lease stores whole seconds.
    #[error(
        "the {name} must be a whole number of seconds from 1s to {LONGEST_LEASE:?}, not {value:?}"
    )]
    Unstorable { name: &'static str, value: Duration },
    /// The renew interval or the margin is next to nothing.
    #[error("the {name} must be at least {SHORTEST_INTERVAL:?}, not {value:?}")]
    TooShort { name: &'static str, value: Duration },
    /// The bounds of the duration are the wrong way round.
    #[error(
        "the maximum lease duration ({max:?}) must not be less than the lease duration ({lease:?})"
    )]
    MaxBelowDuration { lease: Duration, max: Duration },
    /// One failed renewal would end the term.
    #[error(
        "the lease duration ({lease:?}) must be at least the margin ({margin:?}) plus twice the renew \
         interval ({renew:?}), to leave time for retrying a renewal"
    )]
    NoTimeToRetry {
        lease: Duration,
        renew: Duration,
        margin: Duration,
    },
}

impl Timings {
    /// Checks the timings against each other. The methods of the same names say what each one means.
    pub fn new(
        lease_duration: Duration,
        max_lease_duration: Duration,
        renew_interval: Duration,
        margin: Duration,
    ) -> Result<Self, TimingsError> {
        for (name, value) in [
            ("lease duration", lease_duration),
            ("maximum lease duration", max_lease_duration),
        ] {
            if value.is_zero() || value.subsec_nanos() != 0 || value > LONGEST_LEASE {
                return Err(TimingsError::Unstorable { name, value });
            }
        }
        for (name, value) in [("renew interval", renew_interval), ("margin", margin)] {
            if value < SHORTEST_INTERVAL {
                return Err(TimingsError::TooShort { name, value });
            }
        }
        if max_lease_duration < lease_duration {
            return Err(TimingsError::MaxBelowDuration {
                lease: lease_duration,
                max: max_lease_duration,
            });
        }
        if lease_duration < margin.saturating_add(renew_interval.saturating_mul(2)) {
            return Err(TimingsError::NoTimeToRetry {
                lease: lease_duration,
                renew: renew_interval,
                margin,
            });
        }
        Ok(Self {
            lease_duration,
            max_lease_duration,
            renew_interval,
            margin,
        })
    }

    /// How long standbys wait for a silent leader while the API server is quick.
    pub const fn lease_duration(&self) -> Duration {
        self.lease_duration
    }

    /// How far the Lease is lengthened while the API server is slow.
    pub const fn max_lease_duration(&self) -> Duration {
        self.max_lease_duration
    }

    /// The time from sending one renewal to sending the next.
    pub const fn renew_interval(&self) -> Duration {
        self.renew_interval
    }

    /// How long before a standby may take over the leader stops writing.
    pub const fn margin(&self) -> Duration {
        self.margin
    }

    /// How often a standby reads the Lease when its watch says nothing. Longer than the renew interval,
    /// so that a working watch always comes first.
    pub(crate) fn poll_interval(&self) -> Duration {
        self.renew_interval * 2
    }
}

impl Default for Timings {
    /// A Lease of 5 s that may grow to 60 s, renewed every second, with a margin of 1 s.
    fn default() -> Self {
        Self {
            lease_duration: Duration::from_secs(5),
            max_lease_duration: Duration::from_mins(1),
            renew_interval: Duration::from_secs(1),
            margin: Duration::from_secs(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_millis(millis: [u64; 4]) -> Result<Timings, TimingsError> {
        let [lease, max, renew, margin] = millis.map(Duration::from_millis);
        Timings::new(lease, max, renew, margin)
    }

    #[test]
    fn the_defaults_and_the_tightest_timings_are_accepted() {
        assert_eq!(
            from_millis([5000, 60_000, 1000, 1000]),
            Ok(Timings::default())
        );
        assert!(from_millis([3000, 3000, 1000, 1000]).is_ok());
    }

    #[test]
    fn a_refusal_names_the_timing_and_its_value() {
        for (millis, want) in [
            (
                [0, 60_000, 1000, 1000],
                "the lease duration must be a whole number of seconds from 1s to 3600s, not 0ns",
            ),
            (
                [5500, 60_000, 1000, 1000],
                "whole number of seconds from 1s to 3600s, not 5.5s",
            ),
            (
                [5000, 3_601_000, 1000, 1000],
                "the maximum lease duration must be a whole number",
            ),
            (
                [5000, 60_000, 0, 1000],
                "the renew interval must be at least 10ms, not 0ns",
            ),
            (
                [5000, 60_000, 1000, 9],
                "the margin must be at least 10ms, not 9ms",
            ),
            (
                [5000, 4000, 1000, 1000],
                "(4s) must not be less than the lease duration (5s)",
            ),
            (
                [5000, 60_000, 2001, 1000],
                "the margin (1s) plus twice the renew interval (2.001s)",
            ),
            (
                [5000, 60_000, u64::MAX, u64::MAX],
                "to leave time for retrying",
            ),
        ] {
            let message = from_millis(millis).unwrap_err().to_string();
            assert!(message.contains(want), "{millis:?}: {message}");
        }
    }
}
