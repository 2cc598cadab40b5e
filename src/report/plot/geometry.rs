//! Points, rectangles and Bézier curves, in pixels with y pointing down.

use nalgebra::Vector2;

pub(super) type Point = Vector2<f64>;

pub(super) const fn point(x: f64, y: f64) -> Point {
    Point::new(x, y)
}

/// The unit vector along `vector`, or to the right if it has no length.
pub(super) fn to_unit_vector(vector: Point) -> Point {
    vector.try_normalize(1e-9).unwrap_or(Point::x())
}

/// Returns `vector` rotated by 90°.
pub(super) fn to_perpendicular(vector: Point) -> Point {
    point(-vector.y, vector.x)
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn from_centre(centre: Point, size: Point) -> Self {
        Self::new(centre.x - size.x / 2.0, centre.y - size.y / 2.0, size.x, size.y)
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Point {
        point(self.left + self.right, self.top + self.bottom) / 2.0
    }

    pub fn with_margin(&self, margin: f64) -> Self {
        Self::from_centre(self.centre(), point(self.width(), self.height()).add_scalar(2.0 * margin))
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    /// Whether the line segment between two points intersects the rectangle.
    pub fn intersects_segment(&self, from: Point, to: Point) -> bool {
        let span = Self::from_centre((from + to) / 2.0, (to - from).abs());
        let segment_normal = to_perpendicular(to - from);
        let projected_radius = segment_normal.abs().dot(&point(self.width(), self.height())) / 2.0;
        self.overlaps(&span) && segment_normal.dot(&(self.centre() - from)).abs() < projected_radius
    }
}

/// A cubic Bézier curve by its four control points.
#[derive(Debug, Clone, Copy)]
pub(super) struct Curve(pub [Point; 4]);

impl Curve {
    /// The quadratic Bézier curve from `from` to `to` with one `control` point.
    pub fn from_quadratic(from: Point, control: Point, to: Point) -> Self {
        Self([from, from.lerp(&control, 2.0 / 3.0), to.lerp(&control, 2.0 / 3.0), to])
    }

    pub fn point_at(&self, t: f64) -> Point {
        let [a, b, c, d] = self.0;
        let s = 1.0 - t;
        a * s.powi(3) + b * (3.0 * s * s * t) + c * (3.0 * s * t * t) + d * t.powi(3)
    }

    /// Points along the curve, about `step` apart unless it is very long.
    pub fn sample_points(&self, step: f64) -> impl Iterator<Item = Point> {
        let length: f64 = self.0.array_windows().map(|[start, end]| (end - start).norm()).sum();
        let count = (length / step).clamp(2.0, 400.0) as u32;
        (0..=count).map(move |index| self.point_at(f64::from(index) / f64::from(count)))
    }
}

/// Returns the positions nearest to the ascending `targets` at which items of these `sizes` do not overlap, inside
/// `limits` if they fit. This is isotonic regression, by pooling adjacent violators.
pub(super) fn resolve_overlaps(targets: &[f64], sizes: &[f64], limits: (f64, f64)) -> Vec<f64> {
    let mut total = 0.0;
    let mut offsets = Vec::new();
    let mut pools: Vec<(f64, usize)> = Vec::new();
    for (target, size) in targets.iter().zip(sizes) {
        offsets.push(total + size / 2.0);
        let mut pool = (target - total - size / 2.0, 1);
        while let Some((sum, count)) = pools.pop_if(|last| last.0 / last.1 as f64 > pool.0 / pool.1 as f64) {
            pool = (pool.0 + sum, pool.1 + count);
        }
        pools.push(pool);
        total += size;
    }
    let start = |sum: f64, count: usize| (sum / count as f64).min(limits.1 - total).max(limits.0);
    let starts = pools.iter().flat_map(|&(sum, count)| std::iter::repeat_n(start(sum, count), count));
    starts.zip(offsets).map(|(start, offset)| start + offset).collect()
}
