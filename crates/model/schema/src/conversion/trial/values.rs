//! Tries a field's transforms on values that its schema allows.

use crossplane_gocompat::regexp;
use serde_json::{Value, json};

use crate::conversion::link::Way;
use crate::conversion::shape::{Shape, Type};
use crate::conversion::steps::Steps;

/// What became of a field's sample values. The texts are for the XRD's author.
pub(super) enum RoundTrip {
    Works,
    FailsForSome(String),
    Fails(String),
}

/// Converts samples of one side to the other and back.
///
/// A value need not come back as it was, since an annotation can keep it. But what comes back must
/// mean the same, or an edit in one version would say something else in the other.
pub(super) fn try_out(steps: &[Steps; 2], shapes: [&Shape; 2], side: usize) -> RoundTrip {
    let other = 1 - side;
    let across = |value: &Value| steps[side].apply(value, shapes[other]);
    let back = |value: &Value| steps[other].apply(value, shapes[side]);
    let is_closed =
        shapes[side].limits.contains_key("enum") || shapes[side].r#type == Type::Boolean;

    let (mut doubt, mut stranded, mut has_any_returned) = (None, None, false);
    for sample in &samples(steps, shapes, side) {
        let why = match across(sample) {
            Err(failure) if failure.is_about_types() && shapes[side].r#type != Type::Any => {
                return RoundTrip::Fails(format!("{sample} cannot be converted: {failure}"));
            }
            Err(failure) => format!("{sample} cannot be converted: {failure}"),
            Ok(result) if !is_listed(shapes[other], &result) => {
                format!("{sample} becomes {result}, which the other version's enum lacks")
            }
            Ok(result) => match back(&result) {
                Ok(returned) if across(&returned).is_ok_and(|it| is_close(&it, &result)) => {
                    has_any_returned = true;
                    continue;
                }
                Ok(returned) => {
                    return RoundTrip::Fails(format!(
                        "cannot round-trip: {sample} becomes {result} and comes back as {returned}, which stands for something else"
                    ));
                }
                Err(failure) => stranded
                    .insert(format!(
                        "cannot round-trip: {sample} becomes {result}, which cannot come back: {failure}"
                    ))
                    .clone(),
            },
        };
        if is_closed {
            return RoundTrip::Fails(why);
        }
        doubt.get_or_insert(why);
    }
    match stranded {
        Some(why) if !has_any_returned => RoundTrip::Fails(why),
        _ => doubt.map_or(RoundTrip::Works, |why| {
            RoundTrip::FailsForSome(format!(
                "{why}; an enum or a pattern would keep such values out"
            ))
        }),
    }
}

/// Whether every sample of the source comes back just as it was, so that nothing is kept for it.
/// `shapes` has that of the source first.
pub(in crate::conversion) fn is_exact(
    way: Way<'_>,
    steps: &[Steps; 2],
    shapes: [&Shape; 2],
) -> bool {
    let mut by_side = shapes;
    by_side.rotate_left(way.side);
    samples(steps, by_side, way.side).iter().all(|sample| {
        let across = way.transform(steps, sample, shapes[1]);
        let returned = across.and_then(|it| way.back().transform(steps, &it, shapes[0]));
        // A value that fails is never stored in the other version.
        returned.ok().is_none_or(|it| it == *sample)
    })
}

fn samples(steps: &[Steps; 2], shapes: [&Shape; 2], side: usize) -> Vec<Value> {
    let other = 1 - side;
    let mut samples = examples(shapes[side], &steps[side]);
    let arriving = examples(shapes[other], &steps[other]);
    let back = |value| steps[other].apply(value, shapes[side]).ok();
    samples.extend(arriving.iter().filter_map(back));
    samples.retain(|sample| allows(shapes[side], sample));
    samples
}

fn examples(shape: &Shape, steps: &Steps) -> Vec<Value> {
    if let Some(Value::Array(all)) = shape.limits.get("enum") {
        return all.iter().filter(|it| !it.is_null()).cloned().collect();
    }
    let own = [
        shape.default.as_ref(),
        shape.limits.get("minimum"),
        shape.limits.get("maximum"),
    ];
    let common = json!([
        "a",
        "Bc",
        "1",
        "20",
        0,
        1,
        7,
        1500,
        1.5,
        true,
        false,
        {},
        [],
        ["a", "b"]
    ]);
    (steps.named_inputs().map(Value::from))
        .chain(own.into_iter().flatten().cloned())
        .chain(common.as_array().into_iter().flatten().cloned())
        .map(|mut sample| {
            crossplane_gocompat::json::normalize_numbers(&mut sample);
            sample
        })
        .filter(|sample| !sample.is_null() && allows(shape, sample))
        .collect()
}

#[expect(clippy::cast_precision_loss, reason = "samples are short")]
fn allows(shape: &Shape, value: &Value) -> bool {
    let limit = |keyword| shape.limits.get(keyword);
    let within = |amount: f64, least, most| {
        let bound = |keyword| limit(keyword).and_then(Value::as_f64);
        bound(least).is_none_or(|it| amount >= it) && bound(most).is_none_or(|it| amount <= it)
    };
    let matches = |text| {
        let pattern = limit("pattern").and_then(Value::as_str);
        pattern.is_none_or(|it| regexp::compile(it).is_ok_and(|it| it.is_match(text)))
    };
    shape.fits(value)
        && is_listed(shape, value)
        && value
            .as_f64()
            .is_none_or(|it| within(it, "minimum", "maximum"))
        && value.as_str().is_none_or(|text| {
            within(text.chars().count() as f64, "minLength", "maxLength") && matches(text)
        })
}

fn is_listed(shape: &Shape, value: &Value) -> bool {
    let listed = shape.limits.get("enum").and_then(Value::as_array);
    listed.is_none_or(|all| all.iter().any(|it| is_close(it, value)))
}

/// Multiplying and dividing may change a float's last digits.
fn is_close(a: &Value, b: &Value) -> bool {
    match (a.as_f64(), b.as_f64()) {
        (Some(x), Some(y)) if a.is_f64() || b.is_f64() => (x - y).abs() <= x.abs() * 1e-12,
        _ => a == b,
    }
}
