//! Dual numbers with sparse gradients: forward-mode differentiation for the delta method.

/// A value with its sparse gradient in some base variables.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Dual {
    pub value: f64,
    /// Pairs of a base variable's index and the derivative. Entries with the same index are summed.
    pub gradient: Vec<(usize, f64)>,
}

impl Dual {
    pub fn constant(value: f64) -> Self {
        Self { value, gradient: Vec::new() }
    }

    /// Adds `slope` times the gradient of `other`. The value is unchanged.
    pub fn add_gradient(&mut self, slope: f64, other: &Self) {
        if slope != 0.0 {
            self.gradient.extend(other.gradient.iter().map(|&(index, derivative)| (index, slope * derivative)));
        }
    }

    /// Adds `weight` times `other`.
    pub fn add_scaled(&mut self, weight: f64, other: &Self) {
        self.value += weight * other.value;
        self.add_gradient(weight, other);
    }

    /// Adds the product of `a` and `b`.
    pub fn add_product(&mut self, a: &Self, b: &Self) {
        self.add_scaled(a.value, b);
        self.add_gradient(b.value, a);
    }

    /// Returns this number times each base raised to its exponent.
    pub fn multiply_by_powers(&self, powers: &[(&Self, f64)]) -> Self {
        let factor: f64 = powers.iter().map(|(base, exponent)| base.value.powf(*exponent)).product();
        let length = self.gradient.len() + powers.iter().map(|(base, _)| base.gradient.len()).sum::<usize>();
        let mut product = Self { value: 0.0, gradient: Vec::with_capacity(length) };
        product.add_scaled(factor, self);
        for (base, exponent) in powers {
            product.add_gradient(exponent * product.value / base.value, base);
        }
        product
    }

    /// Sums the gradient's entries that have the same index.
    pub fn merge_duplicates(mut self) -> Self {
        self.gradient.sort_by_key(|&(index, _)| index);
        self.gradient.dedup_by(|next, previous| {
            let is_duplicate = next.0 == previous.0;
            if is_duplicate {
                previous.1 += next.1;
            }
            is_duplicate
        });
        self
    }
}
