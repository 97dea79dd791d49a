//! Clients, caches and the reconcile driver.
