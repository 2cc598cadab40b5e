//! Renders a report as a self-contained HTML page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{CaptionCounter, Report, ReportBlock, split_code_lines};
use crate::base::text::sanitize_text;
use crate::report::plot::Figure;
use crate::report::table::html::{render_note, render_title};

/// On a narrow screen a figure shrinks to this fraction of its size, and then scrolls.
const MIN_FIGURE_SCALE: f64 = 0.75;
/// The factor by which figures are enlarged, to match the size of the page's text.
const DEFAULT_FIGURE_SCALE: f64 = 1.2;
/// The minimum number of sections for a table of contents.
const MIN_CONTENTS_SECTIONS: usize = 3;

fn render_figure(figure: &Figure, number: usize) -> Markup {
    let caption = figure.caption();
    let width = |scale: f64| (scale * figure.width()).round();
    html! {
        figure.plot {
            (render_title(Some(&format!("Figure {number}")), figure.title()))
            div.scroll tabindex="0" role="group" aria-label=(sanitize_text(figure.title()))
                style={ "--smallest:" (width(MIN_FIGURE_SCALE)) "px;--usual:" (width(DEFAULT_FIGURE_SCALE)) "px" } {
                (PreEscaped(figure.svg()))
            }
            @if !caption.is_empty() { (render_note(&caption)) }
        }
    }
}

fn render_block(block: &ReportBlock, index: usize, counter: &mut CaptionCounter) -> Markup {
    html! {
        @match block {
            ReportBlock::Heading { depth: 0, text } => h2 id={ "section-" (index) } { (sanitize_text(text)) },
            ReportBlock::Heading { depth: 1, text } => h3 { (sanitize_text(text)) },
            ReportBlock::Heading { text, .. } => h4 { (sanitize_text(text)) },
            ReportBlock::Paragraph { text, .. } => p { (sanitize_text(text)) },
            ReportBlock::Warning(text) => p.warning { b { "Warning." } " " (sanitize_text(text)) },
            ReportBlock::Facts(key_value_pairs) => dl {
                @for [name, value] in key_value_pairs { dt { (name.typeset()) } dd { (value.typeset()) } }
            },
            ReportBlock::Code(code) => pre { code { (split_code_lines(code).collect::<Vec<_>>().join("\n")) } },
            ReportBlock::Table(table) => (table.render_html(Some(&format!("Table {}", counter.next_table_number())))),
            ReportBlock::Figure(lazy_figure) => (render_figure(&lazy_figure.0(), counter.next_figure_number())),
        }
        "\n"
    }
}

impl Report {
    /// The report as one page that works offline, on a phone and in print. It has no scripts.
    pub fn to_html(&self) -> String {
        let to_section = |(index, block): (usize, &ReportBlock)| match block {
            ReportBlock::Heading { depth: 0, text } => Some((index, sanitize_text(text))),
            _ => None,
        };
        let sections: Vec<_> = self.blocks.iter().enumerate().filter_map(to_section).collect();
        let mut counter = CaptionCounter::default();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    meta name="generator" content=(concat!("esem ", env!("CARGO_PKG_VERSION")));
                    title { (sanitize_text(&self.title)) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (sanitize_text(&self.title)) }
                    @if sections.len() >= MIN_CONTENTS_SECTIONS {
                        nav aria-label="Contents" {
                            ul { @for (index, text) in &sections { li { a href={ "#section-" (index) } { (text) } } } }
                        }
                    }
                    main {
                        @for (index, block) in self.blocks.iter().enumerate() {
                            (render_block(block, index, &mut counter))
                        }
                    }
                }
            }
        };
        page.into_string() + "\n"
    }
}
