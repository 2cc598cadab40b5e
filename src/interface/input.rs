//! The models and data of a request, as files or in memory.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::data::{Data, Frame};
use crate::model::spec::Spec;
use crate::procedures::study::Design;

/// The extensions of data files.
const DATA_EXTENSIONS: [&str; 7] = ["csv", "tsv", "xlsx", "xls", "ods", "sav", "dta"];
/// The number of bytes that are read to tell a saved fit from model syntax.
const PREFIX_BYTES: u64 = 256;

/// A model, key, design, fit or data set.
#[derive(Debug, Clone)]
pub struct Input {
    /// The path, or the name that reports and messages use.
    name: String,
    pub(super) content: Content,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    Path(PathBuf),
    Text(String),
    Fit(Arc<Fit>),
    Frame(Arc<Frame>),
    Data(Arc<Data>),
}

/// The inputs of a request. Each [request](super::requests) states which it takes.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// Model syntax or fits. In some requests it is a key, a population, a design or study directories.
    pub models: Vec<Input>,
    /// The rows, or a covariance matrix for each group.
    pub data: Option<Input>,
    /// Alternative models, of the same kind as the first.
    pub rivals: Vec<Input>,
}

impl Input {
    /// A file or directory. For data, `-` is standard input.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { name: path.display().to_string(), content: Content::Path(path) }
    }

    /// Model syntax, or a design in TOML.
    pub fn from_text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), content: Content::Text(text.into()) }
    }

    /// A fitted model.
    pub fn from_fit(name: impl Into<String>, fit: Arc<Fit>) -> Self {
        Self { name: name.into(), content: Content::Fit(fit) }
    }

    /// A data frame, to which the request's missing codes and levels are applied.
    pub fn from_frame(frame: impl Into<Arc<Frame>>) -> Self {
        Self { name: "data".to_owned(), content: Content::Frame(frame.into()) }
    }

    /// Data that are ready for analysis, such as covariance matrices.
    pub fn from_data(data: impl Into<Arc<Data>>) -> Self {
        Self { name: "data".to_owned(), content: Content::Data(data.into()) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn path(&self) -> Option<&Path> {
        if let Content::Path(path) = &self.content { Some(path) } else { None }
    }

    /// Whether this is a fit, or a file that starts with `{`, as a saved fit does and model syntax never does.
    ///
    /// A pipe counts as a model, since reading its first bytes would consume them.
    pub(super) fn is_fit(&self) -> bool {
        let Content::Path(path) = &self.content else { return matches!(self.content, Content::Fit(_)) };
        let mut prefix = Vec::new();
        path.is_file()
            && File::open(path).and_then(|file| file.take(PREFIX_BYTES).read_to_end(&mut prefix)).is_ok()
            && String::from_utf8_lossy(&prefix).trim_start_matches('\u{feff}').trim_start().starts_with('{')
    }

    pub(super) fn load_fit(&self) -> Result<Arc<Fit>> {
        match &self.content {
            Content::Path(path) => Fit::load(path).map(Arc::new),
            Content::Fit(fit) => Ok(Arc::clone(fit)),
            _ => Err(self.create_error("expected a fitted model")),
        }
    }

    pub(super) fn load_spec(&self) -> Result<Spec> {
        match &self.content {
            Content::Text(text) => Spec::parse(text),
            Content::Path(path) => Spec::from_path(path).map_err(|error| match has_data_extension(path) {
                true => self.create_error("this is not a model; name the model's file before the data's"),
                false => error,
            }),
            _ => Err(self.create_error("expected model syntax")),
        }
    }

    pub(super) fn load_design(&self) -> Result<Design> {
        match &self.content {
            Content::Text(text) => Design::from_toml(text),
            Content::Path(path) => Design::from_path(path),
            _ => Err(self.create_error("expected a design in TOML")),
        }
    }

    /// Returns an error that names this input.
    pub(super) fn create_error(&self, message: impl Into<String>) -> Error {
        Error::argument(&self.name, message)
    }
}

fn has_data_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        DATA_EXTENSIONS.iter().any(|data_extension| extension.eq_ignore_ascii_case(data_extension))
    })
}

impl Inputs {
    pub(super) fn require_model(&self) -> Result<&Input> {
        match &self.models[..] {
            [model] => Ok(model),
            models => Err(Error::argument("model", format!("expected one model, got {}", models.len()))),
        }
    }

    pub(super) fn require_data(&self) -> Result<&Input> {
        self.data.as_ref().ok_or_else(|| Error::argument("data", "this procedure requires data"))
    }
}
