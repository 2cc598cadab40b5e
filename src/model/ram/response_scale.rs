//! Standardisation of the latent responses of ordinal items, and its derivatives.
//!
//! With δ the scale factor of a response (1 for a continuous item) and μ its mean, a covariance σᵢⱼ becomes δᵢδⱼσᵢⱼ, a
//! threshold τ becomes δ(τ − μ) and a slope π becomes δπ. Under the theta parameterization δ = σᵢᵢ^-½.

use crate::base::error::Infeasible;
use crate::model::parameter_table::{Mediator, Parameterization, RamMatrices};
use crate::moments::{Layout, Moments};

#[derive(Clone)]
pub(super) struct ResponseScale {
    is_ordinal: Vec<bool>,
    /// The variable of each threshold.
    threshold_variables: Vec<usize>,
    parameterization: Parameterization,
    /// Whether `scale_factors` and `scaled` correspond to the current values of the matrices.
    is_current: bool,
    scale_factors: Vec<f64>,
    scaled: Moments,
    /// A gradient with respect to the unscaled moments, and with respect to δ or ln δ.
    gradient: Moments,
    scale_factor_terms: Vec<f64>,
    /// Scratch space with one element per mediator.
    mediator_terms: Vec<f64>,
}

impl ResponseScale {
    pub fn new(layout: &Layout, parameterization: Parameterization) -> Self {
        let counts = layout.threshold_counts();
        Self {
            is_ordinal: counts.iter().map(|&count| count > 0).collect(),
            threshold_variables: counts
                .iter()
                .enumerate()
                .flat_map(|(i, &count)| std::iter::repeat_n(i, count))
                .collect(),
            parameterization,
            is_current: false,
            scale_factors: vec![1.0; counts.len()],
            scaled: Moments::zeros(layout),
            gradient: Moments::zeros(layout),
            scale_factor_terms: vec![0.0; counts.len()],
            mediator_terms: Vec::new(),
        }
    }

    pub fn invalidate(&mut self) {
        self.is_current = false;
    }

    /// Returns the standardised moments, which are cached until [`invalidate`](Self::invalidate) is called.
    pub fn compute_moments(&mut self, matrices: &mut RamMatrices) -> Result<&Moments, Infeasible> {
        if self.is_current {
            return Ok(&self.scaled);
        }
        let scaled = &mut self.scaled;
        let scale_factors = &mut self.scale_factors;
        matrices.compute_implied_covariance(&mut scaled.covariance);
        for i in (0..scale_factors.len()).filter(|&i| self.is_ordinal[i]) {
            scale_factors[i] = match self.parameterization {
                Parameterization::Delta => matrices.scales[i],
                Parameterization::Theta => scaled.covariance[(i, i)].sqrt().recip(),
            };
            if !(scale_factors[i] > 0.0 && scale_factors[i].is_finite()) {
                return Err(Infeasible);
            }
        }
        scaled.means.copy_from(&matrices.means_and_slopes.column(0));
        scaled.thresholds.as_mut_slice().copy_from_slice(&matrices.thresholds);
        scaled.slopes.copy_from(&matrices.means_and_slopes.columns(1, scaled.slopes.ncols()));
        standardise(scaled, scale_factors, &self.threshold_variables);
        for i in (0..scale_factors.len()).filter(|&i| self.is_ordinal[i]) {
            scaled.covariance[(i, i)] = 1.0;
            scaled.means[i] = 0.0;
        }
        self.is_current = true;
        Ok(&self.scaled)
    }

    /// Converts a change of the unscaled moments, and of one item's scale factor, into the change of the standardised
    /// moments. The cached standardised moments must be current.
    pub fn push_forward(&mut self, matrices: &RamMatrices, change: &mut Moments, scale_change: Option<(usize, f64)>) {
        self.push_through_mediators(matrices, change, scale_change);
        let scale_factors = &self.scale_factors;
        let relative_change = &mut self.scale_factor_terms;
        for (i, relative_change) in relative_change.iter_mut().enumerate() {
            let follows_variance = self.is_ordinal[i] && self.parameterization == Parameterization::Theta;
            *relative_change = if follows_variance {
                -0.5 * change.covariance[(i, i)] * scale_factors[i] * scale_factors[i]
            } else {
                0.0
            };
        }
        if let Some((i, amount)) = scale_change {
            relative_change[i] += amount / scale_factors[i];
        }
        standardise(change, scale_factors, &self.threshold_variables);
        for (i, &relative_change) in
            relative_change.iter().enumerate().filter(|(_, relative_change)| **relative_change != 0.0)
        {
            for j in 0..scale_factors.len() {
                let amount = relative_change * self.scaled.covariance[(j, i)];
                change.covariance[(j, i)] += amount;
                change.covariance[(i, j)] += amount;
            }
            change
                .slopes
                .row_mut(i)
                .zip_apply(&self.scaled.slopes.row(i), |entry, slope| *entry += relative_change * slope);
        }
        for (position, &i) in self.threshold_variables.iter().enumerate() {
            change.thresholds[position] += relative_change[i] * self.scaled.thresholds[position];
        }
    }

    /// Adds to `change` the effect of the mediators' residual variances, which keep their total variances at 1/δ².
    fn push_through_mediators(
        &mut self,
        matrices: &RamMatrices,
        change: &mut Moments,
        scale_change: Option<(usize, f64)>,
    ) {
        let system = &matrices.mediator_system;
        self.mediator_terms.clear();
        for &Mediator { variable, .. } in &system.mediators {
            let scale_change = scale_change.filter(|&(item, _)| item == variable).map_or(0.0, |(_, amount)| amount);
            let target_change = -2.0 * self.scale_factors[variable].powi(-3) * scale_change;
            self.mediator_terms.push(target_change - change.covariance[(variable, variable)]);
        }
        for (weights, mediator) in system.inverse.row_iter().zip(&system.mediators) {
            let residual_change: f64 =
                weights.iter().zip(&self.mediator_terms).map(|(weight, change)| weight * change).sum();
            if residual_change != 0.0 {
                let effects = matrices.effects.column(mediator.column);
                change.covariance.ger(residual_change, &effects, &effects, 1.0);
            }
        }
    }

    /// The adjoint of [`push_through_mediators`](Self::push_through_mediators).
    fn pull_back_through_mediators(&mut self, matrices: &RamMatrices) {
        let system = &matrices.mediator_system;
        let gradient = &mut self.gradient.covariance;
        self.mediator_terms.clear();
        for mediator in &system.mediators {
            let effects = matrices.effects.column(mediator.column);
            self.mediator_terms
                .push(gradient.column_iter().zip(&effects).map(|(column, effect)| effect * column.dot(&effects)).sum());
        }
        for (weights, &Mediator { variable, .. }) in system.inverse.column_iter().zip(&system.mediators) {
            let multiplier: f64 = weights.iter().zip(&self.mediator_terms).map(|(weight, slope)| weight * slope).sum();
            gradient[(variable, variable)] -= multiplier;
            self.scale_factor_terms[variable] -= 2.0 * self.scale_factors[variable].powi(-3) * multiplier;
        }
    }

    /// Converts a gradient for the standardised moments into those for the unscaled moments and the scale factors.
    pub fn pullback(
        &mut self,
        matrices: &mut RamMatrices,
        scaled_gradient: &Moments,
    ) -> Result<(&Moments, &[f64]), Infeasible> {
        self.compute_moments(matrices)?;
        let gradient = &mut self.gradient;
        let scaled = &self.scaled;
        let scale_factors = &self.scale_factors;
        gradient.copy_from(scaled_gradient);
        for i in (0..scale_factors.len()).filter(|&i| self.is_ordinal[i]) {
            gradient.covariance[(i, i)] = 0.0;
            gradient.means[i] = 0.0;
            self.scale_factor_terms[i] = 2.0 * gradient.covariance.column(i).dot(&scaled.covariance.column(i))
                + gradient.slopes.row(i).dot(&scaled.slopes.row(i));
        }
        scale_by_variable(gradient, scale_factors, &self.threshold_variables);
        for (position, &i) in self.threshold_variables.iter().enumerate() {
            self.scale_factor_terms[i] += scaled_gradient.thresholds[position] * scaled.thresholds[position];
            gradient.means[i] -= gradient.thresholds[position];
        }
        for i in (0..scale_factors.len()).filter(|&i| self.is_ordinal[i]) {
            if self.parameterization == Parameterization::Theta {
                gradient.covariance[(i, i)] = -0.5 * self.scale_factor_terms[i] * scale_factors[i] * scale_factors[i];
            }
            self.scale_factor_terms[i] /= scale_factors[i];
        }
        self.pull_back_through_mediators(matrices);
        Ok((&self.gradient, &self.scale_factor_terms))
    }
}

/// Centres the thresholds and applies the scale factors.
fn standardise(moments: &mut Moments, scale_factors: &[f64], threshold_variables: &[usize]) {
    for (position, &i) in threshold_variables.iter().enumerate() {
        moments.thresholds[position] -= moments.means[i];
    }
    scale_by_variable(moments, scale_factors, threshold_variables);
}

fn scale_by_variable(moments: &mut Moments, scale_factors: &[f64], threshold_variables: &[usize]) {
    for (column, column_factor) in
        moments.covariance.as_mut_slice().chunks_exact_mut(scale_factors.len()).zip(scale_factors)
    {
        for (value, row_factor) in column.iter_mut().zip(scale_factors) {
            *value *= row_factor * column_factor;
        }
    }
    for column in moments.slopes.as_mut_slice().chunks_exact_mut(scale_factors.len()) {
        for (value, factor) in column.iter_mut().zip(scale_factors) {
            *value *= factor;
        }
    }
    for (position, &i) in threshold_variables.iter().enumerate() {
        moments.thresholds[position] *= scale_factors[i];
    }
}
