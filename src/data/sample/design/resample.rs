//! Random draws of whole clusters, for the bootstrap and for validation.

use std::sync::Arc;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::CaseDesign;
use super::frame::SamplingFrame;

/// Draws n_h − 1 of the n_h clusters of each stratum with replacement, and multiplies their weights by n_h/(n_h − 1)
/// (Rao and Wu, 1988). Returns the indices and the design of each group's drawn cases, or `None` without a frame.
pub(crate) fn draw_clusters(groups: &[&CaseDesign], rng: &mut impl Rng) -> Option<Vec<(Vec<usize>, CaseDesign)>> {
    let frame = groups.first()?.frame.as_deref()?;
    // Each draw counts as a cluster of its own, and takes the index of one of its stratum.
    let mut copies = vec![Vec::new(); frame.strata.len()];
    for clusters in frame.list_clusters_by_stratum() {
        for &copy in clusters.iter().skip(1) {
            copies[*clusters.choose(rng)?].push(copy);
        }
    }
    let list_draws = |group: &&CaseDesign| -> (Vec<usize>, Vec<usize>) {
        let cases = group.clusters.iter().enumerate();
        cases.flat_map(|(case, &cluster)| copies[cluster].iter().map(move |&copy| (case, copy))).unzip()
    };
    let (group_indices, group_clusters): (Vec<_>, Vec<_>) = groups.iter().map(list_draws).unzip();
    let drawn_frame = Arc::new(SamplingFrame::new(frame.has_clusters, frame.strata.clone(), &group_clusters));
    let mut draws = Vec::new();
    for ((group, indices), clusters) in groups.iter().zip(group_indices).zip(group_clusters) {
        let weights = indices.iter().zip(&clusters).map(|(&case, &cluster)| {
            let size = frame.stratum_sizes[frame.strata[cluster]] as f64;
            group.weights.get(case).unwrap_or(&1.0) * size / (size - 1.0)
        });
        let design = CaseDesign::new(weights.collect(), clusters, Some(Arc::clone(&drawn_frame)));
        draws.push((indices, design));
    }
    Some(draws)
}

/// Returns the clusters of all groups stratum by stratum, in random order within each. `None` without clusters.
pub(crate) fn shuffle_clusters(design: &CaseDesign, rng: &mut impl Rng) -> Option<Vec<usize>> {
    let mut strata = design.frame.as_ref().filter(|frame| frame.has_clusters)?.list_clusters_by_stratum();
    strata.shuffle(rng);
    for clusters in &mut strata {
        clusters.shuffle(rng);
    }
    Some(strata.concat())
}
