//! Tests of parsing, building, validating and printing model specifications.

use std::assert_matches;

use approx::assert_relative_eq;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::*;
use crate::base::limits;
use crate::base::rng::{ReplicationRng, create_rng};

fn parse_spec(text: &str) -> Spec {
    Spec::parse(text).unwrap_or_else(|error| panic!("{text}\n{error}"))
}

fn format_terms(spec: &Spec) -> Vec<String> {
    spec.terms().map(Term::to_string).collect()
}

#[test]
fn formulas_expand_in_order_of_left_hand_sides() {
    let parsed = parse_spec("efa('e')*f + efa('e')*g =~ a +\n b\nf + g ~ x + 1; a | t1; a ~*~ a");
    let expected = "f =~ a, f =~ b, g =~ a, g =~ b, f ~ x, f ~ 1, g ~ x, g ~ 1, a | t1, a ~*~ a";
    assert_eq!(format_terms(&parsed).join(", "), expected);
    assert_eq!(Term::parse_list(expected).unwrap(), parsed.terms().cloned().collect::<Vec<_>>());
    assert_eq!(parsed.blocks(), [Block { name: "e".into(), factors: vec!["f".into(), "g".into()], line: Some(1) }]);
    assert_eq!(parsed.statements()[1].line, Some(2));
    assert_eq!(parsed.source_line(2), Some(" b"));
    assert_eq!(parsed.source_line(0), None);
}

#[test]
fn indicators_come_first_among_the_observed() {
    let parsed = parse_spec("y ~ g + x; g =~ f + c; f =~ b + a; a | t1");
    assert_eq!((parsed.factors(), parsed.observed()), (vec!["g", "f"], vec!["c", "b", "a", "y", "x"]));
}

#[test]
fn modifiers_follow_lavaan_semantics() {
    let none = Modifier::default;
    let fixed = Modifier::fixed;
    let free = Modifier::free;
    for (text, expected) in [
        ("y ~ x", vec![none()]),
        ("y ~ -1.5e-3*x", vec![fixed(-0.0015)]),
        ("y ~ (-.5)*x", vec![fixed(-0.5)]),
        ("y ~ 1/4*x", vec![fixed(0.25)]),
        ("y ~ sqrt(4)*x", vec![fixed(2.0)]),
        ("y ~ NA*x + a*x", vec![free().labelled("a")]),
        ("y ~ 0.5?x", vec![none().starting_at(0.5)]),
        ("y ~ label(\"a\")*lower(-Inf)*upper(2)*x", vec![none().labelled("a").at_most(2.0)]),
        ("y ~ 0", vec![fixed(0.0)]),
        ("y ~ a*1", vec![none().labelled("a")]),
        ("y ~ c(0, NA)*1", vec![fixed(0.0), free()]),
        (
            "y ~ c(a, 'b')*start(1)*x",
            vec![none().labelled("a").starting_at(1.0), none().labelled("b").starting_at(1.0)],
        ),
        ("y ~ c(a, NA)*x", vec![none().labelled("a"), none()]),
        ("y ~ start(c(1, NA))*x", vec![none().starting_at(1.0), none()]),
        ("y ~ rep('a', 2)*x", vec![none().labelled("a"); 2]),
        ("y ~ c(0, rep(NA, times = 2))*x", vec![fixed(0.0), free(), free()]),
        ("y ~ rep(c(1, 2), 2)*x", [1.0, 2.0, 1.0, 2.0].map(fixed).to_vec()),
        ("y ~ rep(c(1, 2), each = 2)*x", [1.0, 1.0, 2.0, 2.0].map(fixed).to_vec()),
        ("y ~ 2**3*x", vec![fixed(8.0)]),
        ("y ~ start(1 - 2*0.25)*(a)*x", vec![none().labelled("a").starting_at(0.5)]),
        ("y ~ (pi)*x", vec![fixed(std::f64::consts::PI)]),
        ("y ~ pi*x", vec![none().labelled("pi")]),
        ("y ~~ 2*x; x ~~ a*y", vec![fixed(2.0).labelled("a")]),
    ] {
        let parsed = parse_spec(text);
        assert_eq!((parsed.statements().len(), &parsed.statements()[0].modifiers), (1, &expected), "{text}");
    }
}

#[test]
fn layout_and_lookalike_characters_are_ignored() {
    let expected = parse_spec("efa(\"e\")*f =~ x1 + x2\ng =~ y1 + -1*y2");
    for text in [
        "efa(\"e\")*f =~ x1 # one\n\n ! two\n + x2;; g = ~\n y1 +\n -1*\ny2",
        "\u{feff}efa(“e”)∗f\u{a0}=∼ x\u{ad}1 + x2\u{200b}\r\ng =˜ y1 ＋ –1×y2\r\n",
        "efa(‘e’)*f =~ `x1` + x2\rg =~ y1 + −1*y2",
        "# mine\nmodel <- '\nefa(\"e\")*f =~ x1 + x2\ng =~ y1 + -1*y2\n' # done",
        "m = \"efa(\\\"e\\\")*f =~ x1 + x2\\ng =~ y1 + -1*y2\";",
        "efa(\"e\")*f =~ + x1 +\n + x2\ng =~ y1 + + -1*y2",
        "'efa('e')*f =~ x1 + x2; g =~ y1 + -1*y2 # end'",
    ] {
        assert_eq!(parse_spec(text), expected, "{text}");
    }
}

#[test]
fn names_may_be_in_any_alphabet() {
    let items = ["Müdigkeit_1", "Q2.1_r", "in", "不安1", "тревога.3", "चिन्ता", "می\u{200c}روم", "NA", "c", ".x"];
    let parsed = parse_spec(&format!("不安 =~ {} + `sleep # (hours)`", items.join(" + ")));
    assert_eq!(parsed.observed(), [&items[..], &["sleep # (hours)"]].concat());
}

#[test]
fn a_leading_minus_continues_a_line_unless_it_starts_a_constraint() {
    let parsed = parse_spec("y ~ a*x + b*z\nd := a\n - b\n-a < 1");
    assert_eq!(parsed.definitions()[0].expression.to_string(), "a - b");
    assert_eq!(parsed.constraints()[0].to_string(), "-a < 1");
}

#[test]
fn syntax_errors_have_location_and_suggestion() {
    for (text, location, expected_message) in [
        ("f =~ x1 x2", (1, 9), "`+` is missing"),
        ("f =~ x1 +\ng =~ x2", (1, 9), "unfinished"),
        ("f =~ x1 +", (1, 9), "unfinished"),
        ("f =~ x1\n x2 + x3\ng =~ y", (2, 7), "no operator"),
        ("f =~ x1\n x2\na == b", (2, 2), "no operator"),
        ("f BY x1 x2;", (1, 3), "f =~ x1"),
        ("y on x;", (1, 3), "y ~ x1"),
        ("a WITH b;", (1, 3), "~~"),
        ("f =~ x1-x9", (1, 8), "list the names"),
        ("f =~ x1@1", (1, 8), "1*x"),
        ("f <~ x1", (1, 3), "composites"),
        ("x ~~ y\ngroup: 1\nf =~ x", (1, 6), "precedes the first"),
        ("group: 1\nf =~ c(1, 2)*x", (2, 14), "inside a `group:` section"),
        ("group: 1\nf =~ x\ngroup: 2\nf =~ x + y", (4, 1), "`y` is in only one"),
        ("group: 1\nf =~ x\ngroup: 2\nefa('e')*f =~ x", (4, 1), "`efa()` blocks"),
        ("level: within\nf =~ x", (1, 1), "multilevel"),
        ("MODEL: f BY x;", (1, 6), "Mplus"),
        ("level: 1\nf =~ x", (1, 1), "multilevel"),
        ("y ~ a:2", (1, 6), "age:dose"),
        ("a:b =~ x", (1, 1), "factor's name"),
        ("f =~ equal(\"a\")*b", (1, 6), "no other parameter"),
        ("f =~ rep(a, 0)*b", (1, 13), "positive integer"),
        ("f = x1", (1, 3), "=~"),
        ("f =~ 0,5*x", (1, 6), "decimals"),
        ("f =~ 2x", (1, 6), "not a number"),
        ("f =~ 1e999*x", (1, 6), "too large"),
        ("f =~ Inf*x", (1, 10), "finite"),
        ("f =~ 0 + x", (1, 6), "phantom"),
        ("f =~ 0\nf =~ x", (2, 6), "phantom"),
        ("f =~ `x", (1, 6), "does not end"),
        ("f =~ -a*x", (1, 6), "constraint"),
        ("f =~ 1*x\nf =~ 2*x", (2, 8), "two values, 1 and 2"),
        ("f =~ NA*1*x", (1, 9), "fixed and freed"),
        ("a ~~ p*b; b ~~ q*a", (1, 18), "two labels"),
        ("f =~ c(1,2)*x + c(1,2,3)*y", (1, 26), "3 groups"),
        ("f =~ a*1*x + a*2*y", (1, 18), "label `a`"),
        ("x ~~ lower(2)*upper(1)*x", (1, 24), "above its upper"),
        ("x ~~ lower(2)*1*x", (1, 17), "outside its bounds"),
        ("worry =~ worry + worry2", (1, 10), "rename the factor"),
        ("f =~ x; x ~ f", (1, 13), "same path"),
        ("x | t0", (1, 5), "t1, t2"),
        ("x ~*~ y", (1, 7), "both sides"),
        ("efa('a')*f ~ x", (1, 5), "only before"),
        ("efa('a')*f =~ x\nefa('b')*f =~ y", (2, 10), "blocks"),
        ("y ~ beta*x\nd := 2*betta", (2, 8), "did you mean `beta`"),
        ("y ~ a*x\nd := e\ne := d", (3, 6), "circular"),
        ("y ~ a*x\nd := mean(a, 2)", (2, 6), "mean(c(a, b))"),
        ("y ~ a*x\nd := pnorm(a, 2)", (2, 6), "one argument"),
        ("y ~ a*x\n.p1. == a", (2, 1), "row number"),
        ("library(lavaan)\nm <- '\nf =~ x\n'", (1, 1), "R code"),
        ("d <- read.csv('d.csv')\nm <- 'f =~ x'", (1, 1), "R code"),
        ("y ~ a*x\na := 2", (2, 1), "of its own"),
        ("y ~ a*x\nd := root(a)", (2, 6), "sqrt"),
        ("m <- 'f =~ x'\nfit <- cfa(m)", (2, 1), "R code"),
    ] {
        let Err(Error::Syntax(error)) = Spec::parse(text) else { panic!("{text} gave no syntax error") };
        assert_eq!(error.line().zip(error.column()), Some(location), "{error}");
        assert!(error.message().contains(expected_message), "{error}");
    }
}

#[test]
fn the_caret_allows_for_wide_characters_and_long_lines() {
    let error = Spec::parse("不安 =~\ta b").unwrap_err().to_string();
    assert!(error.ends_with("\n    不安 =~ a b\n              ^"), "{error}");
    let error = Spec::parse(&format!("f =~ {0} a b + {0} c", "x + ".repeat(500))).unwrap_err().to_string();
    let [_, excerpt, caret] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    assert!(excerpt.len() < 120, "{error}");
    assert_eq!(excerpt.find('b'), caret.find('^'), "{error}");
}

#[test]
fn files_must_be_utf8() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [&b"f =~ M\xfcde"[..], b"\xff\xfef\0", b"f\0 \0"] {
        std::fs::write(&file, bytes).unwrap();
        assert!(Spec::from_path(&file).unwrap_err().to_string().contains("not UTF-8"));
    }
    std::fs::write(&file, "f =~ Müde").unwrap();
    assert_eq!(Spec::from_path(&file).unwrap().observed(), ["Müde"]);
}

#[test]
fn builder_overrides_and_removes_statements() {
    let loading = |item| Term::new("f", Op::Loading, item);
    let built = Spec::new()
        .factor("f", ["a", "b", "c"])
        .with(loading("b"), Modifier::fixed(1.0))
        .without(&loading("a"))
        .with(loading("c"), Modifier::fixed(3.0))
        .with(loading("b"), Modifier::free())
        .factor("f", ["c"])
        .covariance("b", "c")
        .without(&Term::new("c", Op::Covariance, "b"));
    assert_eq!(built, parse_spec("f =~ NA*b + 3*c"));
    assert_eq!(Spec::efa(2, ["f2", "x"]), parse_spec("efa('efa')*f_1 + efa('efa')*f_2 =~ f2 + x"));
}

#[test]
fn validation_rejects_invalid_built_models() {
    let none: [&str; 0] = [];
    let path = || Spec::new().with(Term::new("y", Op::Regression, "x"), Modifier::free().labelled("a"));
    let deep = (0..=limits::NESTING).fold(Expression::label("a"), |inner, _| inner.apply(Function::Exp));
    for (built, expected_message) in [
        (Spec::new(), "empty"),
        (path().factor("f", none), "`f` has no items"),
        (Spec::efa(0, ["x"]), "at least one factor"),
        (Spec::efa(usize::MAX, ["x"]), "too many factors"),
        (path().intercept(""), "empty name"),
        (path().with(Term::new("y", Op::Intercept, ""), Modifier::fixed(f64::NAN)), "finite"),
        (path().constrain(Expression::label("a"), Relation::Equal, f64::INFINITY), "finite"),
        (path().constrain(1.0, Relation::Equal, 2.0), "restricts no parameter"),
        (path().define("d", deep), "too many levels"),
    ] {
        let error = built.validate().unwrap_err().to_string();
        assert!(error.contains(expected_message), "{error}");
    }
}

const SPECIAL_NAMES: [&str; 14] =
    ["a", "b", "NA", "Inf", "c", "1st", "x y", "a`\\n", "“q\"", "l\n\u{2028}", "é#", "efa", "group", "a:b"];

fn generate_expression(rng: &mut ReplicationRng, labels: &[&str], depth: usize) -> Expression {
    let choice = rng.random_range(0..if depth == 0 { 2 } else { 11 });
    let mut generate_operand = || generate_expression(rng, labels, depth - 1);
    match choice {
        0 => rng.random_range(-2.0..2.0).into(),
        1 => Expression::label(*labels.choose(rng).unwrap()),
        2 => generate_operand() + generate_operand(),
        3 => generate_operand() - generate_operand(),
        4 => generate_operand() * generate_operand(),
        5 => generate_operand() / generate_operand(),
        6 => generate_operand().pow(generate_operand()),
        7 => -generate_operand(),
        8 => generate_operand().max(generate_operand()),
        9 => generate_operand().min(generate_operand()),
        _ => generate_operand().apply(*Function::ALL.choose(rng).unwrap()),
    }
}

fn generate_modifier(rng: &mut ReplicationRng) -> Modifier {
    let number = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-30..30));
    let value = *[Value::Default, Value::Free, Value::Fixed(number)].choose(rng).unwrap();
    let name = SPECIAL_NAMES.choose(rng).unwrap();
    let label = rng.random_bool(0.2).then(|| name.to_string());
    let [start, lower, upper] = [(); 3].map(|()| rng.random_bool(0.2).then_some(number));
    Modifier { value, label, start, lower, upper }
}

#[test]
fn any_model_prints_as_syntax_that_parses_back() {
    let mut valid_count = 0;
    for case in 0..300 {
        let rng = &mut create_rng(1, b"printing", 0, case);
        let mut built = Spec::new()
            .exploratory(SPECIAL_NAMES.choose(rng).unwrap(), ["f", "g h"], SPECIAL_NAMES)
            .with(Term::new("y", Op::Intercept, ""), Modifier::free().labelled("p q"));
        for _ in 0..5 {
            let [lhs, rhs] = [(); 2].map(|()| *SPECIAL_NAMES.choose(rng).unwrap());
            let forms = [(Op::Loading, rhs), (Op::Regression, rhs), (Op::Covariance, rhs)];
            let forms = [forms, [(Op::Intercept, ""), (Op::Threshold, "t2"), (Op::Scale, lhs)]].concat();
            let &(op, rhs) = forms.choose(rng).unwrap();
            let groups = *[1, 3].choose(rng).unwrap();
            built = built.with_groups(Term::new(lhs, op, rhs), (0..groups).map(|_| generate_modifier(rng)));
        }
        built = built.define("d", generate_expression(rng, &["p q"], 4));
        built = built.constrain(generate_expression(rng, &["d"], 3), Relation::Less, Expression::label("d"));
        if built.validate().is_ok() {
            valid_count += 1;
            assert_eq!(parse_spec(&built.to_string()), built);
            assert_eq!(serde_json::from_value::<Spec>(serde_json::to_value(&built).unwrap()).unwrap(), built);
        }
    }
    assert!(valid_count > 200, "only {valid_count} models were valid");
}

#[test]
fn sections_print_as_syntax_that_parses_back() {
    let statements = ["f =~ a", "f =~ NA*b", "f =~ l*c", "a ~~ b", "c ~ 0*1", "b ~~ 0.5*c", "f ~~ f"];
    for case in 0..200 {
        let rng = &mut create_rng(1, b"sections", 0, case);
        let mut create_section = || {
            let mut selected = statements[..rng.random_range(3..=statements.len())].to_vec();
            selected.shuffle(rng);
            parse_spec(&selected.join("\n"))
        };
        let sections = ["1", "Grant-White", "a \"b\" # ~"].map(|name| (name, create_section()));
        let built = Spec::from_groups(sections.clone()).unwrap();
        for (group, (_, section)) in sections.iter().enumerate() {
            assert_eq!(built.first_loadings(group), [section.loadings().next().unwrap().clone()]);
        }
        let edited = built.clone().covariance("a", "b").intercept("a").without(&Term::new("b", Op::Covariance, "c"));
        for expected in [built, edited] {
            assert_eq!(parse_spec(&expected.to_string()), expected, "{expected}");
        }
    }
}

#[test]
fn a_variable_may_be_called_group() {
    let parsed = parse_spec("y ~ x +\n group:x\ngroup:x ~~ x\nz ~ x:group + a*group\ngroup := a");
    assert!(parsed.group_names().is_empty());
    assert_eq!(parsed.observed(), ["y", "x", "group:x", "z", "group"]);
}

#[test]
fn definitions_are_sorted_by_dependency() {
    let parsed = parse_spec("y ~ a*x\nd := e + f\ng := a\nf := e\ne := a*pi");
    let names: Vec<_> = parsed.definitions().iter().map(|definition| definition.name.as_str()).collect();
    assert_eq!(names, ["e", "f", "d", "g"]);
    assert_eq!(parsed.definitions()[0].expression, Expression::label("a") * std::f64::consts::PI);
    assert_eq!(parse_spec("y ~ pi*x\nd := pi").definitions()[0].expression, Expression::label("pi"));
    let built = parse_spec("y ~ a*x").define("d", Expression::label("e")).define("e", Expression::label("a"));
    assert_eq!(built, parse_spec("y ~ a*x\ne := a\nd := e"));
}

#[test]
fn renaming_a_factor_updates_automatic_labels() {
    let renamed = parse_spec("f =~ x + equal('f=~x.g2')*y").rename_variables(|name| name.replace('f', "g"));
    assert_eq!(renamed, parse_spec("g =~ x + equal('g=~x.g2')*y"));
}

#[test]
fn long_lines_are_wrapped() {
    let built = Spec::efa(15, (1..=300).map(|item| format!("item{item}")));
    let text = built.to_string();
    assert!(text.lines().all(|line| line.len() <= 100), "{text}");
    assert_eq!(text.matches("=~").count(), 1, "{text}");
    assert_eq!(parse_spec(&text), built);
}

#[test]
fn no_text_causes_a_panic() {
    let pieces =
        "f x c efa start NA Inf 1 0 1e . ( ) , * ? + - ^ / =~ ~ ~~ | := == < ; \n \r ' \" ` \\ u{ # é − \u{200b}";
    let pieces: Vec<_> =
        pieces.split(' ').chain([" ", "f =~ x", "y ~ a*", "group: 1\n", ":", "rep", "equal", "max", "pi"]).collect();
    let rng = &mut create_rng(1, b"fuzztext", 0, 0);
    for _ in 0..50_000 {
        let text: String = (0..rng.random_range(0..9)).map(|_| *pieces.choose(rng).unwrap()).collect();
        match Spec::parse(&text) {
            Ok(parsed) => assert_eq!(parse_spec(&parsed.to_string()), parsed),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
}

#[test]
fn expressions_follow_the_precedence_of_r() {
    for (text, expected) in [
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2^-1*4", 2.0),
        ("8/4/2 - 1 - 1", -1.0),
        ("-2**2*3", -12.0),
        ("max(1, c(4, 2))^2 - min(3, 5)", 13.0),
        ("sum(1, 2)*mean(c(1, 3))", 6.0),
    ] {
        assert_eq!(Expression::parse(text).unwrap().evaluate(&[]).0, expected, "{text}");
    }
    assert_eq!(Expression::parse("a^2").unwrap().evaluate(&[-3.0]), (9.0, vec![-6.0]));
    assert_eq!(Expression::parse("sqrt(4)*(b - a) + b").unwrap().to_affine(), Some((0.0, vec![3.0, -2.0])));
    for text in ["1/a", "a^2", "2^a", "abs(a)", "a/0"] {
        assert_eq!(Expression::parse(text).unwrap().to_affine(), None, "{text}");
    }
}

#[test]
fn gradients_match_central_differences() {
    for function in Function::ALL {
        let expression = Expression::parse(&format!("{}(a*b/(1 + a) - -b^a/9)", function.name())).unwrap();
        let evaluate_at = |a: f64, b: f64| expression.evaluate(&[0.7 + a, 0.4 + b]);
        let differences = [
            evaluate_at(1e-6, 0.0).0 - evaluate_at(-1e-6, 0.0).0,
            evaluate_at(0.0, 1e-6).0 - evaluate_at(0.0, -1e-6).0,
        ];
        assert_relative_eq!(
            evaluate_at(0.0, 0.0).1[..],
            differences.map(|difference| difference / 2e-6),
            max_relative = 1e-6
        );
    }
}

#[test]
fn expression_depth_is_limited_and_length_is_not() {
    let text = vec!["a"; 1_000_000].join(" + ");
    let sum = Expression::parse(&text).unwrap();
    assert_eq!(sum.to_affine(), Some((0.0, vec![1e6])));
    assert!(sum.to_string() == text);
    for opening in ["(", "-", "a^", "exp(", "max(1, c("] {
        assert_matches!(Expression::parse(&opening.repeat(10_000)), Err(Error::TooLarge { .. }));
    }
    let many = vec!["x"; 2_000].join("+");
    assert_matches!(Spec::parse(&format!("{many} ~~ {many}")), Err(Error::TooLarge { .. }));
}
