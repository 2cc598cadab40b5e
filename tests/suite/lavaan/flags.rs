//! Builds the analysis that the `args` of a reference case specify as command flags.

use std::collections::HashMap;
use std::path::Path;

use esem::model::FactorScale;
use esem::rotation::{Rotation, RotationName, Target};
use esem::spec::Term;
use esem::{Analysis, Spec};

/// The value of each flag by its name without the dashes. A switch has an empty value.
pub type Flags<'a> = HashMap<&'a str, &'a str>;

pub fn parse_flags<'a>(arguments: &[&'a str]) -> Flags<'a> {
    let chunks = arguments.chunk_by(|_, next| !next.starts_with("--"));
    chunks.map(|chunk| (chunk[0].trim_start_matches("--"), chunk.get(1).copied().unwrap_or_default())).collect()
}

/// Returns the analysis of `spec`. The file of a rotation target is relative to `directory`.
pub fn build_analysis(spec: Spec, flags: &Flags, directory: &Path) -> Analysis {
    let is_confirmatory = spec.blocks().is_empty();
    let mut analysis = Analysis::new(spec);
    if !is_confirmatory {
        analysis = analysis.rotation(build_rotation(flags, directory));
    }
    for (&name, &value) in flags {
        analysis = match name {
            "cluster" => analysis.cluster(value),
            "strata" => analysis.strata(value),
            "weights" => analysis.weights(value),
            "auxiliary" => analysis.auxiliary(value.split(',')),
            "convention" => analysis.convention(value.parse().unwrap()),
            "defaults" => analysis.defaults(value.parse().unwrap()),
            "equal" => analysis.equal(value.split(',').map(|class| class.parse().unwrap())),
            "estimator" => analysis.method(value.parse().unwrap()),
            "group" => analysis.group(value),
            "group-order" => analysis.group_order(value.split(',')),
            "imputation" => analysis.imputation(value),
            "means" => analysis.means(),
            "missing" => analysis.missing(value.parse().unwrap()),
            "ordered" if value == "all" => analysis.all_ordered(),
            "ordered" => analysis.ordered(value.split(',')),
            "orthogonal" if is_confirmatory => analysis.uncorrelated_factors(),
            "partial" => analysis.partial(Term::parse_list(value).unwrap()),
            "std-lv" => analysis.factor_scale(FactorScale::UnitVariance),
            "uncorrelated-factors" => analysis.uncorrelated_factors(),
            // These specify the rotation, the input or the output.
            "epsilon" | "kaiser" | "orthogonal" | "rotation" | "target" | "cov" | "n" | "modindices" | "tests" => {
                analysis
            }
            _ => panic!("unknown flag --{name}"),
        };
    }
    analysis
}

fn build_rotation(flags: &Flags, directory: &Path) -> Rotation {
    let mut rotation = match flags.get("target") {
        Some(file) => Target::from_path(directory.join(file)).unwrap().into(),
        None => {
            let criterion: RotationName = flags.get("rotation").unwrap_or(&"geomin").parse().unwrap();
            criterion.rotation(|constant| flags.get(constant).map(|value| value.parse().unwrap())).unwrap()
        }
    };
    if flags.contains_key("orthogonal") {
        rotation = rotation.orthogonal();
    }
    if flags.contains_key("kaiser") {
        rotation = rotation.kaiser();
    }
    rotation
}
