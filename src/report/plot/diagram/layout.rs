//! Computes the position of every variable of a path diagram. The indicators' left edge is at x = 0. A *stub* is the
//! horizontal segment that ends an arrow into an indicator, and a *lane* is one nesting level of arcs between indicators.

use super::node_geometry::{ARC_LANE_WIDTH, NodeGeometry, NodeKind, STUB_LENGTH, STUB_SPACING, compute_fan_width};
use super::roles::VariableRoles;
use super::{EdgeKind, VariableNode, structural_layout};
use crate::report::plot::canvas::Canvas;
use crate::report::plot::geometry::{Point, Rect, point, resolve_overlaps};

pub(super) struct DiagramLayout {
    pub nodes: Vec<NodeGeometry>,
    /// For each edge between two indicators, the horizontal extent of its arc to their right; otherwise 0.
    pub arc_extents: Vec<f64>,
    /// The x coordinate at which the stubs of a general factor's loadings start.
    pub right_stub_start: f64,
}

impl DiagramLayout {
    pub fn new(nodes: &[VariableNode], roles: &VariableRoles) -> Self {
        let mut geometries: Vec<NodeGeometry> =
            nodes.iter().enumerate().map(|(index, node)| NodeGeometry::new(node, roles.is_indicator(index))).collect();
        for kind in [NodeKind::Indicator, NodeKind::Observed, NodeKind::Latent] {
            let same_kind = geometries.iter().filter(|shape| shape.kind == kind);
            let size = same_kind.fold(Point::zeros(), |size, shape| size.sup(&shape.size));
            for shape in geometries.iter_mut().filter(|shape| shape.kind == kind) {
                shape.size = size;
            }
        }
        let mut layout = Self { nodes: geometries, arc_extents: vec![0.0; roles.edges.len()], right_stub_start: 0.0 };
        let layers = structural_layout::assign_layers(roles);
        let column = layout.stack_indicators(roles, &layers);
        layout.right_stub_start = column.right + layout.assign_arc_lanes(roles) + STUB_LENGTH;
        layout.position_general_factors(roles, column);
        structural_layout::position_nodes(&mut layout.nodes, roles, &layers, column);
        layout
    }

    /// Stacks the indicators factor by factor, centres each factor on its indicators, and returns their bounding box.
    fn stack_indicators(&mut self, roles: &VariableRoles, layers: &[usize]) -> Rect {
        // The height that the stubs need on the left and on the right of each indicator.
        let mut stub_heights = vec![[0.0_f64; 2]; self.nodes.len()];
        for edge in roles.edges.iter().filter(|edge| roles.has_stub(edge)) {
            stub_heights[edge.to][usize::from(roles.is_general[edge.from])] += STUB_SPACING;
        }
        let mut indicators: Vec<(usize, usize)> =
            roles.main_factors.iter().enumerate().filter_map(|(item, factor)| Some(((*factor)?, item))).collect();
        indicators.sort_by_key(|&(factor, _)| (roles.is_general[factor], layers[factor], factor));
        let (item_spacing, factor_spacing) = if indicators.len() > 30 { (3.0, 8.0) } else { (8.0, 14.0) };

        let mut column = Rect::default();
        for factor_items in indicators.chunk_by(|a, b| a.0 == b.0) {
            let mut height = 0.0;
            for &(_, item) in factor_items {
                let shape = &mut self.nodes[item];
                shape.size.y = shape.size.y.max(stub_heights[item][0].max(stub_heights[item][1]) - 2.0);
                shape.centre = point(shape.size.x, 2.0 * height + shape.size.y + item_spacing) / 2.0;
                height += shape.size.y + item_spacing;
                column.right = shape.size.x;
            }
            let factor = &mut self.nodes[factor_items[0].0];
            let group_height = height.max(factor.size.y + 22.0);
            factor.centre.y = column.bottom + group_height / 2.0;
            for &(_, item) in factor_items {
                self.nodes[item].centre.y += column.bottom + (group_height - height) / 2.0;
            }
            column.bottom += group_height + factor_spacing;
        }
        column.bottom = (column.bottom - factor_spacing).max(0.0);
        column
    }

    /// Assigns each arc between indicators to the innermost free lane, and returns the total width of the lanes.
    fn assign_arc_lanes(&mut self, roles: &VariableRoles) -> f64 {
        const MAX_LANES: usize = 10;
        let mut arcs: Vec<(usize, f64, f64)> = Vec::new();
        for (index, edge) in roles.edges.iter().enumerate() {
            if edge.kind != EdgeKind::Loading && roles.is_indicator(edge.from) && roles.is_indicator(edge.to) {
                let from = self.nodes[edge.from].centre.y;
                let to = self.nodes[edge.to].centre.y;
                arcs.push((index, from.min(to), from.max(to)));
            }
        }
        arcs.sort_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)));
        let mut lanes: [Vec<(f64, f64)>; MAX_LANES] = Default::default();
        for (index, top, bottom) in arcs {
            let is_free = |lane: &Vec<(f64, f64)>| lane.iter().all(|other| other.1 <= top || bottom <= other.0);
            let lane = lanes.iter().position(is_free).unwrap_or(index % MAX_LANES);
            lanes[lane].push((top, bottom));
            self.arc_extents[index] = ARC_LANE_WIDTH * (lane + 1) as f64;
        }
        self.arc_extents.iter().copied().fold(0.0, f64::max)
    }

    fn position_general_factors(&mut self, roles: &VariableRoles, column: Rect) {
        let mut factors: Vec<(usize, f64)> = Vec::new();
        for factor in (0..self.nodes.len()).filter(|&node| roles.is_general[node]) {
            let items = roles.edges.iter().filter(|edge| edge.from == factor && roles.has_stub(edge));
            let rows = items.map(|edge| self.nodes[edge.to].rect()).reduce(Rect::union);
            factors.push((factor, rows.unwrap_or(column).centre().y));
        }
        factors.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (targets, sizes): (Vec<f64>, Vec<f64>) =
            factors.iter().map(|&(factor, y)| (y, self.nodes[factor].size.y + 30.0)).unzip();
        for (&(factor, _), y) in factors.iter().zip(resolve_overlaps(&targets, &sizes, (f64::MIN, f64::MAX))) {
            let shape = &mut self.nodes[factor];
            shape.centre = point(self.right_stub_start + compute_fan_width(column) + shape.size.x / 2.0, y);
        }
    }

    pub fn draw_nodes(&self, canvas: &mut Canvas) {
        for shape in &self.nodes {
            shape.draw(canvas);
        }
    }
}
