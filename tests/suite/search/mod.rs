//! Modification indices, specification search and validation. Reference values are from lavaan 0.7-2 and semTools 0.5-7.

mod indices;
mod specification;
mod validation;

use esem::Analysis;

use crate::support::create_analysis;

/// A block of two exploratory factors beside a confirmatory one.
const HS_MIXED: &str = "efa(\"e\")*f1 + efa(\"e\")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6\nspeed =~ x7 + x8 + x9";

/// Two factors for `mixed.csv`.
fn create_ordinal_analysis() -> Analysis {
    create_analysis("f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7 + y8").ordered(["y1", "y2", "y3", "y6", "y7"])
}
