//! The format of a study directory's `study.json` and `conditions.jsonl`.
//!
//! To store a new field, list it under `optional`. Never change or remove a key.

use super::Shard;
use super::manifest::{JournalEntry, Manifest};
use crate::base::stored::{stored_as_self, stored_enum, stored_struct};
use crate::model::spec::Term;
use crate::procedures::study::{
    Accuracy, DesignSummary, Factor, FactorLevel, IndexSummary, Misfit, Outcome, Rate, Recovery, RuleSummary,
    StudyParameter,
};

// As text, such as "2/8".
stored_as_self!(Shard);

stored_struct! {
    Manifest as StoredManifest {
        "format" => format: u32,
        "version" => version: String,
        "fingerprint" => fingerprint: String,
        "shard" => shard: Shard,
        "conditions" => condition_count: usize,
        "each_replication" => keeps_replications: bool,
        "design" => design: DesignSummary,
    };

    DesignSummary as StoredDesignSummary {
        "title" => title: String,
        "seed" => seed: u64,
        "replications" => replications: usize,
        "factors" => factors: Vec<Factor>,
        "models" => models: Vec<String>,
        "rules" => rules: Vec<RuleSummary>,
        "indices" => indices: Vec<String>,
        "quantiles" => quantiles: Vec<f64>,
        "confidence" => confidence: Option<f64>,
        "eta_squared_within" => eta_squared_within: Vec<String>,
    };

    RuleSummary as StoredRuleSummary {
        "names" => names: Vec<String>,
        "description" => description: String,
    };

    Factor as StoredFactor {
        "name" => name: String,
        "levels" => levels: Vec<FactorLevel>,
    };

    JournalEntry as StoredEntry {
        "condition" => condition: usize,
        "bytes" => byte_counts: [u64; 2],
        "outcomes" => outcomes: Vec<Outcome>,
    };

    Outcome as StoredOutcome {
        "condition" => condition: usize,
        "model" => model: usize,
        "fitted_factors" => fitted_factors: Option<usize>,
        "df" => df: usize,
        "converged" => converged: usize,
        "unconverged" => unconverged: usize,
        "failed" => failed: usize,
        "first_failure" => first_failure: Option<String>,
        "heywood" => heywood: usize,
        "improper" => improper: usize,
        "misfit" => misfit: Option<Misfit>,
        "rejections" => rejections: Vec<Rate>,
        "indices" => indices: Vec<IndexSummary>,
        "aic_choices" => aic_choices: Rate,
        "bic_choices" => bic_choices: Rate,
        "parameters" => parameters: Vec<Recovery>,
    };

    Rate as StoredRate {
        "count" => count: usize,
        "of" => of: usize,
    };

    Misfit as StoredMisfit {
        "discrepancy" => discrepancy: f64,
        "rmsea" => rmsea: Option<f64>,
        "cfi" => cfi: Option<f64>,
        "srmr" => srmr: Option<f64>,
    };

    IndexSummary as StoredIndexSummary {
        "count" => count: usize,
        "mean" => mean: Option<f64>,
        "standard_deviation" => standard_deviation: Option<f64>,
        "quantiles" => quantiles: Vec<Option<f64>>,
    };

    Recovery as StoredRecovery {
        "parameter" => parameter: StudyParameter,
        "count" => count: usize,
        "mean" => mean: Option<f64>,
        "standard_deviation" => standard_deviation: Option<f64>,
        "mean_standard_error" => mean_standard_error: Option<f64>,
        "significant" => significant: Rate,
        "generating" => generating: Option<Accuracy>,
        "limit" => limit: Option<Accuracy>,
    };

    StudyParameter as StoredStudyParameter {
        "group" => group: Option<usize>,
        "term" => term: Term,
        "standardised" => standardised: bool,
    };

    Accuracy as StoredAccuracy {
        "value" => value: f64,
        "bias" => bias: f64,
        "bias_standard_error" => bias_standard_error: Option<f64>,
        "rmse" => rmse: f64,
        "coverage" => coverage: Rate,
    };
}

stored_enum! {
    #[serde(untagged)]
    FactorLevel as StoredFactorLevel {
        "number" => Number(number: f64),
        "text" => Text(text: String),
    };
}
