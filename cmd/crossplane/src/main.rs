//! Flags and wiring.

fn main() {}
