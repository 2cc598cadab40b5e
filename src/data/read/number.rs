//! Parsing of numbers in any locale's format, and detection of whether a point or a comma is the decimal separator.

use crate::data::column::CellFormat;

/// An `f64` holds any integer of this many digits exactly.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The minus sign, and the dashes that replace it in print.
pub(super) const DASHES: [char; 7] = ['-', '\u{2212}', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}'];

/// The accepted decimal separators: point and comma, or the specified one twice.
#[derive(Debug, Clone, Copy)]
pub(super) struct DecimalSeparators([u8; 2]);

impl DecimalSeparators {
    pub const EITHER: Self = Self(*b".,");

    pub fn new(specified: Option<char>) -> Self {
        specified.map_or(Self::EITHER, |separator| Self([separator as u8; 2]))
    }

    /// The fast path for an optional minus sign, digits and at most one separator. The value and format restore the
    /// text.
    ///
    /// The digits and the power of ten are both exact, so their quotient is correctly rounded (Clinger, 1990).
    #[inline]
    pub fn parse_simple(self, cell: &[u8]) -> Option<(f64, CellFormat)> {
        let is_negative = *cell.first()? == b'-';
        let cell = &cell[usize::from(is_negative)..];
        let (integer_part, integer_digits) = append_digits(0, cell);
        if integer_digits > 1 && cell[0] == b'0' {
            return None;
        }
        let (digits, decimals, format) = match cell[integer_digits..].split_first() {
            None if (1..=EXACT_DIGITS).contains(&integer_digits) => (integer_part, 0, CellFormat::Number),
            Some((&separator, fraction)) if self.0.contains(&separator) && !fraction.is_empty() => {
                let (digits, decimals) = append_digits(integer_part, fraction);
                if decimals != fraction.len() {
                    return None;
                }
                let format = create_cell_format(separator, u8::try_from(decimals).ok()?);
                if integer_digits + decimals > EXACT_DIGITS {
                    let magnitude: f64 = fast_float2::parse(cell).ok()?;
                    return Some((if is_negative { -magnitude } else { magnitude }, format));
                }
                (digits, decimals, format)
            }
            _ => return None,
        };
        let magnitude = digits as i64 as f64 / POWERS_OF_TEN[decimals];
        // Signs are unpredictable, so this avoids a branch.
        Some((f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63), format))
    }

    /// Reads any number: with a typographic minus, an exponent, leading zeros or separated thousands.
    pub fn parse(self, cell: &str) -> Option<(f64, CellFormat)> {
        if cell.contains(|c| to_half_width(c) != c) {
            return self.parse(&cell.chars().map(to_half_width).collect::<String>());
        }
        let (sign, magnitude) = match cell.strip_prefix(DASHES) {
            Some(magnitude) => (-1.0, magnitude.trim_start()),
            None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
        };
        if magnitude.eq_ignore_ascii_case("inf") || magnitude.eq_ignore_ascii_case("infinity") || magnitude == "∞" {
            return Some((sign * f64::INFINITY, CellFormat::Number));
        }
        if !magnitude.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
            return None;
        }
        let (magnitude, format) = self.parse_simple(magnitude.as_bytes()).or_else(|| {
            self.0
                .iter()
                .find_map(|&separator| Some((parse_with_separator(magnitude, separator.into())?, CellFormat::Number)))
        })?;
        Some((sign * magnitude, format))
    }
}

/// Extends `number` by the digits at the start of `bytes`, and counts them.
#[inline]
fn append_digits(mut number: u64, bytes: &[u8]) -> (u64, usize) {
    let mut count = 0;
    while let Some(digit @ 0..=9) = bytes.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        number = number.wrapping_mul(10).wrapping_add(digit.into());
        count += 1;
    }
    (number, count)
}

/// Converts a full-width character, as East Asian keyboards type digits, to its ASCII equivalent.
fn to_half_width(c: char) -> char {
    if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c }
}

fn create_cell_format(separator: u8, decimals: u8) -> CellFormat {
    if separator == b'.' { CellFormat::Point(decimals) } else { CellFormat::Comma(decimals) }
}

fn parse_with_separator(magnitude: &str, separator: char) -> Option<f64> {
    if separator == '.'
        && let Ok(value) = fast_float2::parse(magnitude)
    {
        return Some(value);
    }
    let (integer_part, fraction) = magnitude.split_once(separator).unwrap_or((magnitude, ""));
    let groups: Vec<&str> = integer_part.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{2009}', '\u{202f}']).collect();
    let are_thousands = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !are_thousands {
        return None;
    }
    let point = if integer_part.len() < magnitude.len() { "." } else { "" };
    fast_float2::parse(format!("{}{point}{}", groups.concat(), fraction.replace(DASHES, "-"))).ok()
}

/// Whether the number's separator could also be a thousands separator, as in `1,234`.
pub(super) fn could_be_thousands(value: f64, format: CellFormat) -> bool {
    matches!(format, CellFormat::Point(3) | CellFormat::Comma(3)) && (1.0..1000.0).contains(&value.abs())
}

/// The separators that occur in numbers where they can only be decimal separators.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct SeparatorEvidence {
    pub has_point: bool,
    pub has_comma: bool,
}

impl SeparatorEvidence {
    pub fn from_numbers(numbers: impl IntoIterator<Item = (f64, CellFormat)>) -> Self {
        let mut evidence = Self::default();
        for (_, format) in numbers.into_iter().filter(|&(value, format)| !could_be_thousands(value, format)) {
            evidence.has_point |= matches!(format, CellFormat::Point(_));
            evidence.has_comma |= matches!(format, CellFormat::Comma(_));
        }
        evidence
    }

    pub fn union(self, other: Self) -> Self {
        Self { has_point: self.has_point || other.has_point, has_comma: self.has_comma || other.has_comma }
    }

    /// Whether a number in this format is safe to read. A comma requires evidence; a point, only no evidence against
    /// it.
    pub fn supports(self, format: CellFormat) -> bool {
        match format {
            CellFormat::Point(_) => self.has_point || !self.has_comma,
            CellFormat::Comma(_) => self.has_comma && !self.has_point,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn simple_numbers_match_the_standard_library_to_the_bit() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..20_000 {
            let value = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-6..15));
            let text = format!("{value:.*}", rng.random_range(0..22));
            let expected = text.parse::<f64>().unwrap().to_bits();
            assert_eq!(
                DecimalSeparators::EITHER.parse_simple(text.as_bytes()).unwrap().0.to_bits(),
                expected,
                "{text}"
            );
            assert_eq!(
                DecimalSeparators::EITHER.parse(&text.replace('.', ",")).unwrap().0.to_bits(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn other_number_formats_are_parsed_and_non_numbers_are_not() {
        let value = |text| DecimalSeparators::EITHER.parse(text).map(|(value, _)| value);
        let formats = [("−.5", -0.5), ("– 2", -2.0), ("+3", 3.0), ("007", 7.0), ("1,5E-2", 0.015), ("4.", 4.0)];
        for (text, expected) in formats.into_iter().chain([("1 234,5", 1234.5), ("1,234.5", 1234.5)]) {
            assert_eq!(value(text), Some(expected), "{text}");
        }
        for text in ["", "-", ".", ",", "--1", "1-2", "1,2,3", "1 2", "1.2.2020", "3 years", "nan", "1e", "e5"] {
            assert_eq!(value(text), None, "{text}");
        }
    }
}
