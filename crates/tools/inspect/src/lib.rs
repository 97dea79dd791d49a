//! The commands that read a control plane and change nothing.

pub mod explain;
