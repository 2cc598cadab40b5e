//! The JSON keys under which a saved fit stores its model: the syntax, the parameter table and the unrotated solution.

use std::sync::Arc;

use crate::base::stored::{stored_as_self, stored_enum, stored_struct};
use crate::model::parameter_table::{
    EfaBlock, GroupBlock, Parameter, ParameterTable, ParameterValue, Parameterization, RamEntry, Solution, TableRow,
};
use crate::model::spec::{Op, Spec, Term};
use crate::moments::{Layout, Moments};

// As model syntax.
stored_as_self!(Spec);

stored_struct! {
    Solution as StoredSolution {
        "structure" => table: Arc<ParameterTable>,
        "theta" => theta: Vec<f64>,
        "covariates" => covariates: Vec<Moments>,
    };

    ParameterTable as StoredStructure {
        "names" => names: Vec<String>,
        "layouts" => layouts: Vec<Layout>,
        "labels" => group_labels: Vec<Option<String>>,
        "parameterization" => parameterization: Parameterization,
        "groups" => groups: Vec<Vec<TableRow>>,
        "parameters" => parameters: Vec<Parameter>,
        "blocks" => blocks: Vec<EfaBlock>,
        "sets" => rotation_sets: Vec<Vec<GroupBlock>>,
        "spec" => spec: Option<Arc<Spec>>,
    };

    TableRow as StoredRow {
        "cell" => entry: RamEntry,
        "op" => op: Op,
        "source" => value: ParameterValue,
        "label" => label: Option<String>,
        "start" => start: Option<f64>,
    };

    Parameter as StoredParameter {
        "name" => name: String,
        "lower" => lower: Option<f64>,
        "upper" => upper: Option<f64>,
    };

    EfaBlock as StoredBlock {
        "name" => name: String,
        "factors" => factors: Vec<usize>,
        "items" => items: Vec<usize>,
    };

    GroupBlock as StoredMember {
        "group" => group: usize,
        "block" => block: usize,
    };

    Term as StoredTerm {
        "lhs" => lhs: String,
        "op" => op: Op,
        "rhs" => rhs: String,
    };
}

stored_enum! {
    RamEntry as StoredCell {
        "path" => Path { "to" => to: usize, "from" => from: usize },
        "covariance" => Covariance(row: usize, column: usize),
        "intercept" => Intercept(variable: usize),
        "threshold" => Threshold { "variable" => variable: usize, "position" => position: usize },
        "scale" => Scale(variable: usize),
    };

    ParameterValue as StoredSource {
        "fixed" => Fixed(value: f64),
        "free" => Free(index: usize),
        "linear" => Linear(constant: f64, terms: Vec<(usize, f64)>),
        "sample" => Sample,
        "derived" => Derived,
    };

    Op as StoredOp {
        "=~" => Loading,
        "~" => Regression,
        "~~" => Covariance,
        "~1" => Intercept,
        "|" => Threshold,
        "~*~" => Scale,
        ":=" => Defined,
    };
}
