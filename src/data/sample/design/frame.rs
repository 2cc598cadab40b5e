//! The clusters and strata of all groups together.

/// The stratum of each cluster, and the clusters and strata that groups share.
#[derive(Debug, PartialEq)]
pub(super) struct SamplingFrame {
    /// Whether a column defines the clusters. Otherwise each row is one.
    pub has_clusters: bool,
    /// The stratum of each cluster.
    pub strata: Vec<usize>,
    /// The number of clusters of each stratum.
    pub stratum_sizes: Vec<usize>,
    /// The clusters that have cases of several groups, in ascending order.
    pub shared_clusters: Vec<usize>,
    /// The strata that have cases of several groups, in ascending order.
    pub shared_strata: Vec<usize>,
}

impl SamplingFrame {
    /// `strata` has the stratum of each cluster, and `group_clusters` the cluster of each case of each group.
    pub fn new(has_clusters: bool, strata: Vec<usize>, group_clusters: &[Vec<usize>]) -> Self {
        let mut stratum_sizes = vec![0; strata.iter().max().map_or(0, |last| last + 1)];
        for &stratum in &strata {
            stratum_sizes[stratum] += 1;
        }
        Self {
            has_clusters,
            shared_clusters: find_shared_keys(group_clusters, strata.len(), |cluster| cluster),
            shared_strata: find_shared_keys(group_clusters, stratum_sizes.len(), |cluster| strata[cluster]),
            strata,
            stratum_sizes,
        }
    }

    pub fn shared_count(&self) -> usize {
        self.shared_clusters.len() + self.shared_strata.len()
    }

    /// Returns the clusters of each stratum.
    pub fn list_clusters_by_stratum(&self) -> Vec<Vec<usize>> {
        let mut clusters = vec![Vec::new(); self.stratum_sizes.len()];
        for (cluster, &stratum) in self.strata.iter().enumerate() {
            clusters[stratum].push(cluster);
        }
        clusters
    }
}

/// Returns the keys below `key_count` that `get_key` gives to clusters of more than one group.
fn find_shared_keys(group_clusters: &[Vec<usize>], key_count: usize, get_key: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut first_groups = vec![None; key_count];
    let mut is_shared = vec![false; key_count];
    for (group, clusters) in group_clusters.iter().enumerate() {
        for key in clusters.iter().map(|&cluster| get_key(cluster)) {
            is_shared[key] |= *first_groups[key].get_or_insert(group) != group;
        }
    }
    (0..key_count).filter(|&key| is_shared[key]).collect()
}

/// Numbers the distinct `keys`, all below `key_count`, in order of first appearance. Returns the number of each element,
/// and the key of each number.
pub(super) fn renumber_keys(keys: &[usize], key_count: usize) -> (Vec<usize>, Vec<usize>) {
    let mut numbers = vec![None; key_count];
    let mut distinct_keys = Vec::new();
    let renumber = |&key: &usize| {
        *numbers[key].get_or_insert_with(|| {
            distinct_keys.push(key);
            distinct_keys.len() - 1
        })
    };
    let renumbered = keys.iter().map(renumber).collect();
    (renumbered, distinct_keys)
}
