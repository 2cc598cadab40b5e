//! Whether the fitted model is the one that the syntax and the options specify.

mod errors;
mod groups;
mod negative_variances;

use esem::{Analysis, Data};

use crate::support::assert_error_contains_all;

#[track_caller]
fn assert_fit_error_contains(analysis: &Analysis, data: &Data, phrases: &[&str]) {
    assert_error_contains_all(analysis.fit(data), phrases);
}
