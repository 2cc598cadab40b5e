//! Box bounds: clamping, tests for active bounds, and the longest feasible step.

/// Bounds on the first elements of a point.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds<'a> {
    pub(super) lower: &'a [f64],
    pub(super) upper: &'a [f64],
}

impl Bounds<'_> {
    /// The number of elements that can have a bound. All later ones are unbounded.
    pub(super) fn bounded_count(self) -> usize {
        self.lower.len().max(self.upper.len())
    }

    #[inline(always)]
    pub(super) fn clamp(self, x: &mut [f64]) {
        for (x, &lower) in x.iter_mut().zip(self.lower) {
            *x = if *x < lower { lower } else { *x };
        }
        for (x, &upper) in x.iter_mut().zip(self.upper) {
            *x = if *x > upper { upper } else { *x };
        }
    }

    /// Whether any element lies on a bound.
    #[inline(always)]
    pub(super) fn is_any_on_bound(self, x: &[f64]) -> bool {
        let is_on_lower = x.iter().zip(self.lower).fold(false, |any, (x, lower)| any | (x <= lower));
        x.iter().zip(self.upper).fold(is_on_lower, |any, (x, upper)| any | (x >= upper))
    }

    /// Whether element `i` lies on a bound that forbids a move with the sign of `change`.
    pub(super) fn is_blocked(self, i: usize, x: f64, change: f64) -> bool {
        (change <= 0.0 && self.lower.get(i).is_some_and(|&lower| x <= lower))
            || (change >= 0.0 && self.upper.get(i).is_some_and(|&upper| x >= upper))
    }

    /// Shortens `step_length` so that it ends on the first bound that it would cross.
    #[inline(always)]
    pub(super) fn limit_step(self, x: &[f64], direction: &[f64], mut step_length: f64) -> f64 {
        // Slightly too far, so that rounding cannot stop short of the bound and clamping lands exactly on it.
        const OVERSHOOT: f64 = 1.0 + 1e-12;
        for (bounds, inward) in [(self.lower, 1.0), (self.upper, -1.0)] {
            let elements = x.iter().zip(direction).zip(bounds);
            let crosses =
                move |((x, change), bound): ((&f64, &f64), &f64)| inward * (x + step_length * change - bound) < 0.0;
            // The first pass has no branches, and is usually the only one.
            if elements.clone().fold(false, |any, element| any | crosses(element)) {
                step_length = elements
                    .filter(|&element| crosses(element))
                    .fold(step_length, |step_length, ((x, change), bound)| {
                        step_length.min(OVERSHOOT * (bound - x) / change)
                    });
            }
        }
        step_length
    }
}
