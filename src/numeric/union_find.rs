//! The union-find (disjoint-set) data structure.

/// A partition of the indices `0..count` into disjoint sets. The representative of a set is its smallest member.
#[derive(Debug, Clone)]
pub(crate) struct UnionFind {
    parents: Vec<usize>,
}

impl UnionFind {
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    /// Returns the representative of the set that contains `index`.
    pub fn find(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }

    /// Merges the sets that contain `a` and `b`.
    pub fn union(&mut self, a: usize, b: usize) {
        let a = self.find(a);
        let b = self.find(b);
        self.parents[a.max(b)] = a.min(b);
    }

    /// Returns all sets, with sets and members in ascending order.
    pub fn into_sets(mut self) -> Vec<Vec<usize>> {
        let mut sets = vec![Vec::new(); self.parents.len()];
        for index in 0..self.parents.len() {
            sets[self.find(index)].push(index);
        }
        sets.retain(|members| !members.is_empty());
        sets
    }
}
