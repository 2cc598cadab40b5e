//! Models, data frames and covariance matrices as the inputs of a call. `R/inputs.R` has validated their types.

use std::sync::Arc;

use esem::data::{Frame, FrameColumn, Summary};
use esem::interface::Input;
use esem::nalgebra::DMatrix;
use esem::{Data, Fit};
use savvy::{IntegerSexp, ListSexp, NotAvailableValue, RealSexp, Sexp, StringSexp, TypedSexp, savvy_err};

use crate::ResponsePointer;
use crate::messages::Result;

pub fn convert_models(models: &ListSexp) -> Result<Vec<Input>> {
    models.values_iter().map(convert_input).collect()
}

pub fn convert_data(data: Sexp) -> Result<Option<Input>> {
    (!data.is_null()).then(|| convert_input(data)).transpose()
}

/// Converts `list(kind, value)`, which has a `name` too if it is a model.
fn convert_input(input: Sexp) -> Result<Input> {
    let input = ListSexp::try_from(input)?;
    let get_text = |name| <&str>::try_from(get_field(&input, name)?);
    let value = get_field(&input, "value")?;
    Ok(match get_text("kind")? {
        "path" => Input::from_path(get_text("value")?),
        "text" => Input::from_text(get_text("name")?, get_text("value")?),
        "json" => Input::from_fit(get_text("name")?, Arc::new(Fit::from_saved_json(get_text("value")?)?)),
        "fit" => {
            let index = read_count(get_field(&input, "index")?)?;
            Input::from_fit(get_text("name")?, Arc::clone(<&ResponsePointer>::try_from(value)?.handle.get_fit(index)?))
        }
        "frame" => Input::from_frame(convert_frame(&value.try_into()?)?),
        "summaries" => Input::from_data(convert_summaries(&value.try_into()?)?),
        kind => return Err(savvy_err!("unknown kind of input `{kind}`").into()),
    })
}

fn get_field(list: &ListSexp, name: &str) -> savvy::Result<Sexp> {
    list.get(name).ok_or_else(|| savvy_err!("the input has no field `{name}`"))
}

fn read_count(value: Sexp) -> savvy::Result<usize> {
    Ok(usize::try_from(i32::try_from(value)?)?)
}

fn read_texts(value: Sexp) -> savvy::Result<Vec<String>> {
    if value.is_null() { Ok(Vec::new()) } else { Ok(StringSexp::try_from(value)?.iter().map(str::to_owned).collect()) }
}

/// Returns the names of the rows and of the columns. Absent names are empty.
pub fn read_dimension_names(matrix: &RealSexp) -> savvy::Result<[Vec<String>; 2]> {
    let mut names = [Vec::new(), Vec::new()];
    if let Some(dimnames) = matrix.get_attrib("dimnames")? {
        for (axis_names, value) in names.iter_mut().zip(ListSexp::try_from(dimnames)?.values_iter()) {
            *axis_names = read_texts(value)?;
        }
    }
    Ok(names)
}

fn convert_frame(columns: &ListSexp) -> savvy::Result<Frame> {
    let mut frame = Frame::default();
    for (name, column) in columns.iter() {
        frame.push(name, convert_column(column)?);
    }
    Ok(frame)
}

fn convert_column(column: Sexp) -> savvy::Result<FrameColumn> {
    let convert_integers = |integers: &[i32]| {
        FrameColumn::Numbers(
            integers.iter().map(|&value| if value.is_na() { f64::NAN } else { value.into() }).collect(),
        )
    };
    Ok(match column.into_typed() {
        TypedSexp::Real(numbers) => match numbers.get_attrib("labels")? {
            Some(labels) => {
                let labels = RealSexp::try_from(labels)?;
                let texts = labels.get_names().unwrap_or_default().into_iter().map(str::to_owned);
                FrameColumn::Labelled { values: numbers.to_vec(), labels: labels.iter().copied().zip(texts).collect() }
            }
            None => FrameColumn::Numbers(numbers.to_vec()),
        },
        TypedSexp::Integer(integers) => match integers.get_attrib("levels")? {
            Some(levels) => convert_factor(&integers, read_texts(levels)?),
            None => convert_integers(integers.as_slice()),
        },
        TypedSexp::Logical(flags) => convert_integers(flags.as_slice_raw()),
        TypedSexp::String(texts) => {
            FrameColumn::Texts(texts.iter().map(|text| (!text.is_na()).then(|| text.to_owned())).collect())
        }
        _ => FrameColumn::Omitted,
    })
}

fn convert_factor(codes: &IntegerSexp, levels: Vec<String>) -> FrameColumn {
    // Codes count from 1, and NA is negative.
    let indices = codes.iter().map(|&code| usize::try_from(code).ok()?.checked_sub(1)).collect();
    let is_ordered = codes.get_class().is_some_and(|classes| classes.contains(&"ordered"));
    FrameColumn::Categorical { indices, levels, is_ordered }
}

/// Converts a list with `list(covariance, names, n, means)` for each group. The list of a single group has no names.
fn convert_summaries(groups: &ListSexp) -> Result<Data> {
    let mut summaries = Vec::new();
    for (label, group) in groups.iter() {
        let group = ListSexp::try_from(group)?;
        let values = RealSexp::try_from(get_field(&group, "covariance")?)?;
        let order = values.len().isqrt();
        let covariance = DMatrix::from_iterator(order, order, values.iter().copied());
        let names = read_texts(get_field(&group, "names")?)?;
        let mut summary = Summary::new(names, covariance, read_count(get_field(&group, "n")?)?)?;
        if let TypedSexp::Real(means) = get_field(&group, "means")?.into_typed() {
            summary = summary.with_means(means.as_slice())?;
        }
        if label.is_empty() && groups.len() == 1 {
            return Ok(summary.into());
        }
        summaries.push((label, summary));
    }
    Ok(Data::from_summaries(summaries)?)
}
