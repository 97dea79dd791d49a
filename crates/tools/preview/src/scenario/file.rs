//! A scenario, as its file has it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crossplane_gocompat::json::normalize_numbers;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::manifest::{self, Applier, Document, Error, GOLDEN, Origin};

pub struct Scenario {
    pub brake_threshold: Option<usize>,
    pub steps: Vec<Step>,
}

/// Its parts are done in this order, and then all is left to settle.
pub struct Step {
    pub documents: Vec<Document>,
    /// About files that are empty, or that are not followed.
    pub warnings: Vec<Finding>,
    pub provide: BTreeMap<String, Provision>,
    pub delete: Vec<String>,
    pub expect: Expectations,
    title: String,
    origin: Origin,
}

/// What a provider reports about one resource.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Provision {
    pub ready: Option<bool>,
    pub status: Option<Value>,
    #[serde(default)]
    pub connection_details: BTreeMap<String, String>,
}

/// What is not stated is not checked, but for errors.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Expectations {
    pub created: Option<Vec<String>>,
    pub changed: Option<Vec<String>>,
    pub deleted: Option<Vec<String>>,
    pub released: Option<Vec<String>>,
    pub waiting: Option<Vec<String>>,
    pub held: Option<Vec<String>>,
    pub order: Vec<String>,
    pub fields: BTreeMap<String, Value>,
    pub conditions: BTreeMap<String, BTreeMap<String, Value>>,
    pub errors: Vec<String>,
    /// An empty list expects no warning at all.
    pub warnings: Option<Vec<String>>,
    pub golden: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenScenario {
    brake_threshold: Option<usize>,
    steps: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenStep {
    name: Option<String>,
    apply: Vec<Value>,
    provide: Option<Value>,
    delete: Vec<String>,
    expect: Option<Value>,
}

fn decode<T: DeserializeOwned>(value: &Value, origin: &Origin, field: &str) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| {
        let message = error.to_string();
        let unknown = message
            .strip_prefix("unknown field `")
            .and_then(|it| it.split('`').next());
        origin.fault(
            &format!("{field}.{}", unknown.unwrap_or_default()),
            &message,
        )
    })
}

/// A field of a step that would pass whatever happens, and why.
fn vacuous(step: &Value) -> Option<(String, String)> {
    let expect = step.get("expect")?;
    let no_value =
        |key: &str| format!("{key} has no value, so it would check nothing; [] means none");
    if expect.is_null() {
        return Some(("expect".to_owned(), "expect has no value".to_owned()));
    }
    if let Some((key, _)) = entries(expect).find(|(_, it)| it.is_null()) {
        return Some((format!("expect.{key}"), no_value(key)));
    }
    entries(&expect["fields"]).find_map(|(name, fields)| {
        let dotted = entries(fields).find(|(key, _)| key.contains('.'));
        let message = match dotted {
            Some((key, _)) => format!("{key} is a path; write its fields as nested maps"),
            None => format!("{} lacks a space after its colon", fused_key(fields)?),
        };
        Some((format!("expect.fields[{name}]"), message))
    })
}

/// YAML reads `{replicas:4}` as a key with no value, which would expect that key's absence.
fn fused_key(fields: &Value) -> Option<&str> {
    let in_items = fields.as_array().into_iter().flatten().find_map(fused_key);
    in_items.or_else(|| {
        entries(fields).find_map(|(key, value)| match value {
            Value::Null if key.contains(':') => Some(key.as_str()),
            _ => fused_key(value),
        })
    })
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

impl Scenario {
    /// Reads a file and those that it applies, whose paths are added to `inputs`.
    pub fn read(file: &Path, inputs: &mut Vec<PathBuf>) -> Result<Self, Error> {
        let name = file.display().to_string();
        let mut values = manifest::values(&name, manifest::open(file)?)?;
        let (Some((mut value, origin)), None) = (values.pop(), values.pop()) else {
            return Err(Error::about(
                &name,
                "a scenario is one YAML document with steps",
            ));
        };
        if !value.is_object() {
            return Err(origin.fault("", "a scenario is a map, with its list under steps"));
        }
        normalize_numbers(&mut value);
        let written: WrittenScenario = decode(&value, &origin, "")?;
        let folder = file.parent().unwrap_or(file);
        let mut steps = Vec::new();
        for (index, step) in written.steps.iter().enumerate() {
            steps.push(Step::read(
                step,
                index,
                origin.of(&format!("steps[{index}]")),
                folder,
                inputs,
            )?);
        }
        let mut goldens = HashSet::new();
        let mut has_own_golden =
            |it: &Step| it.expect.golden.iter().all(|it| goldens.insert(it.clone()));
        if let Some(step) = steps.iter().find(|it| !has_own_golden(it)) {
            return Err(step
                .origin
                .fault("expect.golden", "an earlier step has this file too"));
        }
        if steps.is_empty() {
            return Err(origin.fault("steps", "a scenario with no steps tests nothing"));
        }
        Ok(Self {
            brake_threshold: written.brake_threshold,
            steps,
        })
    }
}

impl Step {
    fn read(
        value: &Value,
        index: usize,
        origin: Origin,
        folder: &Path,
        inputs: &mut Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let written: WrittenStep = decode(value, &origin, "")?;
        let name = written.name.map(|it| format!(", {it}"));
        let title = format!("step {}{}", index + 1, name.unwrap_or_default());
        let (mut documents, mut warnings) = (Vec::new(), Vec::new());
        for (position, entry) in written.apply.into_iter().enumerate() {
            let field = format!("apply[{position}]");
            let Value::String(path) = entry else {
                manifest::unpack(entry, origin.of(&field), &mut documents)?;
                continue;
            };
            let path = [folder.join(path)];
            inputs.extend(path.clone());
            let found = manifest::read(&path, |message| {
                warnings.push(Finding {
                    severity: Severity::Warning,
                    location: Some(origin.locate(&field)),
                    subject: title.clone(),
                    message,
                });
            })?;
            if found.is_empty() {
                return Err(origin.fault(&field, &format!("{} has no objects", path[0].display())));
            }
            documents.extend(found);
        }
        for document in &mut documents {
            document.applier = Applier::Kubectl;
        }
        if let Some((field, message)) = vacuous(value) {
            return Err(origin.fault(&field, &message));
        }
        let provide = written.provide.map(|it| decode(&it, &origin, "provide"));
        let expect = written.expect.map(|it| decode(&it, &origin, "expect"));
        let mut expect: Expectations = expect.transpose()?.unwrap_or_default();
        expect.golden = expect.golden.map(|it| folder.join(it));
        // `--update` must not write over a manifest.
        if expect
            .golden
            .as_ref()
            .is_some_and(|it| !it.to_string_lossy().ends_with(GOLDEN))
        {
            return Err(origin.fault(
                "expect.golden",
                &format!("the name of a golden file must end in {GOLDEN}"),
            ));
        }
        Ok(Self {
            documents,
            warnings,
            provide: provide.transpose()?.unwrap_or_default(),
            delete: written.delete,
            expect,
            title,
            origin,
        })
    }

    /// Says that what is written in one of the step's fields does not hold.
    pub fn failure(&self, field: &str, message: String) -> Finding {
        Finding {
            severity: Severity::Error,
            location: Some(self.origin.locate(field)),
            subject: self.title.clone(),
            message,
        }
    }
}
