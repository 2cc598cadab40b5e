//! The command line that reproduces a fit.

use serde_json::Value;

use super::method;
use crate::analysis::{AnalysisOptions, BlockCriterion, Fit, Origin, RotationOptions, RotationSettings, TargetSource};
use crate::base::diagnostic::Diagnostic;
use crate::base::options::{format_flag, to_keywords};
use crate::base::text::{quote_shell_word, sanitize_text};
use crate::data::sample::Missing;
use crate::model::FactorScale;
use crate::rotation::{Rotation, RotationName, Target};

impl Fit {
    /// The `esem fit` command that reproduces this fit, quoted for a POSIX shell.
    ///
    /// Its files are those of the [`origin`](Self::origin), or else `model.lav`, `data.csv` and `target.csv`. It is
    /// `None` if flags cannot express the analysis, as with a model, estimator or criterion from another crate.
    pub fn command_line(&self) -> Option<String> {
        let origin = self.origin().cloned().unwrap_or_else(|| create_placeholder_origin(self));
        let settings = self.settings();
        let lists =
            [&origin.missing_codes, &origin.levels, &settings.ordered, &settings.group_order, &settings.auxiliary];
        if lists.into_iter().chain(&settings.model.repeated).flatten().any(|item| item.contains(',')) {
            return None;
        }

        let mut words = vec!["esem fit".to_owned(), quote_path(&origin.model), quote_path(&origin.data)];
        words.extend(origin.layout_arguments.iter().map(|word| quote_shell_word(word)));
        if !origin.missing_codes.is_empty() {
            // An `=` ends the list of columns, so a code that contains one needs an empty list before it.
            let codes = origin.missing_codes.join(",");
            let prefix = if codes.contains('=') { "=" } else { "" };
            let separator = if prefix.is_empty() && codes.starts_with('-') { '=' } else { ' ' };
            words.push(format!("--na{separator}{}", quote_shell_word(&format!("{prefix}{codes}"))));
        }
        if self.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::SuspectValue { .. })) {
            words.push(format_flag("keep_outliers", &true.into()));
        }
        if !origin.levels.is_empty() {
            words.push(format_flag("levels", &origin.levels.join(",").into()));
        }
        let defaults = to_keywords(&AnalysisOptions::default());
        for (name, mut value) in to_keywords(&recover_options(self, &origin)?) {
            if let ("estimator", Value::String(method)) = (name.as_str(), &mut value) {
                method.make_ascii_lowercase();
            }
            if defaults.get(&name) != Some(&value) {
                words.push(format_flag(&name, &value));
            }
        }
        words.push(format_flag("seed", &Value::from(self.seed())));
        // A report would replace a control character, and so name another file or column.
        Some(words.join(" ")).filter(|line| *line == sanitize_text(line))
    }
}

/// Quotes the name of a file, such that it cannot be parsed as a flag.
fn quote_path(path: &str) -> String {
    quote_shell_word(&if path.starts_with('-') && path != "-" { format!("./{path}") } else { path.to_owned() })
}

/// Returns `value` unless it is the default.
fn omit_default<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Returns the options that reproduce `fit`, or `None` if there are none.
fn recover_options(fit: &Fit, origin: &Origin) -> Option<AnalysisOptions> {
    let settings = fit.settings();
    let model = &settings.model;
    // The steps of a test of invariance free parameters that the model fixes, which no option does.
    if model.frees_written_scales && !model.equal.is_empty() {
        return None;
    }
    let mut rotation = RotationOptions::default();
    if !fit.rotations().is_empty() {
        if !has_default_factor_order(fit) {
            return None;
        }
        rotation = recover_rotation_options(fit.rotation_options(), origin.target.as_deref().unwrap_or("target.csv"))?;
    }
    let has_all_ordered = settings.ordered.len() == fit.layout().variables().len();
    // The default for ordinal items depends on the data, so the options name the method that was used.
    let is_pairwise = fit.layout().is_ordinal() && fit.groups().iter().any(|group| group.coverage().is_some());
    let partial: Vec<String> = model.partial.iter().map(ToString::to_string).collect();
    Some(AnalysisOptions {
        estimator: Some(fit.spec().and(fit.method())?),
        ordered: if has_all_ordered { vec!["all".to_owned()] } else { settings.ordered.clone() },
        repeated: model.repeated.iter().map(|names| names.join(",")).collect(),
        parameterization: omit_default(model.parameterization),
        missing: settings.missing.or(is_pairwise.then_some(Missing::Pairwise)),
        uncorrelated_repeats: model.uncorrelated_repeats,
        defaults: omit_default(model.defaults),
        uncorrelated_factors: model.uncorrelated_factors,
        means: settings.means,
        std_lv: model.factor_scale == FactorScale::UnitVariance,
        group: settings.group.clone(),
        group_order: settings.group_order.clone(),
        weights: (settings.weights.clone())
            .or_else(|| settings.ignores_declared_weights.then(|| AnalysisOptions::NO_WEIGHTS.to_owned())),
        cluster: settings.cluster.clone(),
        strata: settings.strata.clone(),
        imputation: settings.imputation.clone(),
        auxiliary: settings.auxiliary.clone(),
        equal: method::describe_equalities(fit).map_or_default(|_| model.equal.clone()),
        partial: omit_default(partial.join(",")).into_iter().collect(),
        convention: omit_default(settings.convention),
        unbounded: !model.bounded,
        extraction_starts: settings.starts,
        rotation,
    })
}

/// Whether the rotation's options alone give the fit's order and signs of the factors, which [`Fit::named_by`] changes.
pub(super) fn has_default_factor_order(fit: &Fit) -> bool {
    const LOADING_TOLERANCE: f64 = 1e-3;
    let options = fit.rotation_options().clone();
    let Ok(rotated_again) = fit.rotate_blocks(options.general, options.by_block) else { return true };
    let mut pairs = fit.rotations().iter().zip(rotated_again.rotations());
    pairs.all(|(first, second)| (&first.rotated.loadings - &second.rotated.loadings).amax() < LOADING_TOLERANCE)
}

/// Returns file names for a fit whose data and model were in memory.
fn create_placeholder_origin(fit: &Fit) -> Origin {
    let mut origin = Origin::new("model.lav", "data.csv");
    if !fit.groups()[0].had_rows() {
        let sizes: Vec<String> = fit.groups().iter().map(|group| group.n().to_string()).collect();
        origin.layout_arguments = vec!["--cov".to_owned(), format!("--n={}", sizes.join(","))];
        origin.layout_arguments.extend((2..=sizes.len()).map(|number| format!("--next-group=data{number}.csv")));
    }
    origin
}

/// Returns the one value that all have, `Some(None)` if there are no values, and `None` if they differ.
fn find_common_value<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<Option<T>> {
    let first = values.next();
    values.all(|value| Some(value) == first).then_some(first)
}

/// Options give all blocks the same constants and target, so this is `None` if those of `rotations` differ.
fn recover_rotation_options(rotations: &RotationSettings, target_file: &str) -> Option<RotationOptions> {
    let all = std::iter::once(&rotations.general).chain(rotations.by_block.values());
    let active: Vec<&Rotation> = all.filter(|rotation| rotation.name() != Some(RotationName::None)).collect();
    let target = find_common_value(active.iter().filter_map(|rotation| rotation.target()))?;
    if !target.is_none_or(Target::is_tabular) || !active.iter().all(|rotation| rotation.has_default_max_starts()) {
        return None;
    }
    let methods = || active.iter().map(|rotation| rotation.describe());
    let find_constant = |name: &str| {
        let constants = methods().flat_map(|method| method.constants);
        find_common_value(constants.filter(|(key, _)| key == name).map(|(_, value)| value))
    };
    let may_be_oblique = active
        .iter()
        .filter(|rotation| !matches!(rotation.name(), Some(RotationName::Varimax | RotationName::Quartimax)));
    let to_entry = |(block, rotation): (&String, &Rotation)| {
        Some(BlockCriterion { block: block.clone(), criterion: rotation.name()? })
    };
    let default_starts = Rotation::default().describe().starts;
    Some(RotationOptions {
        rotation: Some(rotations.general.name()?),
        block_rotation: rotations.by_block.iter().map(to_entry).collect::<Option<_>>()?,
        target: target.map(|_| TargetSource::Path(target_file.into())),
        epsilon: find_constant("epsilon")?,
        gamma: find_constant("gamma")?,
        kappa: find_constant("kappa")?,
        orthogonal: find_common_value(may_be_oblique.map(|rotation| rotation.describe().orthogonal))? == Some(true),
        kaiser: find_common_value(methods().map(|method| method.kaiser))? == Some(true),
        rotation_starts: find_common_value(methods().map(|method| method.starts))?
            .filter(|&starts| starts != default_starts),
    })
}
