//! Taking over from upstream's releases, and handing back.

mod estate;
mod live;
mod newer;
mod recorded;
mod recording;
mod sql;
mod v2_5;
