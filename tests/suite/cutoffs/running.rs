//! Defaults, validation, threads and cancellation of a cutoff simulation, and the `Tailored` decision rule.

use std::ops::ControlFlow;

use esem::cutoffs::{CutoffMethod, CutoffSimulation, Cutoffs, Tailored};
use esem::fit_index::{Rmsea, by_name};
use esem::run::Progress;
use esem::simulation::{Decision, DecisionRule, Pattern, Replication};
use esem::{Analysis, Fit, Method, Spec};

use super::fit_hs_efa;
use crate::support::{
    HS_CFA, assert_error_contains, check_cases, create_analysis, fit_hs, load_data, reload_fit, run_with_threads,
};

fn create_short_simulation(fit: &Fit) -> CutoffSimulation<'_> {
    CutoffSimulation::new(fit).replications(20)
}

#[test]
fn default_method_depends_on_model() {
    let bifactor =
        "g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9; t =~ x4 + x5 + x6; s =~ x7 + x8 + x9; v =~ x1 + a*x2 + a*x3
        g ~~ 0*t + 0*s + 0*v; t ~~ 0*s + 0*v; s ~~ 0*v";
    check_cases(
        [
            (HS_CFA, CutoffMethod::Dynamic, 3),
            (&format!("{HS_CFA}\ng =~ visual + textual + speed"), CutoffMethod::Dynamic, 3),
            ("f =~ x1 + x4 + x5 + x6", CutoffMethod::Dynamic, 2),
            ("f =~ x1 + x2 + x4 + x5 + x6", CutoffMethod::Dynamic, 3),
            (bifactor, CutoffMethod::OmittedFactor, 3),
            ("x5 ~ x4; x6 ~ x5", CutoffMethod::Discrepancy, 4),
        ],
        |(model, method, levels)| {
            let cutoffs = create_short_simulation(&fit_hs(model)).run().unwrap();
            assert_eq!((cutoffs.method, cutoffs.levels.len()), (method, levels), "{model}");
        },
    );
}

#[test]
fn inapplicable_options_error_lists_valid_choices() {
    let cfa = fit_hs(HS_CFA);
    let efa = fit_hs_efa();
    let path = fit_hs("x5 ~ x4; x6 ~ x5");
    assert_error_contains(
        create_short_simulation(&efa).method(CutoffMethod::Dynamic).run(),
        "use the method omitted-factor",
    );
    assert_error_contains(
        create_short_simulation(&path).method(CutoffMethod::OmittedFactor).run(),
        "use the method discrepancy",
    );
    assert_error_contains(create_short_simulation(&cfa).method(CutoffMethod::Roc).run(), "needs a rival");
    assert_error_contains(
        create_short_simulation(&cfa).method(CutoffMethod::Null).rival(&efa).run(),
        "only the method roc",
    );
    assert_error_contains(create_short_simulation(&cfa).rival(&path).run(), "the model's items");
    assert_error_contains(fit_hs("f =~ x4 + x5 + x6").assess(), "no degrees of freedom");
    assert_error_contains(create_short_simulation(&cfa).replications(19).run(), "at least 20");
    assert_error_contains(create_short_simulation(&cfa).alpha(0.01).run(), "at least 100");
    assert_error_contains(create_short_simulation(&cfa).replications(usize::MAX).run(), "too many replications");
    assert_error_contains(
        create_short_simulation(&cfa).replications(10_000_000).run(),
        "replications times levels times indices",
    );
    assert_error_contains(create_short_simulation(&cfa).alpha(f64::NAN).run(), "alpha");
    assert_error_contains(create_short_simulation(&cfa).indices([Rmsea; 0]).run(), "one or more");
    assert_error_contains(create_short_simulation(&cfa).index(Rmsea).run(), "each named once");
}

#[test]
fn alternative_model_may_order_items_differently() {
    let fit = fit_hs(HS_CFA);
    let misfit = |alternative: &str| {
        create_short_simulation(&fit).rival(&fit_hs(alternative)).run().unwrap().levels[1].misfit.unwrap().discrepancy
    };
    let shuffled = misfit("speed =~ x7 + x9 + x8; visual =~ x1 + x9 + x3 + x2; textual =~ x6 + x4 + x5");
    assert!(shuffled > 0.1);
    assert!((shuffled - misfit(&format!("{HS_CFA}\nvisual =~ x9"))).abs() < 1e-6);
}

#[test]
fn results_depend_on_seed_but_not_on_thread_count() {
    let cfa = fit_hs(HS_CFA);
    let efa = fit_hs_efa();
    check_cases(
        [(&cfa, "dynamic"), (&cfa, "bootstrap"), (&efa, "omitted-factor"), (&efa, "discrepancy")],
        |(fit, method)| {
            let run = |thread_count: usize, seed: u64| {
                let simulation = CutoffSimulation::new(fit).method(method.parse().unwrap()).replications(60).seed(seed);
                run_with_threads(thread_count, || simulation.run().unwrap())
            };
            let single_threaded = run(1, 7);
            assert_eq!(single_threaded, run(3, 7), "{method}");
            assert_ne!(single_threaded.cutoff(0, "srmr"), run(1, 8).cutoff(0, "srmr"));
            assert_eq!(
                serde_json::from_str::<Cutoffs>(&serde_json::to_string(&single_threaded).unwrap()).unwrap(),
                single_threaded
            );
        },
    );
}

#[test]
fn loaded_fit_has_same_cutoffs() {
    let fit = fit_hs(HS_CFA);
    let saved = reload_fit(&fit);
    assert_eq!(create_short_simulation(&saved).run().unwrap(), create_short_simulation(&fit).run().unwrap());
}

#[test]
fn loaded_fit_has_same_assessment() {
    let two_factors = "f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7 + y8";
    let covariates = "f =~ x1 + x2 + x3; g =~ x4 + x5 + x6; f + g ~ ageyr + sex";
    check_cases(
        [
            (create_analysis(HS_CFA), "hs_missing.csv"),
            (create_analysis(HS_CFA).method(Method::Dwls), "hs.csv"),
            (create_analysis(covariates), "hs.csv"),
            (create_analysis(two_factors).all_ordered().group("site"), "sites_ordinal.csv"),
            (
                create_analysis("f =~ y1 + y2 + y3 + y4; g =~ y5 + y6 + y7; f + g ~ y8").ordered(["y1", "y2", "y6"]),
                "mixed.csv",
            ),
        ],
        |(analysis, file)| {
            let fit = analysis.fit(&load_data(file)).unwrap();
            let saved = reload_fit(&fit);
            let [expected, actual] =
                [&fit, &saved].map(|fit| CutoffSimulation::new(fit).replications(60).max_level(0).assess().unwrap());
            assert_eq!((actual.verdict, &actual.residuals), (expected.verdict, &expected.residuals), "{file}");
            assert_eq!(actual.cutoffs.samples, expected.cutoffs.samples);
            let [actual, expected] = [actual, expected].map(|assessment| assessment.cutoffs.cutoff(0, "srmr").unwrap());
            approx::assert_relative_eq!(actual, expected, max_relative = 0.15);
        },
    );
}

#[test]
fn saved_fit_size_does_not_grow_with_row_count() {
    let population = Pattern::new(1, 5).population(1).unwrap();
    let count_bytes = |row_count| {
        let analysis = Analysis::new(population.simple_structure().unwrap());
        serde_json::to_vec(&analysis.fit(&population.draw(row_count, 1).unwrap()).unwrap()).unwrap().len()
    };
    assert!(count_bytes(50_000) < count_bytes(1_000) * 5 / 4);
}

#[cfg(feature = "report")]
#[test]
fn ordinal_fit_of_format_1_cannot_be_simulated() {
    assert_error_contains(
        create_short_simulation(&Fit::load(crate::support::resolve_data_path("saved/ordinal_groups.json")).unwrap())
            .run(),
        "fit the model again",
    );
}

#[test]
fn cancelled_run_returns_completed_levels() {
    let fit = fit_hs(HS_CFA);
    let simulation = CutoffSimulation::new(&fit).replications(50);
    let stop_after = |last: usize| {
        move |progress: Progress| {
            assert_eq!(progress.total, 150);
            if progress.done < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        }
    };
    let [empty, partial, complete] = [0, 60, 150].map(|last| simulation.run_with(stop_after(last)).unwrap());
    assert!(partial.is_partial);
    assert!(!complete.is_partial);
    assert_eq!(partial.levels[0], complete.levels[0]);
    assert_eq!((partial.levels[1].replications, partial.cutoff(1, "cfi")), (10, None));
    assert!(empty.to_string().contains("stopped after 0 of 150"));
    assert_error_contains(simulation.assess_with(stop_after(0)), "stopped");
}

/// With 30 items and 100 cases, the chi-square test itself rejects two thirds of true models.
#[test]
fn tailored_rule_holds_level_and_detects_missing_factor() {
    let population = Pattern::new(3, 10).population(1).unwrap();
    let rule = Tailored::new(["chisq", "srmr"].into_iter().flat_map(by_name), 39, 0.05).unwrap();
    let count_rejections = |factors: usize, samples: u64| {
        let analysis = Analysis::new(Spec::efa(factors, population.names()));
        let prepared = analysis.prepare(&population.draw(100, 0).unwrap()).unwrap();
        let mut workspace = prepared.workspace();
        let mut counts = [0, 0];
        check_cases(0..samples, |seed| {
            let samples = prepared.samples_of(&population.draw(100, seed).unwrap()).unwrap();
            let mut decisions = [Decision::Undefined; 2];
            rule.decide(
                &Replication::new(&prepared, &samples, workspace.refit(&samples).unwrap(), seed).unwrap(),
                &mut decisions,
            );
            assert!(!decisions.contains(&Decision::Undefined));
            counts = [0, 1].map(|index| counts[index] + usize::from(decisions[index] == Decision::Reject));
        });
        counts
    };
    let [chisq, srmr] = count_rejections(3, 300);
    assert!((4..=28).contains(&chisq), "{chisq} and {srmr} of 300");
    assert!(srmr <= 28, "{chisq} and {srmr} of 300");
    assert_eq!(count_rejections(2, 10), [10, 10]);
}

#[test]
fn cutoff_lookup_ignores_case_and_names_unknown_levels_and_indices() {
    let fit = fit_hs(HS_CFA);
    let cutoffs = CutoffSimulation::new(&fit).method(CutoffMethod::Null).replications(20).run().unwrap();
    let expected = cutoffs.cutoff(0, "rmsea").unwrap();
    assert_eq!(cutoffs.find_cutoff(0, "RMSEA").unwrap().value, Some(expected));
    assert_eq!(cutoffs.cutoff(0, "RMSEA"), Some(expected));
    assert_error_contains(cutoffs.find_cutoff(0, "rmsae"), "no simulated index `rmsae`; the nearest is `rmsea`");
    assert_error_contains(cutoffs.find_cutoff(1, "rmsea"), "no simulated level `1`; the nearest is `0`");
}

#[test]
fn cutoff_and_assessment_reports_name_the_reference_group() {
    let analysis = create_analysis(HS_CFA).group("school").group_order(["Grant-White"]);
    let fit = analysis.fit(&load_data("hs.csv")).unwrap();
    let assessment = CutoffSimulation::new(&fit).method(CutoffMethod::Null).replications(20).assess().unwrap();
    check_cases([assessment.to_string(), assessment.cutoffs.to_string()], |report| {
        let names_reference = |line: &str| line.contains("Reference group") && line.contains("Grant-White");
        assert!(report.lines().any(names_reference), "{report}");
    });
}
