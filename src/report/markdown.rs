//! Renders a report as Markdown.

use super::export::build_figure_file_name;
use super::{CaptionCounter, Report, ReportBlock, split_code_lines};
use crate::report::table::markdown::{emphasise, escape};

/// Encloses `code` in fences that are longer than any run of backticks in it.
fn render_code(code: &str) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", split_code_lines(code).collect::<Vec<_>>().join("\n"))
}

impl Report {
    /// The report as Markdown, without the figures. [`Report::export`] writes one that links to them.
    pub fn to_markdown(&self) -> String {
        self.render_markdown(&[])
    }

    /// Renders with links to `figures`, which are either all of the report's figures or empty.
    pub(super) fn render_markdown(&self, figures: &[crate::report::plot::Figure]) -> String {
        let mut counter = CaptionCounter::default();
        let blocks = self.blocks.iter().filter_map(|block| {
            Some(match block {
                ReportBlock::Heading { depth, text } => format!("{} {}", "#".repeat((depth + 2).min(6)), escape(text)),
                ReportBlock::Paragraph { text, .. } => escape(text),
                ReportBlock::Warning(text) => format!("> **Warning.** {}", escape(text)),
                ReportBlock::Facts(key_value_pairs) => key_value_pairs
                    .iter()
                    .map(|[name, value]| {
                        format!("- {}: {}\n", emphasise(&name.typeset(), "**"), escape(&value.typeset()))
                    })
                    .collect(),
                ReportBlock::Code(code) => render_code(code),
                ReportBlock::Table(table) => {
                    format!("**Table {}**\n\n{}", counter.next_table_number(), table.to_markdown())
                }
                ReportBlock::Figure(_) => {
                    let number = counter.next_figure_number();
                    let figure = figures.get(number - 1)?;
                    let title = emphasise(figure.title(), "*");
                    let caption = escape(&figure.caption());
                    let note = if caption.is_empty() { caption } else { format!("*Note.* {caption}") };
                    format!(
                        "**Figure {number}**\n\n{title}\n\n![{title}]({})\n\n{note}",
                        build_figure_file_name(number, figure)
                    )
                }
            })
        });
        let title = (!self.title.is_empty()).then(|| format!("# {}", escape(&self.title)));
        title.into_iter().chain(blocks).map(|part| format!("{}\n", part.trim_end())).collect::<Vec<_>>().join("\n")
    }
}
