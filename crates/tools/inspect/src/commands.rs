//! One module for each command. A command reads what it needs and returns the text to print.

pub mod apis;
pub mod explain;
mod format;
pub mod history;
pub mod overview;
pub mod preflight;
pub mod rollout;
pub mod status;
pub mod wait;

pub use self::format::Format;
