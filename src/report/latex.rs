//! Renders a report as a LaTeX document.

use super::{Report, ReportBlock, split_code_lines};
use crate::report::table::latex::{escape, escape_code};

const PREAMBLE: &str = r"\documentclass{article}
\usepackage{iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\else
  % For another alphabet, load fontspec and name fonts that have it in \setmainfont and \setmonofont.
  \tracinglostchars=3 % A missing character is an error, and not a gap.
\fi
\usepackage[margin=25mm]{geometry}
\usepackage{booktabs,longtable,parskip}
\usepackage[labelfont=bf,textfont=it,labelsep=newline,singlelinecheck=false,position=top]{caption}
% A table can leave its heading behind, so none starts near the foot of a page.
\newcommand{\needroom}{\par\ifdim\dimexpr\pagegoal-\pagetotal<0.3\textheight\newpage\fi}
\begin{document}
";

/// Renders `code` as escaped text, because the code could close a verbatim environment.
fn render_code(code: &str) -> String {
    let lines: String = split_code_lines(code).map(|line| format!("\\mbox{{}}{}\\par\n", escape_code(&line))).collect();
    format!("\\begin{{quote}}\\ttfamily\\small\\raggedright\\setlength{{\\parskip}}{{0pt}}\n{lines}\\end{{quote}}")
}

/// Returns `None` for a figure.
fn render_block(block: &ReportBlock) -> Option<String> {
    Some(match block {
        ReportBlock::Heading { depth, text } => {
            format!("\\needroom\\{}section*{{{}}}", "sub".repeat((*depth).min(2)), escape(text))
        }
        ReportBlock::Paragraph { text, .. } => escape(text),
        ReportBlock::Warning(text) => format!("\\textbf{{Warning.}} {}", escape(text)),
        ReportBlock::Facts(key_value_pairs) => {
            let items: String = key_value_pairs
                .iter()
                .map(|[name, value]| format!("\\item[{{{}}}] {}\n", escape(&name.typeset()), escape(&value.typeset())))
                .collect();
            format!("\\begin{{description}}\\setlength{{\\parskip}}{{0pt}}\n{items}\\end{{description}}")
        }
        ReportBlock::Code(code) => render_code(code),
        // Floats would move away from their sections, and LaTeX limits the number of pending floats.
        ReportBlock::Table(table) => table.render_latex(false),
        ReportBlock::Figure(_) => return None,
    })
}

impl Report {
    /// The report as a complete LaTeX document, without the figures.
    ///
    /// Names in alphabets other than Latin and unaccented Greek need XeLaTeX or LuaLaTeX, and a font that has them.
    pub fn to_latex(&self) -> String {
        let body: Vec<String> = self.blocks.iter().filter_map(render_block).collect();
        let title = format!("{{\\LARGE\\bfseries {}\\par}}", escape(&self.title));
        format!("{PREAMBLE}{title}\n\n{}\n\\end{{document}}\n", body.join("\n\n"))
    }
}
