//! The CFA, ESEM and bifactor models that are derived from a scoring key.

use esem::measurement::{Key, KeyedFits, KeyedModels, ModelForm};
use esem::rotation::Geomin;
use esem::{Analysis, Spec};

use super::{TWO_FACTORS, assert_all_near, load_hs_key, load_thurstone, reverse_items};
use crate::support::{assert_error_contains, check_cases, create_analysis, load_data};

fn get_loading(models: &KeyedFits, form: ModelForm, item: &str, factor: &str) -> f64 {
    models.fit(form).unwrap().groups()[0].standardised_loadings().unwrap().get(item, factor).unwrap()
}

#[test]
fn keyed_models_match_lavaan() {
    let models = KeyedModels::new(load_hs_key()).also_rotated(Geomin::default()).run(&load_data("hs.csv")).unwrap();
    let chisq = |form| models.fit(form).unwrap().indices().unwrap().plain.chisq;
    assert_all_near(
        [ModelForm::Cfa, ModelForm::Esem, ModelForm::Rotated].map(chisq),
        &[85.3055, 22.8967, 22.8967],
        1e-3,
    );
    assert_all_near([models.models[0].reliability.factors()[0].omega], &[0.625318], 1e-5);
    assert!(get_loading(&models, ModelForm::Rotated, "x5", "textual") > 0.8);
    let correlation = |model: usize| models.models[model].summaries[0].mean_correlation.unwrap();
    assert_all_near([correlation(0)], &[(0.4585 + 0.4705 + 0.2830) / 3.0], 1e-3);
    assert!(correlation(1) < correlation(0));

    let key =
        Key::new().factor("a", ["t1", "t2", "t3"]).factor("b", ["t4", "t5", "t6"]).factor("c", ["t7", "t8", "t9"]);
    let models = KeyedModels::new(key).run(&load_thurstone()).unwrap();
    assert_all_near([models.fit(ModelForm::BifactorCfa).unwrap().indices().unwrap().plain.chisq], &[24.3305], 1e-4);
    assert_all_near([models.models[2].reliability.factor("general").unwrap().omega_h], &[0.792008], 1e-5);
    assert_eq!(models.fit(ModelForm::BifactorEsem).unwrap().indices().unwrap().plain.df, Some(6.0));
}

#[test]
fn factor_signs_follow_key_with_or_without_marked_reversals() {
    let sites = load_data("sites.csv");
    let key = Key::from_spec(&Spec::parse(TWO_FACTORS).unwrap()).unwrap();
    let original = KeyedModels::new(key.clone()).run(&sites).unwrap();
    let cases = [(&["y1", "y2", "y3", "y5"][..], &["y1", "y2", "y3", "y5"][..]), (&[], &["y1", "y6"])];
    check_cases(cases, |(marked, reversed_items)| {
        let models = KeyedModels::new(key.clone().reversed(marked.to_vec()))
            .run(&reverse_items(&sites, reversed_items))
            .unwrap();
        assert_eq!(models.unmarked.len(), reversed_items.len() - marked.len());
        check_cases([ModelForm::Cfa, ModelForm::Esem, ModelForm::BifactorEsem], |form| {
            check_cases([("y1", "f1", -1.0), ("y4", "f1", 1.0), ("y8", "f2", 1.0)], |(item, factor, sign)| {
                assert_all_near(
                    [get_loading(&models, form, item, factor)],
                    &[sign * get_loading(&original, form, item, factor)],
                    1e-4,
                );
            });
        });
    });
    let recoded = KeyedModels::new(key.reversed(["y2"])).run(&sites).unwrap();
    assert_eq!(recoded.wrongly_marked, ["y2"]);
    assert_eq!(recoded.models[0].reliability, original.models[0].reliability);
}

#[test]
fn failed_model_is_reported_with_fitted_ones() {
    let key = Key::new().factor("visual", ["x1", "x2"]).factor("textual", ["x4", "x5", "x6"]);
    let models = KeyedModels::new(key).run(&load_data("hs.csv")).unwrap();
    assert!(models.fit(ModelForm::Cfa).is_some());
    assert!(models.models[3].failure.is_some());
    assert!(models.to_string().contains("Bifactor ESEM: not fitted"));

    let single = KeyedModels::new(Key::new().factor("f", ["x1", "x2", "x3", "x9"])).run(&load_data("hs.csv")).unwrap();
    assert_eq!(single.models.iter().filter(|model| model.failure.is_some()).count(), 3);
    assert_error_contains(KeyedModels::new(Key::new()).run(&load_data("hs.csv")), "no factors");
    assert_error_contains(
        KeyedModels::new(load_hs_key().reversed(["x0"])).run(&load_data("hs.csv")),
        "x0 belongs to no factor",
    );
}

#[test]
fn keyed_models_accept_any_estimator_groups_and_residual_covariances() {
    let syntax = format!("{TWO_FACTORS}; y1 ~~ y5");
    let sites = load_data("sites_ordinal.csv");
    let key = Key::from_spec(&Spec::parse(&syntax).unwrap()).unwrap();
    let models =
        KeyedModels::new(key).analysis(Analysis::new(Spec::new()).all_ordered().group("site")).run(&sites).unwrap();
    let expected = create_analysis(&syntax).all_ordered().group("site").fit(&sites).unwrap();
    let chisq = models.fit(ModelForm::Cfa).unwrap().indices().unwrap().leading().chisq;
    assert_all_near([chisq], &[expected.indices().unwrap().leading().chisq.unwrap()], 1e-3);
    assert!(models.fit(ModelForm::Esem).unwrap().estimate("y1 ~~ y5").is_some());
    assert_eq!(models.to_string().matches("Factor correlations").count(), 3);
}
