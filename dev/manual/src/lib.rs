//! The checks of the manual: its links, its console examples and its generated pages.

#[cfg(test)]
mod api;
pub mod examples;
pub mod generated;
#[cfg(test)]
mod links;
mod page;

pub use self::page::Page;
