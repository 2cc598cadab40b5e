//! The request and response of `within-cfa`, which rewrites a fitted ESEM as the equivalent confirmatory model.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::base::error::Result;
use crate::base::options::as_text;
use crate::interface::context::Context;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::{Record, Value};
use crate::model::spec::{Op, Term};
use crate::procedures::comparison::{WithinCfa, WithinCfaResult};
use crate::report::Report;

/// Writes the confirmatory model that equals a fitted ESEM (ESEM-within-CFA).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct WithinCfaRequest {
    /// The exploratory blocks to rewrite (default: all)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub blocks: Vec<String>,

    /// The items whose loadings are fixed (default: each factor's clearest)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub anchors: Vec<String>,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for WithinCfaRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let fit = self.options.resolve_fit(inputs, context)?;
        let result = WithinCfa::new(&fit).blocks(&self.blocks).anchors(&self.anchors).run()?;
        context.warn(&result.diagnostics);
        Ok(Box::new(result))
    }
}

impl Response for WithinCfaResult {
    fn values(&self) -> Result<Record> {
        Ok(Record::default()
            .with("model", self.spec.to_string())
            .with("anchors", Value::from_serialize(&self.anchors))
            .with("reference_group", self.reference_group.as_ref())
            .with("warnings", Value::from_texts(&self.diagnostics)))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }

    fn has_text_output(&self) -> bool {
        true
    }

    /// Writes the syntax after comments, so that the output is a model file.
    fn write_text(&self, output: &mut dyn Write) -> io::Result<()> {
        let anchors =
            self.anchors.iter().map(|anchor| Term::new(&anchor.factor, Op::Loading, &anchor.item).to_string());
        let mut comments = vec![format!("ESEM-within-CFA, anchored at {}", anchors.collect::<Vec<_>>().join(", "))];
        if let Some(label) = &self.reference_group {
            comments.push(format!("Reference group, first in each c(): {label}"));
        }
        comments.extend(self.diagnostics.iter().map(|diagnostic| format!("Warning: {diagnostic}")));
        for comment in comments {
            // A line break in a name must not end the comment.
            writeln!(
                output,
                "# {}",
                comment.replace(|symbol: char| symbol.is_control() || symbol.is_whitespace(), " ")
            )?;
        }
        write!(output, "{}", self.spec)
    }
}
