//! The commands for whoever runs a control plane. Only those that steer a rollout change anything.

pub mod commands;
pub mod explain;
mod inquiry;
