//! Reports: documents of text, tables and figures that render as plain text, Markdown, HTML or LaTeX.
//!
//! Every result has a `report()`. Print the [`Report`], join it to others, add to it, or write it to files.
//!
//! ```
//! use esem::report::{Cell, Report, Table};
//! use esem::{Analysis, Data, Spec};
//!
//! let fit = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
//! let sizes = Table::new("Samples", ["Study", "N"]).row([Cell::text("Pilot"), Cell::count(fit.n())]);
//! let report = Report::new("Ability").paragraph("Nine tests were given.").table(sizes).append(fit.report());
//! assert!(report.to_string().contains("Pilot  301"));
//! # Ok::<(), esem::Error>(())
//! ```

#[cfg(feature = "report")]
mod export;
#[cfg(feature = "report")]
mod html;
#[cfg(feature = "report")]
mod latex;
#[cfg(feature = "report")]
mod markdown;
mod plain;
#[cfg(feature = "report")]
pub(crate) mod plot;
pub(crate) mod table;
#[cfg(test)]
mod tests;

#[cfg(any(feature = "study", feature = "report"))]
pub use crate::base::atomic_file::write_atomically;
#[cfg(feature = "report")]
pub use crate::report::plot::Figure;
pub use crate::report::table::{Cell, Table};

/// A titled sequence of headings, paragraphs, tables and figures. `Display` gives plain text, without the figures.
///
/// All text is taken literally: nothing in it is read as markup.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Report {
    title: String,
    blocks: Vec<ReportBlock>,
}

/// One element of a report.
#[derive(Debug, Clone)]
enum ReportBlock {
    /// Sections have depth 0.
    Heading {
        depth: usize,
        text: String,
    },
    Paragraph {
        name: Option<String>,
        text: String,
    },
    Warning(String),
    /// A list of labels, each with its value.
    Facts(Vec<[Cell; 2]>),
    Code(String),
    Table(Table),
    #[cfg(feature = "report")]
    Figure(LazyFigure),
}

/// A figure that is drawn only when a renderer needs it.
#[cfg(feature = "report")]
#[derive(Clone)]
struct LazyFigure(std::sync::Arc<dyn Fn() -> Figure + Send + Sync>);

#[cfg(feature = "report")]
impl std::fmt::Debug for LazyFigure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Drawing").finish_non_exhaustive()
    }
}

/// Numbers tables and figures in two separate sequences.
#[cfg(feature = "report")]
#[derive(Default)]
struct CaptionCounter {
    table_count: usize,
    figure_count: usize,
}

#[cfg(feature = "report")]
impl CaptionCounter {
    fn next_table_number(&mut self) -> usize {
        self.table_count += 1;
        self.table_count
    }

    fn next_figure_number(&mut self) -> usize {
        self.figure_count += 1;
        self.figure_count
    }
}

impl Report {
    /// An empty report.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    fn with_block(mut self, block: ReportBlock) -> Self {
        self.blocks.push(block);
        self
    }

    /// Starts a section.
    pub fn section(self, heading: impl Into<String>) -> Self {
        self.with_block(ReportBlock::Heading { depth: 0, text: heading.into() })
    }

    /// Adds a paragraph.
    pub fn paragraph(self, text: impl Into<String>) -> Self {
        self.with_block(ReportBlock::Paragraph { name: None, text: text.into() })
    }

    /// Adds a paragraph that is also exported to a text file named after `name`, such as "methods".
    pub(crate) fn named_paragraph(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.with_block(ReportBlock::Paragraph { name: Some(name.into()), text: text.into() })
    }

    /// Adds a paragraph that is highlighted as a warning.
    pub(crate) fn warning(self, text: impl ToString) -> Self {
        self.with_block(ReportBlock::Warning(text.to_string()))
    }

    /// Adds a warning for each of `warnings`.
    pub fn warnings(self, warnings: impl IntoIterator<Item = impl ToString>) -> Self {
        warnings.into_iter().fold(self, Self::warning)
    }

    /// Replaces the text of each warning by the result of `rewrite`.
    pub fn map_warnings(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        for block in &mut self.blocks {
            if let ReportBlock::Warning(text) = block {
                *text = rewrite(text);
            }
        }
        self
    }

    /// Adds a list of names and their values, unless it is empty.
    pub fn facts(self, facts: impl IntoIterator<Item = [impl Into<Cell>; 2]>) -> Self {
        let facts: Vec<_> = facts.into_iter().map(|fact| fact.map(Into::into)).collect();
        if facts.is_empty() { self } else { self.with_block(ReportBlock::Facts(facts)) }
    }

    /// Names the reference group, if the analysis has several groups.
    pub(crate) fn reference_group(self, label: Option<&str>) -> Self {
        self.facts(label.map(|label| ["Reference group", label]))
    }

    /// Adds preformatted text, such as model syntax.
    pub(crate) fn code(self, code: impl Into<String>) -> Self {
        self.with_block(ReportBlock::Code(code.into()))
    }

    /// Adds a table.
    pub fn table(self, table: Table) -> Self {
        self.with_block(ReportBlock::Table(table))
    }

    /// Adds each of `tables`, which may be an `Option`.
    pub(crate) fn tables(self, tables: impl IntoIterator<Item = Table>) -> Self {
        tables.into_iter().fold(self, Self::table)
    }

    /// Adds a figure. `draw` is called only for a format that shows figures.
    #[cfg(feature = "report")]
    pub(crate) fn figure(self, draw: impl Fn() -> Figure + Send + Sync + 'static) -> Self {
        self.with_block(ReportBlock::Figure(LazyFigure(std::sync::Arc::new(draw))))
    }

    /// Adds another report as a section under its title, or without a heading if its title is empty.
    pub fn append(mut self, mut other: Self) -> Self {
        if !other.title.is_empty() {
            self = self.section(other.title);
            for block in &mut other.blocks {
                if let ReportBlock::Heading { depth, .. } = block {
                    *depth += 1;
                }
            }
        }
        self.blocks.append(&mut other.blocks);
        self
    }

    /// Splits into the blocks before the first heading, and an untitled report of the rest.
    pub(crate) fn split_at_first_heading(mut self) -> (Self, Self) {
        let first = self.blocks.iter().position(|block| matches!(block, ReportBlock::Heading { .. }));
        let blocks = self.blocks.split_off(first.unwrap_or(self.blocks.len()));
        (self, Self { title: String::new(), blocks })
    }

    /// Replaces the title. An empty one lets [`Report::append`] add the contents without a heading.
    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Iterates over the figures, each of which is drawn when it is reached.
    #[cfg(feature = "report")]
    pub fn figures(&self) -> impl Iterator<Item = Figure> {
        self.blocks.iter().filter_map(|block| match block {
            ReportBlock::Figure(lazy_figure) => Some(lazy_figure.0()),
            _ => None,
        })
    }

    /// The title.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Returns the paragraph called `name`, such as the `"methods"` or `"results"` of a write-up.
    pub fn paragraph_named(&self, name: &str) -> Option<&str> {
        self.blocks.iter().find_map(|block| match block {
            ReportBlock::Paragraph { name: Some(paragraph_name), text } if paragraph_name == name => {
                Some(text.as_str())
            }
            _ => None,
        })
    }
}

/// Splits a code block into sanitised lines.
fn split_code_lines(code: &str) -> impl Iterator<Item = String> {
    code.trim_matches(['\n', '\r']).lines().map(crate::base::text::sanitize_text)
}
