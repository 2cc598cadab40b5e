//! The commands `fit` and `completions`, and the behaviour that all commands share.

use std::fs;
use std::process::{Command, Stdio};

use super::{expect_failure, expect_success, path_to_str, run_command, run_json};
use crate::support::{HS_CFA, assert_text_contains, check_cases, resolve_data_path};

const CFA: [&str; 3] = ["fit", "examples/models/hs_cfa.lav", "tests/data/hs.csv"];

#[test]
fn default_estimator_is_mlr() {
    assert_eq!(run_json(&CFA)["estimator"], "MLR");
}

#[test]
fn json_has_reliability_and_modification_indices_with_one_based_groups() {
    assert!(run_json(&CFA).get("modindices").is_none());
    let json = run_json(&[&CFA[..], &["--estimator", "ml", "--modindices"]].concat());
    let largest = &json["modindices"][0];
    let textual = &json["reliability"][1];
    assert_eq!(format!("{} {} {}", largest["group"], largest["op"], largest["rhs"]), r#"1 "=~" "x9""#);
    assert_eq!(format!("{} {}", textual["group"], textual["factor"]), r#"1 "textual""#);
    let cases = [(&largest["mi"], 36.411), (&largest["epc"], 0.577), (&textual["omega"], 0.885)];
    check_cases(cases, |(value, expected)| {
        assert!((value.as_f64().unwrap() - expected).abs() < 1e-3);
    });
    assert_eq!(json["modindices"].as_array().unwrap().len(), 54);
    assert_text_contains(
        expect_success(&[&CFA[..], &["--estimator", "ml", "--modindices"]].concat()),
        &["visual =~ x9 36.41"],
    );
}

#[cfg(unix)]
#[test]
fn printed_command_line_reproduces_fit_in_shell() {
    let directory = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| fs::write(directory.path().join(file), text).unwrap();
    let scores = fs::read_to_string(resolve_data_path("hs_missing.csv")).unwrap();
    write("Jo's $data; (1).csv", &scores.replacen("school", "the school", 1).replace("NA", "-9").replace(",,", ",-9,"));
    write("-cfa.lav", HS_CFA);
    write(
        "two.lav",
        "efa('a')*f + efa('a')*g =~ x1+x2+x3+x4+x5+x6+x7+x8; efa('b')*h + efa('b')*i =~ y1+y2+y3+y4+y5+y6+y7+y8",
    );
    write("my target.csv", "item,f,g\nx1,,0\nx2,,0\nx3,,0\nx4,,\nx5,0,\nx6,0,\nx7,0,\nx8,,");
    write("waves.lav", "t1 =~ a1 + a2 + a3 + a4; t2 =~ b1 + b2 + b3 + b4");
    write("one.lav", "f =~ y1 + y2 + y3 + y4");
    write("ability.lav", "efa('e')*f + efa('e')*g =~ general + picture + blocks + maze + reading + vocab");
    for file in ["paths.csv", "mixed.csv", "ability_cov.csv", "waves.csv"] {
        fs::copy(resolve_data_path(file), directory.path().join(file)).unwrap();
    }
    let run_in_shell = |line: &str| {
        let script = format!("esem() {{ \"$ESEM\" \"$@\"; }}; {line} --json");
        let mut command = Command::new("sh");
        let command =
            command.args(["-c", &script]).env("ESEM", env!("CARGO_BIN_EXE_esem")).current_dir(directory.path());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let mut cases = vec![
        r#"./-cfa.lav "Jo's \$data; (1).csv" --na -9 --group 'the school' --equal loadings,intercepts --partial 'x3 ~ 1, visual =~ x2' --std-lv --estimator mlr"#.to_owned(),
        r#"./-cfa.lav "Jo's \$data; (1).csv" --na -9 --missing listwise --means --convention wishart --skip 2,3"#.to_owned(),
        "one.lav mixed.csv --ordered y1,y2,y3 --parameterization theta --estimator ulsmv".to_owned(),
        "waves.lav waves.csv --repeated t1,t2 --equal loadings,intercepts".to_owned(),
        "waves.lav waves.csv --repeated t1,t2 --uncorrelated-repeats".to_owned(),
        "two.lav paths.csv --block-rotation a=target --target 'my target.csv' --rotation quartimin".to_owned(),
        "two.lav paths.csv --target 'my target.csv' --orthogonal".to_owned(),
        "two.lav paths.csv --rotation oblimin --gamma -0.5 --block-rotation b=varimax --kaiser --rotation-starts 7".to_owned(),
        "two.lav paths.csv --epsilon 0.5 --block-rotation a=none --seed 4 --unbounded --extraction-starts 3".to_owned(),
    ];
    let criteria =
        "Quartimin,quartimax,cf-varimax,cf-equamax,cf-parsimax,cf-facparsim,crawford-ferguson --kappa 0.3,none";
    cases.extend(
        criteria
            .split(',')
            .map(|criterion| format!("ability.lav ability_cov.csv --cov --n 112 --rotation {criterion}")),
    );
    check_cases(cases, |case| {
        let expected = run_in_shell(&format!("esem fit {case} --save fit.json"));
        run_in_shell("esem report fit.json --report fit.txt --no-cutoffs");
        let text = fs::read_to_string(directory.path().join("fit.txt")).unwrap();
        assert!(!text.contains("cutoff"));
        let line = text.lines().find(|line| line.trim_start().starts_with("esem fit ")).expect(&text);
        assert!(run_in_shell(line) == expected, "{case} is not {line}");
    });
}

#[test]
fn invalid_output_paths_are_rejected_before_inputs_are_read() {
    let cases = [
        ("--report", "fit.pdf", ".html, .md, .tex or .txt"),
        ("--report", "absent/fit.html", "there is no directory absent"),
        ("--save", "tests", "this is a directory"),
        ("--export", "Cargo.toml/tables", "Cargo.toml is a file"),
    ];
    check_cases(cases, |(flag, path, reason)| {
        assert_text_contains(expect_failure(&["fit", "absent.lav", "absent.csv", flag, path], 2), &[flag, reason]);
    });
}

#[test]
fn input_files_are_never_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    let [model, table, out] =
        ["model.txt", "table-01-fit-indices.csv", "out.txt"].map(|file| directory.path().join(file));
    fs::write(&model, "f =~ x1 + x2 + x3").unwrap();
    fs::copy(resolve_data_path("hs.csv"), &table).unwrap();
    let unnormalised_path = directory.path().join(".").join("model.txt");
    let fit = ["fit", path_to_str(&model), path_to_str(&table)];
    let cases = [
        ["--report", path_to_str(&unnormalised_path)],
        ["--save", path_to_str(&table)],
        ["--export", path_to_str(directory.path())],
    ];
    check_cases(cases, |flags| {
        assert_text_contains(expect_failure(&[&fit[..], &flags].concat(), 1), &[flags[0], "which is an input"]);
    });
    assert_text_contains(
        expect_failure(&[&fit[..], &["--save", path_to_str(&out), "--report", path_to_str(&out)]].concat(), 1),
        &["writes"],
    );
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
    assert_eq!(fs::read(table).unwrap(), fs::read(resolve_data_path("hs.csv")).unwrap());
}

#[test]
fn ineffective_flag_is_rejected() {
    let cases: [(&[&str], _); 3] = [
        (&["--equal", "loadings"], "add --group or --repeated"),
        (&["--gamma", "0.5"], "--gamma: this option requires --rotation oblimin"),
        (&["--rotation", "varimax", "--epsilon", "0.5"], "--epsilon: this option requires --rotation geomin"),
    ];
    check_cases(cases, |(flags, remedy)| {
        assert_text_contains(expect_failure(&[&CFA[..], flags].concat(), 1), &[remedy]);
    });
}

#[test]
fn swapped_file_arguments_are_reported() {
    assert_text_contains(expect_failure(&["fit", CFA[2], CFA[1]], 1), &["hs.csv: this is not a model"]);
    assert_text_contains(
        expect_failure(&[&CFA[..], &["--target", CFA[2]]].concat(), 1),
        &["--target: tests/data/hs.csv: "],
    );
}

#[test]
fn misspelt_column_error_suggests_nearest_name() {
    assert_text_contains(expect_failure(&[&CFA[..], &["--group", "shool"]].concat(), 1), &["did you mean `school`"]);
}

#[test]
fn closed_stdout_exits_successfully_without_message() {
    check_cases([&CFA[..], &["completions", "bash"]], |arguments| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_esem"));
        let output = command.args(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
    });
}

#[test]
fn report_file_has_write_up_and_piped_stderr_has_no_progress() {
    let directory = tempfile::tempdir().unwrap();
    let page = directory.path().join("fit.html");
    let output = run_command(&[&CFA[..], &["--report", path_to_str(&page)]].concat());
    assert_eq!((String::from_utf8(output.stdout).unwrap(), output.stderr.len()), (expect_success(&CFA), 0));
    assert_text_contains(
        fs::read_to_string(page).unwrap(),
        &["Tailored cutoffs", "Path diagram", "esem fit examples/models/hs_cfa.lav tests/data/hs.csv"],
    );
}

#[test]
fn help_has_examples_and_completions_have_flags() {
    check_cases(["fit", "report", "rotate", "completions"], |command| {
        assert_text_contains(expect_success(&[command, "--help"]), &[&format!("Examples: esem {command} ")]);
    });
    check_cases(["bash", "zsh", "fish", "powershell"], |shell| {
        assert_text_contains(expect_success(&["completions", shell]), &["modindices"]);
    });
}

#[test]
fn further_tests_appear_in_text_and_html() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fit.html");
    let fit = ["fit", "examples/models/hs_cfa.lav", "tests/data/hs.csv", "--tests", "--no-cutoffs"];
    let output = run_command(&[&fit[..], &["--report", path.to_str().unwrap()]].concat());
    check_cases([String::from_utf8(output.stdout).unwrap(), std::fs::read_to_string(path).unwrap()], |text| {
        assert!(text.contains("Further tests of fit"), "{text}");
        assert!(text.contains("81.368"), "{text}");
    });
}

#[test]
fn further_tests_with_missing_values_are_null_with_diagnostic() {
    let json = run_json(&["fit", "examples/models/hs_cfa.lav", "tests/data/hs_missing.csv", "--tests"]);
    assert!(["chisq_rls", "pvalue_peba4", "usrmr", "crmr"].iter().all(|key| json["fit"].get(key).unwrap().is_null()));
    let diagnostic = json["diagnostics"].as_array().unwrap().last().unwrap();
    assert!(diagnostic["message"].as_str().unwrap().contains("missing values"));
}

#[test]
fn json_reports_primary_indices() {
    let output = run_json(&["fit", "examples/models/hs_cfa.lav", "tests/data/hs_missing.csv", "--estimator", "ml"]);
    assert_eq!(output["leading"]["version"], "robust");
    check_cases(["cfi", "tli", "rmsea"], |index| {
        assert!(output["leading"][index].is_f64(), "{index}");
        assert_eq!(output["leading"][index], output["fit"][format!("{index}_robust")]);
    });
}
