//! Go behaviour that stored data depends on.
