//! ESEM-within-CFA (Morin, Marsh and Nagengast, 2013): a rotated block as the confirmatory model that equals it.

mod anchors;
mod result;
mod writer;

pub use result::{Anchor, WithinCfaResult};

use crate::analysis::{Analysis, Fit};
use crate::base::error::{Error, Result};
use crate::model::FactorScale;
use crate::model::spec::{Op, Spec, Value};
use crate::numeric::union_find::UnionFind;
use crate::rotation::Rotation;
use writer::{SpecWriter, strip_explicit_options};

/// Rewrites a fit's exploratory blocks as confirmatory factors, so that paths and constraints can refer to single ones.
///
/// Each factor gets an anchor item, whose loadings are fixed at their rotated values. The chi-square, the
/// degrees of freedom and the estimates stay as they are. Standard errors change, since the anchors count as known.
///
/// ```
/// use esem::{Analysis, Data, Spec, comparison::WithinCfa};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let fit = Analysis::new(Spec::from_path("examples/models/hs_esem.lav")?).fit(&data)?;
/// let rewritten = WithinCfa::new(&fit).anchors(["x1"]).run()?;
/// assert_eq!(rewritten.anchors[0].item, "x1");
/// let one_path = Analysis::new(rewritten.spec.regression("speed", ["visual"])).fit(&data)?;
/// assert!(one_path.estimate("speed ~ visual").is_some());
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct WithinCfa<'a> {
    fit: &'a Fit,
    blocks: Vec<String>,
    anchors: Vec<String>,
    scale: FactorScale,
}

impl<'a> WithinCfa<'a> {
    /// Rewrites all blocks, with the purest indicators as anchors and the fit's [`factor_scale`](Self::factor_scale).
    pub fn new(fit: &'a Fit) -> Self {
        Self { fit, blocks: Vec::new(), anchors: Vec::new(), scale: fit.settings().model.factor_scale }
    }

    /// Rewrites only these blocks, and those that share their loadings.
    pub fn blocks(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { blocks: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Uses `items` as anchors, each for the factor of which it is the purest indicator.
    pub fn anchors(self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { anchors: items.into_iter().map(Into::into).collect(), ..self }
    }

    /// With [`FactorScale::UnitVariance`], fixes the factor variances instead of the anchors' main loadings. Only
    /// with markers do the factors keep their meaning when they get predictors or a higher-order factor.
    pub fn factor_scale(self, scale: FactorScale) -> Self {
        Self { scale, ..self }
    }

    /// Writes the model.
    ///
    /// # Errors
    /// If the fit has no such block or did not converge, or if the anchors' loading matrix is singular.
    pub fn run(&self) -> Result<WithinCfaResult> {
        let anchor_rows = self.select_anchor_rows()?;
        let anchors = anchor_rows.iter().flat_map(|(set, rows)| {
            let rotation = &self.fit.rotations()[*set];
            let pairs = rotation.factors.iter().zip(rows);
            pairs.map(|(factor, &row)| Anchor { factor: factor.clone(), item: rotation.items[row].clone() })
        });
        Ok(WithinCfaResult {
            spec: SpecWriter::new(self.fit, &anchor_rows, self.scale)?.build_spec()?,
            anchors: anchors.collect(),
            reference_group: self.fit.reference_group().map(str::to_owned),
            diagnostics: self.fit.diagnostics().to_vec(),
        })
    }

    /// Returns the fit's analysis for the rewritten model, without the options that the model states explicitly.
    ///
    /// # Errors
    /// As for [`run`](Self::run), or for a saved fit that needs its rows.
    pub fn analysis(&self) -> Result<Analysis> {
        let spec = self.run()?.spec;
        let mut analysis = self.fit.prepared()?.analysis().clone();
        analysis.settings.model = strip_explicit_options(&analysis.settings.model);
        analysis.rotations.by_block.retain(|name, _| spec.blocks().iter().any(|block| &block.name == name));
        if !spec.blocks().iter().any(|block| analysis.rotations.general.covers(&block.factors)) {
            analysis.rotations.general = Rotation::default();
        }
        Ok(analysis.with_spec(spec))
    }

    /// Returns the index of each rotation to rewrite, with the rows of its anchors.
    fn select_anchor_rows(&self) -> Result<Vec<(usize, Vec<usize>)>> {
        let table = &self.fit.solution()?.table;
        let names: Vec<String> = table.blocks.iter().map(|block| block.name.clone()).collect();
        if names.is_empty() {
            return Err(Error::argument(
                "model",
                "it has no exploratory block to rewrite; write one with efa(\"name\")*",
            ));
        }
        if !self.fit.is_converged() {
            return Err(Error::not_converged("the model", "its ESEM-within-CFA form"));
        }
        if let Some(unknown) = self.blocks.iter().find(|name| !names.contains(name)) {
            return Err(Error::not_found("exploratory block", unknown, &names));
        }
        // A block is confirmatory in all groups or in none, so blocks that share a rotation are rewritten together.
        let mut linked = UnionFind::new(names.len());
        for set in table.rotation_sets.iter() {
            for member in set.iter() {
                linked.union(set[0].block, member.block);
            }
        }
        let requested = (0..names.len()).filter(|&block| self.blocks.is_empty() || self.blocks.contains(&names[block]));
        let requested: Vec<usize> = requested.map(|block| linked.find(block)).collect();
        let sets = (0..table.rotation_sets.len())
            .filter(|&set| requested.contains(&linked.find(table.rotation_sets[set][0].block)));
        let rotations: Vec<_> = sets.map(|set| (set, &self.fit.rotations()[set])).collect();
        if let Some(unknown) =
            self.anchors.iter().find(|item| !rotations.iter().any(|(_, rotation)| rotation.items.contains(item)))
        {
            let message = format!("{unknown} is not an item of a block that is rewritten, on its first occasion");
            return Err(Error::argument("anchors", message));
        }
        rotations
            .into_iter()
            .map(|(set, rotation)| Ok((set, anchors::select_anchors(rotation, &self.anchors)?)))
            .collect()
    }
}

impl Fit {
    /// A confirmatory model whose fit has these estimates, with these names and signs of the factors, whatever the
    /// options for rotation and scaling are.
    ///
    /// Exploratory blocks are rewritten as by [`WithinCfa`], so their standard errors differ. Equalities across groups
    /// are written as labels, so fit it with the same groups and estimator but without [`equal`](Analysis::equal).
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, rotation::Varimax};
    ///
    /// let data = Data::from_path("tests/data/hs.csv")?;
    /// let varimax = Analysis::new(Spec::from_path("examples/models/hs_esem.lav")?).rotation(Varimax).fit(&data)?;
    /// let refitted = Analysis::new(varimax.to_explicit_spec()?).fit(&data)?;
    /// assert!(refitted.estimate("visual ~~ speed").unwrap().estimate.value.abs() < 1e-4);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model is not made from a [`Spec`], or as [`WithinCfa::run`] for one with exploratory blocks.
    pub fn to_explicit_spec(&self) -> Result<Spec> {
        if !self.rotations().is_empty() {
            return Ok(WithinCfa::new(self).run()?.spec);
        }
        let spec = SpecWriter::new(self, &[], self.settings().model.factor_scale)?.build_spec()?;
        // A factor with a fixed variance fits equally well with either sign, so the starting values select one.
        let mut spec_with_starts = spec.clone();
        for statement in spec.statements().iter().filter(|statement| statement.term.op == Op::Loading) {
            let modifiers = self.groups().iter().enumerate().map(|(index, group)| {
                let mut modifier = statement.modifier(index).cloned().unwrap_or_default();
                let row = group.parameters().iter().find(|row| row.term == statement.term);
                if let Some(row) = row
                    && !matches!(modifier.value, Value::Fixed(_))
                {
                    modifier.start = format!("{:.2e}", row.estimate.value).parse().ok();
                }
                modifier
            });
            spec_with_starts = spec_with_starts.with_groups(statement.term.clone(), modifiers);
        }
        Ok(spec_with_starts)
    }
}
