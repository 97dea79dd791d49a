//! A clock that only a test moves. Each test has its own, as it has its own thread.

use std::cell::Cell;

use jiff::Timestamp;

thread_local!(static SECOND: Cell<i64> = const { Cell::new(0) });

pub fn now() -> Timestamp {
    Timestamp::from_second(SECOND.get()).unwrap()
}

pub fn advance(seconds: i64) {
    SECOND.set(SECOND.get() + seconds);
}
