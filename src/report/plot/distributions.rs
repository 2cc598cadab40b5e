//! Panels of density plots of simulated distributions, with vertical lines at observed values and cutoffs.

use super::axis::{AXIS_PEN, AxisRange, draw_labelled_ticks};
use super::canvas::{BACKGROUND_COLOUR, Canvas, FOREGROUND_COLOUR, Font, LINE_HEIGHT, MUTED_COLOUR, Pen};
use super::geometry::{Point, Rect, point, resolve_overlaps};
use super::series::{SeriesStyle, draw_legend};
use super::{Figure, keep_finite, list_distinct, text_metrics};
use crate::report::table::Cell;

const PANEL_WIDTH: f64 = 320.0;
const PANEL_HEIGHT: f64 = 92.0;
/// The height of the band in which leader lines connect the labels to their reference lines.
const LEADER_HEIGHT: f64 = 13.0;
/// The width for each reference line beyond a break in the axis.
const OUTLIER_SLOT_WIDTH: f64 = 20.0;
const LABEL_FONT: Font = Font::new(10.0);
const TITLE_FONT: Font = Font::new(12.0).bold();
/// The fraction of values that is trimmed from each tail, so that an outlying replication does not set the range.
const TRIM_FRACTION: f64 = 0.002;
const GRID_POINTS: usize = 80;

/// A labelled vertical line at a value.
#[derive(Debug, Clone)]
struct ReferenceLine {
    label: String,
    value: f64,
    pen: Pen,
}

/// The distributions of one statistic, in a panel with its own axis.
#[derive(Debug, Clone)]
pub struct DistributionPanel {
    title: String,
    /// Names and ascending values.
    samples: Vec<(String, Vec<f64>)>,
    reference_lines: Vec<ReferenceLine>,
}

impl DistributionPanel {
    /// A panel for the statistic of this name.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), samples: Vec::new(), reference_lines: Vec::new() }
    }

    /// Adds a distribution. Distributions with the same name have the same style in all panels.
    #[must_use]
    pub fn values(mut self, name: impl Into<String>, values: impl IntoIterator<Item = impl Into<Option<f64>>>) -> Self {
        let mut values: Vec<f64> = values.into_iter().filter_map(keep_finite).collect();
        values.sort_by(f64::total_cmp);
        let trimmed = (TRIM_FRACTION * values.len() as f64) as usize;
        if !values.is_empty() {
            self.samples.push((name.into(), values[trimmed..values.len() - trimmed].to_vec()));
        }
        self
    }

    /// Marks the observed value with a solid line.
    #[must_use]
    pub fn observed(self, value: impl Into<Option<f64>>) -> Self {
        self.with_reference_line("Observed", value, Pen::solid(FOREGROUND_COLOUR, 1.8))
    }

    /// Marks a tailored cutoff with a dashed line.
    #[must_use]
    pub fn cutoff(self, label: impl Into<String>, value: impl Into<Option<f64>>) -> Self {
        self.with_reference_line(label, value, Pen::solid(FOREGROUND_COLOUR, 1.0).dashed("5 3"))
    }

    /// Marks a fixed cutoff with a grey dotted line.
    #[must_use]
    pub fn fixed_cutoff(self, label: impl Into<String>, value: impl Into<Option<f64>>) -> Self {
        self.with_reference_line(label, value, Pen::solid(MUTED_COLOUR, 1.3).dashed("1.5 2.5"))
    }

    fn with_reference_line(mut self, label: impl Into<String>, value: impl Into<Option<f64>>, pen: Pen) -> Self {
        if let Some(value) = keep_finite(value) {
            self.reference_lines.push(ReferenceLine { label: label.into(), value, pen });
            self.reference_lines.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        self
    }

    /// The axis range, which covers the distributions and the reference lines that are near them.
    fn compute_range(&self) -> AxisRange {
        let extremes = || self.samples.iter().flat_map(|(_, values)| [values[0], values[values.len() - 1]]);
        let sample_range = AxisRange::from_values(extremes());
        let varies = extremes().any(|end| Some(end) != extremes().next());
        let is_near = |value: &f64| {
            !varies || (sample_range.low - value).max(value - sample_range.high) <= 1.2 * sample_range.span()
        };
        AxisRange::from_values(
            extremes().chain(self.reference_lines.iter().map(|reference| reference.value).filter(is_near)),
        )
    }

    /// Returns each reference line's label, as lines of text that end with its value.
    fn format_labels(&self) -> Vec<Vec<String>> {
        let max_width = PANEL_WIDTH / self.reference_lines.len() as f64 - 6.0;
        let range = self.compute_range();
        let decimals = (2.0 - range.span().log10().floor()).clamp(1.0, 3.0) as usize;
        let label = |reference: &ReferenceLine| {
            let mut lines = text_metrics::wrap_lines(&reference.label, LABEL_FONT.size, max_width, 3);
            let within_one = range.low > -1.02 && range.high < 1.02 && range.span() > 1e-4;
            let value =
                if within_one { Cell::bounded(reference.value, 3) } else { Cell::number(reference.value, decimals) };
            lines.push(value.typeset());
            lines
        };
        self.reference_lines.iter().map(label).collect()
    }

    /// Draws the panel with its curves in `area`, the labels above and the axis below.
    fn draw(&self, canvas: &mut Canvas, area: Rect, names: &[&str]) {
        let range = self.compute_range();
        let below_count = self.reference_lines.iter().filter(|reference| reference.value < range.low).count();
        let above_count = self.reference_lines.iter().filter(|reference| reference.value > range.high).count();
        let gutter = |count: usize| {
            if count > 0 { (OUTLIER_SLOT_WIDTH * (count as f64 + 1.0)).min(PANEL_WIDTH / 4.0) } else { 10.0 }
        };
        let left = area.left + gutter(below_count);
        let right = area.right - gutter(above_count);
        let to_pixel = |value: f64| range.to_pixel(value, left, right);

        for (name, values) in &self.samples {
            let style = SeriesStyle(names.iter().position(|other| other == name).unwrap_or(0));
            let pixels: Vec<f64> = values.iter().map(|&value| to_pixel(value)).collect();
            let to_canvas = |position: Point| point(position.x, area.bottom - position.y * (area.height() - 8.0));
            style.draw_area(canvas, &estimate_density(&pixels).into_iter().map(to_canvas).collect::<Vec<_>>());
        }

        canvas.draw_line(&[point(area.left, area.bottom), point(area.right, area.bottom)], AXIS_PEN);
        let ticks: Vec<_> =
            range.compute_ticks(5.0, false).into_iter().map(|(value, label)| (to_pixel(value), label)).collect();
        draw_labelled_ticks(canvas, area.bottom, &ticks);
        for (count, x) in [(below_count, left - 12.0), (above_count, right + 12.0)] {
            if count > 0 {
                draw_axis_break(canvas, point(x, area.bottom));
            }
        }
        let title = text_metrics::elide_text(&self.title, TITLE_FONT.size, 0.9 * PANEL_WIDTH);
        canvas.draw_text(point(area.centre().x, area.bottom + 28.0), &title, TITLE_FONT);

        let slot =
            |rank: usize, count: usize| (gutter(count) - OUTLIER_SLOT_WIDTH) * (rank as f64 + 0.5) / count as f64;
        let position = |(index, reference): (usize, &ReferenceLine)| {
            let index_from_end = self.reference_lines.len() - 1 - index;
            if index < below_count {
                area.left + slot(index, below_count)
            } else if index_from_end < above_count {
                area.right - slot(index_from_end, above_count)
            } else {
                to_pixel(reference.value)
            }
        };
        let positions: Vec<f64> = self.reference_lines.iter().enumerate().map(position).collect();
        self.draw_reference_lines(canvas, area, &positions);
    }

    fn draw_reference_lines(&self, canvas: &mut Canvas, area: Rect, positions: &[f64]) {
        let labels = self.format_labels();
        let widths: Vec<f64> =
            labels.iter().map(|lines| text_metrics::estimate_max_width(lines, LABEL_FONT.size) + 6.0).collect();
        let centres = resolve_overlaps(positions, &widths, (area.left - 4.0, area.right + 4.0));
        for (((reference, lines), &x), centre) in self.reference_lines.iter().zip(&labels).zip(positions).zip(centres) {
            let label_anchor = point(centre, area.top - LEADER_HEIGHT);
            canvas.draw_line(&[point(x, area.bottom), point(x, area.top)], reference.pen);
            canvas.draw_line(&[point(x, area.top), label_anchor], Pen::solid(MUTED_COLOUR, 0.6));
            let middle = label_anchor - point(0.0, 1.0 + lines.len() as f64 * LINE_HEIGHT * LABEL_FONT.size / 2.0);
            canvas.draw_text_lines(middle, lines, LABEL_FONT.with_colour(reference.pen.colour));
        }
    }

    fn format_description(&self) -> String {
        let number = |value: f64| Cell::number(value, 3);
        let samples =
            self.samples.iter().map(|(name, values)| format!("{name}, median {}", number(values[values.len() / 2])));
        let references =
            self.reference_lines.iter().map(|reference| format!("{} {}", reference.label, number(reference.value)));
        format!("{}: {}.", self.title, samples.chain(references).collect::<Vec<_>>().join("; "))
    }
}

fn draw_axis_break(canvas: &mut Canvas, position: Point) {
    canvas.draw_rect(Rect::from_centre(position, point(4.0, 3.0)), BACKGROUND_COLOUR, None);
    for side in [-2.0, 2.0] {
        canvas.draw_line(&[position + point(side - 1.5, 4.0), position + point(side + 1.5, -4.0)], AXIS_PEN);
    }
}

/// Returns the outline of a Gaussian kernel density estimate of the ascending `pixels`, scaled to a peak of 1.
///
/// It stops at the smallest and largest value, so that it never passes a bound such as RMSEA's zero.
fn estimate_density(pixels: &[f64]) -> Vec<Point> {
    let low = pixels[0];
    let high = pixels[pixels.len() - 1];
    let count = pixels.len() as f64;
    if high - low < 2.0 {
        return [(-1.0, 0.0), (-1.0, 1.0), (1.0, 1.0), (1.0, 0.0)].map(|(dx, y)| point(low + dx, y)).to_vec();
    }
    let mean = pixels.iter().sum::<f64>() / count;
    let standard_deviation = (pixels.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
    let step = (high - low) / (GRID_POINTS - 1) as f64;
    // The normal reference rule of Silverman (1986).
    let bandwidth = (1.06 * standard_deviation * count.powf(-0.2)).max(step);
    let mut bins = [0.0; GRID_POINTS];
    for x in pixels {
        bins[((x - low) / step).round() as usize] += 1.0;
    }
    let kernel = |from: usize, to: usize| (-0.5 * (from.abs_diff(to) as f64 * step / bandwidth).powi(2)).exp();
    let density: [f64; GRID_POINTS] =
        std::array::from_fn(|index| bins.iter().enumerate().map(|(bin, count)| count * kernel(index, bin)).sum());
    let peak = density.into_iter().fold(0.0, f64::max);
    let curve = density.iter().enumerate().map(|(index, density)| point(low + index as f64 * step, density / peak));
    [point(low, 0.0)].into_iter().chain(curve).chain([point(high, 0.0)]).collect()
}

/// Panels of overlaid distributions, two per row, with one legend.
///
/// Reference lines may coincide. One that lies far from the distributions is drawn beyond a break in the axis.
#[derive(Debug, Clone)]
pub struct Distributions {
    title: String,
    panels: Vec<DistributionPanel>,
}

impl Distributions {
    /// A figure without panels.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), panels: Vec::new() }
    }

    /// Adds panels.
    #[must_use]
    pub fn panels(mut self, panels: impl IntoIterator<Item = DistributionPanel>) -> Self {
        self.panels.extend(panels);
        self
    }

    /// Draws the panels.
    pub fn figure(&self) -> Figure {
        let names = list_distinct(self.panels.iter().flat_map(|panel| &panel.samples).map(|(name, _)| name));
        let mut canvas = Canvas::default();
        for row in self.panels.chunks(2) {
            let lines =
                row.iter().flat_map(DistributionPanel::format_labels).map(|lines| lines.len()).max().unwrap_or(0);
            let top = canvas.frame().bottom + 12.0 + lines as f64 * LINE_HEIGHT * LABEL_FONT.size + LEADER_HEIGHT;
            for (column, panel) in row.iter().enumerate() {
                panel.draw(
                    &mut canvas,
                    Rect::new(column as f64 * (PANEL_WIDTH + 36.0), top, PANEL_WIDTH, PANEL_HEIGHT),
                    &names,
                );
            }
        }
        let plot_area = canvas.frame();
        draw_legend(&mut canvas, plot_area, &names, |canvas, index, key| {
            let Rect { left, top, right, bottom } = key;
            let outline = [(left, bottom), (left, top), (right, top), (right, bottom), (left, bottom)];
            SeriesStyle(index).draw_area(canvas, &outline.map(|(x, y)| point(x, y)));
        });

        let has_axis_break = |panel: &DistributionPanel| {
            panel.reference_lines.iter().any(|reference| !panel.compute_range().contains(reference.value))
        };
        let description = self.panels.iter().map(DistributionPanel::format_description).collect::<Vec<_>>().join(" ");
        Figure::new(&self.title, description, canvas)
            .note_if(!names.is_empty(), "Curves are smoothed densities, each scaled to the same height.")
            .note_if(self.panels.iter().any(has_axis_break), "A line beyond a break in the axis is not to scale.")
    }
}
