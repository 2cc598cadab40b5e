//! Tables of typed cells, which render as plain text, Markdown, LaTeX, HTML or CSV.

mod cell;
#[cfg(feature = "csv")]
mod delimited;
#[cfg(feature = "report")]
pub(crate) mod html;
#[cfg(feature = "report")]
pub(crate) mod latex;
#[cfg(feature = "report")]
pub(crate) mod markdown;
mod plain;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::ops::Range;

pub use cell::Cell;
#[cfg(feature = "interface")]
pub(crate) use cell::CellValue;
pub(crate) use cell::format_pvalue_relation;
#[cfg(feature = "csv")]
pub(crate) use delimited::escape_formula;

/// The width in characters above which a text column wraps in HTML and LaTeX.
#[cfg(feature = "report")]
const MAX_TEXT_COLUMN_WIDTH: usize = 36;
/// The number of rows that fit on a printed page.
#[cfg(feature = "report")]
const ROWS_PER_PAGE: usize = 36;

/// An array of [`Cell`]s from values of mixed types.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { [$($crate::report::table::Cell::from($value)),*] };
}
pub(crate) use cells;

/// A titled table in the style of the APA manual. `Display` gives aligned plain text.
///
/// The first column names the rows. A row shorter than the others is filled with empty cells.
///
/// ```
/// use esem::report::{Cell, Table};
///
/// let table = Table::new("Tests of fit", ["Model", "χ²", "df", "p"])
///     .row([Cell::text("One factor"), Cell::fixed(312.264, 2), Cell::count(27), Cell::p(1e-49)])
///     .row([Cell::text("Saturated"), Cell::fixed(0.0, 2), Cell::count(0), Cell::p(None)]);
/// assert!(table.to_string().contains("One factor  312.26  27  < .001"));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Table {
    title: String,
    header: Vec<String>,
    /// The spanning headings, each with its range of columns.
    groups: Vec<(String, Range<usize>)>,
    rows: Vec<TableRow>,
    notes: Vec<String>,
    bold_meaning: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
enum TableRow {
    Section(String),
    Cells(Vec<Cell>),
}

impl Table {
    /// A table with these first columns and no rows.
    pub fn new(title: impl Into<String>, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let table = Self {
            title: title.into(),
            header: Vec::new(),
            groups: Vec::new(),
            rows: Vec::new(),
            notes: Vec::new(),
            bold_meaning: None,
        };
        table.columns(columns)
    }

    /// Adds columns on the right.
    pub fn columns(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.header.extend(columns.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    /// Adds columns on the right, under a heading that spans them.
    pub fn group(mut self, heading: impl Into<String>, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let start = self.header.len();
        self = self.columns(columns);
        self.groups.push((heading.into(), start..self.header.len()));
        self
    }

    /// Adds a row.
    pub fn row(mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) -> Self {
        self.rows.push(TableRow::Cells(cells.into_iter().map(Into::into).collect()));
        self
    }

    /// Adds a row of a name and then `cells`, as for one row of a matrix.
    pub(crate) fn named_row(self, name: impl Into<Cell>, cells: impl IntoIterator<Item = impl Into<Cell>>) -> Self {
        self.row(std::iter::once(name.into()).chain(cells.into_iter().map(Into::into)))
    }

    /// Adds several rows.
    pub fn rows(self, rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Cell>>>) -> Self {
        rows.into_iter().fold(self, Self::row)
    }

    /// Adds a heading over the rows that follow.
    pub fn section(mut self, heading: impl Into<String>) -> Self {
        self.rows.push(TableRow::Section(heading.into()));
        self
    }

    /// Adds a sentence to the note below the table.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Explains bold cells in the note: "Bold marks main loadings.", or in plain text "* marks main loadings."
    pub(crate) fn bold_meaning(mut self, meaning: impl Into<String>) -> Self {
        self.bold_meaning = Some(meaning.into());
        self
    }

    /// The title.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Whether the table has no rows of cells.
    pub(crate) fn is_empty(&self) -> bool {
        self.cell_rows().next().is_none()
    }

    fn cell_rows(&self) -> impl Iterator<Item = &[Cell]> {
        self.rows.iter().filter_map(|row| match row {
            TableRow::Cells(cells) => Some(cells.as_slice()),
            TableRow::Section(_) => None,
        })
    }

    fn has_sections(&self) -> bool {
        self.rows.iter().any(|row| matches!(row, TableRow::Section(_)))
    }

    fn column_count(&self) -> usize {
        self.cell_rows().map(<[Cell]>::len).fold(self.header.len(), usize::max)
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.cell_rows().map(move |cells| Cell::get_or_empty(cells, column))
    }

    /// Iterates over the heading and the cells of each column.
    #[cfg(feature = "interface")]
    pub(crate) fn iter_columns(&self) -> impl Iterator<Item = (String, impl Iterator<Item = &Cell>)> {
        (0..self.column_count()).map(|column| (self.format_full_heading(column), self.column(column)))
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.column(column).any(Cell::is_numeric)
    }

    fn heading(&self, column: usize) -> &str {
        self.header.get(column).map_or("", String::as_str)
    }

    fn find_group(&self, column: usize) -> Option<&(String, Range<usize>)> {
        self.groups.iter().find(|(_, columns)| columns.contains(&column))
    }

    /// A column's heading with its group's, for formats that have one header row.
    #[cfg(feature = "csv")]
    fn format_full_heading(&self, column: usize) -> String {
        match self.find_group(column) {
            Some((group, _)) => format!("{group}: {}", self.heading(column)),
            None => self.heading(column).to_owned(),
        }
    }

    /// Splits `columns` into runs that share a group, with the group's heading. An ungrouped column is a separate run.
    fn split_by_group<'a>(&'a self, columns: &'a [usize]) -> impl Iterator<Item = (Option<&'a str>, &'a [usize])> {
        columns
            .chunk_by(|&left, &right| self.find_group(left).is_some_and(|(_, group)| group.contains(&right)))
            .map(|run| (self.find_group(run[0]).map(|(heading, _)| heading.as_str()), run))
    }

    /// Distributes the columns among panels no wider than `max_width`. Each panel starts with the first column, and a
    /// group is split only if it exceeds a panel by itself.
    fn split_into_panels(&self, widths: &[usize], max_width: usize) -> Vec<Vec<usize>> {
        let Some(&first_width) = widths.first() else { return Vec::new() };
        let available_width = max_width.saturating_sub(first_width).max(max_width / 2);
        let others: Vec<usize> = (1..widths.len()).collect();
        let mut panels = Vec::new();
        let mut panel = vec![0];
        let mut used_width = 0;
        for (_, run) in self.split_by_group(&others) {
            let width =
                |columns: &[usize]| columns.iter().map(|&column| widths[column] + plain::COLUMN_SPACING).sum::<usize>();
            for chunk in run.chunks(if width(run) <= available_width { run.len() } else { 1 }) {
                if used_width > 0 && used_width + width(chunk) > available_width {
                    panels.push(std::mem::replace(&mut panel, vec![0]));
                    used_width = 0;
                }
                panel.extend(chunk);
                used_width += width(chunk);
            }
        }
        panels.push(panel);
        panels
    }

    /// Whether the panel of `columns` omits this row because its entries are all in other panels, as are those of the
    /// first rows of a lower triangle.
    fn is_row_outside_panel(cells: &[Cell], columns: &[usize]) -> bool {
        let is_filled = |column: usize| column > 0 && !Cell::get_or_empty(cells, column).is_blank();
        !columns.iter().copied().any(is_filled) && (0..cells.len()).any(is_filled)
    }

    /// The panels for a printed page that is `line_width` characters wide, and whose text columns wrap.
    #[cfg(feature = "report")]
    fn split_into_page_panels(&self, line_width: usize) -> Vec<Vec<usize>> {
        let limit_width = |(column, width): (usize, usize)| {
            if self.is_numeric(column) { width } else { width.min(MAX_TEXT_COLUMN_WIDTH) }
        };
        self.split_into_panels(
            &self.compute_column_widths().into_iter().enumerate().map(limit_width).collect::<Vec<_>>(),
            line_width,
        )
    }

    /// Joins all sentences of the note. `bold_marker` is the format's name for bold cells.
    fn format_note(&self, bold_marker: &str) -> Option<String> {
        let legend = self.bold_meaning.iter().map(|meaning| format!("{bold_marker} marks {meaning}."));
        let sentences: Vec<String> = self.notes.iter().cloned().chain(legend).collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}

/// Whether APA style sets this heading in italics, as a statistical symbol.
#[cfg(feature = "report")]
fn is_statistical_symbol(heading: &str) -> bool {
    matches!(heading, "p" | "df" | "N" | "n" | "M" | "SD" | "SE" | "z" | "t" | "r" | "R²" | "h²")
}
