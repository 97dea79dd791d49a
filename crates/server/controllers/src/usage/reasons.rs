//! The reasons of a Usage's events, which name the step that failed.

pub const RESOLVE: &str = "ResolveSelectors";
pub const GET_USED: &str = "GetUsedResource";
pub const GET_USER: &str = "GetUsingResource";
pub const SAVE: &str = "AddFinalizer";
pub const MARK: &str = "AddInUseLabel";
pub const FIND: &str = "FindUsages";
pub const UNMARK: &str = "RemoveInUseLabel";
pub const REPLAY: &str = "ReplayDeletion";
pub const FINISH: &str = "RemoveFinalizer";
