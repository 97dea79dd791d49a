//! A private control plane and the replica supervisor.
