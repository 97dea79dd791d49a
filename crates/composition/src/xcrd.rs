//! xcrd
