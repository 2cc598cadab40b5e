//! Writing a report, or its parts, to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{CaptionCounter, Report, ReportBlock};
use crate::base::atomic_file::write_file;
use crate::base::error::{Error, Result};
use crate::base::text::sanitize_text;
use crate::report::plot::Figure;

/// The maximum number of characters of a title in a file name. At four bytes each, they fit any file system.
const MAX_TITLE_LENGTH: usize = 48;

/// Joins `prefix` and the words of `title` with hyphens, in lower case.
///
/// The prefix keeps a title from naming a hidden file, an option or a Windows device.
fn build_file_stem(prefix: &str, title: &str) -> String {
    let title: String = title.to_lowercase().chars().take(MAX_TITLE_LENGTH).collect();
    let words = title.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    std::iter::once(prefix).chain(words).collect::<Vec<_>>().join("-")
}

pub(super) fn build_figure_file_name(number: usize, figure: &Figure) -> String {
    build_file_stem(&format!("figure-{number:02}"), figure.title()) + ".svg"
}

fn select_renderer(path: &Path) -> Result<fn(&Report) -> String> {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "html" | "htm" => Ok(Report::to_html),
        "md" | "markdown" => Ok(Report::to_markdown),
        "tex" => Ok(Report::to_latex),
        "txt" => Ok(Report::to_string),
        _ => {
            let message = format!("the report's file name `{}` must end in .html, .md, .tex or .txt", path.display());
            Err(Error::argument("path", message))
        }
    }
}

impl Report {
    /// Writes the report atomically, in the format that the extension names: `.html`, `.md`, `.tex` or `.txt`.
    ///
    /// ```
    /// # let directory = tempfile::tempdir()?;
    /// esem::report::Report::new("Results").paragraph("The model fits.").save(directory.path().join("results.html"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the extension is none of these, or the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(&path, select_renderer(path.as_ref())?(self))
    }

    /// Validates the extension as [`Report::save`] does, so that a long analysis need not run first.
    ///
    /// # Errors
    /// Unless it is `.html`, `.md`, `.tex` or `.txt`.
    pub fn check_extension(path: impl AsRef<Path>) -> Result<()> {
        select_renderer(path.as_ref()).map(drop)
    }

    /// Whether [`Report::export`] could write a file of this name, and so replace it.
    pub fn may_export(path: impl AsRef<Path>) -> bool {
        let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
        let is_numbered =
            |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(char::is_numeric));
        name == "report.md"
            || is_numbered("table-")
            || is_numbered("figure-")
            || (name.starts_with("text-") && name.ends_with(".txt"))
    }

    /// Writes the report's parts into `directory`, which is created if necessary, and returns the files' paths.
    ///
    /// | Part | Files |
    /// | --- | --- |
    /// | each table | `table-01-fit-indices.md`, `.tex` and `.csv` |
    /// | each figure | `figure-01-path-diagram.svg` |
    /// | each named paragraph | `text-methods.txt` |
    /// | the complete report, with links to the figures | `report.md` |
    ///
    /// Files with these names are replaced, and other files are unchanged.
    ///
    /// # Errors
    /// If the directory or a file cannot be written.
    pub fn export(&self, directory: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let directory = directory.as_ref();
        std::fs::create_dir_all(directory).map_err(|source| Error::io(directory, source))?;
        let mut paths = Vec::new();
        let mut write = |name: String, contents: String| {
            let path = directory.join(name);
            write_file(&path, contents).map(|()| paths.push(path))
        };
        let mut counter = CaptionCounter::default();
        let mut figures = Vec::new();
        let mut used_names = HashSet::new();
        for block in &self.blocks {
            match block {
                ReportBlock::Table(table) => {
                    let stem = build_file_stem(&format!("table-{:02}", counter.next_table_number()), table.title());
                    write(format!("{stem}.md"), table.to_markdown())?;
                    write(format!("{stem}.tex"), table.to_latex())?;
                    write(format!("{stem}.csv"), table.to_csv())?;
                }
                ReportBlock::Figure(lazy_figure) => {
                    let figure = lazy_figure.0();
                    write(build_figure_file_name(counter.next_figure_number(), &figure), figure.svg())?;
                    figures.push(figure);
                }
                ReportBlock::Paragraph { name: Some(name), text } => {
                    let stem = build_file_stem("text", name);
                    let mut file_name = format!("{stem}.txt");
                    let mut copy_number = 1;
                    while !used_names.insert(file_name.clone()) {
                        copy_number += 1;
                        file_name = format!("{stem}-{copy_number}.txt");
                    }
                    write(file_name, sanitize_text(text) + "\n")?;
                }
                _ => {}
            }
        }
        write("report.md".to_owned(), self.render_markdown(&figures))?;
        Ok(paths)
    }
}
