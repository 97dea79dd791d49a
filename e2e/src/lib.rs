//! Tests and benchmarks of the whole program.
