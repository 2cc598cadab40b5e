//! Topological order of defined parameters, so that one pass evaluates them.

use std::collections::HashMap;

use super::Spec;

impl Spec {
    /// Moves each definition after those that it uses, and otherwise keeps the written order. The members of a cycle
    /// remain out of order, which [`validate`](Self::validate) reports.
    pub(super) fn sort_definitions(&mut self) {
        let definitions = &self.definitions;
        let indices: HashMap<&str, usize> =
            definitions.iter().map(|definition| definition.name.as_str()).zip(0..).collect();
        let mut is_visited = vec![false; definitions.len()];
        let mut order = Vec::with_capacity(definitions.len());
        // Depth-first search with an explicit stack, because a chain of definitions has no length limit.
        let mut stack: Vec<TraversalStep> = (0..definitions.len()).rev().map(TraversalStep::Visit).collect();
        while let Some(step) = stack.pop() {
            match step {
                TraversalStep::Emit(index) => order.push(index),
                TraversalStep::Visit(index) if is_visited[index] => {}
                TraversalStep::Visit(index) => {
                    is_visited[index] = true;
                    stack.push(TraversalStep::Emit(index));
                    let labels = definitions[index].expression.labels();
                    stack.extend(
                        labels.iter().rev().filter_map(|label| indices.get(label).copied().map(TraversalStep::Visit)),
                    );
                }
            }
        }
        if !order.is_sorted() {
            self.definitions = order.into_iter().map(|index| definitions[index].clone()).collect();
        }
    }
}

enum TraversalStep {
    Visit(usize),
    Emit(usize),
}
