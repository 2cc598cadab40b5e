//! Routes the edges of a path diagram around its variables, and positions their labels, on an occupancy grid.
//! A *stub* is the horizontal segment that ends an arrow into an indicator and carries its label.

use std::collections::{HashMap, HashSet};

use super::layout::DiagramLayout;
use super::node_geometry::{ARC_LANE_WIDTH, NodeGeometry, STUB_LENGTH, STUB_SPACING};
use super::roles::VariableRoles;
use super::{Edge, EdgeKind, format_estimate};
use crate::report::plot::canvas::{BACKGROUND_COLOUR, Canvas, FOREGROUND_COLOUR, Font, MUTED_COLOUR, Pen};
use crate::report::plot::geometry::{Curve, Point, Rect, point, to_perpendicular, to_unit_vector};
use crate::report::plot::series::BLUE;

const LABEL_FONT: Font = Font::new(10.0);
/// The distance from a horizontal line to the centre of its label.
const LABEL_OFFSET: f64 = 6.0;
/// The side length of a cell of the occupancy grid.
const GRID_SPACING: f64 = 4.0;
/// The candidate displacements of a curve's midpoint from the straight line, in order of preference.
const CURVE_OFFSETS: [f64; 11] = [0.0, 18.0, -18.0, 36.0, -36.0, 56.0, -56.0, 80.0, -80.0, 110.0, -110.0];

type GridCell = (i32, i32);

fn find_cell(position: Point) -> GridCell {
    ((position.x / GRID_SPACING).floor() as i32, (position.y / GRID_SPACING).floor() as i32)
}

fn list_cells(rect: Rect) -> impl Iterator<Item = GridCell> {
    let first = find_cell(point(rect.left, rect.top));
    let last = find_cell(point(rect.right, rect.bottom));
    (first.0..=last.0).flat_map(move |x| (first.1..=last.1).map(move |y| (x, y)))
}

/// Returns the centre of a label of this `width` at parameter `t` of `curve`. It is on the curve, or above it where the
/// curve is so flat that it would look like a minus sign.
fn compute_label_position(curve: &Curve, t: f64, width: f64) -> Point {
    let tangent = curve.point_at(t + 0.01) - curve.point_at(t - 0.01);
    let slope = (tangent.y / tangent.x).abs();
    curve.point_at(t) - point(0.0, if slope < 0.6 { LABEL_OFFSET + 1.0 + slope * (width / 2.0 + 2.0) } else { 0.0 })
}

struct EdgeRoute {
    edge: Edge,
    curve: Curve,
    /// The end of the edge's stub, on an indicator. The stub starts at the end of `curve`.
    stub_end: Option<Point>,
}

struct Router<'a> {
    roles: &'a VariableRoles,
    layout: &'a DiagramLayout,
    /// The variable in or near each cell.
    node_cells: HashMap<GridCell, usize>,
    /// The route through each cell, or `None` if there are several.
    route_cells: HashMap<GridCell, Option<usize>>,
    /// The cells that labels cover.
    label_cells: HashSet<GridCell>,
    routes: Vec<EdgeRoute>,
}

/// Draws all edges, and returns the number of labels that did not fit.
pub(super) fn draw_edges(canvas: &mut Canvas, roles: &VariableRoles, layout: &DiagramLayout) -> usize {
    let list_node_cells = |(node, shape): (usize, &NodeGeometry)| {
        list_cells(shape.rect().with_margin(if roles.is_indicator(node) { 0.0 } else { 4.0 }))
            .map(move |cell| (cell, node))
    };
    let node_cells = layout.nodes.iter().enumerate().flat_map(list_node_cells).collect();
    let mut router = Router {
        roles,
        layout,
        node_cells,
        route_cells: HashMap::new(),
        label_cells: HashSet::new(),
        routes: Vec::new(),
    };
    router.route_stubs();
    for (edge, &extent) in roles.edges.iter().zip(&layout.arc_extents).filter(|(edge, _)| !roles.has_stub(edge)) {
        let curve = router.route_arc(edge, extent).unwrap_or_else(|| router.route_direct(edge));
        router.add_route(EdgeRoute { edge: *edge, curve, stub_end: None });
    }
    router.draw(canvas)
}

impl Router<'_> {
    fn add_route(&mut self, route: EdgeRoute) {
        let index = Some(self.routes.len());
        for position in route.curve.sample_points(GRID_SPACING / 2.0) {
            let occupant = self.route_cells.entry(find_cell(position)).or_insert(index);
            if *occupant != index {
                *occupant = None;
            }
        }
        self.routes.push(route);
    }

    /// Returns the lowest-cost curve that `create_curve` gives for control points beside the line from `from` to `to`.
    fn find_best_curve(&self, edge: &Edge, (from, to): (Point, Point), create_curve: impl Fn(Point) -> Curve) -> Curve {
        let has_no_stub = !self.roles.has_stub(edge);
        let reverses =
            |other: &Edge| other.kind != EdgeKind::Covariance && (other.from, other.to) == (edge.to, edge.from);
        let must_bend = edge.kind == EdgeKind::Covariance || (has_no_stub && self.roles.edges.iter().any(reverses));
        let mut best = (f64::INFINITY, create_curve((from + to) / 2.0));
        for offset in CURVE_OFFSETS.into_iter().skip(usize::from(must_bend)) {
            let mut cost = offset.abs() / 36.0;
            if cost >= best.0 {
                break;
            }
            let curve = create_curve((from + to) / 2.0 + to_perpendicular(to_unit_vector(to - from)) * 2.0 * offset);
            let mut point_count = 0.0;
            let mut shared_count = 0.0;
            for cell in curve.sample_points(GRID_SPACING).map(find_cell) {
                let blocked = self.node_cells.get(&cell).is_some_and(|&node| node != edge.from && node != edge.to);
                cost += if blocked { 5.0 } else { 0.0 };
                shared_count += f64::from(has_no_stub && self.route_cells.contains_key(&cell));
                point_count += 1.0;
            }
            // Crossing other paths costs little, but overlapping one for most of its length does not.
            cost += if shared_count > 0.7 * point_count { 3.0 } else { 0.1 * shared_count / point_count };
            if cost < best.0 {
                best = (cost, curve);
            }
        }
        best.1
    }

    /// Routes the arrows into indicators. The stubs on one side of an indicator are ordered like their sources.
    fn route_stubs(&mut self) {
        let roles = self.roles;
        let nodes = &self.layout.nodes;
        let side = |edge: &Edge| (edge.to, roles.is_general[edge.from]);
        let mut edges: Vec<Edge> = roles.edges.iter().filter(|edge| roles.has_stub(edge)).copied().collect();
        edges.sort_by(|a, b| side(a).cmp(&side(b)).then(nodes[a.from].centre.y.total_cmp(&nodes[b.from].centre.y)));
        for incoming_edges in edges.chunk_by(|a, b| side(a) == side(b)) {
            for (rank, edge) in incoming_edges.iter().enumerate() {
                let source = nodes[edge.from].rect();
                let target = nodes[edge.to].rect();
                let y = target.centre().y + STUB_SPACING * (rank as f64 - (incoming_edges.len() - 1) as f64 / 2.0);
                let (start, stub_start, end) = if roles.is_general[edge.from] {
                    (source.left, self.layout.right_stub_start, target.right)
                } else {
                    (source.right, -STUB_LENGTH, target.left)
                };
                let from = point(start, source.centre().y);
                let to = point(stub_start, y);
                let curve = self.find_best_curve(edge, (from, to), |control| Curve::from_quadratic(from, control, to));
                self.add_route(EdgeRoute { edge: *edge, curve, stub_end: Some(point(end, y)) });
            }
        }
    }

    /// Returns the arc between two vertically aligned variables. `extent` is positive if they are indicators.
    fn route_arc(&self, edge: &Edge, extent: f64) -> Option<Curve> {
        let nodes = &self.layout.nodes;
        let from = &nodes[edge.from];
        let to = &nodes[edge.to];
        if from.centre.x != to.centre.x || (edge.kind != EdgeKind::Covariance && extent == 0.0) {
            return None;
        }
        let vertical_distance = to.centre.y - from.centre.y;
        let extent = if extent > 0.0 {
            extent - 6.0
        } else {
            let is_between = |shape: &&NodeGeometry| {
                shape.centre.x == from.centre.x
                    && (shape.centre.y - from.centre.y) * (shape.centre.y - to.centre.y) < 0.0
            };
            let extent = ARC_LANE_WIDTH * (1 + nodes.iter().filter(is_between).count().min(10)) as f64
                + 0.04 * vertical_distance.abs();
            let rightmost = nodes.iter().all(|shape| shape.centre.x <= from.centre.x);
            let leftmost = nodes.iter().all(|shape| shape.centre.x >= from.centre.x);
            if rightmost && !leftmost { extent } else { -extent }
        };
        // Longer arcs start nearer the middle of a side, so that nested arcs do not cross.
        let slope = vertical_distance.signum() * (1.1 * ARC_LANE_WIDTH / extent.abs() - 0.15).clamp(0.0, 0.5);
        let end = |shape: &NodeGeometry, slope: f64| {
            shape.find_outline_point(shape.centre + point(extent.signum() * shape.size.x, slope * shape.size.y))
        };
        let start = end(from, slope);
        let end_point = end(to, -slope);
        let x = from.centre.x + extent.signum() * from.size.x.max(to.size.x) / 2.0 + extent * 4.0 / 3.0;
        let control_offset = 0.1 * (end_point.y - start.y);
        Some(Curve([start, point(x, start.y + control_offset), point(x, end_point.y - control_offset), end_point]))
    }

    fn route_direct(&self, edge: &Edge) -> Curve {
        let from = &self.layout.nodes[edge.from];
        let to = &self.layout.nodes[edge.to];
        self.find_best_curve(edge, (from.centre, to.centre), |control| {
            Curve::from_quadratic(from.find_outline_point(control), control, to.find_outline_point(control))
        })
    }

    /// Finds and reserves the position along route `index` where the label `text` hides the least.
    fn position_label(&mut self, index: usize, text: &str) -> Option<Point> {
        let EdgeRoute { curve, stub_end, .. } = self.routes[index];
        let label_bounds = |position: Point| LABEL_FONT.measure_bounds(position, text);
        let position = match stub_end {
            Some(stub_end) => {
                curve.0[3] + point((stub_end.x - curve.0[3].x).signum() * (STUB_LENGTH / 2.0 - 3.0), -LABEL_OFFSET)
            }
            None => {
                let cost = |step: i32| {
                    let position = compute_label_position(
                        &curve,
                        0.5 + 0.025 * f64::from(step),
                        label_bounds(Point::zeros()).width(),
                    );
                    let is_occupied =
                        |cell: GridCell| self.node_cells.contains_key(&cell) || self.label_cells.contains(&cell);
                    let has_other_route =
                        |cell: &GridCell| self.route_cells.get(cell).is_some_and(|&line| line != Some(index));
                    let hidden_count =
                        list_cells(label_bounds(position).with_margin(2.0)).filter(has_other_route).count() as i32;
                    let nearby_count = list_cells(label_bounds(position).with_margin(8.0))
                        .filter(|cell| self.label_cells.contains(cell))
                        .count() as i32;
                    (!list_cells(label_bounds(position).with_margin(1.0)).any(is_occupied))
                        .then_some((4 * (hidden_count + nearby_count) + step.abs(), position))
                };
                (-14..=14).filter_map(cost).min_by_key(|(cost, _)| *cost)?.1
            }
        };
        self.label_cells.extend(list_cells(label_bounds(position)));
        Some(position)
    }

    fn select_pen(&self, edge: &Edge) -> Pen {
        match edge.kind {
            EdgeKind::Covariance => Pen::solid(BLUE, 0.9),
            EdgeKind::Regression => Pen::solid(FOREGROUND_COLOUR, 1.3),
            EdgeKind::Loading if self.roles.is_cross_loading(edge) => Pen::solid(MUTED_COLOUR, 0.7).dashed("4 2.5"),
            EdgeKind::Loading => Pen::solid(FOREGROUND_COLOUR, 0.8),
        }
    }

    fn draw(mut self, canvas: &mut Canvas) -> usize {
        for EdgeRoute { edge, curve, stub_end } in &self.routes {
            let pen = self.select_pen(edge);
            let [start, after_start, before_end, end] = curve.0;
            // The line ends inside the arrowhead, so that its width does not blunt the tip.
            let shorten = |tip: Point, from: Point| tip + to_unit_vector(from - tip) * 4.0;
            let mut line = *curve;
            if edge.kind == EdgeKind::Covariance {
                line.0[0] = shorten(start, after_start);
                canvas.draw_arrowhead(start, after_start, pen.colour);
            }
            if stub_end.is_none() {
                line.0[3] = shorten(end, before_end);
            }
            canvas.draw_curve(line, stub_end.map(|stub_end| shorten(stub_end, end)), pen);
            canvas.draw_arrowhead(
                stub_end.unwrap_or(end),
                if stub_end.is_some() { end } else { before_end },
                pen.colour,
            );
        }
        let mut unlabelled_count = 0;
        for index in 0..self.routes.len() {
            let edge = self.routes[index].edge;
            let Some(text) = edge.value.map(format_estimate) else { continue };
            let Some(position) = self.position_label(index, &text) else {
                unlabelled_count += 1;
                continue;
            };
            if self.routes[index].stub_end.is_none() {
                canvas.draw_rect(LABEL_FONT.measure_bounds(position, &text).with_margin(1.0), BACKGROUND_COLOUR, None);
            }
            canvas.draw_text(position, &text, LABEL_FONT.with_colour(self.select_pen(&edge).colour));
        }
        unlabelled_count
    }
}
