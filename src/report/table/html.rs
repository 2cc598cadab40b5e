//! Renders a table as HTML.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::cell::CellValue;
use super::{Cell, MAX_TEXT_COLUMN_WIDTH, ROWS_PER_PAGE, Table, TableRow, is_statistical_symbol};
use crate::base::text::sanitize_text;

/// The number of characters that fit across a printed page.
const LINE_WIDTH: usize = 112;

/// The presentation of one column.
struct ColumnStyle {
    index: usize,
    class: Option<&'static str>,
    /// A formatted standard error. An estimate that has none is padded by the width of this text.
    error_padding: Option<String>,
}

/// Renders the number and title that APA style puts above a table or figure.
pub(crate) fn render_title(label: Option<&str>, title: &str) -> Markup {
    html! {
        figcaption {
            @if let Some(label) = label { b { (label) } " " }
            i { (sanitize_text(title)) }
        }
    }
}

/// Renders the note that APA style puts below a table or figure.
pub(crate) fn render_note(note: &str) -> Markup {
    html! { p.note { i { "Note." } " " (sanitize_text(note)) } }
}

fn render_cell(cell: &Cell, column: &ColumnStyle) -> Markup {
    let padding = if matches!(cell.value, CellValue::Estimate(_, None)) { column.error_padding.as_ref() } else { None };
    html! {
        @if cell.bold { b { (cell.typeset()) } } @else { (cell.typeset()) }
        @if let Some(standard_error) = padding { span.room data-text=(standard_error) {} }
    }
}

impl Table {
    /// The table as an HTML `figure` element, without styles.
    pub fn to_html(&self) -> String {
        self.render_html(None).into_string()
    }

    /// Renders the table under a label such as "Table 2".
    ///
    /// A wide table also gets hidden panels, which the style sheet shows instead when the page is printed.
    pub(crate) fn render_html(&self, label: Option<&str>) -> Markup {
        let panels = self.split_into_page_panels(LINE_WIDTH);
        let is_wide = panels.len() > 1;
        html! {
            figure.short[panels.len() * self.rows.len() < ROWS_PER_PAGE] {
                (render_title(label, &self.title))
                div.scroll.whole[is_wide] tabindex="0" role="group" aria-label=(sanitize_text(&self.title)) {
                    (self.render_html_table(&(0..self.column_count()).collect::<Vec<_>>()))
                }
                @if is_wide { div.panels hidden { @for panel in &panels { (self.render_html_table(panel)) } } }
                @if let Some(text) = self.format_note("Bold") { (render_note(&text)) }
            }
        }
    }

    fn select_column_style(&self, index: usize) -> ColumnStyle {
        let class = if self.is_numeric(index) {
            Some("number")
        } else {
            self.column(index).any(|cell| cell.typeset().width() > MAX_TEXT_COLUMN_WIDTH).then_some("prose")
        };
        let cell_with_standard_error =
            self.column(index).find(|cell| matches!(cell.value, CellValue::Estimate(Some(_), Some(_))));
        let standard_error = cell_with_standard_error
            .and_then(|cell| cell.typeset().split_once(" (").map(|(_, standard_error)| format!(" ({standard_error}")));
        ColumnStyle { index, class, error_padding: standard_error }
    }

    fn render_html_table(&self, columns: &[usize]) -> Markup {
        let styles: Vec<ColumnStyle> = columns.iter().map(|&index| self.select_column_style(index)).collect();
        let is_in_panel =
            |row: &&TableRow| !matches!(row, TableRow::Cells(cells) if Self::is_row_outside_panel(cells, columns));
        html! {
            table.sections[self.has_sections()] {
                @if self.header.iter().any(|heading| !heading.is_empty()) { (self.render_html_head(columns, &styles)) }
                @for rows in self.rows.chunk_by(|_, next| matches!(next, TableRow::Cells(_))) {
                    tbody { @for row in rows.iter().filter(is_in_panel) { (render_body_row(row, &styles)) } }
                }
            }
        }
    }

    fn render_html_head(&self, columns: &[usize], styles: &[ColumnStyle]) -> Markup {
        html! {
            thead {
                @if !self.groups.is_empty() {
                    tr {
                        @for (heading, run) in self.split_by_group(columns) {
                            @if let Some(heading) = heading {
                                th.span scope="colgroup" colspan=(run.len()) { span { (sanitize_text(heading)) } }
                            } @else { td {} }
                        }
                    }
                }
                tr {
                    @for column in styles {
                        @let heading = sanitize_text(self.heading(column.index));
                        th class=[column.class] scope="col" {
                            @if is_statistical_symbol(&heading) { i { (heading) } } @else { (heading) }
                        }
                    }
                }
            }
        }
    }
}

fn render_body_row(row: &TableRow, columns: &[ColumnStyle]) -> Markup {
    html! {
        tr {
            @match row {
                TableRow::Section(heading) => {
                    th.section scope="rowgroup" colspan=(columns.len().max(1)) { (sanitize_text(heading)) }
                },
                TableRow::Cells(cells) => @for column in columns {
                    @let entry = render_cell(Cell::get_or_empty(cells, column.index), column);
                    @if column.index == 0 { th class=[column.class] scope="row" { (entry) } }
                    @else { td class=[column.class] { (entry) } }
                },
            }
        }
    }
}
