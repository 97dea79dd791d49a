//! The controllers that only the leader runs.
