//! Errors as R conditions, and option names in R's syntax.

use esem::Error;
use esem::interface::{format_error, respell_options};
use savvy::{ListSexp, OwnedListSexp, Sexp};
use serde_json::Value as Json;

/// An error of the library, or one of R's API.
pub enum Failure {
    Library(Error),
    R(savvy::Error),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<savvy::Error> for Failure {
    fn from(error: savvy::Error) -> Self {
        Self::R(error)
    }
}

/// The identifier of each option that the user specified, with the name that the user typed.
#[derive(Clone, Default)]
pub struct OptionSpellings(Vec<(String, String)>);

impl OptionSpellings {
    pub fn from_list(typed_names: &ListSexp) -> savvy::Result<Self> {
        let convert =
            |(identifier, name): (&str, Sexp)| Ok((identifier.to_owned(), <&str>::try_from(name)?.to_owned()));
        typed_names.iter().map(convert).collect::<savvy::Result<_>>().map(Self)
    }

    /// Returns `message` with each reference to an option written as an R argument.
    pub fn respell(&self, message: &str) -> String {
        respell_options(message, &|identifier, value| self.format_argument(identifier, value))
    }

    /// Returns the value of `body`, or its library error as a condition for R to signal.
    pub fn catch_error(&self, body: impl FnOnce() -> Result<Sexp>) -> savvy::Result<Sexp> {
        match body() {
            Ok(value) => Ok(value),
            Err(Failure::R(error)) => Err(error),
            Err(Failure::Library(error)) => self.create_condition(error),
        }
    }

    fn find_typed_name(&self, identifier: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == identifier).map(|(_, name)| name.as_str())
    }

    /// Returns `None` if `identifier` is not an option, as for the name of a column or file.
    fn format_argument(&self, identifier: &str, value: Option<&Json>) -> Option<String> {
        let is_option = identifier.chars().all(|symbol| symbol.is_ascii_alphanumeric() || symbol == '_');
        let name = self.find_typed_name(identifier).or(is_option.then_some(identifier))?;
        Some(value.map_or_else(|| format!("`{name}`"), |value| format!("`{name} = {}`", format_literal(value))))
    }

    fn create_condition(&self, mut error: Error) -> savvy::Result<Sexp> {
        let message = if let Error::NotFound { kind: "option", name, .. } = &mut error {
            *name = self.find_typed_name(name).unwrap_or(name).to_owned();
            error.to_string()
        } else {
            format_error(&error, &|identifier, value| self.format_argument(identifier, value))
        };
        let subclass = match error {
            Error::Syntax(_) | Error::Model(_) | Error::Rotation(_) => Some("esem_model_error"),
            Error::Read(_) | Error::Sample(_) => Some("esem_data_error"),
            Error::Argument { .. } | Error::NotFound { .. } => Some("esem_argument_error"),
            Error::NotConverged { .. } => Some("esem_convergence_error"),
            Error::Io { .. } => Some("esem_file_error"),
            _ => None,
        };
        let mut condition = OwnedListSexp::new(2, true)?;
        condition.set_name_and_value(0, "message", Sexp::try_from(message)?)?;
        condition.set_name(1, "call")?;
        condition.set_class(subclass.into_iter().chain(["esem_error", "error", "condition"]).collect::<Vec<_>>())?;
        Ok(condition.into())
    }
}

fn format_literal(value: &Json) -> String {
    match value {
        Json::Bool(flag) => flag.to_string().to_uppercase(),
        Json::Array(items) if let [item] = &items[..] => format_literal(item),
        Json::Array(items) => format!("c({})", items.iter().map(format_literal).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}
