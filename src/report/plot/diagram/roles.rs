//! Classifies a diagram's variables as indicators, general factors or structural, and selects the edges to draw.

use super::{Edge, EdgeKind, PathDiagram};

/// The minimum absolute value of a salient loading.
const SALIENCE_THRESHOLD: f64 = 0.3;
/// Up to this many cross-loadings were probably specified individually, so all are drawn.
const MAX_UNFILTERED_CROSS_LOADINGS: usize = 10;
/// With more cross-loadings, only those of at least this absolute value are drawn.
pub(super) const MIN_CROSS_LOADING: f64 = 0.2;

/// The maximum number of covariances that are drawn. More arcs would hide one another.
pub(super) const MAX_COVARIANCES: usize = 66;

#[derive(Default)]
pub(super) struct VariableRoles {
    /// The edges to draw. Arrows precede covariances, so that they have priority for straight routes.
    pub edges: Vec<Edge>,
    /// For each variable that is an indicator, the factor beside which it is drawn.
    pub main_factors: Vec<Option<usize>>,
    /// For each variable, whether it is a general factor, which is drawn to the right of the indicators.
    pub is_general: Vec<bool>,
    pub omits_cross_loadings: bool,
    pub omits_covariances: bool,
}

impl VariableRoles {
    pub fn new(diagram: &PathDiagram) -> Self {
        let is_item_loading = |edge: &&Edge| edge.kind == EdgeKind::Loading && !diagram.nodes[edge.to].is_latent;
        let loadings: Vec<&Edge> = diagram.edges.iter().filter(is_item_loading).collect();
        let mut is_general: Vec<bool> = diagram.nodes.iter().map(|node| node.is_general).collect();
        if !is_general.contains(&true)
            && let Some(factor) = find_general_factor(&loadings, is_general.len())
        {
            is_general[factor] = true;
        }

        let mut main_loadings: Vec<Option<&Edge>> = vec![None; is_general.len()];
        let priority = |edge: &Edge| (!is_general[edge.from], edge.magnitude());
        for edge in loadings {
            if main_loadings[edge.to].is_none_or(|current| priority(edge) > priority(current)) {
                main_loadings[edge.to] = Some(edge);
            }
        }
        let main_factors = main_loadings.iter().map(|edge| edge.map(|edge| edge.from)).collect();

        let mut roles = Self { main_factors, is_general, ..Self::default() };
        let cross_loading_count = diagram.edges.iter().filter(|edge| roles.is_cross_loading(edge)).count();
        let has_many = cross_loading_count > MAX_UNFILTERED_CROSS_LOADINGS
            || cross_loading_count >= roles.main_factors.iter().flatten().count();
        let threshold = if has_many { MIN_CROSS_LOADING } else { 0.0 };
        let is_drawn = |edge: &&Edge| !roles.is_cross_loading(edge) || edge.magnitude() >= threshold;
        roles.edges = diagram.edges.iter().filter(is_drawn).copied().collect();
        roles.omits_cross_loadings = roles.edges.len() < diagram.edges.len();

        let (mut covariances, arrows): (Vec<Edge>, _) =
            roles.edges.iter().partition(|edge| edge.kind == EdgeKind::Covariance);
        roles.omits_covariances = covariances.len() > MAX_COVARIANCES;
        covariances.sort_by(|a, b| b.magnitude().total_cmp(&a.magnitude()));
        covariances.truncate(MAX_COVARIANCES);
        roles.edges = [arrows, covariances].concat();
        roles
    }

    pub fn is_indicator(&self, node: usize) -> bool {
        self.main_factors[node].is_some()
    }

    /// Whether a variable is in the structural model, which is drawn to the left of the indicators.
    pub fn is_structural(&self, node: usize) -> bool {
        !self.is_indicator(node) && !self.is_general[node]
    }

    pub fn is_cross_loading(&self, edge: &Edge) -> bool {
        edge.kind == EdgeKind::Loading
            && !self.is_general[edge.from]
            && self.main_factors[edge.to].is_some_and(|main_factor| main_factor != edge.from)
    }

    /// Whether an edge ends in a *stub*: a horizontal segment into an indicator, above which its value is printed.
    pub fn has_stub(&self, edge: &Edge) -> bool {
        edge.kind != EdgeKind::Covariance && self.is_indicator(edge.to) && !self.is_indicator(edge.from)
    }
}

/// Returns the factor with salient loadings on most items, if those are also the items of the other factors.
fn find_general_factor(loadings: &[&Edge], node_count: usize) -> Option<usize> {
    let salient = || loadings.iter().filter(|edge| edge.magnitude() >= SALIENCE_THRESHOLD);
    let mut counts = vec![0; node_count];
    for edge in salient() {
        counts[edge.from] += 1;
    }
    let factor = (0..node_count).max_by_key(|&node| counts[node])?;
    let mut items = vec![false; node_count];
    let mut covered = vec![false; node_count];
    for edge in loadings {
        items[edge.to] = true;
    }
    for edge in salient().filter(|edge| edge.from == factor) {
        covered[edge.to] = true;
    }
    let others = || salient().filter(|edge| edge.from != factor);
    let on_most_items = 4 * counts[factor] >= 3 * items.iter().filter(|&&is_item| is_item).count();
    let shares_items = 3 * others().filter(|edge| covered[edge.to]).count() > 2 * others().count();
    (on_most_items && shares_items).then_some(factor)
}
