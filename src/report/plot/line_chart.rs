//! A grid of line charts with shared axes.

use super::axis::{AXIS_PEN, AxisRange, TICK_FONT, Tick, draw_ticks, label_ticks};
use super::canvas::{Canvas, FOREGROUND_COLOUR, Font, LINE_HEIGHT, Pen};
use super::geometry::{Point, Rect, point};
use super::series::{SeriesStyle, draw_legend};
use super::{Figure, keep_finite, list_distinct, text_metrics};
use crate::report::table::Cell;

const STRIP_FONT: Font = Font::new(11.0);
const STRIP_FILL: &str = "#eeeeee";
const TITLE_FONT: Font = Font::new(12.0);
const GRID_PEN: Pen = Pen::solid("#e6e6e6", 0.7);
const REFERENCE_PEN: Pen = Pen::solid(FOREGROUND_COLOUR, 0.8).dashed("3 3");
const PANEL_SPACING: f64 = 12.0;
/// The padding between a panel's frame and its outermost points.
const INSET: f64 = 7.0;
/// With more distinct values of x than this, the ticks are at round numbers instead.
const MAX_DATA_TICKS: usize = 8;

/// One series in one panel of a [`LineChart`]. Lines with the same name share a style and an entry in the legend.
#[derive(Debug, Clone)]
pub struct LineSeries {
    name: String,
    row: String,
    column: String,
    points: Vec<(f64, Option<f64>)>,
    has_markers: bool,
}

impl LineSeries {
    /// A line through `points`, in any order. A missing y leaves a gap.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, impl Into<Option<f64>>)>) -> Self {
        let mut points: Vec<_> =
            points.into_iter().filter(|(x, _)| x.is_finite()).map(|(x, y)| (x, keep_finite(y))).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { name: name.into(), row: String::new(), column: String::new(), points, has_markers: true }
    }

    /// Puts the line in the row of panels with this label.
    #[must_use]
    pub fn row(self, label: impl Into<String>) -> Self {
        Self { row: label.into(), ..self }
    }

    /// Puts the line in the column of panels with this label.
    #[must_use]
    pub fn column(self, label: impl Into<String>) -> Self {
        Self { column: label.into(), ..self }
    }

    /// Omits the markers, as for a reference curve.
    #[must_use]
    pub fn without_markers(self) -> Self {
        Self { has_markers: false, ..self }
    }
}

/// A grid of line charts with shared axes and one legend. Rows, columns and series come in the order of first use.
#[derive(Debug, Clone)]
pub struct LineChart {
    title: String,
    x_title: String,
    y_title: String,
    lines: Vec<LineSeries>,
    is_logarithmic: bool,
    y_range: Vec<f64>,
    reference: Option<(String, f64)>,
}

/// The axes and series names that all panels share.
struct SharedAxes<'a> {
    names: Vec<&'a str>,
    x: AxisRange,
    y: AxisRange,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    x_inset: f64,
}

impl SharedAxes<'_> {
    fn to_pixel(&self, panel: Rect, x: f64, y: f64) -> Point {
        point(
            self.x.to_pixel(x, panel.left + self.x_inset, panel.right - self.x_inset),
            self.y.to_pixel(y, panel.bottom - INSET, panel.top + INSET),
        )
    }
}

impl LineChart {
    /// A chart with these titles for itself and its axes.
    pub fn new(title: impl Into<String>, x_title: impl Into<String>, y_title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            x_title: x_title.into(),
            y_title: y_title.into(),
            lines: Vec::new(),
            is_logarithmic: false,
            y_range: Vec::new(),
            reference: None,
        }
    }

    /// Adds a line.
    #[must_use]
    pub fn line(self, line: LineSeries) -> Self {
        self.lines([line])
    }

    /// Adds several lines.
    #[must_use]
    pub fn lines(mut self, lines: impl IntoIterator<Item = LineSeries>) -> Self {
        self.lines.extend(lines);
        self
    }

    /// Makes the x axis logarithmic. Points whose x is not positive are omitted.
    #[must_use]
    pub fn log_x(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Makes the y axis cover at least this range.
    #[must_use]
    pub fn y_range(self, low: f64, high: f64) -> Self {
        Self { y_range: vec![low, high], ..self }
    }

    /// Draws a horizontal line across every panel, with an entry in the legend.
    #[must_use]
    pub fn reference(self, name: impl Into<String>, y: f64) -> Self {
        Self { reference: keep_finite(y).map(|y| (name.into(), y)), ..self }
    }

    /// Draws the chart.
    pub fn figure(&self) -> Figure {
        let list_labels = |get_label: fn(&LineSeries) -> &String| {
            if self.lines.is_empty() { vec![""] } else { list_distinct(self.lines.iter().map(get_label)) }
        };
        let rows = list_labels(|line| &line.row);
        let columns = list_labels(|line| &line.column);
        let width = (660.0 / columns.len() as f64 - PANEL_SPACING).clamp(130.0, 460.0);
        let height = (0.62 * width).clamp(115.0, if rows.len() > 1 { 170.0 } else { 280.0 });
        let panel = |row: usize, column: usize| {
            Rect::new(column as f64 * (width + PANEL_SPACING), row as f64 * (height + PANEL_SPACING), width, height)
        };
        let grid = panel(0, 0).union(panel(rows.len() - 1, columns.len() - 1));
        let axes = self.compute_axes(width, height);

        let mut canvas = Canvas::default();
        for (row, row_label) in rows.iter().enumerate() {
            for (column, column_label) in columns.iter().enumerate() {
                self.draw_frame(&mut canvas, &axes, panel(row, column), column == 0, row + 1 == rows.len());
                for line in self.lines.iter().filter(|line| line.row == *row_label && line.column == *column_label) {
                    self.draw_line(&mut canvas, &axes, panel(row, column), line);
                }
            }
        }
        draw_strips(&mut canvas, &columns, |column| panel(0, column), true);
        draw_strips(&mut canvas, &rows, |row| panel(row, columns.len() - 1), false);
        let title = |text: &str, max_width: f64| text_metrics::elide_text(text, TITLE_FONT.size, max_width.max(260.0));
        let y_title_position = point(canvas.frame().left - 8.0, grid.centre().y);
        let x_title_position = point(grid.centre().x, canvas.frame().bottom + 7.0);
        canvas.draw_text(y_title_position, &title(&self.y_title, grid.height()), TITLE_FONT.vertical());
        canvas.draw_text(x_title_position, &title(&self.x_title, grid.width()), TITLE_FONT);
        self.draw_legend(&mut canvas, &axes.names, grid);

        let description = format!("Line chart of {} by {}, for {}.", self.y_title, self.x_title, axes.names.join(", "));
        Figure::new(&self.title, description, canvas)
    }

    /// Transforms `x` to the axis's scale. Returns `None` if the result is not finite.
    fn transform_x(&self, x: f64) -> Option<f64> {
        keep_finite(if self.is_logarithmic { x.log10() } else { x })
    }

    fn compute_axes(&self, width: f64, height: f64) -> SharedAxes<'_> {
        let points = || self.lines.iter().flat_map(|line| &line.points).filter(|(x, _)| self.transform_x(*x).is_some());
        let reference = self.reference.iter().map(|(_, y)| *y);
        let y_interval_count = (height / 40.0).max(4.0);
        let y = AxisRange::from_values(
            points().filter_map(|(_, y)| *y).chain(self.y_range.iter().copied()).chain(reference),
        );
        let y = y.round_outward(y_interval_count);

        let mut x_values: Vec<f64> = points().map(|(x, _)| *x).collect();
        x_values.sort_by(f64::total_cmp);
        x_values.dedup();
        let x = AxisRange::from_values(x_values.iter().filter_map(|&x| self.transform_x(x)));
        let tick = |value: f64| {
            let decimals = (0..4).find(|&decimals| (value * 10f64.powi(decimals)).fract().abs() < 1e-9).unwrap_or(3);
            Some((self.transform_x(value)?, Cell::number(value, decimals as usize).typeset()))
        };
        let x_ticks: Vec<Tick> = if x_values.len() <= MAX_DATA_TICKS {
            x_values.iter().copied().filter_map(tick).collect()
        } else if self.is_logarithmic && x.span() >= 1.0 {
            (x.low.floor() as i32..=x.high.ceil() as i32)
                .flat_map(|power| [1.0, 2.0, 5.0].map(|multiple| multiple * 10f64.powi(power)))
                .filter_map(tick)
                .collect()
        } else {
            let integers_only = x_values.iter().all(|x| x.fract() == 0.0);
            let ticks = AxisRange::from_values(x_values).compute_ticks(width / 40.0, integers_only).into_iter();
            ticks.filter_map(|(value, label)| Some((self.transform_x(value)?, label))).collect()
        };
        let x_ticks: Vec<Tick> = x_ticks.into_iter().filter(|(position, _)| x.contains(*position)).collect();
        // The tick labels of neighbouring panels must not overlap.
        let overhang = text_metrics::estimate_max_width(x_ticks.iter().map(|(_, label)| label), TICK_FONT.size) / 2.0
            - PANEL_SPACING / 4.0;
        let x_inset = overhang.max(INSET);
        let names = list_distinct(self.lines.iter().map(|line| &line.name));
        SharedAxes { names, x, y, x_ticks, y_ticks: y.compute_ticks(y_interval_count, false), x_inset }
    }

    fn draw_frame(
        &self,
        canvas: &mut Canvas,
        axes: &SharedAxes,
        panel: Rect,
        is_first_column: bool,
        is_last_row: bool,
    ) {
        let horizontal_line = |value: f64| {
            let y = axes.to_pixel(panel, axes.x.low, value).y;
            [point(panel.left, y), point(panel.right, y)]
        };
        for (value, label) in &axes.y_ticks {
            canvas.draw_line(&horizontal_line(*value), GRID_PEN);
            if is_first_column {
                canvas.draw_text(horizontal_line(*value)[0] - point(5.0, 0.0), label, TICK_FONT.align_end());
            }
        }
        canvas.draw_rect(panel, "none", Some(AXIS_PEN));
        let to_pixel_tick = |(x, label): &Tick| (axes.to_pixel(panel, *x, axes.y.low).x, label.clone());
        let ticks: Vec<Tick> = axes.x_ticks.iter().map(to_pixel_tick).collect();
        draw_ticks(canvas, panel.bottom, &ticks);
        if is_last_row {
            label_ticks(canvas, panel.bottom, &ticks);
        }
        if let Some((_, y)) = self.reference {
            canvas.draw_line(&horizontal_line(y), REFERENCE_PEN);
        }
    }

    fn draw_line(&self, canvas: &mut Canvas, axes: &SharedAxes, panel: Rect, line: &LineSeries) {
        let style = SeriesStyle(axes.names.iter().position(|name| *name == line.name).unwrap_or(0));
        let points: Vec<Option<Point>> =
            line.points.iter().map(|&(x, y)| Some(axes.to_pixel(panel, self.transform_x(x)?, y?))).collect();
        for run in points.split(Option::is_none) {
            let run: Vec<Point> = run.iter().flatten().copied().collect();
            canvas.draw_line(&run, style.pen());
            if line.has_markers || run.len() == 1 {
                for &position in &run {
                    style.draw_marker(canvas, position);
                }
            }
        }
    }

    fn draw_legend(&self, canvas: &mut Canvas, names: &[&str], grid: Rect) {
        let entries: Vec<&str> = names.iter().copied().chain(self.reference.iter().map(|(name, _)| &**name)).collect();
        draw_legend(canvas, grid, &entries, |canvas, index, key| {
            let pen = if index < names.len() { SeriesStyle(index).pen() } else { REFERENCE_PEN };
            canvas.draw_line(&[point(key.left, key.centre().y), point(key.right, key.centre().y)], pen);
            if self.lines.iter().any(|line| line.has_markers && names.get(index) == Some(&line.name.as_str())) {
                SeriesStyle(index).draw_marker(canvas, key.centre());
            }
        });
    }
}

/// Draws each label in a strip above its panel if `is_above`, and otherwise to the right of it.
fn draw_strips(canvas: &mut Canvas, labels: &[&str], panel: impl Fn(usize) -> Rect, is_above: bool) {
    let max_width = if is_above { panel(0).width() } else { panel(0).height() } - 6.0;
    let labels: Vec<_> =
        labels.iter().map(|label| text_metrics::wrap_lines(label, STRIP_FONT.size, max_width, 3)).collect();
    let Some(line_count) = labels.iter().map(Vec::len).max().filter(|&line_count| line_count > 0) else { return };
    let thickness = line_count as f64 * LINE_HEIGHT * STRIP_FONT.size + 6.0;
    for (index, label) in labels.iter().enumerate() {
        let panel = panel(index);
        let (strip, font) = if is_above {
            (Rect::new(panel.left, panel.top - thickness, panel.width(), thickness), STRIP_FONT)
        } else {
            (Rect::new(panel.right, panel.top, thickness, panel.height()), STRIP_FONT.vertical())
        };
        canvas.draw_rect(strip, STRIP_FILL, Some(AXIS_PEN));
        canvas.draw_text_lines(strip.centre(), label, font);
    }
}
