//! Omega, explained common variance, average variance extracted and factor determinacy.

use esem::measurement::{FactorReliability, FactorRole, Reliability};
use esem::model::{Equal, FactorScale, Parameterization};
use esem::nalgebra::DVector;
use esem::rotation::{BiGeomin, Rotation, Varimax};
use esem::simulation::Population;
use esem::{Analysis, Data, Spec};

use super::{HS_ESEM, TWO_FACTORS, assert_all_near, load_hs_key, load_thurstone, reverse_items};
use crate::support::{
    HS_CFA, HS_ITEMS, check_cases, create_analysis, fit_hs, load_data, map_numeric_values, reload_fit,
};

fn collect_coefficients(reliability: &Reliability) -> Vec<f64> {
    let rows = reliability.factors().iter();
    let get_observed_omega = |row: &FactorReliability| row.of_answers.and_then(|sum| sum.omega);
    rows.flat_map(|row| {
        [row.omega, row.omega_h, row.omega_hs, get_observed_omega(row), row.ecv, row.ave, row.determinacy]
    })
    .flatten()
    .collect()
}

#[test]
fn cfa_reliability_matches_reference() {
    let reliability = fit_hs(HS_CFA).reliability().unwrap();
    let rows = reliability.factors();
    assert_all_near(rows.iter().map(|row| row.omega), &[0.625318, 0.885175, 0.687760], 2e-6);
    assert_all_near(rows.iter().map(|row| row.ave), &[0.370984, 0.719530, 0.429793], 2e-6);
    assert_all_near(rows.iter().map(|row| row.determinacy), &[0.849426, 0.942185, 0.848658], 2e-6);
    assert!(rows.iter().all(|row| row.omega_h.or(row.omega_hs).or(row.ecv).is_none()));
}

#[test]
fn bifactor_reliability_matches_reference() {
    let model = "g =~ t1 + t2 + t3 + t4 + t5 + t6 + t7 + t8 + t9; a =~ t1 + t2 + t3; b =~ t4 + t5 + t6
        c =~ t7 + t8 + t9; g ~~ 0*a + 0*b + 0*c; a ~~ 0*b + 0*c; b ~~ 0*c";
    let fit = create_analysis(model).factor_scale(FactorScale::UnitVariance).fit(&load_thurstone()).unwrap();
    assert_all_near([fit.indices().unwrap().plain.chisq], &[24.3305], 1e-4);
    let reliability = fit.reliability().unwrap();
    let (general, specific) = reliability.factors().split_first().unwrap();
    assert_all_near([general.omega, general.omega_h, general.ecv], &[0.931240, 0.792008, 0.643126], 3e-6);
    assert_all_near(specific.iter().map(|row| row.omega_hs), &[0.232818, 0.346860, 0.308129], 3e-6);
}

#[test]
fn higher_order_reliability_matches_formulas() {
    let reliability = fit_hs(&format!("{HS_CFA}\ng =~ visual + textual + speed")).reliability().unwrap();
    let (general, first_order) = reliability.factors().split_last().unwrap();
    assert_eq!((general.role, general.items.len()), (FactorRole::HigherOrder, 9));
    assert_all_near([general.omega, general.omega_h, general.ecv], &[0.845335, 0.554296, 0.398645], 1e-5);
    assert_all_near(first_order.iter().map(|row| row.omega_hs), &[0.148581, 0.641085, 0.488030], 1e-5);
    assert_all_near(first_order.iter().map(|row| row.omega), &[0.625318, 0.885175, 0.687760], 1e-5);
}

#[test]
fn esem_reliability_matches_formulas_before_and_after_saving() {
    let fit = fit_hs(HS_ESEM);
    let reliability = fit.reliability().unwrap();
    let rows = reliability.factors();
    assert_eq!(rows[2].items, ["x7", "x8", "x9"]);
    assert_all_near(rows.iter().map(|row| row.omega), &[0.656764, 0.892794, 0.726106], 1e-4);
    assert_all_near(rows.iter().map(|row| row.determinacy), &[0.849314, 0.944209, 0.864754], 1e-4);
    assert_eq!(reload_fit(&fit).reliability().unwrap(), reliability);
}

#[test]
fn ordinal_omega_describes_sum_of_observed_responses() {
    let sites = load_data("sites_ordinal.csv");
    check_cases([Parameterization::Delta, Parameterization::Theta], |parameterization| {
        let analysis = create_analysis(TWO_FACTORS).all_ordered().parameterization(parameterization);
        check_cases([&sites, &reverse_items(&sites, &["y2", "y5"])], |data| {
            let reliability = reload_fit(&analysis.fit(data).unwrap()).reliability().unwrap();
            assert_all_near(
                reliability.factors().iter().map(|row| row.of_answers.unwrap().omega),
                &[0.768585, 0.784522],
                1e-5,
            );
            assert_all_near(reliability.factors().iter().map(|row| row.omega), &[0.794268, 0.809884], 1e-5);
        });
    });
    let bifactor = "g =~ y1 + y2 + y3 + y4 + y5 + y6 + y7 + y8; s =~ y5 + y6 + y7 + y8; g ~~ 0*s; y1 ~~ y2";
    let reliability = create_analysis(bifactor).all_ordered().fit(&sites).unwrap().reliability().unwrap();
    let [general, specific] = [0, 1].map(|factor| reliability.factors()[factor].of_answers.unwrap());
    assert_all_near([general.omega_h, specific.omega_hs], &[0.607762, 0.594642], 1e-5);
}

/// Equal thresholds of three categories restrict nothing, but give the later groups their own means and units.
#[test]
fn ordinal_omega_is_invariant_to_latent_response_scale() {
    let sites = load_data("sites_ordinal.csv");
    let merged = map_numeric_values(&sites, |_, _, value| value.clamp(2.0, 4.0));
    let merged = merged.with_text_column("site", sites.text("site").unwrap()).unwrap();
    let grouped = create_analysis(TWO_FACTORS).all_ordered().group("site");
    let [free, equal] = [grouped.clone(), grouped.equal([Equal::Thresholds])]
        .map(|analysis| collect_coefficients(&analysis.fit(&merged).unwrap().reliability().unwrap()));
    assert_all_near(equal, &free, 1e-5);
}

/// By definition, reliability is the correlation with a parallel form.
#[test]
fn mixed_item_omega_equals_parallel_forms_correlation() {
    let model = "f =~ 0.8*a1 + 0.7*a2 + 0.6*a3 + 0.5*a4 + 0.8*b1 + 0.7*b2 + 0.6*b3 + 0.5*b4";
    let population = Population::from_spec(&model.parse().unwrap()).unwrap();
    let population = population.with_proportions(["a1", "a2", "b1", "b2"], [0.7, 0.2, 0.1]).unwrap();
    let data = population.with_proportions(["a3", "b3"], [0.2, 0.8]).unwrap().draw(40_000, 1).unwrap();
    let [a, b] = ["a", "b"].map(|form| {
        let items = (1..=4).map(|item| DVector::from_column_slice(data.numeric(&format!("{form}{item}")).unwrap()));
        let sum: DVector<f64> = items.sum();
        sum.add_scalar(-sum.mean()).normalize()
    });
    let fit = create_analysis("f =~ a1 + a2 + a3 + a4").ordered(["a1", "a2", "a3"]).fit(&data).unwrap();
    assert_all_near([fit.reliability().unwrap().factors()[0].of_answers.unwrap().omega], &[a.dot(&b)], 0.012);
}

#[test]
fn rotated_bifactor_reliability_matches_closed_form() {
    let mut model = "g =~ 0.6*x1 + 0.6*x2 + 0.6*x3 + 0.6*x4 + 0.6*x5 + 0.6*x6 + 0.6*x7 + 0.6*x8 + 0.6*x9\n".to_owned();
    model += "a =~ 0.3*x1 + 0.4*x2 + 0.5*x3; b =~ 0.3*x4 + 0.4*x5 + 0.5*x6; c =~ 0.3*x7 + 0.4*x8 + 0.5*x9";
    let population = Population::from_spec(&model.parse().unwrap()).unwrap();
    let exact = Data::from_covariance(population.names(), population.groups()[0].covariance().clone(), 500).unwrap();
    let target = Rotation::new(load_hs_key().to_target().general("g")).orthogonal();
    let spec = Spec::new().exploratory("e", ["visual", "g", "textual", "speed"], HS_ITEMS);
    let fit = Analysis::new(spec).rotation(target).fit(&exact).unwrap();

    let reliability = reload_fit(&fit).reliability().unwrap();
    let general = 5.4_f64.powi(2);
    let specific = 1.2_f64.powi(2);
    let residual = 3.0 - 1.08 - 0.5;
    let total = general + 3.0 * (specific + residual);
    let row = reliability.factor("g").unwrap();
    assert_all_near(
        [row.omega, row.omega_h, row.ecv],
        &[1.0 - 3.0 * residual / total, general / total, 3.24 / 4.74],
        1e-4,
    );
    assert_all_near([reliability.factor("speed").unwrap().omega_hs], &[specific / (3.24 + specific + residual)], 1e-4);
    let get_first_role = |rotation: Rotation| fit.rotate(rotation).unwrap().reliability().unwrap().factors()[0].role;
    assert_eq!(
        [get_first_role(BiGeomin::default().into()), get_first_role(Varimax.into())],
        [FactorRole::General, FactorRole::Plain]
    );
}

#[test]
fn reliability_is_invariant_to_reverse_scoring() {
    let bifactor = format!(
        "g =~ {}; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9; g ~~ 0*textual + 0*speed",
        HS_ITEMS.join(" + ")
    );
    let higher = format!("{HS_CFA}\ng =~ visual + textual + speed");
    let original = load_data("hs.csv");
    let reversed_data = reverse_items(&load_data("hs.csv"), &["x2", "x4", "x8"]);
    check_cases([&format!("{HS_CFA}\nx2 ~~ x3"), HS_ESEM, &bifactor, &higher], |model| {
        let [before, after] =
            [&original, &reversed_data].map(|data| create_analysis(model).fit(data).unwrap().reliability().unwrap());
        assert_all_near(collect_coefficients(&after), &collect_coefficients(&before), 1e-5);
    });
    assert_eq!(
        create_analysis(HS_CFA).fit(&reversed_data).unwrap().reliability().unwrap().factors()[0].reversed,
        ["x2"]
    );
}

#[test]
fn reliability_is_computed_per_group() {
    let all = load_data("hs.csv");
    let multigroup = create_analysis(HS_CFA).group("school").fit(&all).unwrap().reliability().unwrap();
    let second = create_analysis(HS_CFA).fit(&all.select_rows(&(156..301).collect::<Vec<_>>()).unwrap()).unwrap();
    assert_eq!(multigroup.factors()[3].group, 1);
    assert_all_near(
        collect_coefficients(&multigroup).split_off(9),
        &collect_coefficients(&second.reliability().unwrap()),
        1e-6,
    );
}

#[test]
fn reliability_is_empty_without_factors() {
    let reliability = fit_hs("x1 ~ x2 + x3").reliability().unwrap();
    assert!(reliability.factors().is_empty());
    assert!(reliability.to_string().trim().is_empty());
}
