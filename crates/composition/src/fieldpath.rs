//! fieldpath
