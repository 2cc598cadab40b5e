//! Path diagrams with automatic layout.
//!
//! Indicators are in one column, grouped by their main factor. The structural model is to their left, with its paths
//! pointing right, and a general factor is to their right.

mod layout;
mod node_geometry;
mod roles;
mod routing;
mod structural_layout;

use std::collections::HashMap;

use super::canvas::Canvas;
use super::{Figure, keep_finite};
use crate::report::table::Cell;
use layout::DiagramLayout;
use roles::{MAX_COVARIANCES, MIN_CROSS_LOADING, VariableRoles};

#[derive(Debug, Clone)]
struct VariableNode {
    name: String,
    is_latent: bool,
    is_general: bool,
    variance: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum EdgeKind {
    Loading,
    Regression,
    Covariance,
}

#[derive(Debug, Clone, Copy)]
struct Edge {
    kind: EdgeKind,
    from: usize,
    to: usize,
    value: Option<f64>,
}

impl Edge {
    /// The absolute value, or 1 for a path without a value.
    fn magnitude(&self) -> f64 {
        self.value.map_or(1.0, f64::abs)
    }
}

fn format_estimate(value: f64) -> String {
    Cell::bounded(value, 2).typeset()
}

/// A path diagram with automatic layout. Values are printed to two decimals, as suits standardised estimates.
///
/// Variables are identified by name. A factor of a loading is latent; any other variable is observed by default.
#[derive(Debug, Clone)]
pub struct PathDiagram {
    title: String,
    nodes: Vec<VariableNode>,
    indices: HashMap<String, usize>,
    edges: Vec<Edge>,
}

impl PathDiagram {
    /// An empty diagram.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), nodes: Vec::new(), indices: HashMap::new(), edges: Vec::new() }
    }

    fn get_or_insert_node(&mut self, name: &str) -> usize {
        *self.indices.entry(name.to_owned()).or_insert_with(|| {
            self.nodes.push(VariableNode {
                name: name.to_owned(),
                is_latent: false,
                is_general: false,
                variance: None,
            });
            self.nodes.len() - 1
        })
    }

    fn update_node(mut self, name: &str, update: impl FnOnce(&mut VariableNode)) -> Self {
        let index = self.get_or_insert_node(name);
        update(&mut self.nodes[index]);
        self
    }

    fn add_edge(mut self, kind: EdgeKind, from: &str, to: &str, value: Option<f64>) -> Self {
        let from = self.get_or_insert_node(from);
        let to = self.get_or_insert_node(to);
        if from != to {
            self.edges.push(Edge { kind, from, to, value });
        }
        self
    }

    /// Declares an observed variable, so that it is drawn even without paths.
    #[must_use]
    pub fn observed(self, name: &str) -> Self {
        self.update_node(name, |_| ())
    }

    /// Declares a latent variable.
    #[must_use]
    pub fn latent(self, name: &str) -> Self {
        self.update_node(name, |node| node.is_latent = true)
    }

    /// Declares the general factor of a bifactor model. Otherwise one is recognised by its loadings.
    #[must_use]
    pub fn general(self, name: &str) -> Self {
        self.latent(name).update_node(name, |node| node.is_general = true)
    }

    /// Adds the loading of `indicator`, which may itself be a factor, on `factor`.
    #[must_use]
    pub fn loading(self, factor: &str, indicator: &str, value: impl Into<Option<f64>>) -> Self {
        self.latent(factor).add_edge(EdgeKind::Loading, factor, indicator, keep_finite(value))
    }

    /// Adds an arrow from `predictor` to `outcome`.
    #[must_use]
    pub fn regression(self, predictor: &str, outcome: &str, value: impl Into<Option<f64>>) -> Self {
        self.add_edge(EdgeKind::Regression, predictor, outcome, keep_finite(value))
    }

    /// Adds a two-headed arrow, unless its value is zero. A variable's covariance with itself is its variance.
    #[must_use]
    pub fn covariance(self, first: &str, second: &str, value: impl Into<Option<f64>>) -> Self {
        match keep_finite(value) {
            value if first == second => self.variance(first, value),
            // Orthogonal rotation leaves correlations of the size of rounding error.
            Some(value) if value.abs() < 1e-12 => self.observed(first).observed(second),
            value => self.add_edge(EdgeKind::Covariance, first, second, value),
        }
    }

    /// Adds a variance, or residual variance, which is printed in brackets beside the variable's name.
    #[must_use]
    pub fn variance(self, name: &str, value: impl Into<Option<f64>>) -> Self {
        self.update_node(name, |node| node.variance = keep_finite(value))
    }

    /// Computes the layout and draws the diagram. The caption reports any omitted paths and values.
    pub fn figure(&self) -> Figure {
        let roles = VariableRoles::new(self);
        let layout = DiagramLayout::new(&self.nodes, &roles);
        let mut canvas = Canvas::default();
        let unlabelled_count = routing::draw_edges(&mut canvas, &roles, &layout);
        layout.draw_nodes(&mut canvas);

        let latent_count = self.nodes.iter().filter(|node| node.is_latent).count();
        let observed_count = self.nodes.len() - latent_count;
        let path_count = roles.edges.len();
        let description = format!(
            "Path diagram of {latent_count} latent and {observed_count} observed variables, with {path_count} paths."
        );
        let has_variances = self.nodes.iter().any(|node| node.variance.is_some());
        let threshold = format_estimate(MIN_CROSS_LOADING);
        Figure::new(&self.title, description, canvas)
            .note_if(roles.edges.iter().any(|edge| roles.is_cross_loading(edge)), "Dashed arrows are cross-loadings.")
            .note_if(roles.omits_cross_loadings, format!("Cross-loadings below {threshold} in size are left out."))
            .note_if(roles.omits_covariances, format!("Only the {MAX_COVARIANCES} largest covariances are drawn."))
            .note_if(
                has_variances,
                "Variances are in brackets, and are residual where an arrow points to the variable.",
            )
            .note_if(
                unlabelled_count > 0,
                format!("For lack of room, the value is left off {unlabelled_count} of the paths."),
            )
    }
}
