//! Tests that figures stay legible, on a gallery of typical inputs and on random and degenerate ones.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::geometry::resolve_overlaps;
use super::*;
use crate::base::rng::create_rng;

fn create_normal_sampler(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = create_rng(seed, b"plottest", 0, 0);
    move || rng.sample(StandardNormal)
}

fn create_names(prefix: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{prefix}{number}")).collect()
}

fn create_rate_chart() -> LineChart {
    let mut chart = LineChart::new("Rates", "Sample size", "Rejection rate").log_x().y_range(0.0, 1.0);
    for (row, misfit) in ["Model true", "One factor too few, with minor cross-loadings"].into_iter().zip([0.0, 0.12]) {
        for items in [15.0, 30.0, 45.0, 60.0] {
            for (name, rank) in ["χ²", "RMSEA", "CFI", "TLI", "Mc", "Gamma hat", "SRMR"].into_iter().zip(1..) {
                let rate = |n: f64| (misfit * f64::from(rank) + (-n * f64::from(rank) / items / 12.0).exp()).min(1.0);
                let points = [100.0, 200.0, 500.0, 1000.0].map(|n| (n, rate(n)));
                chart = chart.line(LineSeries::new(name, points).row(row).column(format!("{items} items")));
            }
        }
    }
    chart.reference("Nominal .05", 0.05)
}

fn create_scree_plot() -> LineChart {
    let curve = |value: fn(f64) -> f64| (1..=25).map(f64::from).map(move |x| (x, value(x)));
    LineChart::new("Scree", "Factor", "Eigenvalue")
        .line(LineSeries::new("Observed", curve(|x| 5.1 / x.powf(0.85))))
        .line(LineSeries::new("Parallel analysis", curve(|x| 1.3 - x / 45.0)).without_markers())
        .line(LineSeries::new("Empirical Kaiser criterion", curve(|x| (1.5 - x / 8.0).max(1.0))).without_markers())
}

fn create_distributions() -> Distributions {
    let mut noise = create_normal_sampler(1);
    let mut panel = |name: &str, centre: f64, step: f64, range: (f64, f64), marks: [f64; 3]| {
        let levels = ["Model true", "Level 1", "Level 2"].into_iter().zip([0.0, 1.0, 2.0]);
        let panel = levels.fold(DistributionPanel::new(name), |panel, (name, level)| {
            panel.values(name, (0..500).map(|_| (centre + step * (level + 0.3 * noise())).clamp(range.0, range.1)))
        });
        panel.observed(marks[0]).cutoff("Tailored cutoff", marks[1]).fixed_cutoff("Fixed cutoff", marks[2])
    };
    Distributions::new("Simulated").panels([
        panel("χ²", 24.0, 25.0, (0.0, 1e9), [885.3, 36.4, 36.4]),
        panel("RMSEA", 0.005, 0.035, (0.0, 1.0), [0.06, 0.0601, 0.06]),
        panel("CFI", 0.999, -0.004, (0.0, 1.0), [0.731, 0.997, 0.95]),
        panel("SRMR", 0.03, 0.015, (0.0, 1.0), [0.065, 0.038, 0.08]),
    ])
}

/// Factors with equal numbers of the `items`, and cross-loadings with this standard deviation.
fn create_measurement_diagram(title: &str, factors: &[String], items: &[String], cross_loading_sd: f64) -> PathDiagram {
    let mut diagram = PathDiagram::new(title);
    let mut noise = create_normal_sampler(2);
    for (index, item) in items.iter().enumerate() {
        for (number, factor) in factors.iter().enumerate() {
            if number == index * factors.len() / items.len() {
                diagram = diagram.loading(factor, item, 0.65 + 0.1 * noise()).variance(item, 0.5 + 0.1 * noise());
            } else if cross_loading_sd > 0.0 {
                diagram = diagram.loading(factor, item, cross_loading_sd * noise());
            }
        }
    }
    diagram
}

fn create_correlated_diagram(title: &str, factors: &[String], items: &[String], cross_loading_sd: f64) -> PathDiagram {
    let mut noise = create_normal_sampler(3);
    let pairs = factors.iter().enumerate().flat_map(|(index, a)| factors[..index].iter().map(move |b| (a, b)));
    pairs.fold(create_measurement_diagram(title, factors, items, cross_loading_sd), |diagram, (a, b)| {
        diagram.covariance(a, b, 0.2 + 0.2 * noise())
    })
}

/// Adds a regression for each `a>b` in `paths`, and a covariance for each `a~b`.
fn add_paths(diagram: PathDiagram, paths: &str) -> PathDiagram {
    let mut noise = create_normal_sampler(4);
    paths.split(' ').fold(diagram, |diagram, path| match path.split_once('>') {
        Some((from, to)) => diagram.regression(from, to, 0.3 * noise()),
        None => diagram.covariance(path.split('~').next().unwrap(), path.split('~').nth(1).unwrap(), 0.3 * noise()),
    })
}

fn create_gallery() -> Vec<Figure> {
    let three_factors = create_names("F", 3);
    let six_factors = create_names("F", 6);
    let twelve_items = create_names("x", 12);
    let sixty_items = create_names("item", 60);
    let long_factors =
        ["Satisfaction with working conditions and pay".to_owned(), "仕事に対する満足度と将来への期待".to_owned()];
    let long_items = [
        create_names("I often feel that my work is appreciated by the people around me ", 3),
        create_names("職場の人間関係", 3),
    ]
    .concat();
    let pseudo_random = |row: usize, column: usize| ((row * 37 + column * column * 11) as f64).sin().powi(5);
    let loading = |row, column| if row / 10 == column { 0.7 } else { 0.0 } + 0.25 * pseudo_random(row, column);
    let general = |diagram, items: &[String]| items.iter().fold(diagram, |d: PathDiagram, x| d.loading("g", x, 0.55));
    let second_order =
        general(create_measurement_diagram("Second order", &three_factors, &twelve_items, 0.0), &three_factors);
    vec![
        create_rate_chart().figure(),
        create_scree_plot().figure(),
        LineChart::new("Long names", "Model", "Share")
            .line(LineSeries::new(&long_factors[0], [(0.0, 0.2), (4.0, 0.4)]).row(&long_factors[1]))
            .figure(),
        create_distributions().figure(),
        HeatMap::new("Loadings", &sixty_items, &six_factors, loading).limit(1.0).figure(),
        HeatMap::new("Residuals", &sixty_items, &sixty_items, |row, column| 0.14 * pseudo_random(row, column))
            .lower_triangle()
            .figure(),
        HeatMap::new("Wordy", &long_items, &long_items, |row, column| 0.14 * pseudo_random(row, column))
            .lower_triangle()
            .figure(),
        create_correlated_diagram("Nine items", &three_factors, &create_names("x", 9), 0.0)
            .loading("F1", "x9", 0.38)
            .figure(),
        create_correlated_diagram("ESEM", &six_factors, &sixty_items, 0.1).figure(),
        create_correlated_diagram("Long names", &long_factors, &long_items, 0.2).figure(),
        add_paths(
            general(create_measurement_diagram("Bifactor", &three_factors, &twelve_items, 0.0), &twelve_items),
            "x1~x2 x6~x9",
        )
        .figure(),
        second_order.variance("F1", 0.7).figure(),
        add_paths(
            create_measurement_diagram("Structural", &three_factors, &twelve_items, 0.0),
            "F1>F2 F1>F3 F2>F3 age>F1 sex>F1 age>F2 sex>F3 age~sex F3>pay sex>x6 x5~x9 x6~x10 x7~x11 x6~x8",
        )
        .figure(),
        add_paths(PathDiagram::new("Mediation"), "x>m m>y x>y").figure(),
        add_paths(PathDiagram::new("Paths"), "a>m1 b>m1 c>m2 a>m2 m1>y m2>y a>y m2>z c>z a~b b~c a~c m1~m2 y~z")
            .figure(),
        add_paths(PathDiagram::new("Feedback"), "x1>y1 x2>y2 y1>y2 y2>y1 x1~x2 y1~y2").figure(),
    ]
}

fn assert_legible(figure: &Figure) {
    let labels = &figure.canvas.labels;
    for (index, (text, extent)) in labels.iter().enumerate() {
        for (other, other_extent) in &labels[..index] {
            assert!(
                !extent.with_margin(-0.01).overlaps(other_extent),
                "{}: {text:?} overlaps {other:?}",
                figure.title()
            );
        }
    }
    let svg = figure.svg();
    assert!(!svg.contains("NaN"), "{svg}");
    assert!(!svg.contains("inf"), "{svg}");
}

fn find_label_position(figure: &Figure, label: &str) -> geometry::Point {
    figure.canvas.labels.iter().find(|(text, _)| text == label).unwrap().1.centre()
}

#[test]
fn no_labels_overlap_and_no_values_are_dropped() {
    for figure in create_gallery() {
        assert_legible(&figure);
        assert!(!figure.caption().contains("lack of room"), "{}", figure.title());
    }
}

#[test]
fn random_models_stay_legible() {
    for seed in 0..40 {
        let mut rng = create_rng(seed, b"plottest", 1, 0);
        let mut diagram = PathDiagram::new(format!("Seed {seed}"));
        for _ in 0..rng.random_range(1..30) {
            let [from, to] = [5, 14].map(|count| format!("v{}", rng.random_range(0..count)));
            let value = rng.random_range(-1.0..1.0);
            diagram = match rng.random_range(0..4) {
                0 => diagram.loading(&from, &to, value),
                1 => diagram.regression(&from, &to, value),
                2 => diagram.regression(&to, &from, value),
                _ => diagram.covariance(&from, &to, value),
            };
        }
        assert_legible(&diagram.figure());
    }
}

#[test]
fn degenerate_values_give_legible_figures() {
    let extreme_values =
        [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 5e-324, 1e-200, 0.0, -1.0, 1.0, 1.0 + f64::EPSILON];
    for (a, b) in extreme_values.into_iter().flat_map(|a| extreme_values.map(|b| (a, b))) {
        let chart = LineChart::new("Lines", "", "").line(LineSeries::new("", [(a, b), (b, a)])).reference("r", a);
        let panel = DistributionPanel::new("").values("v", [a, b]).observed(a).cutoff("c", 0.5);
        assert_legible(&chart.figure());
        assert_legible(&chart.log_x().figure());
        assert_legible(&Distributions::new("Distributions").panels([panel]).figure());
        assert_legible(&HeatMap::new("Map", ["r"], ["a", "b"], |_, column| [a, b][column]).limit(b).figure());
        assert_legible(&PathDiagram::new("Paths").loading("f", "", a).covariance("f", "y", b).variance("", b).figure());
    }
    let none = create_names("", 0);
    assert_legible(&LineChart::new("", "", "").figure());
    assert_legible(&Distributions::new("").panels([DistributionPanel::new("").values("v", [None])]).figure());
    assert_legible(&HeatMap::new("", &none, &none, |_, _| 0.0).figure());
    assert_legible(&PathDiagram::new("").figure());
}

#[test]
fn names_are_escaped_and_no_element_has_an_id() {
    let name = "<a>&\"\u{0}";
    let svg = PathDiagram::new(name).loading(name, "x", 0.5).figure().note(name).svg();
    assert_eq!(svg.matches("&lt;a&gt;&amp;&quot;\u{fffd}").count(), 3);
    assert!(create_gallery().iter().all(|figure| !figure.svg().contains(" id=")));
}

#[test]
fn logarithmic_axis_spaces_equal_ratios_equally() {
    let figure = create_rate_chart().figure();
    let [a, b, c, d] = ["100", "200", "500", "1000"].map(|tick| find_label_position(&figure, tick).x);
    approx::assert_abs_diff_eq!(b - a, d - c, epsilon = 1e-9);
}

#[test]
fn general_factor_is_opposite_the_specific_factors() {
    let figure = create_gallery().into_iter().find(|figure| figure.title() == "Bifactor").unwrap();
    let [specific, item, general] = ["F1", "x1", "g"].map(|label| find_label_position(&figure, label).x);
    assert!(specific < item);
    assert!(item < general);
}

#[test]
fn captions_report_omissions() {
    let esem = create_correlated_diagram("", &create_names("F", 3), &create_names("x", 15), 0.1);
    assert!(esem.figure().caption().contains("Cross-loadings below .20 in size are left out."));
    let sparse_figure =
        PathDiagram::new("").loading("f", "a", 0.7).loading("g", "b", 0.7).loading("f", "b", 0.1).figure();
    assert!(sparse_figure.svg().contains(">.10<"));
    assert!(!sparse_figure.caption().contains("left out"));
    assert!(
        create_correlated_diagram("", &create_names("F", 13), &create_names("x", 13), 0.0)
            .figure()
            .caption()
            .contains("66 largest")
    );
    assert!(create_distributions().figure().caption().contains("not to scale"));
    let tall = HeatMap::new("", create_names("x", 400), ["F"], |row, _| row as f64).figure();
    assert!(tall.caption().contains("Only the 150"));
    assert!(tall.svg().contains(">x251<"));
    assert!(!tall.svg().contains(">x250<"));
}

#[test]
fn overlapping_labels_are_displaced_minimally() {
    assert_eq!(resolve_overlaps(&[50.0, 50.0, 99.0], &[10.0; 3], (0.0, 100.0)), [45.0, 55.0, 95.0]);
}
