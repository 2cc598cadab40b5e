//! Reports of fits, and saved fits.

mod saved;
mod text;
mod write_up;

use esem::Fit;

use crate::support::create_analysis;

/// Fits one factor to three items with one zero correlation, which no finite loadings reproduce.
fn create_unconverged_fit() -> Fit {
    let matrix = "a,b,c\n1\n.3,1\n.3,0,1";
    let summary = esem::data::Reader::new().read_summary(matrix.as_bytes(), 200).unwrap();
    let fit = create_analysis("f =~ a + b + c").fit(&summary.into()).unwrap();
    assert!(!fit.is_converged());
    fit
}
