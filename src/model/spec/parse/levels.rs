//! The `level:` sections of a model, or of one of its `group:` sections.

use super::Parser;
use super::tokens::Token;
use crate::base::error::Result;
use crate::model::spec::Spec;

/// The statements of a model or of one group, before any `level:` header and after each.
#[derive(Default)]
pub(super) struct LevelSections<'a> {
    common: Spec,
    levels: [Spec; 2],
    /// The header of each level that has one.
    headers: [Option<&'a Token<'a>>; 2],
    current_level: Option<usize>,
}

impl<'a> LevelSections<'a> {
    pub fn new(common: Spec) -> Self {
        Self { common, ..Self::default() }
    }

    /// The model that the next statement belongs to.
    pub fn current_mut(&mut self) -> &mut Spec {
        self.current_level.map_or(&mut self.common, |index| &mut self.levels[index])
    }

    /// Starts the section of `header`.
    pub fn start_level(&mut self, parser: &Parser<'a>, header: &'a Token<'a>) -> Result<()> {
        let index = match header.text.to_lowercase().as_str() {
            "1" | "within" => 0,
            "2" | "between" => 1,
            _ => {
                let message = "a multilevel model has exactly two levels; write `level: 1` and `level: 2`";
                return Err(parser.error_at(header, message));
            }
        };
        self.headers[index] = Some(header);
        self.current_level = Some(index);
        Ok(())
    }

    /// Merges the levels, if there are any.
    pub fn finish(self, parser: &Parser<'a>) -> Result<Spec> {
        match self.headers {
            [None, None] => Ok(self.common),
            [Some(_), Some(_)] => self.common.append_levels(self.levels),
            [Some(header), None] | [None, Some(header)] => {
                let message = "a multilevel model requires both `level: 1` and `level: 2`; add the other section";
                Err(parser.error_at(header, message))
            }
        }
    }
}
