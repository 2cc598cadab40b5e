//! Requests and result tables: the layer that the command and the R and Python packages call.
//!
//! A [`Request`] holds the options of one procedure, and [`Inputs`] its models and data, as files or in memory. Its
//! [`Response`] provides the result as a [`Record`] of typed values and [`ResultTable`]s, and as a report. A front end
//! only converts: flags or keywords to a request, and tables to JSON, CSV or data frames.
//!
//! ```
//! use esem::interface::{Call, Context, Input};
//!
//! let keywords = serde_json::from_str(r#"{"estimator": "ml"}"#)?;
//! let mut call = Call::new("fit", keywords)?;
//! call.inputs.models.push(Input::from_text("model", "visual =~ x1 + x2 + x3"));
//! call.inputs.data = Some(Input::from_path("tests/data/hs.csv"));
//! let values = call.run(&mut Context::default())?.values()?;
//! let parameters = values.table("parameters")?;
//! assert_eq!(parameters.row_count(), 7);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Rust programs usually call [`Analysis`](crate::Analysis) and the procedures directly, which return typed results.

mod call;
mod context;
mod fit_values;
mod input;
mod job;
mod option_names;
mod reader_options;
pub mod requests;
mod response;
mod value;

pub use call::{Call, RunOptions, encode_target};
pub use context::{Context, Warning};
pub use fit_values::{describe_fit_field, list_fit_fields};
pub use input::{Input, Inputs};
pub use job::Job;
pub use option_names::{format_error, format_flag, respell_options};
pub use reader_options::{MissingCodeList, ReaderOptions};
pub use response::{Request, Response, Status};
pub use value::{Column, ColumnValues, Record, ResultTable, Value};
