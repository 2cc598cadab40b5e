//! Renders a report as plain text.

use std::fmt::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Report, ReportBlock, split_code_lines};
use crate::report::table::text::{PAGE_WIDTH, pad_right, wrap_text, write_hanging};

fn write_underlined(out: &mut String, heading: &str, rule: &str) -> fmt::Result {
    let lines = wrap_text(heading, PAGE_WIDTH);
    match lines.iter().map(|line| line.width()).max() {
        Some(width) => writeln!(out, "{}\n{}", lines.join("\n"), rule.repeat(width)),
        None => Ok(()),
    }
}

fn write_block(out: &mut String, block: &ReportBlock) -> fmt::Result {
    match block {
        ReportBlock::Heading { depth, text } => write_underlined(out, text, if *depth == 0 { "=" } else { "~" }),
        ReportBlock::Paragraph { text, .. } => write_hanging(out, "", text),
        ReportBlock::Warning(text) => write_hanging(out, "Warning: ", text),
        ReportBlock::Facts(key_value_pairs) => {
            let width = key_value_pairs.iter().map(|[name, _]| name.to_string().width()).max().unwrap_or(0);
            for [name, value] in key_value_pairs {
                write_hanging(out, &pad_right(&name.to_string(), width + 2), &value.to_string())?;
            }
            Ok(())
        }
        ReportBlock::Code(code) => {
            for line in split_code_lines(code) {
                writeln!(out, "{}", format!("    {line}").trim_end())?;
            }
            Ok(())
        }
        ReportBlock::Table(table) => write!(out, "{table}"),
        #[cfg(feature = "report")]
        ReportBlock::Figure(_) => Ok(()),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![String::new(); self.blocks.len() + 1];
        write_underlined(&mut parts[0], &self.title, "#")?;
        for (part, block) in parts[1..].iter_mut().zip(&self.blocks) {
            write_block(part, block)?;
        }
        parts.retain(|part| !part.is_empty());
        out.write_str(&parts.join("\n"))
    }
}
