//! The outline, size and text of one variable of a path diagram, and the distances that layout and routing share.

use super::{VariableNode, format_estimate};
use crate::report::plot::canvas::{BACKGROUND_COLOUR, Canvas, FOREGROUND_COLOUR, Font, LINE_HEIGHT, MUTED_COLOUR, Pen};
use crate::report::plot::geometry::{Point, Rect, point, to_unit_vector};
use crate::report::plot::text_metrics;

const NAME_FONT: Font = Font::new(11.0);
const VARIANCE_FONT: Font = Font::new(9.5).with_colour(MUTED_COLOUR);
const OUTLINE_PEN: Pen = Pen::solid(FOREGROUND_COLOUR, 1.0);
const LATENT_FILL: &str = "#e8f1f8";
/// The length of a stub: the horizontal segment that ends an arrow into an indicator, and carries its label.
pub(super) const STUB_LENGTH: f64 = 50.0;
/// The vertical distance between the stubs of one indicator.
pub(super) const STUB_SPACING: f64 = 12.5;
/// The distance between nested arcs, which leaves space for a label.
pub(super) const ARC_LANE_WIDTH: f64 = 27.0;

/// The horizontal distance over which a factor's loadings fan out. It grows with the height of the indicators'
/// `column`, so that they stay apart.
pub(super) fn compute_fan_width(column: Rect) -> f64 {
    (0.16 * column.height()).clamp(100.0, 200.0)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeKind {
    /// A rectangle with one line of text.
    Indicator,
    /// A rectangle, for any other observed variable.
    Observed,
    /// An ellipse.
    Latent,
}

/// A variable as it is drawn.
pub(super) struct NodeGeometry {
    pub centre: Point,
    pub size: Point,
    pub kind: NodeKind,
    name_lines: Vec<String>,
    variance: Option<String>,
}

impl NodeGeometry {
    /// A node at the origin, sized to fit its text.
    pub fn new(node: &VariableNode, is_indicator: bool) -> Self {
        let centre = Point::zeros();
        let variance = node.variance.map(|variance| format!("({})", format_estimate(variance)));
        let variance_width = text_metrics::estimate_max_width(&variance, VARIANCE_FONT.size);
        if is_indicator {
            let name_lines = vec![text_metrics::elide_text(&node.name, NAME_FONT.size, 220.0)];
            let variance_space = if variance.is_some() { variance_width + 6.0 } else { 0.0 };
            let size = point(
                text_metrics::estimate_max_width(&name_lines, NAME_FONT.size).max(22.0) + variance_space + 12.0,
                17.0,
            );
            return Self { centre, size, kind: NodeKind::Indicator, name_lines, variance };
        }
        let name_lines = text_metrics::wrap_lines(&node.name, NAME_FONT.size, 112.0, 3);
        let line_count = (name_lines.len() + usize::from(variance.is_some())) as f64;
        let text_width = text_metrics::estimate_max_width(&name_lines, NAME_FONT.size).max(variance_width);
        let text_size = point(text_width, line_count * LINE_HEIGHT * NAME_FONT.size);
        let (kind, size) = if node.is_latent {
            (NodeKind::Latent, (text_size * 1.3 + point(12.0, 8.0)).sup(&point(68.0, 40.0)))
        } else {
            (NodeKind::Observed, (text_size + point(14.0, 8.0)).sup(&point(48.0, 26.0)))
        };
        Self { centre, size, kind, name_lines, variance }
    }

    pub fn rect(&self) -> Rect {
        Rect::from_centre(self.centre, self.size)
    }

    /// Returns the point at which the ray from the centre to `target` crosses the outline.
    pub fn find_outline_point(&self, target: Point) -> Point {
        let ray = to_unit_vector(target - self.centre);
        let relative = ray.component_div(&self.size) * 2.0;
        self.centre + ray / if self.kind == NodeKind::Latent { relative.norm() } else { relative.amax() }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let rect = self.rect();
        match self.kind {
            NodeKind::Latent => canvas.draw_ellipse(rect, LATENT_FILL, OUTLINE_PEN),
            NodeKind::Indicator | NodeKind::Observed => canvas.draw_rect(rect, BACKGROUND_COLOUR, Some(OUTLINE_PEN)),
        }
        match &self.variance {
            None => canvas.draw_text_lines(self.centre, &self.name_lines, NAME_FONT),
            Some(variance) if self.kind == NodeKind::Indicator => {
                canvas.draw_text_lines(
                    point(rect.left + 6.0, self.centre.y),
                    &self.name_lines,
                    NAME_FONT.align_start(),
                );
                canvas.draw_text(point(rect.right - 5.0, self.centre.y), variance, VARIANCE_FONT.align_end());
            }
            Some(variance) => {
                let half_line = point(0.0, LINE_HEIGHT * NAME_FONT.size / 2.0);
                canvas.draw_text_lines(self.centre - half_line, &self.name_lines, NAME_FONT);
                canvas.draw_text(self.centre + half_line * self.name_lines.len() as f64, variance, VARIANCE_FONT);
            }
        }
    }
}
