//! The result of ESEM-within-CFA: the rewritten model and its anchor items.

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::Diagnostic;
use crate::model::spec::Spec;
use crate::procedures::comparison::display_as_report;
use crate::report::Report;
use crate::report::table::{Table, cells};

/// The result of [`WithinCfa`](super::WithinCfa). It prints as a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WithinCfaResult {
    /// The model. Equalities across groups and occasions are written out as labels, so fit it with the same groups, group
    /// order and estimator, but without [`equal`](crate::Analysis::equal) or [`repeated`](crate::Analysis::repeated).
    pub spec: Spec,
    /// The anchor of each rewritten factor, for each rotation in turn.
    pub anchors: Vec<Anchor>,
    /// The group of the first entry of each `c()` modifier, if the fit has several groups.
    pub reference_group: Option<String>,
    /// The diagnostics of the exploratory fit.
    pub diagnostics: Vec<Diagnostic>,
}

/// The item whose fixed loadings identify a factor.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Anchor {
    /// The factor.
    pub factor: String,
    /// The item.
    pub item: String,
}

impl WithinCfaResult {
    /// Returns a report of the anchors and the model.
    pub fn report(&self) -> Report {
        let anchors = Table::new("Anchors", ["Factor", "Item"])
            .rows(self.anchors.iter().map(|anchor| cells![&anchor.factor, &anchor.item]))
            .note("An anchor's fixed loadings count as known, so standard errors differ from the exploratory fit's.");
        Report::new("ESEM-within-CFA")
            .reference_group(self.reference_group.as_deref())
            .warnings(&self.diagnostics)
            .table(anchors)
            .code(self.spec.to_string())
    }
}

display_as_report!(WithinCfaResult);
