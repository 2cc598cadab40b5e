//! Excel and OpenDocument workbooks: selecting a sheet, and turning its cells into records.

mod cells;
mod format;
mod open_document;
mod workbook;

use super::Reader;
use super::records::Record;
use crate::base::error::{Error, ReadError, Result};
use crate::base::text::join_items;
use cells::SheetCell;
use format::format_cell;
use workbook::Workbook;

/// A longer run of empty rows separates an isolated cell from the table, and is omitted.
const MAX_EMPTY_ROW_RUN: u32 = 100;
/// The limit on the occupied rows times the occupied columns of a sheet.
const MAX_CELLS: usize = 100_000_000;

/// Opens the selected sheet, and returns a function that fills a record with each row in turn.
///
/// Empty columns are omitted, so time and memory do not depend on how far apart the cells lie.
pub(super) fn open_record_reader(
    bytes: &[u8],
    reader: &Reader,
) -> Result<impl FnMut(&mut Record) -> Result<bool, ReadError>> {
    let cells = select_sheet(bytes, reader.sheet.as_deref())?;
    let mut columns = Vec::new();
    for cell in &cells {
        if let Err(index) = columns.binary_search(&cell.column) {
            columns.insert(index, cell.column);
        }
    }
    let row_count = cells.chunk_by(|a, b| a.row == b.row).count();
    Error::check_limit("cells in a sheet", row_count.saturating_mul(columns.len()), MAX_CELLS)?;

    let decimal = reader.decimal;
    let mut cells = cells.into_iter().peekable();
    let mut previous_row = None;
    Ok(move |record: &mut Record| {
        let Some(occupied_row) = cells.peek().map(|cell| cell.row) else { return Ok(false) };
        let row = match previous_row {
            Some(previous) if occupied_row - previous <= MAX_EMPTY_ROW_RUN => previous + 1,
            _ => occupied_row,
        };
        previous_row = Some(row);
        *record = Record::default();
        record.line = row as usize + 1;
        for &column in &columns {
            let cell = cells.next_if(|cell| cell.row == row && cell.column == column);
            record.push(cell.map(|cell| format_cell(cell.value, decimal)).unwrap_or_default().as_bytes());
        }
        Ok(true)
    })
}

fn select_sheet(bytes: &[u8], requested: Option<&str>) -> Result<Vec<SheetCell>> {
    let mut workbook = Workbook::open(bytes)?;
    let sheets = workbook.list_sheets();
    let format_names = |names: Vec<&String>| join_items(names.iter().map(|name| format!("`{name}`")), ", ");

    if let Some(requested) = requested {
        let find_by_number = || requested.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < sheets.len());
        let Some(index) = sheets.iter().position(|sheet| sheet.name == requested).or_else(find_by_number) else {
            let names = format_names(sheets.iter().map(|sheet| &sheet.name).collect());
            return Err(Error::argument("sheet", format!("the workbook has no sheet `{requested}`; it has {names}")));
        };
        return Ok(workbook.take_cells(index)?);
    }
    let mut candidates = Vec::new();
    for (index, sheet) in sheets.iter().enumerate().filter(|(_, sheet)| sheet.is_visible_worksheet) {
        let cells = workbook.take_cells(index)?;
        // A codebook or a page of notes is not a candidate.
        let has_numbers = cells.iter().any(SheetCell::is_number);
        if !cells.is_empty() {
            candidates.push((&sheet.name, cells, has_numbers));
        }
    }
    if candidates.iter().any(|&(.., has_numbers)| has_numbers) {
        candidates.retain(|&(.., has_numbers)| has_numbers);
    }
    if candidates.len() > 1 {
        let names = format_names(candidates.iter().map(|&(name, ..)| name).collect());
        return Err(Error::argument(
            "sheet",
            format!("several sheets hold data ({names}); select one (option `sheet`)"),
        ));
    }
    Ok(candidates.pop().ok_or(ReadError::Empty { what: "cells in the workbook" })?.1)
}
