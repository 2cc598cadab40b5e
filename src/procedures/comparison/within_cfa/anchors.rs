//! The selection of the anchor item whose fixed loadings identify each factor.

use nalgebra::DMatrix;

use crate::analysis::BlockRotation;
use crate::base::error::{Error, Result};
use crate::base::text::format_name_list;

/// The anchors' standardised loading matrix is treated as singular unless all its singular values exceed this.
const MIN_SINGULAR_VALUE: f64 = 1e-3;

/// Returns the row of each factor's anchor, assigning `requested_items` first.
///
/// Items are assigned greedily, by the margin between their loading on the factor and their largest other loading.
pub(super) fn select_anchors(rotation: &BlockRotation, requested_items: &[String]) -> Result<Vec<usize>> {
    let loadings = &rotation.rotated.loadings;
    let (item_count, factor_count) = loadings.shape();
    let is_requested = |item: usize| requested_items.contains(&rotation.items[item]);
    if (0..item_count).filter(|&item| is_requested(item)).count() > factor_count {
        let message =
            format!("the block \"{}\" has {factor_count} factors; name at most one item for each", rotation.block);
        return Err(Error::argument("anchors", message));
    }
    let compute_margin = |item: usize, factor: usize| {
        let others = (0..factor_count).filter(|&other| other != factor).map(|other| loadings[(item, other)].abs());
        loadings[(item, factor)].abs() - others.fold(0.0, f64::max)
    };
    let mut pairs = Vec::new();
    for item in 0..item_count {
        pairs.extend((0..factor_count).map(|factor| (compute_margin(item, factor), item, factor)));
    }
    pairs.sort_by(|&(margin_a, item_a, _), &(margin_b, item_b, _)| {
        is_requested(item_b).cmp(&is_requested(item_a)).then(margin_b.total_cmp(&margin_a))
    });
    let mut anchors = vec![None; factor_count];
    for (_, item, factor) in pairs {
        if anchors[factor].is_none() && !anchors.contains(&Some(item)) {
            anchors[factor] = Some(item);
        }
    }
    let anchors: Vec<usize> = anchors.into_iter().flatten().collect();
    if is_invertible(loadings.select_rows(&anchors)) {
        return Ok(anchors);
    }
    let names: Vec<String> = anchors.iter().map(|&item| rotation.items[item].clone()).collect();
    let message = format!(
        "the loadings of {} do not tell the factors of \"{}\" apart; name other items, or use fewer factors",
        format_name_list(&names),
        rotation.block
    );
    Err(Error::argument("anchors", message))
}

fn is_invertible(loadings: DMatrix<f64>) -> bool {
    loadings.try_svd(false, false, 1e-12, 500).is_some_and(|svd| svd.singular_values.min() > MIN_SINGULAR_VALUE)
}
