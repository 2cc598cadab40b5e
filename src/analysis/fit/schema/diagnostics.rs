//! The stored diagnostics.

use crate::base::diagnostic::{Diagnostic, DropReason};
use crate::base::stored::stored_enum;

stored_enum! {
    #[serde(tag = "kind")]
    Diagnostic as StoredDiagnostic {
        "not_converged" => NotConverged {
            "iterations" => iterations: usize,
            "parameters" => parameters: Vec<String>,
        },
        "negative_variance" => NegativeVariance {
            "variable" => variable: String,
            "group" => group: Option<String>,
            "value" => value: f64,
        },
        "variance_at_zero" => VarianceAtZero { "variable" => variable: String, "group" => group: Option<String> },
        "at_bound" => AtBound { "parameter" => parameter: String, "bound" => bound: f64 },
        "improper_covariances" => ImproperCovariances {
            "variables" => variables: Vec<String>,
            "group" => group: Option<String>,
        },
        "disordered_thresholds" => DisorderedThresholds { "item" => item: String, "group" => group: Option<String> },
        "idle_equalities" => IdleEqualities { "items" => items: Vec<String> },
        "labels_equal_across_groups" => LabelsEqualAcrossGroups { "labels" => labels: Vec<String> },
        "equality_overridden" => EqualityOverridden { "parameters" => parameters: Vec<String> },
        "uncorrelated_predictors" => UncorrelatedPredictors {
            "factors" => factors: Vec<String>,
            "covariates" => covariates: Vec<String>,
        },
        "intercepts_fixed_at_zero" => InterceptsFixedAtZero { "variables" => variables: Vec<String> },
        "singular_information" => SingularInformation { "parameters" => parameters: Vec<String> },
        "rival_minimum" => RivalMinimum { "chisq_gap" => chisq_gap: f64 },
        "rival_rotation" => RivalRotation {
            "factors" => factors: Vec<String>,
            "group" => group: Option<String>,
            "hits" => hits: usize,
            "starts" => starts: usize,
        },
        "unstable_rotation" => UnstableRotation {
            "factors" => factors: Vec<String>,
            "group" => group: Option<String>,
        },
        "undefined" => Undefined { "name" => name: String },
        "no_scaling" => NoScaling,
        "fallback_scaling" => FallbackScaling,
        "no_design_scaling" => NoDesignScaling,
        "few_clusters" => FewClusters { "df" => df: usize, "parameter_count" => parameter_count: usize },
        "no_robust_indices" => NoRobustIndices { "limit" => limit: usize },
        "nothing_to_rotate" => NothingToRotate,
        "correlation_matrix" => CorrelationMatrix { "group" => group: Option<String> },
        "rows_dropped" => RowsDropped { "count" => count: usize, "reason" => reason: DropReason },
        "suspect_value" => SuspectValue { "item" => item: String, "value" => value: f64, "count" => count: usize },
        "never_observed_together" => NeverObservedTogether {
            "items" => items: [String; 2],
            "group" => group: Option<String>,
        },
        "constant_in_joint_rows" => ConstantInJointRows {
            "items" => items: [String; 2],
            "constant_item" => constant_item: String,
            "group" => group: Option<String>,
        },
        "few_joint_rows" => FewJointRows {
            "items" => items: [String; 2],
            "count" => count: usize,
            "group" => group: Option<String>,
        },
        "few_categories" => FewCategories { "items" => items: Vec<String>, "categories" => categories: usize },
        "kurtosis" => Kurtosis { "kurtosis" => kurtosis: f64, "z" => z: f64, "group" => group: Option<String> },
        "indefinite_correlations" => IndefiniteCorrelations {
            "smallest_eigenvalue" => smallest_eigenvalue: f64,
            "group" => group: Option<String>,
        },
        "perfect_correlation" => PerfectCorrelation {
            "items" => items: [String; 2],
            "group" => group: Option<String>,
        },
        "saturated_not_converged" => SaturatedNotConverged { "group" => group: Option<String> },
        "few_level2_units" => FewLevel2Units { "count" => count: usize, "parameter_count" => parameter_count: usize },
        "low_intraclass_correlation" => LowIntraclassCorrelation {
            "variables" => variables: Vec<String>,
            "group" => group: Option<String>,
        },
        "singular_between_covariance" => SingularBetweenCovariance { "group" => group: Option<String> },
        "negative_between_variances" => NegativeBetweenVariances { "variables" => variables: Vec<String> },
        "original_rows_dropped" => OriginalRowsDropped { "count" => count: usize },
        "tables_not_converged" => TablesNotConverged { "tables" => tables: Vec<usize> },
        "inadmissible_tables" => InadmissibleTables { "tables" => tables: Vec<usize> },
        "dissimilar_factors" => DissimilarFactors { "tables" => tables: Vec<usize> },
        "identical_tables" => IdenticalTables,
        "auxiliary_without_effect" => AuxiliaryWithoutEffect,
    };

    DropReason as StoredDropReason {
        "no_group" => NoGroup,
        "nothing_observed" => NothingObserved,
        "listwise" => Listwise,
        "missing_covariate" => MissingCovariate,
        "zero_weight" => ZeroWeight,
    };
}
