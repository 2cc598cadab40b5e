//! Splitting delimited text into records.
//!
//! General CSV readers accept any quoting, so one unmatched quotation mark can silently merge rows. This one rejects
//! that, allows padding around a quoted cell, and records the line on which each record starts.

use std::borrow::Cow;
use std::io::BufRead;
use std::ops::Range;

use memchr::{memchr, memchr2};

use super::number::DecimalSeparators;
use crate::base::error::ReadError;

/// The delimiter that denotes any run of spaces and tabs.
pub(super) const WHITESPACE: u8 = b' ';

/// One row of cells.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    /// The line or sheet row on which it starts, from 1.
    pub line: usize,
    /// Whether the first cell was in quotation marks.
    pub starts_quoted: bool,
    /// The cells, with one byte between neighbours.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Record {
    /// Creates the header record of a file that has none.
    pub fn from_names(names: &[String]) -> Self {
        let mut record = Self { line: 1, ..Self::default() };
        for name in names {
            record.push(name.as_bytes());
        }
        record
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn bytes(&self, index: usize) -> &[u8] {
        &self.bytes[self.range(index)]
    }

    /// A cell without its padding. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self, index: usize) -> Cow<'_, str> {
        match String::from_utf8_lossy(self.bytes(index)) {
            Cow::Borrowed(text) => trim(text).into(),
            Cow::Owned(text) => trim(&text).to_owned().into(),
        }
    }

    pub fn texts(&self) -> impl DoubleEndedIterator<Item = Cow<'_, str>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.text(index))
    }

    /// Returns the number of cells that are not empty.
    pub fn count_filled(&self) -> usize {
        self.texts().filter(|text| !text.is_empty()).count()
    }

    pub fn is_blank(&self) -> bool {
        self.texts().all(|text| text.is_empty())
    }

    /// Returns the number of cells that hold a number.
    pub fn count_numbers(&self) -> usize {
        self.texts().filter(|text| DecimalSeparators::EITHER.parse(text).is_some()).count()
    }

    pub fn push(&mut self, cell: &[u8]) {
        self.bytes.extend_from_slice(cell);
        self.ends.push(self.bytes.len());
        self.bytes.push(0);
    }

    #[inline]
    fn range(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1)..self.ends[index]
    }

    /// Finds the cells of a line without quoting. They are so short that a bit mask is faster than a search for each.
    fn split_unquoted(&mut self, delimiter: u8) {
        self.ends.clear();
        let (chunks, rest) = self.bytes.as_chunks::<64>();
        let mut last = [!delimiter; 64];
        last[..rest.len()].copy_from_slice(rest);
        for (chunk, start) in chunks.iter().chain([&last]).zip((0..).step_by(64)) {
            let mut mask = compute_match_mask(chunk, delimiter);
            self.ends.extend((0..mask.count_ones()).map(|_| {
                let offset = mask.trailing_zeros() as usize;
                mask &= mask - 1;
                start + offset
            }));
        }
        self.ends.push(self.bytes.len());
    }
}

/// Returns a bit for each byte of `chunk` that equals `byte`, comparing eight at a time (Warren, 2013, section 6.1).
fn compute_match_mask(chunk: &[u8; 64], byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    /// A product with this gathers the high bit of each byte in the top one.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    chunk.as_chunks::<8>().0.iter().rev().fold(0, |mask, &word| {
        let differences = u64::from_le_bytes(word) ^ u64::from_le_bytes([byte; 8]);
        let zeros = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        mask << 8 | zeros.wrapping_mul(GATHER) >> 56
    })
}

/// Removes white space, and the invisible characters that come along with copied text.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{1a}' | '\u{200b}'..='\u{200f}' | '\u{feff}'))
}

/// The records of a stream of text.
pub(super) struct RecordReader<R> {
    input: R,
    delimiter: u8,
    lines_read: usize,
    /// Whether the last line ended in a carriage return, which a line feed may follow.
    after_carriage_return: bool,
    /// The raw lines of a record that has quoting.
    raw: Vec<u8>,
}

impl<R: BufRead> RecordReader<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        Self { input, delimiter, lines_read: 0, after_carriage_return: false, raw: Vec::new() }
    }

    /// Fills `record` with the next one, or returns `false` at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, ReadError> {
        record.bytes.clear();
        if !self.append_line(&mut record.bytes)? {
            return Ok(false);
        }
        record.line = self.lines_read;
        record.starts_quoted = record.bytes.starts_with(b"\"");
        if self.delimiter == WHITESPACE || memchr(b'"', &record.bytes).is_some() {
            let mut raw = std::mem::replace(&mut record.bytes, std::mem::take(&mut self.raw));
            self.split_quoted(&mut raw, record)?;
            self.raw = raw;
        } else {
            record.split_unquoted(self.delimiter);
        }
        Ok(true)
    }

    /// Appends a line that ends in LF, CR LF or CR, without its ending.
    fn append_line(&mut self, line: &mut Vec<u8>) -> Result<bool, ReadError> {
        if std::mem::take(&mut self.after_carriage_return) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        let start = line.len();
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            line.extend_from_slice(&buffer[..length]);
            self.after_carriage_return = buffer.get(length) == Some(&b'\r');
            let is_exhausted = buffer.is_empty();
            self.input.consume(length + usize::from(end.is_some()));
            if is_exhausted && line.len() == start {
                return Ok(false);
            }
            if is_exhausted || end.is_some() {
                self.lines_read += 1;
                return Ok(true);
            }
        }
    }

    fn split_quoted(&mut self, raw: &mut Vec<u8>, record: &mut Record) -> Result<(), ReadError> {
        record.bytes.clear();
        record.ends.clear();
        let mut position = 0;
        loop {
            position = self.skip_padding(raw, position);
            if self.delimiter == WHITESPACE && position == raw.len() {
                break;
            }
            if raw.get(position) == Some(&b'"') {
                position = self.append_quoted(raw, position + 1, &mut record.bytes)?;
            }
            let end = raw[position..]
                .iter()
                .position(|&byte| self.ends_cell(byte))
                .map_or(raw.len(), |length| position + length);
            record.push(&raw[position..end]);
            if end == raw.len() {
                break;
            }
            position = end + 1;
        }
        if self.lines_read > record.line && self.are_complete_rows(raw, record.len()) {
            return Err(ReadError::UnclosedQuote { line: record.line });
        }
        Ok(())
    }

    /// Appends the quoted text that starts at `position`, over as many lines as it takes, and returns where it ends.
    fn append_quoted(
        &mut self,
        raw: &mut Vec<u8>,
        mut position: usize,
        cell: &mut Vec<u8>,
    ) -> Result<usize, ReadError> {
        let line = self.lines_read;
        loop {
            let end =
                raw[position..].iter().position(|&byte| byte == b'"').map_or(raw.len(), |length| position + length);
            cell.extend_from_slice(&raw[position..end]);
            if end == raw.len() {
                raw.push(b'\n');
                position = end;
                if !self.append_line(raw)? {
                    return Err(ReadError::UnclosedQuote { line });
                }
            } else if raw.get(end + 1) == Some(&b'"') {
                cell.push(b'"');
                position = end + 2;
            } else {
                // Text after the closing mark is harmless within one line. Lines later, the mark is another cell's.
                let next = raw.get(self.skip_padding(raw, end + 1));
                let is_closed = self.lines_read == line || next.is_none_or(|&byte| self.ends_cell(byte));
                return if is_closed { Ok(end + 1) } else { Err(ReadError::UnclosedQuote { line }) };
            }
        }
    }

    /// Whether each line of a record is a complete row, which shows that two unmatched quotation marks were paired.
    fn are_complete_rows(&self, raw: &[u8], width: usize) -> bool {
        let mut row = Record::default();
        raw.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).all(|line| {
            line.clone_into(&mut row.bytes);
            row.split_unquoted(self.delimiter);
            row.len() >= width && row.count_numbers() >= 2
        })
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == WHITESPACE && byte == b'\t')
    }

    fn skip_padding(&self, raw: &[u8], position: usize) -> usize {
        position
            + raw[position..]
                .iter()
                .take_while(|&&byte| byte == b' ' || (byte == b'\t' && self.delimiter != b'\t'))
                .count()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn unquoted_lines_split_as_in_the_standard_library() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for length in 0..300 {
            let near_commas = [b',', b',', b'-', b'+', b',' | 0x80, 0, 0xff];
            let bytes: Vec<u8> = (0..length).map(|_| near_commas[rng.random_range(0..near_commas.len())]).collect();
            let mut record = Record { bytes: bytes.clone(), ..Record::default() };
            record.split_unquoted(b',');
            assert!((0..record.len()).map(|cell| record.bytes(cell)).eq(bytes.split(|&byte| byte == b',')));
        }
    }
}
