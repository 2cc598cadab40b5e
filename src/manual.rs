//! Runs the Rust code in the README and the manual as tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!($path)] mod $name {})*
    };
}

pages! {
    extending: "../docs/guides/extending.md",
    imputation: "../docs/guides/imputation.md",
    item_pool: "../docs/guides/item-pool.md",
    surveys: "../docs/guides/surveys.md",
    tutorial: "../docs/guides/tutorial.md",
    two_levels: "../docs/guides/two-levels.md",
    close_fit: "../docs/reference/close-fit.md",
    cutoffs: "../docs/reference/cutoffs.md",
    data: "../docs/reference/data.md",
    fit_indices: "../docs/reference/fit-indices.md",
    fit_tests: "../docs/reference/fit-tests.md",
    interface: "../docs/reference/interface.md",
    invariance: "../docs/reference/invariance.md",
    measurement: "../docs/reference/measurement.md",
    reports: "../docs/reference/reports.md",
    results: "../docs/reference/results.md",
    rotation: "../docs/reference/rotation.md",
    search: "../docs/reference/search.md",
    structural_models: "../docs/reference/structural-models.md",
    studies: "../docs/reference/studies.md",
    syntax: "../docs/reference/syntax.md",
    verdict: "../docs/reference/verdict.md",
    readme: "../README.md",
}
