//! kube 5, under the version number that kube-leader-election asks for.

pub use real::*;
