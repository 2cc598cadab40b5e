//! Adds the number of rows that listwise deletion removed to the errors that it can cause.

use crate::base::diagnostic::DropReason;
use crate::base::error::{Error, SampleError};

/// The number of rows of one group that listwise deletion removed.
#[derive(Debug, Clone, Copy)]
pub(super) struct ListwiseDeletion {
    deleted_count: usize,
    row_count: usize,
}

impl ListwiseDeletion {
    pub fn from_drop_reasons(drop_reasons: &[Option<DropReason>]) -> Self {
        let deleted_count = drop_reasons.iter().filter(|&&reason| reason == Some(DropReason::Listwise)).count();
        Self { deleted_count, row_count: drop_reasons.len() }
    }

    /// Wraps an error that the deletion can cause, since the data as the caller sees them may not show its cause.
    pub fn add_context(self, error: Error) -> Error {
        let Self { deleted_count, row_count } = self;
        match error {
            Error::Sample(
                cause @ (SampleError::Constant { .. }
                | SampleError::TooFewRows { .. }
                | SampleError::EmptyCategory { .. }
                | SampleError::LinearlyDependent { .. }),
            ) if deleted_count > 0 => {
                SampleError::AfterDeletion { cause: Box::new(cause), deleted_count, row_count }.into()
            }
            other => other,
        }
    }
}
