//! [`Origin`]: the provenance of a fit, which is the model and data files and the options that they were read with.

use serde::{Deserialize, Serialize};

use super::Fit;

/// The files that a fit was made from and the options that they were read with. A saved fit keeps them, to print its
/// command line and to read further rows in the same way.
///
/// ```
/// use esem::{Analysis, Data, Spec, analysis::Origin};
///
/// let (model, data) = ("examples/models/hs_cfa.lav", "tests/data/hs.csv");
/// let fit = Analysis::new(Spec::from_path(model)?).fit(&Data::from_path(data)?)?;
/// let command = fit.with_origin(Origin::new(model, data)).command_line().unwrap();
/// assert_eq!(command, "esem fit examples/models/hs_cfa.lav tests/data/hs.csv --estimator mlr --seed 1");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The model's file.
    pub model: String,
    /// The data's file.
    pub data: String,
    /// The file of a rotation's target.
    pub target: Option<String>,
    /// The codes that were read as missing values, in addition to the default ones.
    pub missing_codes: Vec<String>,
    /// The response labels that were read as 1, 2 and so on.
    pub levels: Vec<String>,
    /// The command's arguments that describe the layout of the data's file, such as `--sheet=Wave1`.
    pub layout_arguments: Vec<String>,
}

impl Origin {
    /// Creates the origin of files that were read with the default options.
    pub fn new(model: impl Into<String>, data: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            data: data.into(),
            target: None,
            missing_codes: Vec::new(),
            levels: Vec::new(),
            layout_arguments: Vec::new(),
        }
    }
}

impl Fit {
    /// Records the files that the fit was made from.
    #[must_use]
    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.origin = Some(origin);
        self
    }

    /// The files that the fit was made from, if they were recorded.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }
}
