//! The reasons of events, which name the step that a reconcile was in. Most are upstream's.

pub const BIND: &str = "BindCompositeResource";
pub const COMPOSE: &str = "ComposeResources";
pub const DELETE: &str = "DeleteCompositeResource";
/// This one and the next two are our own.
pub const DELETE_RESOURCE: &str = "DeleteComposedResource";
pub const DELETION_HELD: &str = "DeletionHeld";
pub const RELEASE: &str = "ReleaseComposedResource";
pub const NAMESPACE_OVERRIDDEN: &str = "NamespaceOverridden";
pub const PAUSED: &str = "ReconciliationPaused";
pub const PROPAGATE: &str = "PropagateConnectionSecret";
pub const PUBLISH: &str = "PublishConnectionSecret";
/// A failure to choose a Composition or a revision.
pub const SELECT: &str = "SelectComposition";
/// What was chosen.
pub const SELECTION: &str = "CompositionSelection";
