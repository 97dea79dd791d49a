//! Makes the tests of every crate share one build of the third-party crates.
//!
//! Cargo gives a dependency only the features that the selected packages ask for, so
//! `cargo test -p` would build the dependencies again for each package. This crate asks for all
//! of them, and every member has it as a dev-dependency. It is never a real dependency, so the
//! release build and the rules of the layout do not see it.
//!
//! Cargo's `resolver.feature-unification` replaces this crate once that setting is stable.
