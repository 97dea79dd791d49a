//! The reasons of the events that several package controllers record.

pub const UNPACK: &str = "UnpackPackage";
pub const SYNC: &str = "SyncPackage";
pub const RESOLVE: &str = "ResolveDependencies";
pub const CHOOSE: &str = "ChooseAPIs";
