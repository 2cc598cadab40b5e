//! A bounded number of independent units, for statistics whose cost grows with the square of their number.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::CaseDesign;
use crate::base::rng::create_rng;

/// Beyond this many clusters, those of a stratum are merged at random. A union of independent clusters is one too.
const MAX_CLUSTERS: usize = 512;

/// The clusters of all groups, or random unions of them, numbered stratum by stratum.
pub(crate) struct VarianceUnits {
    /// The unit of each case of each group.
    pub keys: Vec<Vec<usize>>,
    /// The number of clusters in each unit.
    pub sizes: Vec<usize>,
    /// The units of each stratum.
    pub strata: Vec<Range<usize>>,
}

impl VarianceUnits {
    /// Forms the units of `groups`. Without a frame, each row is a cluster of one stratum.
    pub fn new(groups: &[&CaseDesign]) -> Self {
        let mut keys: Vec<Vec<usize>> = groups.iter().map(|group| group.clusters.clone()).collect();
        let mut strata = match groups.first().and_then(|group| group.frame.as_deref()) {
            Some(frame) => frame.list_clusters_by_stratum(),
            None => {
                let mut row_indices = 0..;
                for (keys, group) in keys.iter_mut().zip(groups) {
                    keys.extend(row_indices.by_ref().take(group.weights.len()));
                }
                vec![(0..row_indices.start).collect()]
            }
        };
        // A stratum needs two units, so surplus strata are merged too, which can only overstate a variance.
        for (index, clusters) in strata.split_off(strata.len().min(MAX_CLUSTERS)).into_iter().enumerate() {
            strata[index % MAX_CLUSTERS].extend(clusters);
        }

        let cluster_count: usize = strata.iter().map(Vec::len).sum();
        let mut units = Self { keys, sizes: Vec::new(), strata: Vec::new() };
        let mut cluster_units = vec![0; cluster_count];
        let mut rng = create_rng(0, b"clusters", 0, 0);
        for mut clusters in strata {
            let first = units.sizes.len();
            let count = (clusters.len() * MAX_CLUSTERS / cluster_count.max(1)).max(2).min(clusters.len());
            units.sizes.resize(first + count, 0);
            units.strata.push(first..first + count);
            clusters.shuffle(&mut rng);
            for (position, cluster) in clusters.into_iter().enumerate() {
                cluster_units[cluster] = first + position % count;
                units.sizes[first + position % count] += 1;
            }
        }
        for key in units.keys.iter_mut().flatten() {
            *key = cluster_units[*key];
        }
        units
    }
}
