//! Describes, in sentences, the false-positive rate and power of conventional fit index cutoffs (such as CFI ≥ .95)
//! in samples simulated for the fitted model.

use crate::procedures::cutoffs::Cutoffs;
use crate::procedures::cutoffs::simulated::report::join_nonempty;
use crate::report::table::Cell;

/// A fixed cutoff is reported as too strict above this false-positive rate, and as too lenient below this power.
const MAX_FALSE_POSITIVE_RATE: f64 = 0.1;
const MIN_POWER: f64 = 0.5;

impl Cutoffs {
    pub(super) fn describe_fixed_rules(&self) -> String {
        let list_rates = |level: usize, is_notable: fn(f64) -> bool| {
            let level = self.levels.get(level).filter(|level| level.is_usable())?;
            join_nonempty(self.indices.iter().zip(&level.cutoffs).filter_map(|(index, cutoff)| {
                let rate = cutoff.fixed_rejection_rate.filter(|&rate| is_notable(rate))?;
                Some(format!("{} by {}", Cell::percent(rate, 0), index.label))
            }))
        };
        let mut sentences = vec![match list_rates(0, |rate| rate > MAX_FALSE_POSITIVE_RATE) {
            Some(rates) => format!(
                "If this model were true, the usual fixed cutoffs would still reject it in many samples: {rates}."
            ),
            None => {
                "If this model were true, none of the usual fixed cutoffs would reject it in more than 10% of samples."
                    .to_owned()
            }
        }];
        if let Some(rates) = list_rates(1, |rate| rate < MIN_POWER) {
            sentences.push(format!("With {}, some would seldom reject it: {rates}.", self.levels[1].description));
        }
        match self.n {
            ..200 => sentences.push("With fewer than 200 cases, no fixed cutoff can be relied on.".to_owned()),
            200..500 => sentences.push(
                "With fewer than 500 cases, the chi-square test and the fixed cutoff of Mc reject large true models \
                 too often."
                    .to_owned(),
            ),
            _ => {}
        }
        sentences.join(" ")
    }
}
