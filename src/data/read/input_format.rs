//! The formats of input files, and their detection from the first bytes.

use super::records::WHITESPACE;
use crate::base::error::{DataLocation, ReadError};

/// The kind of input that cells are read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InputFormat {
    Text {
        delimiter: u8,
    },
    /// A format that distinguishes numbers from text.
    Typed,
}

impl InputFormat {
    pub fn locate_row(self, number: usize) -> DataLocation {
        if self == Self::Typed { DataLocation::Row(number) } else { DataLocation::Line(number) }
    }

    /// Whether white space is the delimiter, so that empty cells vanish and a name with a space is split.
    pub fn is_whitespace_delimited(self) -> bool {
        self == Self::Text { delimiter: WHITESPACE }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BinaryFormat {
    Workbook,
    Spss,
    Stata,
}

impl BinaryFormat {
    pub fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(Self::Workbook),
            [b'$', b'F', b'L', b'2' | b'3', ..] => Some(Self::Spss),
            // Before version 13: the release, the byte order and the file type.
            [102..=115, 0..=2, 1, ..] => Some(Self::Stata),
            _ => head.starts_with(b"<stata_dta>").then_some(Self::Stata),
        }
    }

    pub fn create_error(self, reason: impl ToString) -> ReadError {
        let format = match self {
            Self::Workbook => "a workbook",
            Self::Spss => "an SPSS file",
            Self::Stata => "a Stata file",
        };
        ReadError::Format { format, reason: reason.to_string() }
    }
}
