//! Forward, tabu, ant colony and all-subsets specification searches.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use esem::model::Equal;
use esem::search::{CandidateKind, Criterion, Search, SearchResult, SearchedModel, Strategy};
use esem::simulation::Population;
use esem::spec::Term;
use esem::{Analysis, Method, Spec};

use super::{HS_MIXED, create_ordinal_analysis};
use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, create_ml_analysis, load_data};

const SEVEN_CANDIDATES: &str = "visual =~ x7, visual =~ x9, textual =~ x1, textual =~ x3, x7 ~~ x8, x2 ~~ x7, x3 ~~ x5";
const STRATEGIES: [Strategy; 4] = [Strategy::Forward, Strategy::Tabu, Strategy::AntColony, Strategy::Hybrid];

fn create_tabu_search(analysis: Analysis) -> Search {
    Search::new(analysis).strategy(Strategy::Tabu).without_validation()
}

fn create_bic_search(terms: &str) -> Search {
    create_tabu_search(create_ml_analysis(HS_CFA))
        .candidates(Term::parse_list(terms).unwrap())
        .criterion(Criterion::Bic)
}

fn run_on_hs(search: Search) -> SearchResult {
    search.run(&load_data("hs.csv")).unwrap()
}

fn list_added_terms(model: &SearchedModel) -> Vec<String> {
    model.added.iter().map(ToString::to_string).collect()
}

fn list_sorted_terms(model: &SearchedModel) -> Vec<String> {
    let mut terms = list_added_terms(model);
    terms.sort();
    terms
}

#[test]
fn forward_search_frees_the_largest_index() {
    let result = run_on_hs(create_tabu_search(create_ml_analysis(HS_CFA)).strategy(Strategy::Forward).steps(3));
    assert_eq!(list_added_terms(&result.chosen), ["visual =~ x9", "x3 ~~ x5", "x4 ~~ x7"]);
    assert_eq!(result.path.len(), 4);
    for (step, chisq) in result.path.iter().zip([85.3055, 52.3821, 43.3255, 35.1438]) {
        assert_abs_diff_eq!(step.chisq, chisq, epsilon = 1e-4);
    }
    // The second step gains 9.06, where the critical value at .05/54 is 10.97.
    assert_eq!(
        list_added_terms(&run_on_hs(create_tabu_search(create_ml_analysis(HS_CFA)).strategy(Strategy::Forward)).chosen),
        ["visual =~ x9"]
    );
}

#[test]
fn every_strategy_finds_best_subset_of_seven_candidates() {
    check_cases([Strategy::AllSubsets, Strategy::Tabu, Strategy::AntColony, Strategy::Hybrid], |strategy| {
        let result = run_on_hs(create_bic_search(SEVEN_CANDIDATES).strategy(strategy));
        assert_abs_diff_eq!(result.path[0].criterion, -51.6651, epsilon = 1e-4);
        assert_eq!(
            list_sorted_terms(&result.chosen),
            ["textual =~ x1", "visual =~ x7", "visual =~ x9", "x3 ~~ x5"],
            "{strategy}"
        );
        assert_abs_diff_eq!(result.chosen.criterion, -85.9581, epsilon = 1e-4);
        assert_eq!(list_sorted_terms(&result.runners_up[0]), ["textual =~ x1", "visual =~ x7", "x3 ~~ x5", "x7 ~~ x8"]);
        assert_abs_diff_eq!(result.runners_up[0].criterion, -84.8764, epsilon = 1e-4);
        if strategy == Strategy::AllSubsets {
            assert_eq!((result.fitted, result.rejected), (128, 16));
        }
    });
}

#[test]
fn tabu_search_accepts_worse_models_and_avoids_recent_moves() {
    let result = run_on_hs(create_tabu_search(create_analysis(HS_CFA)));
    assert!(result.path.windows(2).any(|pair| pair[1].criterion > pair[0].criterion));
    let moves = result.path[result.chosen_step + 1..].iter().map(|step| step.freed.iter().chain(&step.fixed).next());
    let moves: Vec<_> = moves.collect();
    assert!(moves.len() > 6);
    assert!(moves.windows(6).all(|recent| !recent[..5].contains(&recent[5])));
}

#[test]
fn screening_reduces_fit_count_without_changing_result() {
    let all = create_tabu_search(create_analysis(HS_CFA)).criterion(Criterion::Bic);
    let screened = run_on_hs(all.clone());
    let unscreened = run_on_hs(all.unscreened());
    assert_abs_diff_eq!(screened.chosen.criterion, unscreened.chosen.criterion, epsilon = 1e-4);
    assert!(2 * screened.fitted < unscreened.fitted);
}

#[test]
fn omitted_parameters_are_recovered_under_any_estimator() {
    let population_syntax =
        "f =~ .7*x1 + .7*x2 + .7*x3 + .7*x4 + .3*x8; g =~ .7*x5 + .7*x6 + .7*x7 + .6*x8; f ~~ .3*g; x1 ~~ .2*x5";
    let population = Population::from_spec(&population_syntax.parse().unwrap()).unwrap();
    let continuous = population.draw(1500, 3).unwrap();
    let ordinal = population.with_proportions(&HS_ITEMS[..8], [0.3, 0.4, 0.3]).unwrap().draw(1500, 3).unwrap();
    let model = create_analysis("f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8");
    let methods = [Method::Mlr, Method::Mlm, Method::Gls, Method::Ulsmv];
    let mut cases: Vec<_> =
        methods.map(|method| (create_tabu_search(model.clone().method(method)), &continuous)).into();
    cases.extend(STRATEGIES.map(|strategy| (create_tabu_search(model.clone()).strategy(strategy), &continuous)));
    cases.push((create_tabu_search(model.all_ordered()), &ordinal));
    check_cases(cases, |(search, data)| {
        assert_eq!(list_sorted_terms(&search.run(data).unwrap().chosen), ["f =~ x8", "x1 ~~ x5"], "{search:?}");
    });
}

#[test]
fn printed_syntax_refits_to_selected_model() {
    let by_school = || create_analysis(HS_CFA).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    let chain = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9; textual ~ visual + ageyr; speed ~ visual";
    let one_indicator = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x9";
    let search_loadings = |analysis| create_tabu_search(analysis).kinds([CandidateKind::Loadings]);
    let search_candidates =
        |syntax: &str, terms| create_tabu_search(create_analysis(syntax)).candidates(Term::parse_list(terms).unwrap());
    let cases = [
        (by_school(), create_tabu_search(by_school()), "hs.csv"),
        (by_school(), create_tabu_search(by_school()).across_groups(), "hs.csv"),
        (create_analysis(HS_CFA), create_tabu_search(create_analysis(HS_CFA)), "hs_missing.csv"),
        (create_analysis(HS_MIXED), search_loadings(create_analysis(HS_MIXED)), "hs.csv"),
        (
            create_analysis(HS_MIXED).group("school"),
            search_loadings(create_analysis(HS_MIXED).group("school")),
            "hs.csv",
        ),
        (create_analysis(HS_CFA), create_tabu_search(Analysis::new(Spec::efa(3, HS_ITEMS))), "hs.csv"),
        (
            create_analysis(chain),
            create_tabu_search(create_analysis(chain)).kinds([CandidateKind::Regressions]),
            "hs.csv",
        ),
        // These would change defaults: a lone indicator's residual variance, and the covariances of outcomes.
        (create_analysis(HS_CFA), search_candidates(one_indicator, "speed =~ x1"), "hs.csv"),
        (create_analysis(HS_CFA), search_candidates("x1 ~ x9; x4 ~ x9; x7 ~ x9; x1 ~~ 0*x4", "x4 ~ x1"), "hs.csv"),
        (
            create_analysis(HS_CFA),
            search_candidates(&format!("{HS_CFA}\nvisual ~~ 0*speed"), "speed ~~ visual"),
            "hs.csv",
        ),
        (create_ordinal_analysis(), create_tabu_search(create_ordinal_analysis()), "mixed.csv"),
    ];
    check_cases(cases, |(options, search, file)| {
        let result = search.strategy(Strategy::Forward).steps(1).run(&load_data(file)).unwrap();
        let syntax = result.syntax();
        let refit = options.with_spec(syntax.parse().unwrap()).fit(&load_data(file)).unwrap();
        assert!(result.chosen.df < result.path[0].df, "{syntax}");
        check_cases([&refit, &result.fit].map(|fit| fit.statistics().unwrap().test), |test| {
            assert_eq!(test.df, result.chosen.df, "{syntax}");
            assert_abs_diff_eq!(test.statistic, result.chosen.chisq, epsilon = 1e-3);
        });
    });
}

#[test]
fn cancelled_search_returns_best_model_so_far() {
    let mut calls = 0..;
    let stop = |_| if calls.next() == Some(1) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let result = Search::new(create_analysis(HS_CFA)).run_with(&load_data("hs.csv"), stop).unwrap();
    assert!(result.partial);
    assert_eq!(result.path.len(), 2);
    assert_eq!(result.validation.as_ref().unwrap().parts_scored, 0);
    assert!(result.to_string().contains("stopped before its end"));
    let loaded: SearchResult = serde_json::from_str(&serde_json::to_string(&result).unwrap()).unwrap();
    assert_eq!((loaded.syntax(), loaded.path), (result.syntax(), result.path));
}

#[test]
fn invalid_candidates_and_limits_are_rejected() {
    let expect_error = |search: Search| search.run(&load_data("hs.csv")).unwrap_err().to_string();
    assert!(expect_error(create_bic_search("visal =~ x9")).contains("the nearest is `visual`"));
    check_cases(["visual =~ x2", "visual =~ x1", "x1 ~ 1"], |term| {
        assert!(expect_error(create_bic_search(term)).contains(&format!("`{term}` cannot be freed")));
    });
    assert!(
        expect_error(create_tabu_search(create_analysis(HS_CFA)).strategy(Strategy::AllSubsets))
            .contains("54, where the limit is 16")
    );
    assert!(expect_error(create_tabu_search(create_analysis(HS_CFA)).steps(usize::MAX)).contains("too many steps"));
    check_cases(STRATEGIES, |strategy| {
        let saturated = run_on_hs(create_tabu_search(create_analysis("f =~ x1 + x2 + x3")).strategy(strategy));
        assert!(saturated.chosen.added.is_empty());
        assert!(saturated.to_string().contains("nothing was searched"));
    });
}
