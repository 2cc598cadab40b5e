//! The colours, markers and dash patterns that distinguish series, and the legend that names them.

use std::f64::consts::TAU;

use super::canvas::{BACKGROUND_COLOUR, Canvas, Font, Pen};
use super::geometry::{Point, Rect, point};
use super::text_metrics;

// The palette of Okabe and Ito (2008), without the yellow, which is too pale for a line.
pub(super) const BLUE: &str = "#0072b2";
pub(super) const VERMILION: &str = "#d55e00";
const COLOURS: [&str; 7] = [BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const DASHES: [Option<&str>; 5] = [None, Some("6 3"), Some("2 2"), Some("8 2 2 2"), Some("11 3")];
/// Regular polygons as (corner count, rotation in turns, radius): a circle, a triangle, a square, a diamond and an
/// inverted triangle.
const MARKERS: [(u8, f64, f64); 5] = [(12, 0.0, 2.9), (3, -0.25, 3.9), (4, 0.125, 3.6), (4, 0.0, 3.7), (3, 0.25, 3.9)];

/// The style of the series with this index. The first 70 styles are distinct.
#[derive(Debug, Clone, Copy)]
pub(super) struct SeriesStyle(pub usize);

impl SeriesStyle {
    pub fn pen(self) -> Pen {
        Pen { colour: COLOURS[self.0 % COLOURS.len()], width: 1.4, dashes: DASHES[self.0 % DASHES.len()] }
    }

    pub fn draw_marker(self, canvas: &mut Canvas, position: Point) {
        let (corner_count, rotation, radius) = MARKERS[self.0 % MARKERS.len()];
        let corner = |index| {
            let angle = TAU * (rotation + f64::from(index) / f64::from(corner_count));
            position + point(angle.cos(), angle.sin()) * radius
        };
        let colour = self.pen().colour;
        let fill = if (self.0 / MARKERS.len()).is_multiple_of(2) { colour } else { BACKGROUND_COLOUR };
        canvas.draw_polygon(
            &(0..corner_count).map(corner).collect::<Vec<_>>(),
            fill,
            None,
            Some(Pen::solid(colour, 1.0)),
        );
    }

    pub fn draw_area(self, canvas: &mut Canvas, outline: &[Point]) {
        canvas.draw_polygon(outline, self.pen().colour, Some(0.16), None);
        canvas.draw_line(outline, self.pen());
    }
}

/// Draws a legend below the drawing, centred under `plot_area`. `draw_key` draws an entry's sample in a rectangle.
pub(super) fn draw_legend(
    canvas: &mut Canvas,
    plot_area: Rect,
    names: &[&str],
    draw_key: impl Fn(&mut Canvas, usize, Rect),
) {
    const FONT: Font = Font::new(11.0).align_start();
    const KEY_WIDTH: f64 = 30.0;
    const ENTRY_SPACING: f64 = 16.0;
    let max_width = plot_area.width().max(360.0);
    // Each row has its width and its entries, as (series index, horizontal offset, name).
    let mut rows: Vec<(f64, Vec<_>)> = Vec::new();
    for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let name = text_metrics::elide_text(name, FONT.size, max_width - KEY_WIDTH);
        let width = KEY_WIDTH + 5.0 + text_metrics::estimate_width(&name, FONT.size) + ENTRY_SPACING;
        match rows.last_mut() {
            Some((row_width, entries)) if *row_width + width - ENTRY_SPACING <= max_width => {
                entries.push((index, *row_width, name));
                *row_width += width;
            }
            _ => rows.push((width, vec![(index, 0.0, name)])),
        }
    }
    let top = canvas.frame().bottom + 6.0;
    for (row, (row_width, entries)) in rows.iter().enumerate() {
        for (index, offset, name) in entries {
            let sample = Rect::new(
                plot_area.centre().x - (row_width - ENTRY_SPACING) / 2.0 + offset,
                top + 18.0 * row as f64,
                KEY_WIDTH,
                10.0,
            );
            draw_key(canvas, *index, sample);
            canvas.draw_text(point(sample.right + 5.0, sample.centre().y), name, FONT);
        }
    }
}
