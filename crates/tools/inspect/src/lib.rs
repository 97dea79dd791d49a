//! The commands that read a control plane and change nothing.

pub mod commands;
pub mod explain;
mod inquiry;
