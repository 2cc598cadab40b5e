//! Positions the structural variables of a path diagram: in layers from predictors to outcomes, and vertically by a
//! local search that minimises crossings.

use std::collections::BTreeSet;

use super::node_geometry::{NodeGeometry, STUB_LENGTH, compute_fan_width};
use super::roles::VariableRoles;
use super::{Edge, EdgeKind};
use crate::report::plot::geometry::{Point, Rect, point, to_perpendicular};

const LAYER_SPACING: f64 = 92.0;
/// The minimum distance between variables of one layer.
const NODE_SPACING: f64 = 52.0;
/// The preferred minimum distance between a straight path and a variable.
const PATH_MARGIN: f64 = 24.0;
/// A larger model is stacked without a search, whose time is quadratic in the number of paths.
const MAX_SEARCH_NODES: usize = 40;
const MAX_SEARCH_PATHS: usize = 250;

// The terms of the search's cost, in units of one path that rises 100 pixels.
const NODE_INTERSECTION_COST: f64 = 6.0;
const PATH_CROSSING_COST: f64 = 0.5;
const SLOPED_PATH_COST: f64 = 0.08;

/// Returns each variable's layer: the length of the longest chain of structural paths that leads to it. Reciprocal
/// paths are ignored, and a longer cycle is broken at its entry node.
pub(super) fn assign_layers(roles: &VariableRoles) -> Vec<usize> {
    let count = roles.main_factors.len();
    let mut successors = vec![Vec::new(); count];
    let mut in_degrees = vec![0_usize; count];
    let arrows: BTreeSet<(usize, usize)> = (roles.edges.iter())
        .filter(|edge| {
            edge.kind != EdgeKind::Covariance && roles.is_structural(edge.from) && roles.is_structural(edge.to)
        })
        .map(|edge| (edge.from, edge.to))
        .collect();
    for &(from, to) in arrows.iter().filter(|&&(from, to)| !arrows.contains(&(to, from))) {
        successors[from].push(to);
        in_degrees[to] += 1;
    }
    let mut layers = vec![0; count];
    let mut is_visited = vec![false; count];
    while let Some(node) =
        (0..count).filter(|&node| !is_visited[node]).min_by_key(|&node| (in_degrees[node] > 0, layers[node] == 0))
    {
        is_visited[node] = true;
        for &successor in successors[node].iter().filter(|&&successor| !is_visited[successor]) {
            in_degrees[successor] -= 1;
            layers[successor] = layers[successor].max(layers[node] + 1);
        }
    }
    layers
}

/// Positions the structural variables left of the indicators' `column`. Factors stay aligned with their indicators.
pub(super) fn position_nodes(shapes: &mut [NodeGeometry], roles: &VariableRoles, layers: &[usize], column: Rect) {
    let nodes: Vec<usize> = (0..shapes.len()).filter(|&node| roles.is_structural(node)).collect();
    let mut widths = vec![0.0_f64; nodes.iter().map(|&node| layers[node] + 1).max().unwrap_or(0)];
    for &node in &nodes {
        widths[layers[node]] = widths[layers[node]].max(shapes[node].size.x);
    }
    let spacing = if column.height() > 0.0 && widths.len() > 3 { LAYER_SPACING / 2.0 } else { LAYER_SPACING };
    for &node in &nodes {
        let later_width: f64 = widths[layers[node] + 1..].iter().map(|width| width + spacing).sum();
        shapes[node].centre.x = -(STUB_LENGTH + compute_fan_width(column) + later_width + widths[layers[node]] / 2.0);
    }

    let mut movable: Vec<usize> =
        nodes.iter().copied().filter(|&node| !roles.main_factors.contains(&Some(node))).collect();
    let mut bottoms = vec![column.bottom; widths.len()];
    for &node in &movable {
        let shape = &mut shapes[node];
        let bottom = &mut bottoms[layers[node]];
        shape.centre.y = *bottom + NODE_SPACING + shape.size.y / 2.0;
        *bottom += NODE_SPACING + shape.size.y;
    }
    let paths: Vec<Edge> = roles.edges.iter().filter(|edge| !roles.is_indicator(edge.from)).copied().collect();
    // Mediators move first, so that they, and not the end points, are displaced from a direct path.
    movable.sort_by_key(|&node| layers[node] == 0 || layers[node] + 1 == widths.len());
    if nodes.len() <= MAX_SEARCH_NODES && paths.len() <= MAX_SEARCH_PATHS {
        PositionSearch { shapes, roles, nodes: &nodes, paths: &paths }.minimise_cost(&movable, column);
    }
}

/// A coordinate descent on the vertical positions of the structural variables.
struct PositionSearch<'a> {
    shapes: &'a mut [NodeGeometry],
    roles: &'a VariableRoles,
    nodes: &'a [usize],
    paths: &'a [Edge],
}

impl PositionSearch<'_> {
    /// Moves each of the `movable` variables in turn to its lowest-cost y coordinate, until none moves.
    fn minimise_cost(&mut self, movable: &[usize], column: Rect) {
        const MAX_SWEEPS: usize = 8;
        for _ in 0..MAX_SWEEPS {
            let mut moved = false;
            for &node in movable {
                let bounds = self.nodes.iter().map(|&other| self.shapes[other].rect()).fold(column, Rect::union);
                let row_spacing = self.shapes[node].size.y + NODE_SPACING;
                let range = bounds.with_margin(row_spacing);
                let start = self.shapes[node].centre.y;
                let step = (row_spacing / 4.0).max(range.height() / 100.0);
                let step_count = (range.height() / step) as i32;
                let mut best_cost = self.compute_cost(node) - 1e-6;
                let mut best_y = start;
                let grid = (-step_count..=step_count).map(|steps| start + f64::from(steps) * step);
                for y in self.list_aligned_positions(node).into_iter().chain(grid) {
                    self.shapes[node].centre.y = y;
                    let cost =
                        if (range.top..=range.bottom).contains(&y) { self.compute_cost(node) } else { f64::INFINITY };
                    if cost < best_cost {
                        best_cost = cost;
                        best_y = y;
                    }
                }
                self.shapes[node].centre.y = best_y;
                moved |= best_y != start;
            }
            if !moved {
                return;
            }
        }
    }

    /// Returns the y coordinates of the variables that share an arrow with `node`, and their mean.
    fn list_aligned_positions(&self, node: usize) -> Vec<f64> {
        let arrows = self.paths.iter().filter(|path| path.kind != EdgeKind::Covariance && is_incident(path, node));
        let mut positions: Vec<f64> = arrows.map(|path| self.shapes[path.from + path.to - node].centre.y).collect();
        if !positions.is_empty() {
            positions.push(positions.iter().sum::<f64>() / positions.len() as f64);
        }
        positions
    }

    fn get_end_points(&self, path: &Edge) -> (Point, Point) {
        let from = self.shapes[path.from].centre;
        let to = self.shapes[path.to].centre;
        (from, if self.roles.has_stub(path) { point(-STUB_LENGTH, to.y) } else { to })
    }

    /// The part of the layout's cost that depends on the position of `node`.
    fn compute_cost(&self, node: usize) -> f64 {
        let others = || self.nodes.iter().copied().filter(|&other| other != node);
        let rect = |node: usize, margin: f64| self.shapes[node].rect().with_margin(margin);
        if others().any(|other| rect(node, NODE_SPACING - 0.1).overlaps(&rect(other, 0.0))) {
            return f64::INFINITY;
        }
        let straight = || self.paths.iter().filter(|path| path.kind != EdgeKind::Covariance);
        let mut cost = 0.0;
        for path in self.paths {
            let (from, to) = self.get_end_points(path);
            let slope_cost =
                ((to.y - from.y) / 100.0).powi(2) + if (to.y - from.y).abs() > 0.5 { SLOPED_PATH_COST } else { 0.0 };
            if path.kind == EdgeKind::Covariance {
                cost += if is_incident(path, node) { 0.2 * slope_cost } else { 0.0 };
            } else if is_incident(path, node) {
                let blocked = others().filter(|&other| {
                    !is_incident(path, other) && rect(other, PATH_MARGIN).intersects_segment(from, to)
                });
                let crossed = straight().filter(|other| segments_intersect((from, to), self.get_end_points(other)));
                cost += slope_cost
                    + NODE_INTERSECTION_COST * blocked.count() as f64
                    + PATH_CROSSING_COST * crossed.count() as f64;
            } else if rect(node, if self.roles.has_stub(path) { PATH_MARGIN / 2.0 } else { PATH_MARGIN })
                .intersects_segment(from, to)
            {
                // Loadings are drawn as a fan of straight lines, so they should not have to bend around a variable.
                cost += NODE_INTERSECTION_COST * if self.roles.has_stub(path) { 4.0 } else { 1.0 };
            }
        }
        cost
    }
}

fn is_incident(path: &Edge, node: usize) -> bool {
    path.from == node || path.to == node
}

/// Whether two line segments intersect, other than at their end points.
fn segments_intersect(first: (Point, Point), second: (Point, Point)) -> bool {
    let separates = |(from, to): (Point, Point), (a, b): (Point, Point)| {
        to_perpendicular(to - from).dot(&(a - from)) * to_perpendicular(to - from).dot(&(b - from)) < -1.0
    };
    separates(first, second) && separates(second, first)
}
