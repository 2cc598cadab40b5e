//! Each procedure either accounts for imputed tables and auxiliary variables, or rejects them with the reason.

use esem::comparison::{Bootstrap, DifferenceTest, Invariance, InvarianceLevel, NoTest};
use esem::cutoffs::CutoffSimulation;
use esem::measurement::Key;
use esem::solution::PoolingRule;
use esem::{Analysis, Data, Fit, Method};

use super::{TWO_FACTORS, assert_same_results, create_esem_analysis, fit_tables, repeat_first_table};
use crate::support::{
    assert_error_contains, assert_near, assert_text_contains, create_analysis, create_ml_analysis, load_data,
    map_numeric_values, reload_fit,
};

#[test]
fn difference_from_the_saturated_model_is_the_pooled_test() {
    let saturated = "f =~ x1 + x2 + x3 + x4; x1 ~~ x2; x2 ~~ x3";
    for (method, rule) in [(Method::Ml, PoolingRule::D4), (Method::Gls, PoolingRule::D2)] {
        let [restricted, unrestricted] =
            ["f =~ x1 + x2 + x3 + x4", saturated].map(|syntax| fit_tables(create_analysis(syntax).method(method)));
        let test = DifferenceTest::new(&reload_fit(&restricted), &unrestricted).unwrap();
        assert_eq!((test.df, test.pooled.unwrap().rule), (2, rule));
        assert_near(test.chisq, restricted.index("chisq").unwrap(), 1e-5);
        assert_near(test.pvalue, restricted.index("pvalue_f").unwrap(), 1e-6);
    }
}

#[test]
fn identical_tables_reproduce_difference_tests_and_modification_indices() {
    for method in [Method::Mlr, Method::Wlsmv] {
        let analyses = [create_analysis(TWO_FACTORS), create_esem_analysis()].map(|analysis| analysis.method(method));
        let single = analyses.clone().map(|analysis| analysis.fit(&repeat_first_table(1)).unwrap());
        let pooled = analyses.map(|analysis| analysis.imputation("imp").fit(&repeat_first_table(2)).unwrap());
        let [actual, expected] = [&pooled, &single].map(|[cfa, esem]| DifferenceTest::new(cfa, esem).unwrap());
        assert_eq!(actual.kind, expected.kind);
        assert_near(actual.chisq, expected.chisq, 1e-3);
        assert_near(actual.pvalue, expected.pvalue, 1e-5);
        assert!(matches!(DifferenceTest::new(&pooled[0], &single[1]), Err(NoTest::DifferentData(_))));

        let [actual, expected] = [&pooled, &single].map(|[cfa, _]| cfa.modification_indices().unwrap()[0].clone());
        assert_near(actual.mi, expected.mi, 1e-3);
        assert_near(actual.power.unwrap(), expected.power.unwrap(), 1e-4);
    }
}

#[test]
fn pooled_modification_index_is_below_the_mean_of_the_tables() {
    let fit = fit_tables(create_ml_analysis(TWO_FACTORS));
    let find_index = |fit: &Fit| fit.modification_indices().unwrap().find(0, "textual =~ x1").unwrap().clone();
    let tables: Vec<_> = fit.pooling().unwrap().tables().iter().map(find_index).collect();
    let pooled = find_index(&fit);
    assert!(pooled.mi > 0.0 && pooled.mi < tables.iter().map(|index| index.mi).sum::<f64>() / 5.0);
    assert_near(pooled.epc, tables.iter().map(|index| index.epc).sum::<f64>() / 5.0, 1e-12);
}

#[test]
fn invariance_pools_its_steps_and_score_tests() {
    let analysis = create_ml_analysis(TWO_FACTORS).group("school").imputation("imp");
    let result = Invariance::new(analysis).steps([InvarianceLevel::Scalar]).run(&load_data("hs_imputed.csv")).unwrap();
    let scalar = result.step(InvarianceLevel::Scalar).unwrap();
    assert!(scalar.model.test().unwrap().pooled.unwrap().ariv > 0.0);
    assert_eq!(scalar.suspects[0].variable, "x3");
    assert!(result.mean_differences[0].difference.fmi.is_some());

    let analysis = create_ml_analysis("f1 =~ y1 + y2 + y3; f2 =~ y4 + y5 + y6").group("site").auxiliary(["a1"]);
    let result = Invariance::new(analysis).steps([InvarianceLevel::Scalar]).run(&load_data("auxiliary.csv")).unwrap();
    assert_eq!(result.step(InvarianceLevel::Scalar).unwrap().model.test().unwrap().df, 4);
    assert!(result.steps.iter().all(|step| step.fit.auxiliary_variables() == ["a1"]));
}

#[test]
fn named_factors_scores_and_reliability_use_the_pooled_estimates() {
    let fit = fit_tables(create_esem_analysis());
    let key = Key::new().factor("verbal", ["x4", "x5", "x6"]).factor("visual", ["x1", "x2", "x3"]);
    let named = fit.named_by(&key).unwrap().fit;
    let factor = if fit.loadings().get("x5", "f1").unwrap() > 0.5 { "f1" } else { "f2" };
    let actual = named.parameter("verbal =~ x5").unwrap().estimate;
    let expected = fit.parameter(&format!("{factor} =~ x5")).unwrap().estimate;
    assert_near(actual.value, expected.value, 1e-10);
    assert_near(actual.standard_error.unwrap(), expected.standard_error.unwrap(), 1e-10);

    let data = repeat_first_table(2);
    let single = create_esem_analysis().fit(&repeat_first_table(1)).unwrap();
    let pooled = create_esem_analysis().imputation("imp").fit(&data).unwrap();
    let [actual, expected] = [&pooled, &single].map(|fit| fit.scores(&data).unwrap().factor("f1").unwrap()[7].unwrap());
    assert_near(actual, expected, 1e-5);
    assert_eq!(pooled.reliability().unwrap().to_string(), single.reliability().unwrap().to_string());
}

fn list_analyses() -> [(Analysis, Data, &'static str); 2] {
    let auxiliary = create_analysis("f1 =~ y1 + y2 + y3; f2 =~ y4 + y5 + y6").auxiliary(["a1"]);
    [
        (create_analysis(TWO_FACTORS).imputation("imp"), load_data("hs_imputed.csv"), "between the imputations"),
        (auxiliary, load_data("auxiliary.csv"), "ignore the auxiliary variables"),
    ]
}

#[test]
fn procedures_that_refit_one_sample_are_rejected() {
    for (analysis, data, reason) in list_analyses() {
        assert_error_contains(analysis.prepare(&data), reason);
        let fit = analysis.fit(&data).unwrap();
        for fit in [&fit, &reload_fit(&fit)] {
            assert_error_contains(fit.workspace(), reason);
            assert_error_contains(Bootstrap::new(fit).run(), reason);
            assert_error_contains(CutoffSimulation::new(fit).run(), reason);
            assert_text_contains(fit.run_tests().report(), &["not defined for pooled imputed tables"]);
        }
    }
}

#[test]
fn assessment_has_the_test_and_the_size_without_cutoffs() {
    for (analysis, data, reason) in list_analyses() {
        let fit = analysis.fit(&data).unwrap();
        let assessment = fit.assess().unwrap();
        assert_eq!(Some(assessment.exact_fit), fit.exact_fit());
        let misfit = assessment.misfit.unwrap();
        assert!(misfit.ci_lower <= misfit.size && misfit.size < misfit.ci_upper, "{misfit:?}");
        assert!(assessment.cutoffs.levels.is_empty());
        assert_text_contains(fit.write_up().report(), &["no tailored cutoffs", reason]);
        assert_eq!(reload_fit(&fit).assess().unwrap().summary, assessment.summary);
    }
}

#[test]
fn sampling_design_applies_to_each_table_and_with_auxiliary_variables() {
    let source = load_data("survey/survey.csv");
    let row_count = source.rows().unwrap();
    let stack_tables = |table_count: usize| {
        let rows: Vec<usize> = (0..table_count * row_count).map(|row| row % row_count).collect();
        let copies = source.select_rows(&rows).unwrap();
        // The column `age` is reused for the table's number, and the first row of each table has no weight.
        let numbers = map_numeric_values(&copies, |name, row, value| match name {
            "age" => (row / row_count + 1) as f64,
            "weight" if row % row_count == 0 => 0.0,
            _ => value,
        });
        ["school", "sex"]
            .iter()
            .fold(numbers, |data, &name| data.with_text_column(name, copies.text(name).unwrap()).unwrap())
    };
    let analysis =
        create_analysis("f1 =~ y1 + y2 + y3; f2 =~ y5 + y6 + y7").weights("weight").cluster("school").group("sex");
    let single = analysis.fit(&stack_tables(1)).unwrap();
    let pooled = analysis.clone().imputation("age").fit(&stack_tables(2)).unwrap();
    let bordered = analysis.auxiliary(["y4"]).fit(&stack_tables(1)).unwrap();
    for fit in [pooled, bordered] {
        assert_same_results(&fit, &single, 1e-4);
        assert_eq!(fit.sampling_design(), single.sampling_design());
        assert!(fit.assess().unwrap().misfit.is_some());
    }
}
