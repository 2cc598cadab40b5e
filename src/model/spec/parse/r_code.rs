//! Recognition of an R script that was supplied in place of a model.
//!
//! The model is not extracted from it, because the arguments of its `cfa()` or `sem()` call would be ignored.

use crate::base::error::{Error, SyntaxError};
use crate::model::spec::characters::{continues_name, split_lines};

const R_FUNCTIONS: [&str; 12] = [
    "library",
    "require",
    "setwd",
    "rm",
    "install.packages",
    "cfa",
    "sem",
    "growth",
    "lavaan",
    "efa",
    "summary",
    "data",
];

/// Returns an error that names the R code if `text` has a line of it at or before the location of `error`;
/// otherwise returns `error`.
pub(super) fn attribute_error(text: &str, error: Error) -> Error {
    let Error::Syntax(syntax_error) = &error else { return error };
    let error_line = syntax_error.line().unwrap_or(0);
    let Some((line, code)) = (1..=error_line).zip(split_lines(text)).find(|(_, code)| is_r_statement(code)) else {
        return error;
    };
    let message = "this is R code, not model syntax; keep only the model, which is the text between the quotes, and \
                   pass the arguments of the lavaan call as options";
    SyntaxError::at(message, line, code, 0..code.len()).into()
}

/// Whether `line` calls a function that is common in lavaan scripts, or assigns the result of any call.
fn is_r_statement(line: &str) -> bool {
    fn split_name(text: &str) -> (&str, &str) {
        let text = text.trim_start();
        let (name, rest) = text.split_at(text.find(|character| !continues_name(character)).unwrap_or(text.len()));
        (name, rest.trim_start())
    }
    let (name, rest) = split_name(line);
    let is_block_modifier = name == "efa" && rest.contains(['*', '~']);
    if rest.starts_with("::") || (rest.starts_with('(') && R_FUNCTIONS.contains(&name) && !is_block_modifier) {
        return true;
    }
    let assigned = rest.strip_prefix("<-").or_else(|| rest.strip_prefix('='));
    assigned.map(split_name).is_some_and(|(function, rest)| {
        function.starts_with(char::is_alphabetic)
            && !super::arithmetic::is_function_name(function)
            && (rest.starts_with('(') || rest.starts_with("::"))
    })
}
