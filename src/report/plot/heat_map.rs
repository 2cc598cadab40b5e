//! A heat map of a matrix, with a diverging colour scale.

use super::axis::{AXIS_PEN, AxisRange, draw_labelled_ticks};
use super::canvas::{BACKGROUND_COLOUR, Canvas, FOREGROUND_COLOUR, Font};
use super::geometry::{Point, Rect, point};
use super::{Figure, keep_finite, text_metrics};
use crate::report::table::Cell;

/// The maximum number of rows or columns, whose names must fit on a page.
const MAX_SHOWN_COUNT: usize = 150;
/// With more columns than this, the cells are too small for a decimal point.
const MAX_REGULAR_COLUMNS: usize = 30;
const MAX_NAME_WIDTH: f64 = 190.0;
/// Okabe and Ito's blue and vermilion.
const POSITIVE_RGB: [f64; 3] = [0.0, 114.0, 178.0];
const NEGATIVE_RGB: [f64; 3] = [213.0, 94.0, 0.0];

/// A matrix with positive values in blue and negative ones in orange, labelled with the values.
#[derive(Debug, Clone)]
pub struct HeatMap {
    title: String,
    rows: Vec<String>,
    columns: Vec<String>,
    values: Vec<Option<f64>>,
    lower_triangle: bool,
    limit: Option<f64>,
}

/// Returns the colour of a value that is this signed `fraction` of the limit.
fn interpolate_colour(fraction: f64) -> String {
    let saturated = if fraction < 0.0 { NEGATIVE_RGB } else { POSITIVE_RGB };
    // Zero is off-white, to distinguish it from a missing value.
    let [red, green, blue] =
        saturated.map(|channel| (247.0 + (channel - 247.0) * fraction.abs().min(1.0)).round() as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl HeatMap {
    /// A map of `value(row, column)`, which may be an `f64` or an `Option<f64>`.
    pub fn new<V: Into<Option<f64>>>(
        title: impl Into<String>,
        rows: impl IntoIterator<Item = impl AsRef<str>>,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        value: impl Fn(usize, usize) -> V,
    ) -> Self {
        let rows: Vec<String> = rows.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let columns: Vec<String> = columns.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let cells = (0..rows.len()).flat_map(|row| (0..columns.len()).map(move |column| (row, column)));
        let values = cells.map(|(row, column)| keep_finite(value(row, column))).collect();
        Self { title: title.into(), rows, columns, values, lower_triangle: false, limit: None }
    }

    /// Shows only the cells below the diagonal.
    #[must_use]
    pub fn lower_triangle(self) -> Self {
        Self { lower_triangle: true, ..self }
    }

    /// Sets the magnitude at which colours saturate, so that maps are comparable. By default it covers the values.
    #[must_use]
    pub fn limit(self, limit: f64) -> Self {
        Self { limit: limit.is_normal().then_some(limit.abs()), ..self }
    }

    fn value(&self, row: usize, column: usize) -> Option<f64> {
        if self.lower_triangle && column >= row { None } else { self.values[row * self.columns.len() + column] }
    }

    /// Selects the rows or columns with the largest absolute values, where `get_values(index)` yields the values of one
    /// of `count`. Returns their indices in ascending order, and whether any were omitted.
    fn select_largest<I: Iterator<Item = f64>>(
        &self,
        count: usize,
        get_values: impl Fn(usize) -> I,
    ) -> (Vec<usize>, bool) {
        let mut magnitudes = Vec::new();
        for index in 0..count {
            let magnitude = get_values(index).map(f64::abs).reduce(f64::max);
            if magnitude.is_some() || !self.lower_triangle {
                magnitudes.push((index, magnitude.unwrap_or(0.0)));
            }
        }
        magnitudes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut selected: Vec<usize> = magnitudes.iter().take(MAX_SHOWN_COUNT).map(|&(index, _)| index).collect();
        selected.sort_unstable();
        (selected, magnitudes.len() > MAX_SHOWN_COUNT)
    }

    /// Draws the map. Of more than 150 rows or columns, it shows those with the largest values, and adds a note.
    pub fn figure(&self) -> Figure {
        let row_count = self.rows.len();
        let column_count = self.columns.len();
        let (rows, omits_rows) =
            self.select_largest(row_count, |row| (0..column_count).filter_map(move |column| self.value(row, column)));
        let (columns, omits_columns) =
            self.select_largest(column_count, |column| (0..row_count).filter_map(move |row| self.value(row, column)));
        let values = || rows.iter().flat_map(|&row| columns.iter().filter_map(move |&column| self.value(row, column)));
        let max_magnitude = values().map(f64::abs).fold(0.0, f64::max);
        let limit = self.limit.unwrap_or_else(|| AxisRange::from_values([0.0, max_magnitude]).round_outward(4.0).high);
        let is_compact = columns.len() > MAX_REGULAR_COLUMNS;
        let in_hundredths = is_compact && (0.01..=1.0).contains(&limit);
        let format_value = |value: f64| match limit {
            _ if in_hundredths && value.abs() < limit / 4.0 => String::new(),
            _ if in_hundredths => Cell::fixed(100.0 * value, 0).typeset(),
            ..0.01 => Cell::number(value, 4).typeset(),
            ..10.0 => Cell::bounded(value, 2).typeset(),
            _ => Cell::fixed(value, 1).typeset(),
        };
        let (value_font, name_font) = match columns.len() {
            _ if is_compact => (Font::new(7.0), Font::new(9.0)),
            16.. => (Font::new(9.0), Font::new(10.0)),
            _ => (Font::new(10.0), Font::new(11.0)),
        };
        let names = |names: &[String], shown: &[usize]| -> Vec<String> {
            shown.iter().map(|&index| text_metrics::elide_text(&names[index], name_font.size, MAX_NAME_WIDTH)).collect()
        };
        let row_names = names(&self.rows, &rows);
        let column_names = names(&self.columns, &columns);
        let name_width = text_metrics::estimate_max_width(&column_names, name_font.size) + 6.0;
        let has_horizontal_names = name_width * columns.len() as f64 <= 560.0;
        let width = (text_metrics::estimate_max_width(values().map(format_value), value_font.size)
            + if is_compact { 0.5 } else { 5.0 })
        .max((360.0 / columns.len() as f64).clamp(12.5, 52.0))
        .max(if has_horizontal_names { name_width } else { 0.0 });
        let size = point(width, (600.0 / rows.len() as f64).clamp(if is_compact { 12.5 } else { 15.0 }, 22.0));
        let centre = |row: usize, column: usize| point(column as f64 + 0.5, row as f64 + 0.5).component_mul(&size);

        let mut canvas = Canvas::default();
        for (row_position, &row) in rows.iter().enumerate() {
            canvas.draw_text(point(-5.0, centre(row_position, 0).y), &row_names[row_position], name_font.align_end());
            for (column_position, &column) in columns.iter().enumerate() {
                let Some(value) = self.value(row, column) else { continue };
                canvas.draw_rect(
                    Rect::from_centre(centre(row_position, column_position), size).with_margin(-0.4),
                    &interpolate_colour(value / limit),
                    None,
                );
                let text_colour = if value / limit > 0.8 { BACKGROUND_COLOUR } else { FOREGROUND_COLOUR };
                canvas.draw_text(
                    centre(row_position, column_position),
                    &format_value(value),
                    value_font.with_colour(text_colour),
                );
            }
        }
        let grid = Rect::new(0.0, 0.0, size.x * columns.len() as f64, size.y * rows.len() as f64);
        let (y, font) = match (self.lower_triangle, has_horizontal_names) {
            (true, true) => (grid.bottom + 10.0, name_font),
            (true, false) => (grid.bottom + 5.0, name_font.vertical().align_end()),
            (false, true) => (-10.0, name_font),
            (false, false) => (-5.0, name_font.vertical().align_start()),
        };
        for (column_position, name) in column_names.iter().enumerate() {
            canvas.draw_text(point(centre(0, column_position).x, y), name, font);
        }
        let key_centre = point(grid.centre().x, canvas.frame().bottom + 10.0);
        draw_colour_bar(&mut canvas, key_centre, limit);

        let description = format!(
            "Heat map of {} rows by {} columns. The largest size is {}.",
            rows.len(),
            columns.len(),
            Cell::from(max_magnitude)
        );
        let min_labelled = Cell::bounded(limit / 4.0, 3);
        Figure::new(&self.title, description, canvas)
            .note_if(in_hundredths, format!("Values of at least {min_labelled} in size are written in, in hundredths."))
            .note_if(
                omits_rows || omits_columns,
                format!("Only the {MAX_SHOWN_COUNT} rows or columns with the largest values are shown."),
            )
    }
}

fn draw_colour_bar(canvas: &mut Canvas, centre: Point, limit: f64) {
    const STEP_COUNT: u8 = 21;
    let bar = Rect::from_centre(centre, point(168.0, 8.0));
    let width = bar.width() / f64::from(STEP_COUNT);
    for step in (0..STEP_COUNT).map(f64::from) {
        let swatch = Rect { left: bar.left + step * width, ..bar };
        canvas.draw_rect(swatch, &interpolate_colour(2.0 * step / f64::from(STEP_COUNT - 1) - 1.0), None);
    }
    canvas.draw_rect(bar, "none", Some(AXIS_PEN));
    let scale = AxisRange::from_values([-limit, limit]);
    let ticks = scale
        .compute_ticks(4.0, false)
        .into_iter()
        .map(|(value, label)| (scale.to_pixel(value, bar.left, bar.right), label));
    draw_labelled_ticks(canvas, bar.bottom, &ticks.collect::<Vec<_>>());
}
