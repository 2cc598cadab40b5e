//! Renders a table as LaTeX, for the booktabs and longtable packages.

use super::text::SUPERSCRIPT_DIGITS;
use super::{Cell, MAX_TEXT_COLUMN_WIDTH, ROWS_PER_PAGE, Table, TableRow, is_statistical_symbol};
use crate::base::text::sanitize_text;

/// The number of characters that fit between one-inch margins in a small font.
const LINE_WIDTH: usize = 92;

/// Mathematical commands for α to ω.
const GREEK: &str = r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma \tau \upsilon \phi \chi \psi \omega";
/// The same for Α to Ω, where one code point is unassigned.
const GREEK_CAPITALS: &str =
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P - \Sigma T \Upsilon \Phi X \Psi \Omega";

/// Returns the math-mode command for a symbol that has no text form in pdfLaTeX.
fn find_math_command(character: char) -> Option<&'static str> {
    let letter = |commands: &'static str, first: char| commands.split(' ').nth(character as usize - first as usize);
    Some(match character {
        'α'..='ω' => return letter(GREEK, 'α'),
        'Α'..='Ω' => return letter(GREEK_CAPITALS, 'Α'),
        '−' => "-",
        '<' => "<",
        '>' => ">",
        '|' => "|",
        '~' => r"\sim",
        '×' => r"\times",
        '±' => r"\pm",
        '≤' => r"\leq",
        '≥' => r"\geq",
        '≠' => r"\neq",
        '≈' => r"\approx",
        '∞' => r"\infty",
        '√' => r"\surd",
        '→' => r"\rightarrow",
        '←' => r"\leftarrow",
        '↔' => r"\leftrightarrow",
        '⁻' => "^{-}",
        _ => return None,
    })
}

/// Escapes `text` so that LaTeX prints it literally.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in sanitize_text(text).chars() {
        match character {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', character]),
            '\\' => escaped += r"\textbackslash{}",
            '^' => escaped += r"\textasciicircum{}",
            '`' => escaped += r"\textasciigrave{}",
            // After `\\` or a rule, these would be read as its options.
            '[' | ']' | '*' => escaped.extend(['{', character, '}']),
            // Doubled, these would be joined into a dash or a quotation mark.
            '-' | ',' | '\'' if escaped.ends_with(character) => escaped.extend(['{', '}', character]),
            '—' => escaped += r"\textemdash{}",
            char::REPLACEMENT_CHARACTER => escaped.push('?'),
            '₀'..='₉' => escaped += &format!(r"\textsubscript{{{}}}", character as u32 - '₀' as u32),
            _ => {
                match (SUPERSCRIPT_DIGITS.iter().position(|&digit| digit == character), find_math_command(character)) {
                    (Some(digit), _) => escaped += &format!(r"\textsuperscript{{{digit}}}"),
                    (_, Some(command)) => escaped += &format!(r"\ensuremath{{{command}}}"),
                    _ => escaped.push(character),
                }
            }
        }
    }
    escaped
}

/// Escapes a line of code so that it can be copied from the typeset page.
pub(crate) fn escape_code(code: &str) -> String {
    let escape_character = |character: char| match character {
        ' ' => r"\ ".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '\'' => r"\textquotesingle{}".to_owned(),
        '-' | ',' | '<' | '>' | '|' => format!("{character}{{}}"),
        _ => escape(&character.to_string()),
    };
    code.chars().map(escape_character).collect()
}

fn render_cell(cell: &Cell) -> String {
    let text = escape(&cell.typeset());
    if cell.bold { format!(r"\textbf{{\boldmath {text}}}") } else { text }
}

fn render_row(entries: impl Iterator<Item = String>) -> String {
    entries.collect::<Vec<_>>().join(" & ") + " \\\\\n"
}

impl Table {
    /// The table as LaTeX that needs the booktabs package, and longtable if it is longer than a page.
    ///
    /// A wide table is split into panels that fit between one-inch margins.
    /// Names in alphabets other than Latin and unaccented Greek need XeLaTeX or LuaLaTeX.
    pub fn to_latex(&self) -> String {
        self.render_latex(true)
    }

    /// Renders a float if `may_float` is set and the table fits a page, and a longtable otherwise.
    pub(crate) fn render_latex(&self, may_float: bool) -> String {
        let format = |(column, width): (usize, usize)| match width {
            _ if self.is_numeric(column) => "r",
            ..=MAX_TEXT_COLUMN_WIDTH => "l",
            _ => r"p{0.36\linewidth}",
        };
        let formats: Vec<&str> = self.compute_column_widths().into_iter().enumerate().map(format).collect();
        let panels = self.split_into_page_panels(LINE_WIDTH);
        let is_long = !may_float || panels.len() * (self.rows.len() + 3) > ROWS_PER_PAGE;
        let caption = format!(r"\caption{{{}}}", escape(&self.title));

        let mut out = if is_long {
            "\\begingroup\\setlength{\\LTpost}{0pt}\n".to_owned()
        } else {
            format!("\\begin{{table}}[htbp]\n{caption}\n")
        };
        out += "\\small\\setlength{\\tabcolsep}{4pt}\n";
        for (index, panel) in panels.iter().enumerate() {
            let format: String = panel.iter().map(|&column| formats[column]).collect();
            let head = self.render_latex_head(panel);
            let body = self.render_latex_body(panel);
            out += &if is_long {
                // Every longtable increments the table counter, but the panels share one number.
                let (renumber, caption) = match index {
                    0 => ("", caption.as_str()),
                    _ => ("\\addtocounter{table}{-1}\n", r"\caption[]{(continued)}"),
                };
                format!(
                    "{renumber}\\begin{{longtable}}[l]{{{format}}}\n{caption} \\\\\n{head}\\endfirsthead\n{head}\\endhead\n\
                     \\bottomrule\n\\endfoot\n{body}\\end{{longtable}}\n"
                )
            } else {
                format!(
                    "\\par\\smallskip\n\\begin{{tabular}}{{{format}}}\n{head}{body}\\bottomrule\n\\end{{tabular}}\n"
                )
            };
        }
        if let Some(note) = self.format_note("Bold") {
            out += &format!("\\par\\smallskip\\noindent\\textit{{Note.}} {}\\par\n", escape(&note));
        }
        out + if is_long { "\\endgroup\\medskip\n" } else { "\\end{table}\n" }
    }

    fn render_latex_head(&self, panel: &[usize]) -> String {
        let mut head = "\\toprule\n".to_owned();
        let mut group_headings = Vec::new();
        let mut rules = String::new();
        let mut first = 1;
        for (heading, run) in self.split_by_group(panel) {
            if let Some(heading) = heading {
                rules += &format!(r"\cmidrule(lr){{{first}-{}}}", first + run.len() - 1);
                group_headings.push(format!(r"\multicolumn{{{}}}{{c}}{{{}}}", run.len(), escape(heading)));
            } else {
                group_headings.push(String::new());
            }
            first += run.len();
        }
        if !rules.is_empty() {
            head += &format!("{}{rules}\n", render_row(group_headings.into_iter()));
        }
        let headings = panel.iter().map(|&column| match self.heading(column) {
            symbol if is_statistical_symbol(symbol) => format!(r"\textit{{{}}}", escape(symbol)),
            heading => escape(heading),
        });
        head + &render_row(headings) + "\\midrule\n"
    }

    fn render_latex_body(&self, panel: &[usize]) -> String {
        let indent = if self.has_sections() { r"\quad " } else { "" };
        let row = |row: &TableRow| match row {
            TableRow::Section(heading) => {
                format!("\\multicolumn{{{}}}{{l}}{{\\textit{{{}}}}} \\\\*\n", panel.len(), escape(heading))
            }
            TableRow::Cells(cells) if Self::is_row_outside_panel(cells, panel) => String::new(),
            TableRow::Cells(cells) => {
                indent.to_owned()
                    + &render_row(panel.iter().map(|&column| render_cell(Cell::get_or_empty(cells, column))))
            }
        };
        let body: String = self.rows.iter().map(row).collect();
        // The starred line break keeps a short panel on one page.
        if self.rows.len() <= ROWS_PER_PAGE / 2 { body.replace("\\\\\n", "\\\\*\n") } else { body }
    }
}
