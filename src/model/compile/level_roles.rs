//! The modelled variables and the covariates of a two-level model.

use super::VariableRoles;
use crate::base::error::Result;
use crate::data::Data;
use crate::model::Defaults;
use crate::model::spec::Spec;
use crate::moments::ClusterLevel;

impl VariableRoles {
    /// Assigns the roles at each level of `spec`, under qualified names.
    ///
    /// The parts of a variable that both levels name are latent, so they cannot be fixed at sample moments. A level
    /// with such a covariate models all its covariates.
    pub fn from_levels(spec: &Spec, defaults: Defaults, data: &Data) -> Result<Self> {
        let [within, between] = ClusterLevel::BOTH.map(|level| Self::new(&spec.extract_level(level), defaults, data));
        let levels = [within?, between?];
        let is_split = |name: &String| {
            levels.iter().all(|roles| roles.variables.contains(name) || roles.covariates.contains(name))
        };
        let mut combined = Self { variables: Vec::new(), covariates: Vec::new(), means: true };
        for (level, roles) in ClusterLevel::BOTH.into_iter().zip(&levels) {
            let qualify = |name: &String| level.qualify_name(name);
            combined.variables.extend(roles.variables.iter().map(qualify));
            let is_modelled = roles.covariates.iter().any(is_split);
            let names = if is_modelled { &mut combined.variables } else { &mut combined.covariates };
            names.extend(roles.covariates.iter().map(qualify));
        }
        Ok(combined)
    }
}
