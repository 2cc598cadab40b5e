//! The JSON keys under which a saved fit stores its test statistics and its sample and implied moments.

use nalgebra::{DMatrix, DVector};

use crate::base::stored::{stored_enum, stored_struct};
use crate::moments::{
    Convention, Corrected, Family, FitStatistics, GroupStatistics, Layout, LevelStatistics, LevelTest, Moments,
    Scaling, Test,
};

stored_struct! {
    FitStatistics as StoredFitStatistics {
        "convention" => convention: Convention,
        "family" => family: Family,
        "free_parameters" => free_parameters: usize,
        "test" => test: Test,
        "baseline" => baseline: Option<Test>,
        "log_likelihood" => log_likelihood: Option<f64>,
        "saturated_log_likelihood" => saturated_log_likelihood: Option<f64>,
        "groups" => groups: Vec<GroupStatistics>,
    } optional {
        "levels" => levels: Option<LevelStatistics>,
    };

    LevelStatistics as StoredLevelStatistics {
        "cluster_sizes" => cluster_sizes: Vec<Vec<usize>>,
        "within" => within: Option<LevelTest>,
        "between" => between: Option<LevelTest>,
    };

    LevelTest as StoredLevelTest {
        "test" => test: Test,
        "baseline" => baseline: Option<Test>,
    };

    Test as StoredTest {
        "statistic" => statistic: f64,
        "df" => df: usize,
        "scaling" => scaling: Option<Scaling>,
        "corrected" => corrected: Option<Corrected>,
    };

    Scaling as StoredScaling {
        "factor" => factor: f64,
        "shift" => shift: Option<f64>,
    } optional {
        "is_fallback" => is_fallback: bool,
    };

    Corrected as StoredCorrected {
        "statistic" => statistic: f64,
        "factor" => factor: f64,
    } optional {
        "saturated_factor" => saturated_factor: Option<f64>,
    };

    GroupStatistics as StoredGroupStatistics {
        "layout" => layout: Layout,
        "n" => n: usize,
        "discrepancy" => discrepancy: f64,
        "sample" => sample: Moments,
        "implied" => implied: Moments,
        "total_discrepancy" => total_discrepancy: Option<f64>,
    };

    Layout as StoredLayout {
        "variables" => variables: Vec<String>,
        "threshold_counts" => threshold_counts: Vec<usize>,
        "means" => means: bool,
        "fixed" => fixed: usize,
        "conditioned_on" => conditioned_on: Vec<String>,
        "unobserved_pairs" => unobserved_pairs: Vec<(usize, usize)>,
    } optional {
        "has_levels" => has_levels: bool,
    };

    Moments as StoredMoments {
        "covariance" => covariance: DMatrix<f64>,
        "means" => means: DVector<f64>,
        "thresholds" => thresholds: DVector<f64>,
        "slopes" => slopes: DMatrix<f64>,
    };
}

stored_enum! {
    Family as StoredFamily {
        "likelihood" => Likelihood,
        "least_squares" => LeastSquares,
    };
}
