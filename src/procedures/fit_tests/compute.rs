//! Decides which [`FitTest`]s apply to a fit, and computes them from shared intermediate results.

use std::cell::OnceCell;

use nalgebra::DMatrix;

use super::{FitTest, FitTests, NoFitTest, TestStatistic, UnbiasedIndex};
use crate::analysis::{Fit, Workspace};
use crate::base::limits;
use crate::data::sample::Sample;
use crate::estimation::inference::residuals::{
    MomentCovariance, ResidualCovariance, ResidualKind, ResidualProjection, WeightFactor, compute_peba_pvalue,
};
use crate::estimation::inference::{Correction, residuals};
use crate::estimation::{Discrepancy, Fitter};
use crate::moments::Test;
use crate::numeric::distribution::chi_square_sf;

type FitTestResult<T> = Result<T, NoFitTest>;

pub(super) fn compute_tests(fit: &Fit, selected: &[FitTest]) -> FitTests {
    let mut results = FitTests::default();
    let mut pending = selected.to_vec();
    let outcome = validate_fit(fit).and_then(|test| {
        // The CRMR requires no derivatives and no rows, so it may have a value when the others do not.
        if pending.extract_if(.., |kind| *kind == FitTest::Crmr).count() > 0 {
            results.crmr = compute_crmr(fit);
            if results.crmr.is_none() {
                results.omissions.push((FitTest::Crmr, NoFitTest::Singular));
            }
        }
        compute_sampling_statistics(fit, test, &pending, &mut results)
    });
    if let Err(reason) = outcome {
        results.omissions.extend(pending.iter().map(|&kind| (kind, reason)));
    }
    results
}

/// Returns the standard test, if the fit converged and its data are complete.
fn validate_fit(fit: &Fit) -> FitTestResult<Test> {
    let test = fit.statistics().ok_or(NoFitTest::NotConverged)?.test;
    if fit.has_levels() {
        return Err(NoFitTest::TwoLevels);
    }
    if fit.settings().require_direct_fit().is_err() {
        return Err(NoFitTest::ImputedOrAuxiliary);
    }
    if fit.groups().iter().any(|group| group.coverage().is_some()) { Err(NoFitTest::MissingValues) } else { Ok(test) }
}

fn compute_crmr(fit: &Fit) -> Option<f64> {
    let mut crmr = 0.0;
    for group in fit.groups() {
        let residuals = &group.correlation_residuals()?.values;
        let mean_square = residuals.norm_squared() / (residuals.len() - residuals.nrows()).max(1) as f64;
        crmr += mean_square.sqrt() * group.n() as f64 / fit.n() as f64;
    }
    Some(crmr)
}

/// Fills in `results`, or returns the reason that rules out all of `selected`.
fn compute_sampling_statistics(
    fit: &Fit,
    test: Test,
    selected: &[FitTest],
    results: &mut FitTests,
) -> FitTestResult<()> {
    if test.df == 0 {
        return Err(NoFitTest::Saturated);
    }
    if fit.unrotated().lacks_rows_for_correction() {
        return Err(NoFitTest::RowsRequired);
    }
    let Workspace { prepared, mut fitter, mut discrepancy, .. } =
        fit.workspace_at_estimates().map_err(|_| NoFitTest::RowsRequired)?;
    let samples = prepared.samples();
    let derivative_count = residuals::count_derivatives(&fitter);
    check_limit("sample moments times parameters", derivative_count, limits::RESIDUAL_DERIVATIVES)?;
    let projection =
        ResidualProjection::from_estimator(&mut fitter, &mut discrepancy, samples).ok_or(NoFitTest::Singular)?;
    let correction = prepared.analysis.correction();
    let mut tester = FitTester {
        samples,
        projection: &projection,
        has_eigenvalue_tests: correction != Correction::None && fit.method().is_some(),
        correction,
        test,
        fitter,
        discrepancy,
        rls: None,
        eigenvalues: None,
        test_covariance: OnceCell::new(),
        index_covariance: OnceCell::new(),
    };
    for &kind in selected {
        let outcome = match kind {
            FitTest::BrowneNt | FitTest::Rls | FitTest::Peba4UnbiasedRls if fit.sampling_design().is_some() => {
                Err(NoFitTest::ComplexSample)
            }
            FitTest::BrowneNt => tester.test_normal_theory().map(|test| results.browne_nt = Some(test)),
            FitTest::BrowneAdf => tester.test_distribution_free().map(|test| results.browne_adf = Some(test)),
            FitTest::Rls => tester.test_rls().map(|test| results.rls = Some(test)),
            FitTest::Peba4 => tester.test_peba().map(|test| results.peba4 = Some(test)),
            FitTest::Peba4Rls => tester.test_peba_rls().map(|test| results.peba4_rls = Some(test)),
            FitTest::Peba4UnbiasedRls => {
                tester.test_peba_unbiased_rls().map(|test| results.peba4_unbiased_rls = Some(test))
            }
            FitTest::UnbiasedSrmr => {
                tester.estimate_index(ResidualKind::Standardised).map(|index| results.unbiased_srmr = Some(index))
            }
            FitTest::UnbiasedCrmr => {
                tester.estimate_index(ResidualKind::Correlation).map(|index| results.unbiased_crmr = Some(index))
            }
            FitTest::Crmr => Ok(()),
        };
        if let Err(reason) = outcome {
            results.omissions.push((kind, reason));
        }
    }
    Ok(())
}

fn check_limit(quantity: &'static str, count: usize, limit: usize) -> FitTestResult<()> {
    if count > limit { Err(NoFitTest::TooLarge { quantity, count, limit }) } else { Ok(()) }
}

/// A fit's intermediate results, each computed on first use.
struct FitTester<'a> {
    samples: &'a [Sample],
    projection: &'a ResidualProjection,
    correction: Correction,
    /// Whether the estimator is ML or has a diagonal weight, and its test is scaled.
    has_eigenvalue_tests: bool,
    test: Test,
    fitter: Fitter,
    discrepancy: Discrepancy,
    rls: Option<FitTestResult<TestStatistic>>,
    /// The eigenvalues of UC for the C of `test_covariance`.
    eigenvalues: Option<FitTestResult<Vec<f64>>>,
    /// Ω for the tests: distribution-free where there are rows, with each group's multiplier as the divisor of Γ.
    test_covariance: OnceCell<Option<ResidualCovariance<'a>>>,
    /// Ω for the unbiased indices, where it differs from `test_covariance`.
    index_covariance: OnceCell<Option<ResidualCovariance<'a>>>,
}

impl<'a> FitTester<'a> {
    fn count_rows(&self) -> usize {
        self.samples.iter().map(Sample::n).sum()
    }

    fn count_moments(&self) -> usize {
        self.samples.iter().map(|sample| sample.layout().moment_count()).sum()
    }

    fn has_rows(&self) -> bool {
        self.samples.iter().all(|sample| sample.rows().is_some())
    }

    fn check_moment_limit(&self) -> FitTestResult<()> {
        check_limit("sample moments", self.count_moments(), limits::TEST_MATRIX_ORDER)
    }

    fn get_multiplier(&self, sample: &Sample) -> f64 {
        self.discrepancy.convention.multiplier(self.discrepancy.info.family, sample.n())
    }

    /// Returns Ω for the Γ that `build` returns, divided by each group's multiplier.
    fn build_test_covariance(
        &self,
        build: impl Fn(&'a Sample) -> Option<MomentCovariance<'a>>,
    ) -> Option<ResidualCovariance<'a>> {
        let covariances =
            self.samples.iter().map(|sample| Some(build(sample)?.with_divisor(self.get_multiplier(sample))));
        Some(ResidualCovariance::new(self.projection, covariances.collect::<Option<_>>()?))
    }

    fn get_test_covariance(&self) -> FitTestResult<&ResidualCovariance<'a>> {
        let build = || self.build_test_covariance(|sample| MomentCovariance::new(sample, false));
        self.test_covariance.get_or_init(build).as_ref().ok_or(NoFitTest::Singular)
    }

    fn refer_to_chi_square(&self, statistic: Option<f64>) -> FitTestResult<TestStatistic> {
        let chisq = statistic.filter(|value| value.is_finite()).ok_or(NoFitTest::Singular)?.max(0.0);
        Ok(TestStatistic { chisq, df: self.test.df, pvalue: chi_square_sf(chisq, self.test.df as f64) })
    }

    fn refer_to_eigenvalues(&self, chisq: f64, eigenvalues: &[f64]) -> FitTestResult<TestStatistic> {
        let pvalue = compute_peba_pvalue(chisq, eigenvalues, self.test.df).ok_or(NoFitTest::Singular)?;
        Ok(TestStatistic { chisq, df: self.test.df, pvalue })
    }

    fn test_at_covariances(
        &mut self,
        covariances: &[DMatrix<f64>],
        projection: Option<&ResidualProjection>,
    ) -> FitTestResult<TestStatistic> {
        if self.samples[0].layout().is_ordinal() {
            return Err(NoFitTest::OrdinalItems);
        }
        let Self { fitter, discrepancy, samples, .. } = self;
        let statistic =
            residuals::compute_normal_theory_statistic(covariances, projection, fitter, discrepancy, samples);
        self.refer_to_chi_square(statistic)
    }

    fn test_normal_theory(&mut self) -> FitTestResult<TestStatistic> {
        let covariances: Vec<_> = self.samples.iter().map(|sample| sample.moments().covariance.clone()).collect();
        self.test_at_covariances(&covariances, None)
    }

    fn test_rls(&mut self) -> FitTestResult<TestStatistic> {
        if let Some(outcome) = self.rls {
            return outcome;
        }
        let covariances: Vec<_> = self.fitter.implied.iter().map(|implied| implied.covariance.clone()).collect();
        // The weight of ML is the one that RLS uses.
        let outcome = self.test_at_covariances(&covariances, self.discrepancy.is_normal().then_some(self.projection));
        *self.rls.insert(outcome)
    }

    fn test_distribution_free(&self) -> FitTestResult<TestStatistic> {
        if !self.has_rows() {
            return Err(NoFitTest::RowsRequired);
        } else if self.count_rows() - self.samples.len() < self.test.df {
            return Err(NoFitTest::Singular);
        }
        self.check_moment_limit()?;
        let covariance = self.get_test_covariance()?;
        self.refer_to_chi_square(residuals::compute_distribution_free_statistic(
            covariance,
            self.samples,
            &self.fitter.implied,
        ))
    }

    fn factor_weights(&mut self) -> FitTestResult<Vec<WeightFactor<'a>>> {
        let groups = self.samples.iter().zip(&self.fitter.implied).enumerate();
        let factors =
            groups.map(|(group, (sample, implied))| WeightFactor::new(&mut self.discrepancy, group, sample, implied));
        factors.collect::<Option<_>>().ok_or(NoFitTest::Singular)
    }

    fn compute_eigenvalues(&mut self) -> FitTestResult<Vec<f64>> {
        let factors = self.factor_weights()?;
        let row_count = self.count_rows();
        // The Γ of an imputed or a complex sample is not a sum over its rows.
        let has_influences =
            self.has_rows() && self.samples[0].design().is_none() && !self.samples.iter().any(Sample::is_imputed);
        let eigenvalues = if has_influences && row_count < self.count_moments() {
            check_limit("rows, with more sample moments than rows", row_count, limits::TEST_MATRIX_ORDER)?;
            check_limit("sample moments times rows", row_count * self.count_moments(), limits::RESIDUAL_DERIVATIVES)?;
            residuals::compute_spectrum_from_rows(self.projection, &factors, &self.discrepancy, self.samples)
        } else {
            self.check_moment_limit()?;
            residuals::compute_spectrum_from_moments(self.get_test_covariance()?, &factors)
        };
        eigenvalues.ok_or(NoFitTest::Singular)
    }

    fn test_by_eigenvalues(&mut self, chisq: f64) -> FitTestResult<TestStatistic> {
        let eigenvalues = self.eigenvalues.take().unwrap_or_else(|| self.compute_eigenvalues());
        self.eigenvalues = Some(eigenvalues.clone());
        self.refer_to_eigenvalues(chisq, &eigenvalues?)
    }

    fn test_peba(&mut self) -> FitTestResult<TestStatistic> {
        if !self.has_eigenvalue_tests {
            return Err(NoFitTest::UnsupportedEstimator);
        }
        self.test_by_eigenvalues(self.test.statistic)
    }

    /// Returns the RLS statistic, if it has the same limiting distribution as the estimator's statistic.
    fn compute_robust_rls(&mut self) -> FitTestResult<f64> {
        if self.samples[0].layout().is_ordinal() {
            return Err(NoFitTest::OrdinalItems);
        } else if !(self.has_eigenvalue_tests && self.discrepancy.is_normal()) {
            return Err(NoFitTest::UnsupportedEstimator);
        }
        Ok(self.test_rls()?.chisq)
    }

    fn test_peba_rls(&mut self) -> FitTestResult<TestStatistic> {
        let chisq = self.compute_robust_rls()?;
        self.test_by_eigenvalues(chisq)
    }

    fn test_peba_unbiased_rls(&mut self) -> FitTestResult<TestStatistic> {
        let chisq = self.compute_robust_rls()?;
        self.check_moment_limit()?;
        let factors = self.factor_weights()?;
        let covariance =
            self.build_test_covariance(MomentCovariance::from_unbiased_gamma).ok_or(NoFitTest::Singular)?;
        let eigenvalues = residuals::compute_spectrum_from_moments(&covariance, &factors).ok_or(NoFitTest::Singular)?;
        self.refer_to_eigenvalues(chisq, &eigenvalues)
    }

    fn estimate_index(&self, kind: ResidualKind) -> FitTestResult<UnbiasedIndex> {
        let assumes_normality = residuals::assumes_normality(self.correction, &self.discrepancy);
        let divides_by_n = self.get_multiplier(&self.samples[0]) == self.samples[0].n() as f64;
        let covariance = if divides_by_n && !assumes_normality {
            self.get_test_covariance()?
        } else {
            let build = || {
                let covariances = self.samples.iter().map(|sample| MomentCovariance::new(sample, assumes_normality));
                Some(ResidualCovariance::new(self.projection, covariances.collect::<Option<_>>()?))
            };
            self.index_covariance.get_or_init(build).as_ref().ok_or(NoFitTest::Singular)?
        };
        let summary =
            residuals::summarise_residuals(kind, covariance, self.samples, &self.fitter.implied, self.test.df);
        let index = summary.ok_or(NoFitTest::Singular)?.index;
        index.standard_error.is_some().then_some(index).ok_or(NoFitTest::ResidualsBelowExpectation)
    }
}
