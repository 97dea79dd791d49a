//! What a package holds, read one document at a time.
//!
//! Nearly all of a large package is schemas. They are kept compressed, and [`abridge`] puts a digest
//! in their place, which is enough to tell whether the cluster has them.

mod documents;
mod error;
mod meta;
mod normal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::{io, panic, thread};

use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Unstructured, group_of};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::documents::Documents;
pub use self::error::{DocumentError, Error, ObjectError, SchemaError};
pub use self::meta::Meta;
use crate::kinds::is_webhook_configuration;
pub use crate::kinds::{CRD, INSTALLABLE, MRD};
use crate::managed::versions_of;
use crate::packed;

/// Where a CRD and a ManagedResourceDefinition have their schemas.
const VERSIONS: &[&str] = &["spec", "versions"];

/// The YAML parser recurses, and the deepest nesting that is allowed can overflow a usual stack.
const PARSER_STACK: usize = 32 << 20;

const LONGEST_NAME: usize = 253;

/// A provider cannot start without these, so they are never left to an activation policy.
const ALWAYS_SERVED: [&str; 4] = [
    "ProviderConfig",
    "ClusterProviderConfig",
    "ProviderConfigUsage",
    "ClusterProviderConfigUsage",
];

/// How a package is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// The type that the package must have.
    pub package_type: PackageType,
    /// Whether a provider's CRDs become ManagedResourceDefinitions.
    pub converts_crds: bool,
    /// The most bytes that a package may unpack to.
    pub size_limit: u64,
}

/// A package that has been read.
#[derive(Debug, PartialEq)]
pub struct Contents {
    pub meta: Meta,
    /// Of two documents about one object, the later counts.
    pub objects: Vec<Packaged>,
    /// The objects that a package of its type cannot install.
    pub skipped: Vec<String>,
}

/// One object of a package, with the defaults that the API server would give it.
#[derive(Debug, PartialEq)]
pub struct Packaged {
    /// The number of the object's document in the file.
    pub document: usize,
    /// Whether the object was a CRD in the file, and is now a ManagedResourceDefinition.
    pub is_converted: bool,
    abridged: String,
    compressed_versions: Option<Vec<u8>>,
    /// Whether the object is a definition whose versions fit into its [packed] form.
    is_packable: bool,
}

impl Contents {
    /// Reads a `package.yaml` that is compressed with gzip.
    pub fn unpack(compressed: &[u8], rules: Rules) -> Result<Self, Error> {
        Self::read(BufReader::new(GzDecoder::new(compressed)), rules)
    }

    /// Reads a `package.yaml`.
    pub fn read(yaml: impl BufRead + Send, rules: Rules) -> Result<Self, Error> {
        thread::scope(|scope| {
            let reader = thread::Builder::new().stack_size(PARSER_STACK);
            let reader = reader.spawn_scoped(scope, || Self::read_documents(yaml, rules))?;
            reader
                .join()
                .unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    fn read_documents(yaml: impl BufRead, rules: Rules) -> Result<Self, Error> {
        let (mut meta, mut objects, mut skipped) = (None, BTreeMap::new(), Vec::new());
        let mut documents = Documents::new(yaml, rules.size_limit);
        let mut kept = 0;
        while let Some(object) = documents.next_object()? {
            let title = title(&object);
            let refuse = |problem| {
                let title = title.clone();
                documents.error(DocumentError::Object { title, problem })
            };
            match Role::of(&object, rules.package_type) {
                Role::Meta if meta.is_some() => return Err(refuse(ObjectError::SecondMeta)),
                Role::Meta => meta = Some(Meta::read(&object, rules.package_type).map_err(refuse)?),
                Role::Installed => {
                    let (identity, packaged) =
                        Packaged::new(&object, documents.number(), rules).map_err(refuse)?;
                    kept += packaged.size() as u64;
                    if kept > rules.size_limit {
                        return Err(refuse(ObjectError::DefaultsTooLarge(rules.size_limit)));
                    }
                    objects.insert(identity, packaged);
                }
                Role::FunctionInput => {}
                Role::Misplaced => skipped.push(title),
                Role::Unknown => {
                    let api_version = object.api_version().to_owned();
                    return Err(refuse(ObjectError::UnknownKind { api_version }));
                }
            }
        }
        Ok(Self {
            meta: meta.ok_or(Error::NoMeta(rules.package_type.kind()))?,
            objects: objects.into_values().collect(),
            skipped,
        })
    }
}

/// What messages call an object, whose kind and name may be anything so far.
fn title(object: &Value) -> String {
    let name: String = object.name().chars().take(LONGEST_NAME).collect();
    format!("{:.LONGEST_NAME$} {name:?}", object.kind())
}

enum Role {
    Meta,
    Installed,
    FunctionInput,
    Misplaced,
    Unknown,
}

impl Role {
    fn of(object: &Value, package_type: PackageType) -> Self {
        let (api_version, kind) = (object.api_version(), object.kind());
        let installable = INSTALLABLE
            .iter()
            .find(|it| (it.0, it.1) == (api_version, kind));
        match installable {
            Some((.., by)) if *by == package_type => Self::Installed,
            Some(_) if kind == CRD && package_type == PackageType::Function => Self::FunctionInput,
            Some(_) => Self::Misplaced,
            None if group_of(api_version) == "meta.pkg.crossplane.io" => Self::Meta,
            None if normal::is_own_kind(api_version, kind) => Self::Misplaced,
            None => Self::Unknown,
        }
    }
}

impl Packaged {
    /// Also returns what tells it from the package's other objects.
    fn new(
        object: &Value,
        document: usize,
        rules: Rules,
    ) -> Result<((String, String), Self), ObjectError> {
        let defined = object.text(&["spec", "names", "kind"]).unwrap_or_default();
        let is_converted =
            rules.converts_crds && object.kind() == CRD && !ALWAYS_SERVED.contains(&defined);
        let mut object = normal::form(object, is_converted)?;
        let name = if is_webhook_configuration(&object) {
            ""
        } else {
            object.name()
        };
        let identity = (object.kind().to_owned(), name.to_owned());

        let (mut compressed_versions, mut is_packable) = (None, false);
        if matches!(object.kind(), CRD | MRD) {
            let versions = object.at(VERSIONS).to_string();
            let compressed = compressed_versions.insert(compress(&versions)?);
            is_packable = object.kind() == MRD && packed::fits(versions.len(), compressed.len());
            // A package may have been made of objects from a cluster.
            object.unset(packed::ANNOTATION);
            abridge(&mut object);
        }
        let abridged = object.to_string();
        Ok((
            identity,
            Self {
                document,
                is_converted,
                abridged,
                compressed_versions,
                is_packable,
            },
        ))
    }

    fn size(&self) -> usize {
        self.abridged.len() + self.compressed_versions.as_ref().map_or(0, Vec::len)
    }

    /// The object, [abridged](abridge) if it is a CRD or a ManagedResourceDefinition.
    pub fn abridged(&self) -> serde_json::Result<Value> {
        parse(serde_json::Deserializer::from_str(&self.abridged))
    }

    /// Gives an edited copy of the abridged object the form in which it is stored: [packed] if it is
    /// dormant. It stays abridged.
    pub fn choose_form(&self, object: &mut Value) {
        object.unset(packed::ANNOTATION);
        if let Some(compressed) = &self.compressed_versions
            && self.is_packable
            && packed::is_dormant(object)
        {
            packed::pack(object, compressed);
            abridge(object);
        }
    }

    /// Gives an edited copy of the abridged object its schemas back, in the form that it has.
    pub fn restore_schemas(&self, object: &mut Value) -> serde_json::Result<()> {
        let Some(compressed) = &self.compressed_versions else {
            return Ok(());
        };
        if packed::is_packed(object) {
            packed::pack(object, compressed);
        } else {
            let json = BufReader::new(GzDecoder::new(compressed.as_slice()));
            object.put(
                VERSIONS,
                parse(serde_json::Deserializer::from_reader(json))?,
            );
        }
        Ok(())
    }
}

/// Reads back what was written here, whose nesting has been checked.
fn parse<'de>(
    mut json: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
) -> serde_json::Result<Value> {
    json.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut json)
}

fn compress(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    io::Write::write_all(&mut encoder, text.as_bytes())?;
    let mut compressed = encoder.finish()?;
    compressed.shrink_to_fit();
    Ok(compressed)
}

/// Puts a digest in the place of each schema of a CRD or a ManagedResourceDefinition, packed or not.
///
/// Each digest has another type than what belongs there, so the API server would refuse to store it.
pub fn abridge(definition: &mut Value) {
    definition.unset(&[
        "metadata",
        "annotations",
        "kubectl.kubernetes.io/last-applied-configuration",
    ]);
    let digest = |value: &Value| json!(hex::encode(Sha256::digest(value.to_string())));
    for schema in versions_of(definition).filter_map(|it| it.get_mut("schema")) {
        *schema = digest(schema);
    }
    if packed::is_packed(definition) {
        definition.put(
            packed::ANNOTATION,
            json!([digest(definition.at(packed::ANNOTATION))]),
        );
    }
}

/// Whether a write that turns `live` into `edited` needs their schemas.
pub fn differ_in_versions(live: &Value, edited: &Value) -> bool {
    [VERSIONS, packed::ANNOTATION]
        .iter()
        .any(|path| live.at(path) != edited.at(path))
}
