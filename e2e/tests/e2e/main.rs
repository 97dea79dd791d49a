//! The whole program, against real API servers.

mod breakage;
mod claims;
mod composites;
mod definitions;
mod examples;
mod faults;
mod leadership;
mod process;
mod replay;
mod revisions;
mod selection;
mod settled;
mod support;
