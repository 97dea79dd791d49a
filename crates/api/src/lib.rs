//! The kinds that Crossplane's core serves, and the CRDs generated from them.
