//! R arguments as the JSON keywords of a call.

use esem::Error;
use esem::interface::encode_target;
use savvy::{ListSexp, NotAvailableValue, RealSexp, Sexp, TypedSexp};
use serde_json::{Map, Value as Json};

use crate::inputs::read_dimension_names;
use crate::messages::Result;

/// The largest double below which every integer is representable.
const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// The maximum nesting of lists in an argument, which bounds the recursion.
const MAX_LIST_DEPTH: usize = 8;

pub fn convert_keywords(options: &ListSexp) -> Result<Map<String, Json>> {
    options.iter().map(|(name, value)| Ok((name.to_owned(), convert_argument(name, value, 0)?))).collect()
}

/// A vector of length 1 becomes a scalar, and a named list a map.
fn convert_argument(name: &str, value: Sexp, depth: usize) -> Result<Json> {
    let type_name = value.get_human_readable_type_name();
    let items: Option<Vec<Json>> = match value.into_typed() {
        TypedSexp::Null(_) => return Ok(Json::Null),
        TypedSexp::Real(matrix) if name == "target" => {
            return convert_target(matrix);
        }
        TypedSexp::List(list) if depth < MAX_LIST_DEPTH => return convert_list(name, &list, depth + 1),
        TypedSexp::Real(numbers) => numbers.iter().map(|&number| convert_number(number)).collect(),
        TypedSexp::Integer(counts) => counts.iter().map(|&count| (!count.is_na()).then(|| count.into())).collect(),
        TypedSexp::String(texts) => texts.iter().map(|text| (!text.is_na()).then(|| text.into())).collect(),
        TypedSexp::Logical(flags) => {
            flags.as_slice_raw().iter().map(|&flag| (!flag.is_na()).then(|| (flag != 0).into())).collect()
        }
        _ => {
            let message = format!("expected numbers, strings or logical values, got an object of type {type_name}");
            return Err(Error::argument(name, message).into());
        }
    };
    let items = items.ok_or_else(|| Error::argument(name, "expected values that are neither NA nor infinite"))?;
    Ok(<[Json; 1]>::try_from(items).map_or_else(Json::Array, |[item]| item))
}

fn convert_list(name: &str, list: &ListSexp, depth: usize) -> Result<Json> {
    let values = list.values_iter().map(|value| convert_argument(name, value, depth)).collect::<Result<Vec<_>>>()?;
    Ok(match list.names_iter().all(str::is_empty) {
        true => Json::Array(values),
        false => Json::Object(list.names_iter().map(str::to_owned).zip(values).collect()),
    })
}

/// R users write counts as doubles, so an integral value becomes an integer.
fn convert_number(number: f64) -> Option<Json> {
    let is_integer = number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER;
    number.is_finite().then(|| if is_integer { (number as i64).into() } else { number.into() })
}

fn convert_target(matrix: RealSexp) -> Result<Json> {
    let [items, factors] = read_dimension_names(&matrix)?;
    Ok(encode_target(items, factors, matrix.as_slice())?)
}
