//! Renders a table as Markdown, in the pipe syntax that GitHub and pandoc share.

use unicode_width::UnicodeWidthStr;

use super::text::pad_right;
use super::{Cell, Table, TableRow, is_statistical_symbol};
use crate::base::text::sanitize_text;

/// Escapes the Markdown syntax in `text`, including syntax that applies only at the start of a line.
pub(crate) fn escape(text: &str) -> String {
    let text = sanitize_text(text);
    let text = text.trim();
    let after_digits = text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let before = &text[..offset];
        let after = &text[offset + character.len_utf8()..];
        let ends_word = after.is_empty() || after.starts_with(' ');
        let is_special = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' | '^' | '@' | '{' => true,
            '-' | '+' | '=' => offset == 0,
            ':' => offset == 0 || after.starts_with("//"),
            '.' | ')' => (offset > 0 && offset == after_digits && ends_word) || before.ends_with("www"),
            _ => false,
        };
        if is_special {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Escapes `text` and encloses it in `delimiter`, unless it is empty.
pub(crate) fn emphasise(text: &str, delimiter: &str) -> String {
    let text = escape(text);
    if text.is_empty() { text } else { format!("{delimiter}{text}{delimiter}") }
}

fn render_cell(cell: &Cell) -> String {
    let text = if cell.is_numeric() { cell.typeset() } else { escape(&cell.typeset()) };
    if cell.bold && !text.is_empty() { format!("**{text}**") } else { text }
}

impl Table {
    /// The table as Markdown. A spanning heading is repeated in each of its columns.
    pub fn to_markdown(&self) -> String {
        let columns = 0..self.column_count().max(1);
        let heading = |column| {
            let heading = self.format_full_heading(column);
            emphasise(&heading, if is_statistical_symbol(&heading) { "*" } else { "" })
        };
        let mut grid: Vec<Vec<String>> = vec![columns.clone().map(heading).collect()];
        grid.extend(self.rows.iter().map(|row| match row {
            TableRow::Section(heading) => {
                columns.clone().map(|column| emphasise(if column == 0 { heading } else { "" }, "*")).collect()
            }
            TableRow::Cells(cells) => {
                columns.clone().map(|column| render_cell(Cell::get_or_empty(cells, column))).collect()
            }
        }));
        let widths: Vec<usize> =
            columns.clone().map(|column| grid.iter().map(|row| row[column].width()).fold(3, usize::max)).collect();
        let rule = |column: usize| {
            let dashes = "-".repeat(widths[column] - 1);
            if self.is_numeric(column) { dashes + ":" } else { format!(":{dashes}") }
        };
        grid.insert(1, columns.map(rule).collect());

        let mut out = emphasise(&self.title, "*");
        if !out.is_empty() {
            out += "\n\n";
        }
        for row in &grid {
            let entries: Vec<String> = row.iter().zip(&widths).map(|(entry, &width)| pad_right(entry, width)).collect();
            out += &format!("| {} |\n", entries.join(" | "));
        }
        if let Some(note) = self.format_note("Bold") {
            out += &format!("\n*Note.* {}\n", escape(&note));
        }
        out
    }
}
