//! Declares the top-level type of a kind.

/// Declares an object: `metadata`, the given fields, and what makes it a `kube_core::Resource`.
///
/// kube's derive insists on a `spec`. The API server does not, and one stored object without it
/// must not make a whole list unreadable. So here a missing field reads as its default, and a
/// field that equals its default is not written.
macro_rules! kind {
    (
        $(#[doc = $doc:literal])+
        #[api(group = $group:literal, version = $version:literal)]
        #[resource(plural = $plural:literal, scope = $scope:ident)]
        pub struct $name:ident {
            $($(#[$attribute:meta])* $field:ident: $type:ty,)+
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name {
            /// The object's name, labels and other metadata.
            #[serde(default)]
            #[schemars(skip)]
            pub metadata: kube_core::ObjectMeta,
            $(
                $(#[$attribute])*
                #[serde(default, skip_serializing_if = "crate::is_default")]
                pub $field: $type,
            )+
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use k8s_openapi::Resource as _;
                use serde::ser::SerializeMap as _;

                let mut object = serializer.serialize_map(None)?;
                object.serialize_entry("apiVersion", Self::API_VERSION)?;
                object.serialize_entry("kind", Self::KIND)?;
                object.serialize_entry("metadata", &self.metadata)?;
                $(
                    if !crate::is_default(&self.$field) {
                        object.serialize_entry(stringify!($field), &self.$field)?;
                    }
                )+
                object.end()
            }
        }

        impl k8s_openapi::Resource for $name {
            const API_VERSION: &str = concat!($group, "/", $version);
            const GROUP: &str = $group;
            const KIND: &str = stringify!($name);
            const VERSION: &str = $version;
            const URL_PATH_SEGMENT: &str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $name {
            type Ty = kube_core::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}

pub(crate) use kind;
