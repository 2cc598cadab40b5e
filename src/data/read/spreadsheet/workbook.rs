//! A common interface to the sheets of Excel and OpenDocument workbooks.

use std::io::Cursor;

use calamine::{Reader as _, SheetType, SheetVisible, Sheets, Xls, XlsError, XlsOptions};

use super::cells::{SheetCell, read_cells};
use super::open_document;
use crate::base::error::ReadError;
use crate::data::read::input_format::BinaryFormat;

/// The number of cells, beyond one for each byte of the file, that the dense ranges of an `.xls` file may have.
const MAX_EXTRA_XLS_CELLS: usize = 4_000_000;

pub(super) enum Workbook<'a> {
    Excel(Box<Sheets<Cursor<&'a [u8]>>>),
    OpenDocument(Vec<open_document::OpenDocumentSheet>),
}

pub(super) struct SheetInfo {
    pub name: String,
    pub is_visible_worksheet: bool,
}

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, ReadError> {
        let create_error =
            || BinaryFormat::Workbook.create_error("it is corrupt, has a password or is another kind of archive");
        if let Some(sheets) =
            open_document::read_sheets(bytes).map_err(|error| BinaryFormat::Workbook.create_error(error))?
        {
            return Ok(Self::OpenDocument(sheets));
        }
        let mut options = XlsOptions::default();
        options.max_cells = bytes.len() + MAX_EXTRA_XLS_CELLS;
        let sheets = match Xls::new_with_options(Cursor::new(bytes), options) {
            Ok(workbook) => Sheets::Xls(workbook),
            Err(XlsError::CellLimitExceeded { .. }) => {
                return Err(
                    BinaryFormat::Workbook.create_error("a cell lies far from the others; delete it, or save as .xlsx")
                );
            }
            Err(_) => calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| create_error())?,
        };
        Ok(Self::Excel(Box::new(sheets)))
    }

    pub fn list_sheets(&self) -> Vec<SheetInfo> {
        match self {
            Self::Excel(workbook) => (workbook.sheets_metadata().iter())
                .map(|sheet| SheetInfo {
                    name: sheet.name.clone(),
                    is_visible_worksheet: sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
                })
                .collect(),
            Self::OpenDocument(sheets) => (sheets.iter())
                .map(|sheet| SheetInfo { name: sheet.name.clone(), is_visible_worksheet: sheet.is_visible })
                .collect(),
        }
    }

    /// Returns the non-blank cells of the sheet at `index` in row-major order. Call it at most once for each sheet.
    pub fn take_cells(&mut self, index: usize) -> Result<Vec<SheetCell>, ReadError> {
        match self {
            Self::Excel(workbook) => {
                let name = workbook.sheets_metadata()[index].name.clone();
                read_cells(workbook, &name).map_err(|error| BinaryFormat::Workbook.create_error(error))
            }
            Self::OpenDocument(sheets) => Ok(std::mem::take(&mut sheets[index].cells)),
        }
    }
}
