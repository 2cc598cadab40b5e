//! Tests of the minimiser on functions with known minima.

use super::*;
use crate::numeric::linalg::tests::{create_positive_definite_matrix, create_random_matrix};
use approx::assert_abs_diff_eq;
use argmin::core::{CostFunction, Error, State};
use argmin::solver::brent::BrentOpt;
use nalgebra::DVector;

const STRICT_CRITERIA: StoppingCriteria = StoppingCriteria { tolerance: 1e-16, max_iterations: 500 };

/// A function of x / `units`, with the preconditioner that cancels the units. It asserts the contract of `update`.
struct ScaledObjective<F> {
    function: F,
    units: Vec<f64>,
    last_point: Vec<f64>,
    update_count: usize,
}

impl<F: FnMut(&[f64], &mut [f64]) -> Result<f64, Infeasible>> Objective for ScaledObjective<F> {
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible> {
        self.last_point = x.to_vec();
        let unscaled: Vec<f64> = x.iter().zip(&self.units).map(|(x, unit)| x / unit).collect();
        let value = (self.function)(&unscaled, gradient)?;
        for (slope, unit) in gradient.iter_mut().zip(&self.units) {
            *slope /= unit;
        }
        Ok(value)
    }

    fn update(&mut self, x: &[f64], _: &[bool], iteration: usize) -> bool {
        assert_eq!((x, iteration), (&self.last_point[..], self.update_count));
        self.update_count += 1;
        false
    }

    fn precondition(&mut self, v: &[f64], out: &mut [f64]) {
        for ((out, v), unit) in out.iter_mut().zip(v).zip(&self.units) {
            *out = v * unit * unit;
        }
    }
}

fn run_minimiser(
    function: impl FnMut(&[f64], &mut [f64]) -> Result<f64, Infeasible>,
    x: &mut [f64],
    lower: &[f64],
    upper: &[f64],
    stopping_criteria: StoppingCriteria,
) -> Result<MinimisationResult, Infeasible> {
    let mut objective =
        ScaledObjective { function, units: vec![1.0; x.len()], last_point: Vec::new(), update_count: 0 };
    let outcome = Minimiser::new(x.len(), 5).minimise(&mut objective, x, lower, upper, stopping_criteria);
    assert_eq!(objective.last_point, x);
    outcome
}

fn rosenbrock(x: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible> {
    let valley = x[1] - x[0] * x[0];
    let offset = 1.0 - x[0];
    gradient.copy_from_slice(&[-400.0 * x[0] * valley - 2.0 * offset, 200.0 * valley]);
    Ok(100.0 * valley * valley + offset * offset)
}

#[test]
fn rosenbrock_function_is_minimised_at_any_scaling() {
    for units in [[1.0, 1.0], [1e-8, 1e10]] {
        let mut objective =
            ScaledObjective { function: rosenbrock, units: units.to_vec(), last_point: Vec::new(), update_count: 0 };
        let mut x = [-1.2 * units[0], units[1]];
        let outcome = Minimiser::new(2, 5).minimise(&mut objective, &mut x, &[], &[], STRICT_CRITERIA).unwrap();
        assert!(outcome.converged, "{outcome:?}");
        assert!(outcome.evaluations < 100, "{outcome:?}");
        assert_abs_diff_eq!([x[0] / units[0], x[1] / units[1]][..], [1.0, 1.0][..], epsilon = 1e-6);
    }
}

#[test]
fn bounded_quadratic_minima_satisfy_the_karush_kuhn_tucker_conditions() {
    for seed in 0..200 {
        let size = 1 + seed as usize % 23;
        let hessian = create_positive_definite_matrix(size, seed);
        let centre = create_random_matrix(size, 1, seed + 1000).column(0) * 2.0;
        let quadratic = |x: &[f64], gradient: &mut [f64]| {
            let offset = DVector::from_column_slice(x) - &centre;
            gradient.copy_from_slice((&hessian * &offset).as_slice());
            Ok(0.5 * offset.dot(&(&hessian * &offset)))
        };
        let lower = vec![-0.3; size];
        let mut upper = vec![0.7; size];
        upper[0] = if seed % 2 == 0 { -0.3 } else { f64::INFINITY };
        let mut x = create_random_matrix(size, 1, seed + 2000);
        let mut gradient = vec![0.0; size];
        assert!(run_minimiser(quadratic, x.as_mut_slice(), &lower, &upper, STRICT_CRITERIA).unwrap().converged);
        quadratic(x.as_slice(), &mut gradient).unwrap();
        for i in 0..size {
            assert!((lower[i]..=upper[i]).contains(&x[i]));
            assert!(gradient[i] < 1e-6 || x[i] == lower[i], "seed {seed}");
            assert!(gradient[i] > -1e-6 || x[i] == upper[i], "seed {seed}");
        }
    }
}

#[test]
fn minimum_of_a_barrier_function_matches_brents_method() {
    struct Barrier;
    impl CostFunction for Barrier {
        type Param = f64;
        type Output = f64;
        fn cost(&self, x: &f64) -> Result<f64, Error> {
            Ok(30.0 * x + x.exp() - x.ln())
        }
    }
    let brent = Executor::new(Barrier, BrentOpt::new(1e-6, 3.0).set_tolerance(1e-9, 1e-9))
        .configure(|state| state.max_iters(200))
        .run()
        .unwrap();
    let function = |x: &[f64], gradient: &mut [f64]| {
        gradient[0] = 30.0 + x[0].exp() - 1.0 / x[0];
        if x[0] < -1.0 { Err(Infeasible) } else { Ok(Barrier.cost(&x[0]).unwrap()) }
    };
    let mut x = [3.0];
    assert!(run_minimiser(function, &mut x, &[], &[], STRICT_CRITERIA).unwrap().converged);
    assert_abs_diff_eq!(x[0], *brent.state.get_best_param().unwrap(), epsilon = 1e-6);
    assert_eq!(run_minimiser(function, &mut [-2.0], &[], &[], STRICT_CRITERIA), Err(Infeasible));
    assert_eq!(run_minimiser(function, &mut [-0.5], &[], &[], STRICT_CRITERIA), Err(Infeasible));
}

#[test]
fn noisy_objective_converges() {
    for seed in 0..50 {
        let mut noise = create_random_matrix(3, 5000, seed).data.as_vec().clone().into_iter();
        let noisy = |x: &[f64], gradient: &mut [f64]| {
            let value = rosenbrock(x, gradient)?;
            for slope in gradient.iter_mut() {
                *slope += 1e-8 * noise.next().unwrap();
            }
            Ok(value + 1e-12 * noise.next().unwrap())
        };
        let mut x = [-1.2, 1.0];
        let outcome =
            run_minimiser(noisy, &mut x, &[], &[], StoppingCriteria { tolerance: 0.0, ..STRICT_CRITERIA }).unwrap();
        assert!(outcome.converged, "{outcome:?}");
        assert_abs_diff_eq!(x[..], [1.0, 1.0][..], epsilon = 1e-5);
    }
}

#[test]
fn iteration_limit_or_wrong_gradient_is_not_convergence() {
    let outcome = run_minimiser(
        rosenbrock,
        &mut [-1.2, 1.0],
        &[],
        &[],
        StoppingCriteria { max_iterations: 3, ..STRICT_CRITERIA },
    )
    .unwrap();
    assert_eq!((outcome.converged, outcome.iterations), (false, 3));
    let wrong_gradient = |x: &[f64], gradient: &mut [f64]| {
        gradient[0] = -2.0 * x[0];
        Ok(x[0] * x[0])
    };
    assert!(!run_minimiser(wrong_gradient, &mut [1.0], &[], &[], STRICT_CRITERIA).unwrap().converged);
}

#[test]
fn start_at_the_minimum_or_without_variables_takes_one_evaluation() {
    let create_expected = |value| Ok(MinimisationResult { value, iterations: 0, evaluations: 1, converged: true });
    assert_eq!(run_minimiser(|_, _| Ok(2.0), &mut [], &[], &[], STRICT_CRITERIA), create_expected(2.0));
    assert_eq!(run_minimiser(rosenbrock, &mut [1.0, 1.0], &[], &[], STRICT_CRITERIA), create_expected(0.0));
}
