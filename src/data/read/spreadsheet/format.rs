//! A workbook's cell as the text that a CSV file would hold.

use calamine::Data as CellValue;

const SECONDS_PER_DAY: f64 = 86_400.0;

pub(super) fn format_cell(value: CellValue, decimal: Option<char>) -> String {
    match value {
        CellValue::String(text) => text,
        CellValue::Float(number) if decimal == Some(',') => number.to_string().replace('.', ","),
        CellValue::Bool(value) => if value { "TRUE" } else { "FALSE" }.to_owned(),
        // A duration formatted as `mm:ss` or `h:mm:ss` is stored as a time of day on day 0.
        CellValue::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            format_duration(time.as_f64() * SECONDS_PER_DAY)
        }
        // Excel converts responses such as 1.5 or 3-4 to dates, whose serial numbers must not be read as scores.
        CellValue::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let date = format!("{year}-{month:02}-{day:02}");
            if (hour, minute, second) == (0, 0, 0) { date } else { format!("{date} {hour:02}:{minute:02}:{second:02}") }
        }
        CellValue::DurationIso(text) => parse_iso_duration(&text).map_or(text, format_duration),
        other => other.to_string(),
    }
}

/// Formats `seconds` as `h:mm:ss`, rounded to the millisecond, which is Excel's resolution.
fn format_duration(seconds: f64) -> String {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let milliseconds = (seconds.abs() * 1000.0).round() as u64;
    let total_seconds = milliseconds / 1000;
    let text = format!("{sign}{}:{:02}:{:02}", total_seconds / 3600, total_seconds / 60 % 60, total_seconds % 60);
    match milliseconds % 1000 {
        0 => text,
        fraction => format!("{text}.{fraction:03}"),
    }
}

/// Parses OpenDocument's `PT01H02M03.5S` as seconds.
fn parse_iso_duration(text: &str) -> Option<f64> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1.0, text), |magnitude| (-1.0, magnitude));
    let mut rest = magnitude.strip_prefix("PT")?;
    let mut seconds = 0.0;
    for (designator, unit) in [('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((number, after)) = rest.split_once(designator) {
            seconds += unit * number.parse::<f64>().ok()?;
            rest = after;
        }
    }
    rest.is_empty().then_some(sign * seconds)
}
