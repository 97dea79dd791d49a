//! Taking over from upstream's releases, and handing back.

mod estate;
mod live;
mod recorded;
mod recording;
