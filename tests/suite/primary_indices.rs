//! The primary fit indices estimate those of complete, continuous data, and are the same in every procedure.

use approx::assert_abs_diff_eq;
use esem::comparison::{Comparison, Invariance};
use esem::fit_index::{FitIndices, Version};
use esem::measurement::Retention;
use esem::model::Equal;
use esem::simulation::{Missingness, Pattern, Population};
use esem::{Analysis, Data, Method, Spec};

use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, load_data};

const SITES_CFA: &str = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8";

fn compute_indices(analysis: &Analysis, data: &Data) -> FitIndices {
    analysis.fit(data).unwrap().indices().unwrap().clone()
}

/// Copies the columns `names` with `map(row, column, value)` in place of each value.
fn map_values(data: &Data, names: &[impl AsRef<str>], map: impl Fn(usize, usize, f64) -> f64) -> Data {
    let columns = names.iter().map(AsRef::as_ref).enumerate().map(|(column, name)| {
        let values = data.numeric(name).unwrap().iter().enumerate();
        (name.to_owned(), values.map(|(row, &value)| map(row, column, value)).collect::<Vec<_>>())
    });
    Data::from_columns(columns).unwrap()
}

#[test]
fn missing_values_do_not_bias_primary_indices() {
    let population = Pattern::new(2, 4).factor_correlation(0.6).population(1).unwrap();
    let names = population.names().to_vec();
    let one_factor = Analysis::new(Spec::efa(1, &names));
    let expected = compute_indices(&one_factor, &population.draw(4000, 1).unwrap()).plain;
    let incomplete = population.with_missing(Missingness::completely_at_random(&names, 0.4)).unwrap();
    let incomplete = incomplete.draw(4000, 1).unwrap();
    check_cases([one_factor.clone(), one_factor.method(Method::Ml)], |analysis| {
        let indices = compute_indices(&analysis, &incomplete);
        assert!(indices.plain.rmsea.unwrap() < expected.rmsea.unwrap() - 0.03);
        assert_abs_diff_eq!(indices.leading().rmsea.unwrap(), expected.rmsea.unwrap(), epsilon = 0.015);

        let counts =
            Retention::new(&names).analysis(analysis).replications(20).max_factors(1).run(&incomplete).unwrap();
        let retention_rmsea = counts.groups[0].models[1].rmsea.unwrap();
        assert_abs_diff_eq!(retention_rmsea, indices.leading().rmsea.unwrap(), epsilon = 1e-5);
    });
}

#[test]
fn large_incomplete_data_have_scaled_test_and_complete_data_indices() {
    let population =
        Pattern::new(2, esem::limits::ROBUST_FIML_ITEMS / 2 + 1).factor_correlation(0.6).population(1).unwrap();
    let names = population.names();
    let one_factor = Analysis::new(Spec::efa(1, names)).extraction_starts(1);
    let complete = population.draw(1500, 1).unwrap();
    let incomplete =
        map_values(&complete, names, |row, column, value| if row % 4 == column % 4 { f64::NAN } else { value });
    let expected = compute_indices(&one_factor, &complete).plain.rmsea.unwrap();
    let actual = compute_indices(&one_factor, &incomplete);
    // The data are normal, so the true factor is 1.
    assert_abs_diff_eq!(actual.leading().scaling_factor.unwrap(), 1.0, epsilon = 0.03);
    assert!(actual.plain.rmsea.unwrap() < 0.9 * expected);
    assert_abs_diff_eq!(actual.leading().rmsea.unwrap(), expected, epsilon = 0.004);
}

#[test]
fn ordinal_model_has_same_indices_in_every_procedure() {
    let sites = load_data("sites_ordinal.csv");
    let configural = create_analysis(SITES_CFA).all_ordered().group("site");
    let invariance = Invariance::new(configural.clone()).run(&sites).unwrap();
    assert_eq!(invariance.steps[0].model.shown_indices(), Some(compute_indices(&configural, &sites).leading()));
    let comparison = Comparison::new(invariance.steps.iter().map(|step| (step.level.to_string(), &step.fit)));
    for (step, compared) in invariance.steps.iter().zip(&comparison.models) {
        let leading = step.fit.indices().unwrap().leading();
        assert_eq!(leading.version, Version::Robust, "{}", step.level);
        assert_eq!(step.model.shown_indices(), Some(leading));
        assert_eq!(compared.shown_indices(), Some(leading));
    }
    check_cases([invariance.to_string(), comparison.to_string(), invariance.steps[0].fit.to_string()], |report| {
        assert!(report.contains("Scaled indices"), "{report}");
    });
}

#[test]
fn ordinal_scalar_misfit_matches_latent_response_misfit() {
    let create_group = |shift: f64| {
        let syntax = format!("f =~ 0.7*x1 + 0.7*x2 + 0.7*x3 + 0.7*x4 + 0.7*x5; x2 ~ {shift}*1");
        Population::from_spec(&Spec::parse(&syntax).unwrap()).unwrap()
    };
    let scalar = create_analysis("f =~ x1 + x2 + x3 + x4 + x5").group("group");
    let continuous_model = scalar.clone().equal([Equal::Loadings, Equal::Intercepts]);
    let ordinal_model = scalar.all_ordered().equal([Equal::Loadings, Equal::Thresholds, Equal::Intercepts]);
    let population = Population::from_groups([("a", create_group(0.0)), ("b", create_group(0.4))]).unwrap();
    let latent = population.draw_groups(&[5000, 5000], 1).unwrap();
    let responses =
        map_values(&latent, population.names(), |_, _, value| f64::from(value > -0.5) + f64::from(value > 0.7));
    let responses = responses.with_text_column("group", latent.text("group").unwrap()).unwrap();
    // Three categories leave the same degrees of freedom as continuous items do.
    let expected = compute_indices(&continuous_model, &latent).plain;
    let actual = compute_indices(&ordinal_model, &responses).leading().clone();
    assert_eq!(actual.df, expected.df);
    assert!(expected.rmsea.unwrap() > 0.08);
    assert_abs_diff_eq!(actual.rmsea.unwrap(), expected.rmsea.unwrap(), epsilon = 0.015);
}

#[test]
fn gfi_is_invariant_to_mean_structure_and_shift() {
    let scores = load_data("hs.csv");
    let shifted = map_values(&scores, &HS_ITEMS, |_, _, value| value + 100.0);
    let shifted = shifted.with_text_column("school", scores.text("school").unwrap()).unwrap();
    let assert_same_gfi = |actual: FitIndices, expected: FitIndices| {
        let cases = [(actual.gfi, expected.gfi), (actual.agfi, expected.agfi), (actual.pgfi, expected.pgfi)];
        check_cases(cases, |(actual, expected)| {
            assert_abs_diff_eq!(actual.unwrap(), expected.unwrap(), epsilon = 1e-5);
        });
    };
    check_cases([Method::Ml, Method::Gls, Method::Uls], |method| {
        let model = create_analysis(HS_CFA).method(method);
        assert_same_gfi(compute_indices(&model.clone().means(), &shifted), compute_indices(&model, &scores));
        let scalar = model.group("school").equal([Equal::Loadings, Equal::Intercepts]);
        assert_same_gfi(compute_indices(&scalar, &shifted), compute_indices(&scalar, &scores));
    });
    // lavaan's `gfi_lisrel` without a mean structure.
    assert_abs_diff_eq!(
        compute_indices(&create_analysis(HS_CFA).means(), &shifted).gfi.unwrap(),
        0.943,
        epsilon = 1e-3
    );
}
