//! Prepares a cluster for Crossplane: from inside by [`init`], and on the API servers' hosts by [`admission_files`].

pub mod admission_files;
pub mod init;
