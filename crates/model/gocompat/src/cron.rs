//! Schedules in the standard form of robfig/cron v3.

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::duration;

/// A schedule that has no time this many years ahead counts as having none.
const HORIZON_YEARS: i16 = 5;

/// When something is to run.
#[derive(Clone, Debug)]
pub enum Schedule {
    /// This long after the last time.
    Every(SignedDuration),
    /// At the times that match.
    Calendar(Calendar),
}

/// The five fields, and the zone in which they are read.
#[derive(Clone, Debug)]
pub struct Calendar {
    zone: TimeZone,
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
}

/// Why text is no schedule.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The schedule has too few or too many fields.
    #[error("it needs five fields (minute, hour, day, month, weekday), and has {0}")]
    Fields(usize),
    /// One entry of a field is wrong.
    #[error("{entry:?} is not a {field} from {least} to {most}, or a rising range of them")]
    Entry {
        entry: String,
        field: &'static str,
        /// The field's lowest value.
        least: i8,
        /// The field's highest value.
        most: i8,
    },
    /// The schedule begins with an unknown `@` word.
    #[error("{0:?} is none of @yearly, @monthly, @weekly, @daily, @hourly and @every DURATION")]
    Descriptor(String),
    /// What follows `@every` is wrong.
    #[error(transparent)]
    Interval(#[from] duration::Error),
    /// The zone is unknown.
    #[error("{0:?} is not a time zone")]
    Zone(String),
}

struct Field {
    name: &'static str,
    least: i8,
    most: i8,
    /// Names for the values, from the least on.
    words: &'static str,
}

const FIELDS: [Field; 5] = [
    Field::new("minute", 0, 59, ""),
    Field::new("hour", 0, 23, ""),
    Field::new("day", 1, 31, ""),
    Field::new(
        "month",
        1,
        12,
        "jan feb mar apr may jun jul aug sep oct nov dec",
    ),
    Field::new("weekday", 0, 6, "sun mon tue wed thu fri sat"),
];

#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// Written as `*` or `?`, which decides how days and weekdays combine.
    is_open: bool,
}

impl Schedule {
    /// Reads a schedule. Its zone is UTC unless it begins with `TZ=` or `CRON_TZ=`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (zone, text) = match text.strip_prefix("TZ=").or(text.strip_prefix("CRON_TZ=")) {
            Some(rest) => {
                let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
                let zone = match name {
                    "" | "Local" => TimeZone::UTC,
                    _ => TimeZone::get(name).map_err(|_| Error::Zone(name.to_owned()))?,
                };
                (zone, rest.trim())
            }
            None => (TimeZone::UTC, text),
        };
        if let Some(interval) = text.strip_prefix("@every ") {
            let seconds = duration::parse(interval)?.as_secs().max(1);
            return Ok(Self::Every(SignedDuration::from_secs(seconds)));
        }
        let fields = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => return Err(Error::Descriptor(text.to_owned())),
            _ => text,
        };
        let fields: Vec<_> = fields.split_whitespace().collect();
        if fields.len() != FIELDS.len() {
            return Err(Error::Fields(fields.len()));
        }
        let read = |index: usize| FIELDS[index].parse(fields[index]);
        Ok(Self::Calendar(Calendar {
            zone,
            minutes: read(0)?,
            hours: read(1)?,
            days: read(2)?,
            months: read(3)?,
            weekdays: read(4)?,
        }))
    }

    /// The first time after `last`, in whole seconds.
    pub fn next(&self, last: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => Timestamp::from_second(last.as_second())
                .and_then(|last| last.checked_add(*interval))
                .ok(),
            Self::Calendar(calendar) => calendar.next(last),
        }
    }
}

impl Calendar {
    fn next(&self, last: Timestamp) -> Option<Timestamp> {
        let today = self.zone.to_datetime(last).date();
        std::iter::successors(Some(today), |date| date.tomorrow().ok())
            .take_while(|date| date.year() - today.year() <= HORIZON_YEARS)
            .filter(|date| self.has(*date))
            .find_map(|date| self.times_on(date).filter(|time| *time > last).min())
    }

    fn has(&self, date: Date) -> bool {
        let day = self.days.has(date.day());
        let weekday = self.weekdays.has(date.weekday().to_sunday_zero_offset());
        // Two restrictions are alternatives, as in every cron.
        let is_day = if self.days.is_open || self.weekdays.is_open {
            day && weekday
        } else {
            day || weekday
        };
        is_day && self.months.has(date.month())
    }

    /// When clocks change, a time that is left out never comes, and one that is repeated comes twice.
    fn times_on(&self, date: Date) -> impl Iterator<Item = Timestamp> {
        let hours = (0..24).filter(|hour| self.hours.has(*hour));
        let times = hours.flat_map(move |hour| {
            let minutes = (0..60).filter(|minute| self.minutes.has(*minute));
            minutes.map(move |minute| date.at(hour, minute, 0, 0))
        });
        times.flat_map(|time| {
            let offsets = match self.zone.to_ambiguous_timestamp(time).offset() {
                AmbiguousOffset::Unambiguous { offset } => [Some(offset), None],
                AmbiguousOffset::Gap { .. } => [None, None],
                AmbiguousOffset::Fold { before, after } => [Some(before), Some(after)],
            };
            (offsets.into_iter()).filter_map(move |offset| offset?.to_timestamp(time).ok())
        })
    }
}

impl Values {
    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

impl Field {
    const fn new(name: &'static str, least: i8, most: i8, words: &'static str) -> Self {
        Self {
            name,
            least,
            most,
            words,
        }
    }

    fn parse(&self, text: &str) -> Result<Values, Error> {
        let mut all = Values::default();
        for entry in text.split(',').filter(|entry| !entry.is_empty()) {
            let values = self.entry(entry).ok_or_else(|| Error::Entry {
                entry: entry.to_owned(),
                field: self.name,
                least: self.least,
                most: self.most,
            })?;
            all.bits |= values.bits;
            all.is_open |= values.is_open;
        }
        Ok(all)
    }

    fn entry(&self, entry: &str) -> Option<Values> {
        let (range, step) = match entry.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|it| *it > 0)?)),
            None => (entry, None),
        };
        let (first, last) = (range.split_once('-')).map_or((range, None), |(a, b)| (a, Some(b)));
        let is_star = matches!(first, "*" | "?");
        let (first, last) = match (last, step) {
            _ if is_star => (self.least, self.most),
            (Some(last), _) => (self.value(first)?, self.value(last)?),
            (None, Some(_)) => (self.value(first)?, self.most),
            (None, None) => (self.value(first)?, self.value(first)?),
        };
        let step: usize = step.unwrap_or(1);
        (first <= last).then(|| Values {
            bits: (first..=last).step_by(step).map(|value| 1 << value).sum(),
            is_open: is_star && step == 1,
        })
    }

    fn value(&self, text: &str) -> Option<i8> {
        let mut named = self.words.split_whitespace().zip(self.least..);
        (named.find_map(|(word, value)| word.eq_ignore_ascii_case(text).then_some(value)))
            .or_else(|| text.parse().ok())
            .filter(|value| (self.least..=self.most).contains(value))
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn answers_as_go_does() {
        for line in include_str!("../testdata/cron.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let [text, after] = ["schedule", "after"].map(|it| case["input"][it].as_str().unwrap());
            let next = Schedule::parse(text).map(|it| json!(it.next(after.parse().unwrap())));
            assert_eq!(next.ok().as_ref(), case.get("output"), "{}", case["name"]);
        }
    }

    #[test]
    fn fuzz_the_next_time_is_later_and_none_is_skipped() {
        let schedules = Grammar {
            samples: &[
                "*/15 0-6,22 * jan-jun ?",
                "TZ=America/New_York 30 1,2 * 3,11 sun",
                "CRON_TZ=Australia/Lord_Howe 15 2 1-7 * 0",
                "0 0 29 2 *",
                "@every 1h30m",
            ],
            words: "* ? , - / 0 1 7 31 59 60 mon dec @daily TZ=",
        };
        check(3_000, |rng| {
            let text = schedules.text(rng);
            let Ok(schedule) = Schedule::parse(&text) else {
                return;
            };
            let usual = Timestamp::from_second(rng.i64(1_700_000_000..2_000_000_000)).unwrap();
            let times = [usual, usual, usual, Timestamp::MIN, Timestamp::MAX];
            let last = rng.choice(times).unwrap();
            let Some(next) = schedule.next(last) else {
                return;
            };
            assert!(next > last, "{text:?} {last}");
            if matches!(schedule, Schedule::Calendar(_)) && last == usual {
                let between = Timestamp::from_second(rng.i64(last.as_second()..next.as_second()));
                assert_eq!(
                    schedule.next(between.unwrap()),
                    Some(next),
                    "{text:?} {last}"
                );
            }
        });
    }
}
