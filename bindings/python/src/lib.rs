//! The module `esemfit._native`, which converts between Python objects and [`esem::interface`].
//!
//! It names no procedure and no option. `python/esemfit/_native.pyi` declares its Python types.

mod call;
mod error;
mod fit;
mod input;
mod job;
mod report;
mod value;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::call::{Call, Response, encode_target, list_options};
    #[pymodule_export]
    use super::fit::Fit;
    #[pymodule_export]
    use super::report::Report;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
