mod diagnostics;
mod errors;
mod imputation;
mod moments;
mod uninformative;
