//! The flags that select where a response goes, and the exit status.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use esem::interface::{Record, Response, Status};
use esem::report::write_atomically;
use esem::{Error, Result};

use crate::invocation::Invocation;
use crate::paths::{parse_export_directory, parse_output_directory, parse_output_file, parse_report_file};

/// The exit status of a run whose model did not converge. An error gives 1, and a flag that cannot be parsed 2.
const NOT_CONVERGED: u8 = 3;

pub fn to_exit_code(status: Status) -> ExitCode {
    match status {
        Status::Success => ExitCode::SUCCESS,
        Status::NotConverged => ExitCode::from(NOT_CONVERGED),
        Status::InvalidRows => ExitCode::FAILURE,
    }
}

/// The output flags of a subcommand.
pub trait Emit: Args {
    /// Rejects incompatible flags before the request runs.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the report will appear on the terminal, which makes its warnings redundant on standard error.
    fn shows_report(&self) -> bool;

    fn emit(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()>;
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print one JSON object in place of the report
    #[arg(long)]
    json: bool,

    /// Print one table of the result as CSV, such as `parameters`, in place of the report
    #[arg(long, value_name = "TABLE", conflicts_with = "json")]
    csv: Option<String>,

    /// Also write the report to FILE: a self-contained .html page, or .md, .tex or .txt
    #[arg(long, value_name = "FILE", value_parser = parse_report_file())]
    report: Option<PathBuf>,

    /// Also write each table (Markdown, LaTeX, CSV) and each plot (SVG) into DIR
    #[arg(long, value_name = "DIR", value_parser = parse_export_directory())]
    export: Option<PathBuf>,
}

impl Output {
    fn writes_files(&self) -> bool {
        self.report.is_some() || self.export.is_some()
    }

    fn prints_text(&self) -> bool {
        !self.json && self.csv.is_none()
    }

    /// Writes the requested files, and prints the JSON or CSV, or else calls `print_text`.
    fn emit_with(
        &self,
        response: &dyn Response,
        invocation: &Invocation<'_>,
        print_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        // The result is printed even if a file cannot be written, as on a full disk.
        let write_result = self.write_files(response, invocation);
        let print_result = if self.json {
            let values = response.values()?;
            print(|output| write_json(&values, output))
        } else if let Some(name) = &self.csv {
            let tables: Record = response.tables()?.into_iter().chain(response.values()?).collect();
            let csv = tables.table(name)?.to_csv();
            print(|output| output.write_all(csv.as_bytes()))
        } else {
            print(print_text)
        };
        write_result.and(print_result)
    }

    fn write_files(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()> {
        if !self.writes_files() {
            return Ok(());
        }
        let document = response.document(&mut invocation.create_context(false));
        if let Some(path) = &self.report {
            document.save(path)?;
        }
        if let Some(directory) = &self.export {
            document.export(directory)?;
        }
        Ok(())
    }
}

impl Emit for Output {
    fn shows_report(&self) -> bool {
        self.prints_text() && io::stdout().is_terminal()
    }

    fn emit(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()> {
        self.emit_with(response, invocation, |output| {
            if response.has_text_output() {
                return response.write_text(output);
            }
            write!(output, "{}", response.report().map_warnings(|warning| invocation.respell_options(warning)))
        })
    }
}

#[derive(Args)]
pub struct FitOutput {
    #[command(flatten)]
    output: Output,

    /// Store the fit in FILE, to be reported, rotated or scored later
    #[arg(long, value_name = "FILE", value_parser = parse_output_file())]
    save: Option<PathBuf>,
}

impl Emit for FitOutput {
    fn shows_report(&self) -> bool {
        self.output.shows_report()
    }

    fn emit(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()> {
        let save_result = match (&self.save, &response.fits()[..]) {
            (Some(path), [(_, fit)]) => fit.save(path),
            _ => Ok(()),
        };
        let emit_result = self.output.emit(response, invocation);
        save_result.and(emit_result)
    }
}

#[derive(Args)]
pub struct ScoresOutput {
    #[command(flatten)]
    output: Output,

    /// Write the scores to FILE, and print a summary
    #[arg(long, value_name = "FILE", value_parser = parse_output_file())]
    out: Option<PathBuf>,
}

impl Emit for ScoresOutput {
    fn validate(&self) -> Result<()> {
        if self.out.is_none() && self.output.prints_text() && self.output.writes_files() {
            return Err(Error::argument("out", "a report holds only a summary; name a file for the scores too"));
        }
        Ok(())
    }

    fn shows_report(&self) -> bool {
        self.out.is_some() && self.output.shows_report()
    }

    fn emit(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()> {
        let Some(path) = &self.out else { return self.output.emit(response, invocation) };
        write_atomically(path, |output| response.write_text(output))?;
        self.output.emit_with(response, invocation, |output| write!(output, "{}", response.report()))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct DataOutput {
    /// The file to write (default: standard output)
    #[arg(long, value_name = "FILE", value_parser = parse_output_file())]
    out: Option<PathBuf>,

    /// Write one JSON object with an array for each column, in place of CSV
    #[arg(long)]
    json: bool,
}

impl Emit for DataOutput {
    fn shows_report(&self) -> bool {
        false
    }

    fn emit(&self, response: &dyn Response, _: &Invocation<'_>) -> Result<()> {
        let values = self.json.then(|| response.values()).transpose()?;
        let write = |output: &mut dyn Write| match &values {
            Some(values) => write_json(values, output),
            None => response.write_text(output),
        };
        match &self.out {
            Some(path) => write_atomically(path, write),
            None => print(write),
        }
    }
}

/// The flag `--out` belongs to the request, and is validated here.
#[derive(Args)]
#[command(mut_arg("out", |flag| flag.value_parser(parse_output_directory())))]
pub struct StudyOutput {
    #[command(flatten)]
    output: Output,
}

impl Emit for StudyOutput {
    fn shows_report(&self) -> bool {
        self.output.shows_report()
    }

    fn emit(&self, response: &dyn Response, invocation: &Invocation<'_>) -> Result<()> {
        self.output.emit(response, invocation)?;
        let is_check = matches!(invocation.matches.try_get_one("check"), Ok(Some(true)));
        if let (Some(directory), false) = (invocation.matches.get_one::<PathBuf>("out"), is_check) {
            // The results are on disk whether or not this can be shown.
            let _ = writeln!(io::stderr(), "The tables are in {}.", directory.display());
        }
        Ok(())
    }
}

/// Writes to standard output through a buffer.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut output).and_then(|()| output.flush()).map_err(|source| Error::io("standard output", source))
}

fn write_json(values: &Record, output: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *output, values)?;
    writeln!(output)
}
