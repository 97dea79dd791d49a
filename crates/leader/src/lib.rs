//! Leader election with terms and a write fence.
