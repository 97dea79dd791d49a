//! Seeded cases and damaged inputs, for the tests of parsers.
//!
//! `FUZZ_FACTOR` multiplies the number of cases, and `FUZZ_SEED` is the seed of the first.

pub mod recorded;

use std::{env, thread};

pub use fastrand::Rng;

/// What parsers tend to trip over: characters of each length, and the ends of the integers.
const AWKWARD: &str = "\0 \n é 日 🦀 \u{feff} -1 255 65536 2147483648 4294967296 9223372036854775807 18446744073709551616";

/// Runs `case` at least `count` times. Each run has a seed of its own, which a failure prints.
pub fn check(count: u64, mut case: impl FnMut(&mut Rng)) {
    let first = setting("FUZZ_SEED");
    for number in 0..count.saturating_mul(setting("FUZZ_FACTOR")) {
        let running = Running(first.wrapping_add(number));
        case(&mut Rng::with_seed(running.0));
    }
}

#[expect(clippy::panic, reason = "a mistyped setting must fail the test")]
fn setting(name: &str) -> u64 {
    env::var(name).map_or(1, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("FUZZ_SEED={} runs this case first", self.0);
        }
    }
}

/// What a parser's inputs are made of.
pub struct Grammar<'a> {
    /// Inputs that are valid.
    pub samples: &'a [&'a str],
    /// The tokens, between spaces. A space is a token too.
    pub words: &'a str,
}

impl Grammar<'_> {
    /// A few tokens in a row, or a damaged sample.
    pub fn text(&self, rng: &mut Rng) -> String {
        match rng.choice(self.samples).filter(|_| rng.bool()) {
            Some(sample) => String::from_utf8_lossy(&self.damage(rng, sample.as_bytes())).into(),
            None => (0..rng.usize(..10)).map(|_| self.word(rng)).collect(),
        }
    }

    /// Up to three edits, each of which drops, repeats or replaces a few bytes.
    pub fn damage(&self, rng: &mut Rng, input: &[u8]) -> Vec<u8> {
        let mut bytes = input.to_vec();
        for _ in 0..rng.usize(1..=3) {
            let start = rng.usize(..=bytes.len());
            let span = start..bytes.len().min(start + rng.usize(..4));
            let replacement = match rng.u8(..6) {
                0 => Vec::new(),
                1 => bytes[span.clone()].repeat(rng.usize(2..6)),
                2 => span.clone().map(|_| rng.u8(..)).collect(),
                _ => self.word(rng).into(),
            };
            bytes.splice(span, replacement);
        }
        bytes
    }

    fn word(&self, rng: &mut Rng) -> &str {
        let list = if rng.u8(..12) == 0 {
            AWKWARD
        } else {
            self.words
        };
        let words: Vec<_> = list.split(' ').chain([" "]).collect();
        words[rng.usize(..words.len())]
    }
}
