//! Renders a table as aligned plain text.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::text::{PAGE_WIDTH, pad_right, write_hanging};
use super::{Cell, Table, TableRow};
use crate::base::text::sanitize_text;

/// The number of spaces between columns.
pub(super) const COLUMN_SPACING: usize = 2;
const BOLD_MARKER: &str = "*";
const SECTION_INDENT: &str = "  ";

/// One column's heading and entries, all of the same width.
struct AlignedColumn {
    heading: String,
    entries: Vec<String>,
    width: usize,
}

/// Formats `cell`, and splits the text at the decimal point on which its column is aligned.
fn split_at_point(cell: &Cell) -> (String, String) {
    let mut text = cell.to_string();
    let point = if cell.is_numeric() {
        let first_number = text.find(['(', ',']).unwrap_or(text.len());
        text[..first_number].find(['.', '%']).unwrap_or(text[..first_number].trim_end().len())
    } else {
        text.len()
    };
    let fraction = text.split_off(point) + if cell.bold { BOLD_MARKER } else { "" };
    (text, fraction)
}

fn pad_left(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width())) + text
}

impl Table {
    fn align_column(&self, column: usize) -> AlignedColumn {
        let is_numeric = self.is_numeric(column);
        let parts: Vec<_> = self.column(column).map(|cell| (cell.is_numeric(), split_at_point(cell))).collect();
        let numbers = || parts.iter().filter(|(is_numeric, _)| *is_numeric).map(|(_, parts)| parts);
        let fraction_width = numbers().map(|(_, fraction)| fraction.width()).max().unwrap_or(0);
        let indent = if column == 0 && self.has_sections() { SECTION_INDENT } else { "" };
        let entries: Vec<String> = parts
            .iter()
            .map(|(is_numeric, (integer_part, fraction))| {
                format!("{indent}{integer_part}{}", pad_right(fraction, if *is_numeric { fraction_width } else { 0 }))
            })
            .collect();
        let heading = sanitize_text(self.heading(column));
        // A group heading that is wider than its columns widens them equally.
        let min_group_width = self.find_group(column).map_or(0, |(heading, columns)| {
            (sanitize_text(heading).width() + COLUMN_SPACING).div_ceil(columns.len()).saturating_sub(COLUMN_SPACING)
        });
        let width = entries.iter().map(|entry| entry.width()).fold(heading.width().max(min_group_width), usize::max);
        let align = if is_numeric { pad_left } else { pad_right };
        AlignedColumn {
            heading: align(&heading, width),
            entries: entries.iter().map(|e| align(e, width)).collect(),
            width,
        }
    }

    /// The width of each column, in characters.
    #[cfg(feature = "report")]
    pub(super) fn compute_column_widths(&self) -> Vec<usize> {
        (0..self.column_count()).map(|column| self.align_column(column).width).collect()
    }

    fn write_panel(&self, out: &mut fmt::Formatter<'_>, columns: &[AlignedColumn], panel: &[usize]) -> fmt::Result {
        let width = |run: &[usize]| {
            run.iter().map(|&column| columns[column].width + COLUMN_SPACING).sum::<usize>() - COLUMN_SPACING
        };
        let mut write_line =
            |parts: Vec<String>| writeln!(out, "{}", parts.join(&" ".repeat(COLUMN_SPACING)).trim_end());
        let rule = || vec!["-".repeat(width(panel))];
        write_line(rule())?;
        if self.split_by_group(panel).any(|(heading, _)| heading.is_some()) {
            let centred = |(heading, run): (Option<&str>, _)| {
                let heading = sanitize_text(heading.unwrap_or(""));
                pad_right(&pad_left(&heading, (width(run) + heading.width()) / 2), width(run))
            };
            write_line(self.split_by_group(panel).map(centred).collect())?;
            write_line(
                self.split_by_group(panel)
                    .map(|(heading, run)| heading.map_or(" ", |_| "-").repeat(width(run)))
                    .collect(),
            )?;
        }
        if self.header.iter().any(|heading| !heading.is_empty()) {
            write_line(panel.iter().map(|&column| columns[column].heading.clone()).collect())?;
            write_line(rule())?;
        }
        let mut index = 0;
        for row in &self.rows {
            match row {
                TableRow::Section(heading) => write_line(vec![sanitize_text(heading)])?,
                TableRow::Cells(cells) if Self::is_row_outside_panel(cells, panel) => index += 1,
                TableRow::Cells(_) => {
                    write_line(panel.iter().map(|&column| columns[column].entries[index].clone()).collect())?;
                    index += 1;
                }
            }
        }
        write_line(rule())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.title.is_empty() {
            write_hanging(out, "", &self.title)?;
        }
        let columns: Vec<AlignedColumn> = (0..self.column_count()).map(|column| self.align_column(column)).collect();
        let widths: Vec<usize> = columns.iter().map(|column| column.width).collect();
        for (index, panel) in self.split_into_panels(&widths, PAGE_WIDTH).iter().enumerate() {
            if index > 0 {
                writeln!(out, "(continued)")?;
            }
            self.write_panel(out, &columns, panel)?;
        }
        self.format_note(BOLD_MARKER).map_or(Ok(()), |note| write_hanging(out, "", &format!("Note. {note}")))
    }
}
