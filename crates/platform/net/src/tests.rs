//! The client and the channel against servers on loopback.

mod grpc;
mod http;
