//! Root finding for an increasing function of one variable: bracketing by doubling steps, then false position.

/// Enough doublings, or halvings, to cross the whole range of `f64`.
const MAX_STEPS: usize = 2_200;

#[derive(Clone, Copy)]
struct Evaluation {
    x: f64,
    value: f64,
}

/// Returns the x ≥ `lower_bound` at which the increasing function `f` is 0. The result is `lower_bound` if `f` is
/// positive there, and NaN if there is no root.
///
/// `step` is the expected error of `guess`; the result is accurate to about 1e-11 × `step`.
pub(crate) fn find_increasing_root(f: impl Fn(f64) -> f64, guess: f64, step: f64, lower_bound: f64) -> f64 {
    if !(guess.is_finite() && step > 0.0) {
        return f64::NAN;
    }
    let evaluate = |x: f64| Evaluation { x, value: f(x) };
    let mut current = evaluate(guess.max(lower_bound));
    let mut stride = step.copysign(-current.value);
    for _ in 0..MAX_STEPS {
        if current.value.is_nan() || current.x.is_infinite() {
            break;
        }
        if current.value == 0.0 || (current.value > 0.0 && current.x <= lower_bound) {
            return current.x;
        }
        let candidate = evaluate((current.x + stride).max(lower_bound));
        if candidate.value * current.value < 0.0 {
            return refine_bracket(evaluate, current, candidate, 1e-11 * step);
        }
        current = candidate;
        stride *= 2.0;
    }
    f64::NAN
}

/// False position with the weights of Anderson and Björck (1973), and bisection where a value is infinite.
fn refine_bracket(
    evaluate: impl Fn(f64) -> Evaluation,
    mut retained: Evaluation,
    mut latest: Evaluation,
    tolerance: f64,
) -> f64 {
    for _ in 0..MAX_STEPS {
        let is_finite = retained.value.is_finite() && latest.value.is_finite();
        let fraction = if is_finite { latest.value / (latest.value - retained.value) } else { 0.5 };
        let x = latest.x + fraction * (retained.x - latest.x);
        if (x - latest.x).abs() <= tolerance + f64::EPSILON * x.abs() {
            return x;
        }
        let next = evaluate(x);
        if next.value.is_nan() {
            break;
        }
        if (next.value < 0.0) == (latest.value < 0.0) {
            let weight = 1.0 - next.value / latest.value;
            retained.value *= if weight > 0.0 { weight } else { 0.5 };
        } else {
            retained = latest;
        }
        latest = next;
    }
    f64::NAN
}
