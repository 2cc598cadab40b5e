//! Sampling weights, clusters and strata. The reference values are in `lavaan/survey`.

mod identities;
mod invalid_input;
mod procedures;

use esem::Data;

const CFA: &str = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8";

fn load_survey(name: &str) -> Data {
    crate::support::load_data(&format!("survey/{name}.csv"))
}

/// Appends the text column `name`, whose value in each row is `get_value` of its index.
fn add_column<T: ToString>(data: &Data, name: &str, get_value: impl Fn(usize) -> T) -> Data {
    let values = (0..data.rows().unwrap()).map(|row| get_value(row).to_string());
    data.clone().with_text_column(name, values.collect::<Vec<_>>()).unwrap()
}

/// Returns the numeric columns of `data`, and a column `w` of the weight that `get_weight` gives each row index.
fn add_weights(data: &Data, get_weight: impl Fn(usize) -> f64) -> Data {
    let columns = data.names().iter().filter_map(|name| Some((name.as_str(), data.numeric(name).ok()?.to_vec())));
    Data::from_columns(columns.chain([("w", (0..data.rows().unwrap()).map(get_weight).collect())])).unwrap()
}
