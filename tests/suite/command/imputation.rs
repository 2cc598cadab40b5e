//! Every command either accounts for imputed tables and auxiliary variables, or rejects them by name.

use super::{expect_failure, run_json};
use crate::support::check_cases;

const INPUTS: [(&str, &str); 2] = [
    ("tests/data/hs_imputed.csv --imputation imp", "--imputation"),
    ("tests/data/hs_missing.csv --auxiliary sex", "--auxiliary"),
];

fn expand_command(command: &str, data: &str) -> String {
    let line = command.replace("CFA", "examples/models/hs_cfa.lav").replace("ESEM", "examples/models/hs_esem.lav");
    format!("{} --estimator ml", line.replace("DATA", data))
}

#[test]
fn supported_commands_succeed() {
    for (data, _) in INPUTS {
        let commands = [
            ("fit CFA DATA --modindices --tests", "/modindices/0/mi"),
            ("compare CFA ESEM DATA", "/models/1/pvalue_diff"),
            ("assess CFA DATA", "/misfit/size"),
        ];
        check_cases(commands, |(command, pointer)| {
            let output = run_json(&expand_command(command, data).split(' ').collect::<Vec<_>>());
            assert!(output.pointer(pointer).is_some_and(|value| value.is_f64()), "{command} {data}: {output}");
        });
    }
}

#[test]
fn commands_that_refit_one_sample_name_the_option() {
    for (data, flag) in INPUTS {
        let commands = [
            "bootstrap CFA DATA",
            "cutoffs CFA DATA",
            "search CFA DATA",
            "factors DATA --items x1:x9",
            "models examples/models/hs_key.csv DATA",
            "invariance CFA DATA --group school --steps metric --permutations 50",
        ];
        check_cases(commands, |command| {
            let stderr = expect_failure(&expand_command(command, data).split(' ').collect::<Vec<_>>(), 1);
            assert!(stderr.contains(&format!("{flag}: this procedure")), "{command} {data}: {stderr}");
        });
    }
}

#[test]
fn json_has_the_keys_of_pooling() {
    let output = run_json(&expand_command("fit CFA DATA", INPUTS[0].0).split(' ').collect::<Vec<_>>());
    assert!(output["fit"]["ariv"].is_f64());
    assert!(output["fit"]["pvalue_f"].is_f64());
    for row in output["parameters"].as_array().unwrap() {
        assert_eq!(row["fmi"].is_f64(), row["se"].is_f64(), "{row}");
    }
}
