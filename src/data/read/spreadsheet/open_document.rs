//! The sheets of an OpenDocument spreadsheet, as sparse lists of cells.
//!
//! calamine expands each sheet to a dense range on opening, which takes gigabytes if one cell lies far from the others.

use std::collections::HashSet;
use std::error::Error;
use std::io::{BufRead, BufReader, Cursor};

use calamine::Data as CellValue;
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::MAX_CELLS;
use super::cells::{CellCollector, SheetCell, is_blank};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) struct OpenDocumentSheet {
    pub name: String,
    pub is_visible: bool,
    pub cells: Vec<SheetCell>,
}

/// A cell that is not blank, with its first column and the number of columns that repeat it.
struct CellRun {
    column: u32,
    repeat_count: u32,
    value: CellValue,
    is_formula: bool,
}

/// Returns the sheets, or `None` if `bytes` are not a ZIP archive with OpenDocument's `content.xml`.
pub(super) fn read_sheets(bytes: &[u8]) -> Result<Option<Vec<OpenDocumentSheet>>> {
    let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes)) else { return Ok(None) };
    let Ok(content) = archive.by_name("content.xml") else { return Ok(None) };
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(content));
    xml.config_mut().expand_empty_elements = true;
    let mut parser = ContentParser { xml, cell_count: 0 };

    let mut sheets = Vec::new();
    let mut style_name = None;
    let mut hidden_styles = HashSet::new();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match parser.xml.read_event_into(&mut buffer)? {
            Event::Start(element) => match element.name().as_ref() {
                "style:style" => style_name = get_attribute(&element, "style:name")?,
                "style:table-properties" if get_attribute(&element, "table:display")?.as_deref() == Some("false") => {
                    hidden_styles.extend(style_name.take());
                }
                "table:table" => {
                    let style = get_attribute(&element, "table:style-name")?;
                    sheets.push(OpenDocumentSheet {
                        name: get_attribute(&element, "table:name")?.unwrap_or_default(),
                        is_visible: style.is_none_or(|style| !hidden_styles.contains(&style)),
                        cells: parser.read_table()?,
                    });
                }
                _ => {}
            },
            Event::Eof => return Ok(Some(sheets)),
            _ => {}
        }
    }
}

struct ContentParser<R> {
    xml: quick_xml::Reader<R>,
    /// The number of cells of all sheets so far, with repeats.
    cell_count: usize,
}

impl<R: BufRead> ContentParser<R> {
    /// Returns the next event inside an open element.
    fn read_event<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<Event<'b>> {
        buffer.clear();
        match self.xml.read_event_into(buffer)? {
            Event::Eof => Err("content.xml is truncated".into()),
            event => Ok(event),
        }
    }

    fn read_table(&mut self) -> Result<Vec<SheetCell>> {
        let mut collector = CellCollector::default();
        let mut next_row = 0_u32;
        let mut buffer = Vec::new();
        loop {
            match self.read_event(&mut buffer)? {
                Event::Start(element) if element.name().as_ref() == "table:table-row" => {
                    let repeat_count = get_count(&element, "table:number-rows-repeated")?;
                    let rows = next_row..next_row.saturating_add(repeat_count);
                    next_row = rows.end;
                    for run in self.read_row()? {
                        self.cell_count =
                            self.cell_count.saturating_add(rows.len().saturating_mul(run.repeat_count as usize));
                        if self.cell_count > MAX_CELLS {
                            return Err(format!("it has more than {MAX_CELLS} cells").into());
                        }
                        let columns = run.column..run.column.saturating_add(run.repeat_count);
                        for position in rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column))) {
                            if run.is_formula {
                                collector.add_formula(position, run.value.clone());
                            } else {
                                collector.add_value(position, run.value.clone());
                            }
                        }
                    }
                }
                Event::End(element) if element.name().as_ref() == "table:table" => return Ok(collector.finish()),
                _ => {}
            }
        }
    }

    fn read_row(&mut self) -> Result<Vec<CellRun>> {
        let mut runs = Vec::new();
        let mut column = 0_u32;
        let mut buffer = Vec::new();
        loop {
            match self.read_event(&mut buffer)? {
                Event::Start(cell) => {
                    let repeat_count = get_count(&cell, "table:number-columns-repeated")?;
                    let is_formula = cell.try_get_attribute("table:formula")?.is_some();
                    let text = self.read_cell_text()?;
                    let value = parse_typed_value(&cell)?.unwrap_or(CellValue::String(text));
                    if is_formula || !is_blank(&value) {
                        runs.push(CellRun { column, repeat_count, value, is_formula });
                    }
                    column = column.saturating_add(repeat_count);
                }
                Event::End(_) => return Ok(runs),
                _ => {}
            }
        }
    }

    /// Reads to the end of the open cell, and returns the text of its paragraphs without comments and drawings.
    fn read_cell_text(&mut self) -> Result<String> {
        /// A longer run of spaces is truncated.
        const MAX_SPACE_COUNT: u32 = 100;
        let mut text = String::new();
        let mut depth = 0_usize;
        let mut buffer = Vec::new();
        loop {
            match self.read_event(&mut buffer)? {
                Event::Start(element) if !element.name().as_ref().starts_with("text:") => {
                    self.xml.read_to_end_into(element.name(), &mut Vec::new())?;
                }
                Event::Start(element) => {
                    depth += 1;
                    match element.name().as_ref() {
                        "text:p" | "text:line-break" if !text.is_empty() => text.push('\n'),
                        "text:tab" => text.push('\t'),
                        "text:s" => text += &" ".repeat(get_count(&element, "text:c")?.min(MAX_SPACE_COUNT) as usize),
                        _ => {}
                    }
                }
                Event::End(_) if depth == 0 => return Ok(text),
                Event::End(_) => depth -= 1,
                Event::Text(part) if depth > 0 => text += &part.xml10_content(),
                Event::GeneralRef(reference) => match reference.resolve_char_ref()? {
                    Some(character) => text.push(character),
                    None => {
                        text +=
                            resolve_predefined_entity(reference.as_ref()).ok_or("content.xml has an unknown entity")?
                    }
                },
                _ => {}
            }
        }
    }
}

/// Returns the value that the attributes of `cell` state, or `None` if its text is its value.
fn parse_typed_value(cell: &BytesStart) -> Result<Option<CellValue>> {
    // An error such as #DIV/0! may come with the number 0.
    for attribute in ["office:value-type", "calcext:value-type"] {
        if get_attribute(cell, attribute)?.as_deref() == Some("error") {
            return Ok(None);
        }
    }
    for attribute in cell.attributes() {
        let attribute = attribute?;
        let text = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        return Ok(Some(match attribute.key.as_ref() {
            "office:value" => CellValue::Float(text.trim().parse()?),
            "office:boolean-value" => CellValue::Bool(text.eq_ignore_ascii_case("true") || text == "1"),
            "office:date-value" => CellValue::DateTimeIso(text.into()),
            "office:time-value" => CellValue::DurationIso(text.into()),
            "office:string-value" if !text.is_empty() => CellValue::String(text.into()),
            _ => continue,
        }));
    }
    Ok(None)
}

fn get_attribute(element: &BytesStart, name: &str) -> Result<Option<String>> {
    let Some(attribute) = element.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}

/// Returns the attribute `name` as a count, which is 1 by default.
fn get_count(element: &BytesStart, name: &str) -> Result<u32> {
    Ok(get_attribute(element, name)?.map_or(Ok(1), |count| count.parse())?)
}
