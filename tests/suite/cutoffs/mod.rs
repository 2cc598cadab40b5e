//! Simulated cutoffs and assessments of fit.

mod assessment;
mod exact_fit;
mod location;
mod published;
mod reference;
mod running;
mod sampling;

use esem::cutoffs::Published;
use esem::{Analysis, Fit, Spec};

use crate::support::{HS_ITEMS, create_analysis, load_data};

const HS_PUBLISHED: &str = include_str!("../../../examples/models/hs_published.lav");

fn parse_published(syntax: &str, n: usize) -> esem::Result<Published> {
    Published::new(create_analysis(syntax).convention(esem::Convention::Lavaan), n)
}

fn fit_hs_efa() -> Fit {
    Analysis::new(Spec::efa(3, HS_ITEMS))
        .method(esem::Method::Ml)
        .convention(esem::Convention::Lavaan)
        .fit(&load_data("hs.csv"))
        .unwrap()
}
