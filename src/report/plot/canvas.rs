//! An SVG canvas whose bounds grow to contain the drawn elements.
//!
//! No element has an id or a class, so that several figures cannot conflict in one page.

use maud::{Markup, PreEscaped, html};

use super::geometry::{Curve, Point, Rect, point, to_perpendicular, to_unit_vector};
use super::text_metrics::{self, FONTS};
use crate::base::text::sanitize_text;

pub(super) const FOREGROUND_COLOUR: &str = "#1a1a1a";
pub(super) const MUTED_COLOUR: &str = "#666666";
pub(super) const BACKGROUND_COLOUR: &str = "#ffffff";
/// The distance between lines of text, as a multiple of the font size.
pub(super) const LINE_HEIGHT: f64 = 1.2;

/// The stroke style of a line.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pen {
    pub colour: &'static str,
    pub width: f64,
    pub dashes: Option<&'static str>,
}

impl Pen {
    pub const fn solid(colour: &'static str, width: f64) -> Self {
        Self { colour, width, dashes: None }
    }

    pub const fn dashed(self, dashes: &'static str) -> Self {
        Self { dashes: Some(dashes), ..self }
    }
}

/// The size, colour, weight, alignment and orientation of text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Font {
    pub size: f64,
    colour: &'static str,
    /// The fraction of the text that lies before its position: 0, ½ or 1.
    anchor: f64,
    bold: bool,
    is_horizontal: bool,
}

impl Font {
    /// Text that is centred on its position.
    pub const fn new(size: f64) -> Self {
        Self { size, colour: FOREGROUND_COLOUR, anchor: 0.5, bold: false, is_horizontal: true }
    }

    pub const fn align_start(self) -> Self {
        Self { anchor: 0.0, ..self }
    }

    pub const fn align_end(self) -> Self {
        Self { anchor: 1.0, ..self }
    }

    pub const fn with_colour(self, colour: &'static str) -> Self {
        Self { colour, ..self }
    }

    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }

    /// Text that reads from bottom to top.
    pub const fn vertical(self) -> Self {
        Self { is_horizontal: false, ..self }
    }

    /// Returns the bounding box of `text` when it is drawn at `position`.
    pub fn measure_bounds(&self, position: Point, text: &str) -> Rect {
        let length = text_metrics::estimate_width(text, self.size) * if self.bold { 1.08 } else { 1.0 };
        let shift = (0.5 - self.anchor) * length;
        if self.is_horizontal {
            Rect::from_centre(position + point(shift, 0.0), point(length, self.size))
        } else {
            Rect::from_centre(position - point(0.0, shift), point(self.size, length))
        }
    }
}

/// Rounds to a tenth of a pixel, which suffices for print and keeps files small.
fn round_pixels(length: f64) -> f64 {
    (length * 10.0).round() / 10.0 + 0.0
}

fn format_points(points: &[Point]) -> String {
    points
        .iter()
        .map(|point| format!("{},{}", round_pixels(point.x), round_pixels(point.y)))
        .collect::<Vec<_>>()
        .join(" ")
}

#[derive(Debug, Clone, Default)]
pub(super) struct Canvas {
    elements: String,
    bounds: Option<Rect>,
    /// Each piece of text and its box, for tests of overlap.
    #[cfg(test)]
    pub labels: Vec<(String, Rect)>,
}

impl Canvas {
    fn extend_bounds(&mut self, extent: Rect) {
        self.bounds = Some(self.bounds.map_or(extent, |bounds| bounds.union(extent)));
    }

    fn push_element(&mut self, element: Markup) {
        self.elements += &element.0;
        self.elements.push('\n');
    }

    fn extend_bounds_to_points(&mut self, points: impl IntoIterator<Item = Point>) {
        for point in points {
            self.extend_bounds(Rect::from_centre(point, Point::zeros()));
        }
    }

    fn draw_path(&mut self, data: &str, fill: &str, opacity: Option<f64>, pen: Option<Pen>) {
        self.push_element(html! {
            path d=(data) fill=(fill) fill-opacity=[opacity] stroke=[pen.map(|pen| pen.colour)]
                stroke-width=[pen.map(|pen| pen.width)] stroke-dasharray=[pen.and_then(|pen| pen.dashes)] {}
        });
    }

    /// The bounding box of all elements, with a margin.
    pub fn frame(&self) -> Rect {
        self.bounds.unwrap_or_default().with_margin(6.0)
    }

    pub fn draw_line(&mut self, points: &[Point], pen: Pen) {
        if points.len() > 1 {
            self.extend_bounds_to_points(points.iter().copied());
            self.draw_path(&format!("M{}", format_points(points)), "none", None, Some(pen));
        }
    }

    /// Draws `curve`, followed by a straight segment to `tail` if there is one.
    pub fn draw_curve(&mut self, curve: Curve, tail: Option<Point>, pen: Pen) {
        self.extend_bounds_to_points(curve.sample_points(10.0).chain(tail));
        let tail = tail.map_or_else(String::new, |tail| format!("L{}", format_points(&[tail])));
        let data = format!("M{}C{}{tail}", format_points(&curve.0[..1]), format_points(&curve.0[1..]));
        self.draw_path(&data, "none", None, Some(pen));
    }

    pub fn draw_polygon(&mut self, corners: &[Point], fill: &str, opacity: Option<f64>, pen: Option<Pen>) {
        self.extend_bounds_to_points(corners.iter().copied());
        self.draw_path(&format!("M{}Z", format_points(corners)), fill, opacity, pen);
    }

    pub fn draw_rect(&mut self, rect: Rect, fill: &str, pen: Option<Pen>) {
        self.extend_bounds(rect);
        let [left, top, right, bottom] = [rect.left, rect.top, rect.right, rect.bottom].map(round_pixels);
        self.draw_path(&format!("M{left},{top}H{right}V{bottom}H{left}Z"), fill, None, pen);
    }

    pub fn draw_ellipse(&mut self, rect: Rect, fill: &str, pen: Pen) {
        self.extend_bounds(rect);
        self.push_element(html! {
            ellipse cx=(round_pixels(rect.centre().x)) cy=(round_pixels(rect.centre().y))
                rx=(round_pixels(rect.width() / 2.0)) ry=(round_pixels(rect.height() / 2.0))
                fill=(fill) stroke=(pen.colour) stroke-width=(pen.width) {}
        });
    }

    /// Draws the head of an arrow that points from `from` to `tip`.
    pub fn draw_arrowhead(&mut self, tip: Point, from: Point, colour: &str) {
        let back = to_unit_vector(from - tip);
        let base = tip + back * 6.5;
        let side = to_perpendicular(back) * 2.5;
        self.draw_polygon(&[tip, base + side, base - side], colour, None, None);
    }

    /// Draws one line of text, vertically centred on `position`.
    pub fn draw_text(&mut self, position: Point, text: &str, font: Font) {
        if text.is_empty() {
            return;
        }
        let extent = font.measure_bounds(position, text);
        self.extend_bounds(extent);
        #[cfg(test)]
        self.labels.push((text.to_owned(), extent));
        let anchor = (font.anchor != 0.5).then_some(if font.anchor == 0.0 { "start" } else { "end" });
        let rotation = (!font.is_horizontal).then(|| format!("rotate(-90 {})", format_points(&[position])));
        // The baseline is computed because some editors and converters ignore `dominant-baseline`.
        self.push_element(html! {
            text x=(round_pixels(position.x)) y=(round_pixels(position.y + 0.35 * font.size))
                font-size=(font.size) text-anchor=[anchor]
                fill=[(font.colour != FOREGROUND_COLOUR).then_some(font.colour)]
                font-weight=[font.bold.then_some("bold")] transform=[rotation] { (sanitize_text(text)) }
        });
    }

    /// Draws lines of text, centred across the lines on `position`.
    pub fn draw_text_lines(&mut self, position: Point, lines: &[String], font: Font) {
        let step = LINE_HEIGHT * font.size * if font.is_horizontal { Point::y() } else { Point::x() };
        for (index, line) in lines.iter().enumerate() {
            self.draw_text(position + step * (index as f64 - (lines.len() - 1) as f64 / 2.0), line, font);
        }
    }

    pub fn to_svg(&self, title: &str, description: &str) -> String {
        let frame = self.frame();
        let [x, y, width, height] = [frame.left, frame.top, frame.width(), frame.height()].map(round_pixels);
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ (x) " " (y) " " (width) " " (height) } width=(width)
                height=(height) role="img" font-family=(FONTS) text-anchor="middle" fill=(FOREGROUND_COLOUR)
                stroke-linejoin="round" {
                title { (sanitize_text(title)) }
                desc { (sanitize_text(description)) }
                rect x=(x) y=(y) width=(width) height=(height) fill=(BACKGROUND_COLOUR) {}
                (PreEscaped(&self.elements))
            }
        };
        svg.into_string()
    }
}
