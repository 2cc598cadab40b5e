//! Populations that are derived from a fit.

use approx::assert_abs_diff_eq;
use esem::simulation::Population;
use esem::{Analysis, Spec};

use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, load_data};

#[test]
fn population_from_fit_has_implied_moments() {
    let analyses = [
        Analysis::new(Spec::efa(3, HS_ITEMS)),
        create_analysis(HS_CFA).group("school"),
        create_analysis("visual =~ x1 + x2 + x3; visual ~ x4 + x7"),
    ];
    check_cases(analyses.map(|analysis| analysis.fit(&load_data("hs.csv")).unwrap()), |fit| {
        let population = Population::from_fit(&fit).unwrap();
        assert_eq!(population.groups().len(), fit.groups().len());
        for (group, fitted) in population.groups().iter().zip(&fit.statistics().unwrap().groups) {
            assert_eq!(population.names(), fitted.layout.variables());
            assert!((group.covariance() - &fitted.implied.covariance).amax() < 1e-9);
            assert!(group.means().iter().zip(&fitted.implied.means).all(|(a, b)| (a - b).abs() < 1e-9));
        }
    });
}

#[test]
fn ordinal_fit_is_recovered_from_its_population() {
    let population = Population::from_spec(&Spec::parse("f =~ 0.8*a + 0.7*b + 0.6*c; f ~ 0.4*z").unwrap()).unwrap();
    let model = create_analysis("f =~ a + b + c; f ~ z").ordered(["a", "b", "c"]);
    let fit =
        model.fit(&population.with_thresholds(["a", "b", "c"], [-0.5, 1.0]).unwrap().draw(400, 1).unwrap()).unwrap();
    let refit = model.fit(&Population::from_fit(&fit).unwrap().draw(30_000, 1).unwrap()).unwrap();
    for (first, second) in fit.groups()[0].parameters().iter().zip(refit.groups()[0].parameters()) {
        assert_abs_diff_eq!(first.estimate.value, second.estimate.value, epsilon = 0.04);
    }
}
