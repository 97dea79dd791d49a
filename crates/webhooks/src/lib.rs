//! The admission webhooks that every replica serves.
