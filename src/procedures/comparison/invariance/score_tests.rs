//! Score tests that identify the variables whose equality constraints make an invariance step fail.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::analysis::Fit;
use crate::base::error::Result;
use crate::estimation::inference::FreedParameter;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry};
use crate::model::spec::{Op, Term};
use crate::model::{Equal, Occasions};
use crate::moments::{PooledTest, Test};

/// The score test of freeing one variable's equality constraints of a step, in all groups and on all occasions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ItemScoreTest {
    /// The item or factor, by its name on the first occasion, or the two variables of a covariance.
    pub variable: String,
    /// The parameters, in the form that [`Analysis::partial`](crate::Analysis::partial) accepts.
    pub terms: Vec<Term>,
    /// The statistic, which is robust if the estimator is.
    pub chisq: f64,
    /// The number of free parameters that the model would gain.
    pub df: usize,
    /// The p-value, with no adjustment for the number of tests.
    pub pvalue: f64,
}

impl ItemScoreTest {
    /// Formats the parameters in model syntax, separated by commas.
    pub fn written(&self) -> String {
        let runs = self.terms.chunk_by(|a, b| a.op == b.op && matches!(a.op, Op::Loading | Op::Threshold));
        let formulas = runs.map(|run| {
            let last = run.len() - 1;
            let factors = run[..last].iter().filter(|term| term.op == Op::Loading);
            let thresholds = run[1..].iter().filter(|term| term.op == Op::Threshold);
            let prefix: String = factors.map(|term| format!("{} + ", Term::new(&term.lhs, Op::Defined, ""))).collect();
            let suffix: String = thresholds.map(|term| format!(" + {}", term.rhs)).collect();
            format!("{prefix}{}{suffix}", run[if prefix.is_empty() { 0 } else { last }])
        });
        formulas.collect::<Vec<_>>().join(", ")
    }
}

/// Returns the parameters of later groups and occasions that equal their counterpart in the first, with their values.
fn find_equated_entries(table: &ParameterTable, occasions: &Occasions) -> HashMap<FreedParameter, ParameterValue> {
    let first_group_sources: HashMap<RamEntry, &ParameterValue> =
        table.groups[0].iter().map(|row| (row.entry.key(), &row.value)).collect();
    let rows = table.groups.iter().enumerate().flat_map(|(group, rows)| rows.iter().map(move |row| (group, row)));
    let copies = rows.filter(|&(group, row)| {
        let original = occasions.entry_on_first_occasion(table, row.entry).key();
        (group > 0 || original != row.entry.key()) && first_group_sources.get(&original) == Some(&&row.value)
    });
    copies.map(|(group, row)| ((group, row.entry), row.value.clone())).collect()
}

/// The parameters that one score test frees.
#[derive(Default)]
struct FreedSet {
    /// Their terms, by the names of the first occasion.
    terms: Vec<Term>,
    /// Their copies in later groups and on later occasions.
    copies: Vec<FreedParameter>,
}

/// Tests each variable's equalities that `fit` adds to `previous_fit`, in ascending order of p-value.
///
/// The tests of imputed tables are pooled by D2. Returns no tests if the information of `fit` is singular.
pub(super) fn compute_score_tests(previous_fit: &Fit, fit: &Fit, occasions: &Occasions) -> Result<Vec<ItemScoreTest>> {
    let table = &fit.solution()?.table;
    let previously_equated = find_equated_entries(&previous_fit.solution()?.table, occasions);
    let equated = find_equated_entries(table, occasions);
    let is_new =
        |class| fit.settings().model.equal.contains(&class) && !previous_fit.settings().model.equal.contains(&class);
    let efa_positions = table.locate_efa_factors();

    // Keyed by the two variables of a covariance, or by one variable twice.
    let mut candidates: BTreeMap<(usize, usize), FreedSet> = BTreeMap::new();
    for row in &table.groups[0] {
        let cell = row.entry;
        let original = occasions.entry_on_first_occasion(table, row.entry);
        let variables = match original {
            RamEntry::Covariance(a, b) => (a, b),
            _ => (original.variables().0, original.variables().0),
        };
        // Of an exploratory block, only entire rows of loadings mean the same before and after rotation.
        let is_rotated = efa_positions[variables.0].or(efa_positions[variables.1]).is_some();
        if is_rotated || !Equal::from_entry(table, cell, row.op).is_some_and(is_new) {
            continue;
        }
        for copy in (0..table.groups.len()).map(|group| (group, cell)) {
            let is_restricted = match equated.get(&copy) {
                Some(ParameterValue::Fixed(value)) => *value != 0.0 || !previously_equated.contains_key(&copy),
                Some(ParameterValue::Free(_)) => !previously_equated.contains_key(&copy),
                _ => false,
            };
            if is_restricted {
                let FreedSet { terms, copies } = candidates.entry(variables).or_default();
                let term = table.term(original, row.op);
                copies.push(copy);
                if !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
    }

    let releases: Vec<_> = candidates.values().map(|set| &set.copies).collect();
    let tables = fit.pooling().map_or(std::slice::from_ref(fit), |pooling| pooling.tables());
    let Ok(table_tests) = tables.iter().map(|fit| fit.compute_score_tests(&releases)).collect::<Result<Vec<_>>>()
    else {
        return Ok(Vec::new());
    };
    let mut results = Vec::new();
    for (index, ((a, b), FreedSet { terms, .. })) in candidates.into_iter().enumerate() {
        let first = &table_tests[0][index];
        let Some(mut pvalue) = first.pvalue() else { continue };
        let mut chisq = first.statistic;
        if tables.len() > 1 {
            let tests: Vec<Test> =
                table_tests.iter().map(|tests| Test::new(tests[index].statistic, first.df)).collect();
            let pooled = PooledTest::pool_by_d2(&tests, false);
            chisq = pooled.test.statistic;
            pvalue = pooled.compute_pvalue(chisq);
        }
        let names = &table.names;
        let variable = if a == b { names[a].clone() } else { format!("{} with {}", names[a], names[b]) };
        results.push(ItemScoreTest { variable, terms, chisq, df: first.df, pvalue });
    }
    results.sort_by(|a, b| a.pvalue.total_cmp(&b.pvalue).then(b.chisq.total_cmp(&a.chisq)));
    Ok(results)
}
