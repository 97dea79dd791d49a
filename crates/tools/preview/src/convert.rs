//! The Compositions among some files, converted from `mode: Resources`.

use crossplane_composition::convert::{self, Conversion};
use crossplane_object::problem::Problem;
use crossplane_object::{Reference, Unstructured};

use crate::finding::{Finding, Severity};
use crate::manifest::Document;
use crate::packages::package_type;
use crate::presentable::{document, presentable};
use crate::stage::admission;

const FIRST_STAGE: &str = "its templates are only named, since a pipeline would not find their resources yet. Apply this, wait until its composite resources are synced, and convert again";

#[derive(Default)]
pub struct Converted {
    /// The Compositions that have been converted.
    pub compositions: Vec<Document>,
    /// The packages among the files, which a preview of the result may need.
    pub packages: Vec<Document>,
    pub findings: Vec<Finding>,
}

/// Converts to pipelines that call the Function of this name.
pub fn convert(documents: &[Document], function: &str) -> Converted {
    let mut converted = Converted::default();
    for document in documents {
        let Document { object, origin, .. } = document;
        converted
            .packages
            .extend(package_type(object).map(|_| document.clone()));
        let conversion =
            (object.kind() == "Composition").then(|| convert::convert(object, function));
        let Some(Conversion {
            composition,
            is_first_stage,
            mut report,
        }) = conversion.flatten()
        else {
            continue;
        };
        report.errors.extend(admission::structure_of(object).errors);
        report
            .warnings
            .extend(is_first_stage.then(|| Problem::invalid("spec.resources", FIRST_STAGE)));
        for (severity, problems) in [
            (Severity::Error, report.errors),
            (Severity::Warning, report.warnings),
        ] {
            converted
                .findings
                .extend(problems.into_iter().map(|it| Finding {
                    severity,
                    location: Some(origin.locate(&it.field)),
                    subject: Reference::to(object).to_string(),
                    message: it.to_string(),
                }));
        }
        converted.compositions.push(Document {
            object: presentable(&composition, None),
            ..document.clone()
        });
    }
    converted
}

impl Converted {
    pub fn yaml(&self) -> String {
        self.compositions
            .iter()
            .map(|it| document(&it.object))
            .collect()
    }

    /// Whether a Composition did something that no function can.
    pub fn is_lossy(&self) -> bool {
        self.findings
            .iter()
            .any(|it| it.severity == Severity::Error)
    }
}
