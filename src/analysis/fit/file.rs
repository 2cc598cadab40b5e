//! Writing a fit as JSON and reading it back, in a file or in memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::Fit;
use super::schema::{CORRUPT_FIT_MESSAGE, UPGRADE_HINT};
use crate::base::atomic_file::write_file;
use crate::base::error::{Error, Result};

/// Windows editors and shells write this at the start of a file.
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl Fit {
    /// Writes the fit to a JSON file, atomically. It holds everything but the rows of the data.
    ///
    /// # Errors
    /// If the file cannot be written, or an estimate is not finite.
    ///
    /// ```
    /// use esem::{Analysis, Data, Fit, Spec};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("fit.json");
    /// let fit = Analysis::new(Spec::parse("visual =~ x1 + x2 + x3 + x9")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// fit.save(&path)?;
    /// assert_eq!(Fit::load(&path)?.indices(), fit.indices());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(&path, self.serialize_json(&path.as_ref().display().to_string())?)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If the file cannot be read, is not a saved fit, is corrupt, or has a later format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let to_io_error = |source| Error::io(path, source);
        let mut file = BufReader::new(File::open(path).map_err(to_io_error)?);
        let mut json = file.fill_buf().map_err(to_io_error)?.to_vec();
        // The start of any other file suffices for the error.
        if json.contains(&b'{') {
            file.consume(json.len());
            file.read_to_end(&mut json).map_err(to_io_error)?;
        }
        parse_json(&json).map_err(|error| Error::argument(path.display().to_string(), describe_parse_error(&error)))
    }

    /// Returns the JSON text that [`save`](Self::save) writes.
    ///
    /// # Errors
    /// If an estimate is not finite.
    ///
    /// ```
    /// use esem::{Analysis, Data, Fit, Spec};
    ///
    /// let fit = Analysis::new(Spec::parse("visual =~ x1 + x2 + x3 + x9")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let restored = Fit::from_saved_json(&fit.to_saved_json()?)?;
    /// assert_eq!(restored.parameters(), fit.parameters());
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn to_saved_json(&self) -> Result<String> {
        self.serialize_json("fit")
    }

    /// Parses the text of [`to_saved_json`](Self::to_saved_json), or of a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If `json` is not a saved fit, is corrupt, or has a later format.
    pub fn from_saved_json(json: &str) -> Result<Self> {
        parse_json(json.as_bytes()).map_err(|error| Error::argument("json", describe_parse_error(&error)))
    }

    /// Serialises the fit and checks that the text can be parsed again, since JSON has no infinity or NaN.
    fn serialize_json(&self, argument_name: &str) -> Result<String> {
        match serde_json::to_string(self) {
            Ok(json) if parse_json(json.as_bytes()).is_ok() => Ok(json),
            _ => {
                let message = "the fit holds numbers that are not finite, so it cannot be saved; see its diagnostics";
                Err(Error::argument(argument_name, message))
            }
        }
    }
}

/// The one use of the deserialiser, since each type of input would compile the whole schema again.
fn parse_json(json: &[u8]) -> serde_json::Result<Fit> {
    serde_json::from_slice(json.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(json))
}

fn describe_parse_error(error: &serde_json::Error) -> String {
    let cause = error.to_string();
    match cause.split_once(UPGRADE_HINT) {
        Some((formats, _position)) => format!("{formats}{UPGRADE_HINT}"),
        None if cause.starts_with(CORRUPT_FIT_MESSAGE) => cause,
        None => format!("this is not a saved fit, or it is corrupt ({cause}); fit the model and save it"),
    }
}
