//! Real API servers and a faulty network, for tests.
