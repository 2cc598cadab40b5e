//! Axis ranges, the mapping of values to pixels, and ticks at round numbers.

use super::canvas::{Canvas, Font, MUTED_COLOUR, Pen};
use super::geometry::point;
use crate::report::table::Cell;

pub(super) const TICK_FONT: Font = Font::new(10.0);
pub(super) const AXIS_PEN: Pen = Pen::solid(MUTED_COLOUR, 0.8);
/// Values are clamped to this magnitude, so that differences cannot overflow.
const MAX_MAGNITUDE: f64 = 1e300;

/// A tick's position and label.
pub(super) type Tick = (f64, String);

/// A non-empty range of values.
#[derive(Debug, Clone, Copy)]
pub(super) struct AxisRange {
    pub low: f64,
    pub high: f64,
}

impl AxisRange {
    /// The range of `values`, widened if they are all equal.
    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let values = values
            .into_iter()
            .filter(|value| value.is_finite())
            .map(|value| value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE));
        let range = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or((0.0, 1.0));
        let magnitude = low.abs().max(high.abs());
        if high - low > (1e-9 * magnitude).max(1.0 / MAX_MAGNITUDE) {
            return Self { low, high };
        }
        let margin = if magnitude > 1.0 / MAX_MAGNITUDE { 0.05 * magnitude } else { 1.0 };
        Self { low: low - margin, high: high + margin }
    }

    pub fn span(&self) -> f64 {
        self.high - self.low
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.low - 1e-9 * self.span()..=self.high + 1e-9 * self.span()).contains(&value)
    }

    /// Maps `value` to a pixel coordinate, if the range runs from `start` to `end`.
    pub fn to_pixel(self, value: f64, start: f64, end: f64) -> f64 {
        start + (end - start) * ((value - self.low) / self.span()).clamp(0.0, 1.0)
    }

    /// Returns the step, 1, 2 or 5 times a power of ten, that divides the range into about `interval_count` intervals.
    fn compute_tick_step(&self, interval_count: f64) -> f64 {
        let exact_step = self.span() / interval_count;
        let power = 10f64.powf(exact_step.log10().floor());
        power * [1.0, 2.0, 5.0].into_iter().find(|multiple| exact_step <= 1.45 * multiple * power).unwrap_or(10.0)
    }

    /// The range widened to round numbers.
    pub fn round_outward(&self, interval_count: f64) -> Self {
        let step = self.compute_tick_step(interval_count);
        Self { low: (self.low / step + 1e-9).floor() * step, high: (self.high / step - 1e-9).ceil() * step }
    }

    /// Returns ticks at round numbers.
    pub fn compute_ticks(&self, interval_count: f64, integers_only: bool) -> Vec<Tick> {
        let step = if integers_only {
            self.compute_tick_step(interval_count).max(1.0)
        } else {
            self.compute_tick_step(interval_count)
        };
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let multiples = (self.low / step - 1e-9).ceil() as i64..=(self.high / step + 1e-9).floor() as i64;
        multiples
            .map(|multiple| multiple as f64 * step)
            .map(|value| (value, self.format_tick_label(value, decimals)))
            .collect()
    }

    /// Formats a tick label. As in APA style, there is no leading zero if the range is within ±1.
    fn format_tick_label(&self, value: f64, decimals: usize) -> String {
        let magnitude = self.low.abs().max(self.high.abs());
        match magnitude {
            _ if value == 0.0 => Cell::count(0),
            ..1e-5 => Cell::number(value, 0),
            ..1.02 => Cell::bounded(value, decimals),
            _ => Cell::fixed(value, decimals),
        }
        .typeset()
    }
}

/// Draws ticks below `y` at the given pixels, in ascending order.
pub(super) fn draw_ticks(canvas: &mut Canvas, y: f64, ticks: &[Tick]) {
    for (x, _) in ticks {
        canvas.draw_line(&[point(*x, y), point(*x, y + 3.5)], AXIS_PEN);
    }
}

/// Labels every nth tick, with the smallest n at which no labels overlap.
pub(super) fn label_ticks(canvas: &mut Canvas, y: f64, ticks: &[Tick]) {
    let font = TICK_FONT;
    let y = y + 11.5;
    let extent = |(x, label): &Tick| font.measure_bounds(point(*x, y), label);
    let fits = |&stride: &usize| {
        ticks.iter().step_by(stride).map(extent).is_sorted_by(|first, second| first.right + 3.0 <= second.left)
    };
    let stride = (1..=ticks.len()).find(fits).unwrap_or(1);
    for (x, label) in ticks.iter().step_by(stride) {
        canvas.draw_text(point(*x, y), label, font);
    }
}

/// Draws ticks with their labels.
pub(super) fn draw_labelled_ticks(canvas: &mut Canvas, y: f64, ticks: &[Tick]) {
    draw_ticks(canvas, y, ticks);
    label_ticks(canvas, y, ticks);
}
