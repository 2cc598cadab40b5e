//! The order of the groups. The first is the reference, in which factor means are 0 and rotations are found.

use super::Analysis;
use crate::base::error::{Error, Result, format_nearest_hint};
use crate::base::text::{format_name_list, truncate_text};
use crate::data::sample::{Sample, SampleSet};
use crate::model::spec::Spec;

impl Analysis {
    /// Sorts the groups of `sample_set` as the `group_order` option or the model's sections require, and records an
    /// order that the sections imply as that option.
    pub(super) fn sort_groups(&mut self, sample_set: &mut SampleSet) -> Result<()> {
        let labels: Vec<String> = sample_set.samples.iter().filter_map(Sample::label).map(str::to_owned).collect();
        let mut order = resolve_group_order(&self.settings.group_order, &labels)?;
        let section_names = self.spec().map_or_default(Spec::group_names);
        if !section_names.is_empty() {
            let specified_count = self.settings.group_order.len();
            order = match_sections(&section_names, &labels, order, specified_count)?;
            if specified_count == 0 && !order.is_sorted() {
                self.settings.group_order = order.iter().map(|&index| labels[index].clone()).collect();
            }
        }
        if !order.is_sorted() {
            permute(&mut sample_set.samples, &order);
            permute(&mut sample_set.source_rows, &order);
        }
        Ok(())
    }
}

/// Moves the element at `order[i]` to index `i`.
fn permute<T>(elements: &mut Vec<T>, order: &[usize]) {
    let mut remaining: Vec<Option<T>> = elements.drain(..).map(Some).collect();
    elements.extend(order.iter().filter_map(|&index| remaining[index].take()));
}

/// Returns the index of the label that equals `name` as text, or else as a number.
fn find_label(labels: &[String], name: &str) -> Option<usize> {
    labels.iter().position(|label| label == name).or_else(|| {
        let number: f64 = name.parse().ok()?;
        labels.iter().position(|label| label.parse() == Ok(number))
    })
}

/// Returns the indices of the groups in `names`, followed by those of the others.
fn resolve_group_order(names: &[String], labels: &[String]) -> Result<Vec<usize>> {
    let create_error = |message: String| Error::argument("group_order", message);
    if !names.is_empty() && labels.is_empty() {
        return Err(create_error("there is only one group; specify a grouping column with option `group`".into()));
    }
    let mut order = Vec::with_capacity(labels.len());
    for name in names {
        let Some(index) = find_label(labels, name) else {
            let hint = format_nearest_hint(name, labels.iter().map(String::as_str));
            return Err(create_error(format!(
                "`{}` is not one of the groups {}{hint}",
                truncate_text(name),
                format_name_list(labels)
            )));
        };
        if order.contains(&index) {
            return Err(create_error(format!(
                "`{}` is listed twice; list each group at most once",
                truncate_text(name)
            )));
        }
        order.push(index);
    }
    let unlisted: Vec<usize> = (0..labels.len()).filter(|index| !order.contains(index)).collect();
    order.extend(unlisted);
    Ok(order)
}

/// Returns the index of each section's group. `order` is the groups' order, whose first `specified_count` elements the
/// user specified.
///
/// Sections are matched by name if all names are labels. Otherwise they are matched by position, provided that they are
/// numbered from 1 or that the order was specified.
fn match_sections(names: &[&str], labels: &[String], order: Vec<usize>, specified_count: usize) -> Result<Vec<usize>> {
    let create_error = |message: String| Err(Error::argument("`group:` sections", message));
    let group_count = labels.len().max(1);
    if names.len() != group_count {
        return create_error(format!(
            "the model has {} and the data have {group_count} groups; write one section per group, and specify the \
             grouping column with option `group`",
            names.len()
        ));
    }
    let matches: Vec<Option<usize>> = names.iter().map(|name| find_label(labels, name)).collect();
    let by_name: Vec<usize> = matches.iter().flatten().copied().collect();
    let is_complete = (0..group_count).all(|index| by_name.contains(&index));
    let is_numbered = names.iter().zip(1..).all(|(name, number)| name.parse::<usize>() == Ok(number));
    let agrees_with_order =
        matches.iter().zip(&order).all(|(matched, index)| matched.is_none_or(|matched| matched == *index));
    let names = format_name_list(&names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
    if is_complete && by_name.starts_with(&order[..specified_count]) {
        Ok(by_name)
    } else if is_complete {
        create_error(format!(
            "their order, {names}, contradicts the group order; reorder the sections or omit option `group_order`"
        ))
    } else if group_count == 1 || is_numbered || (specified_count > 0 && agrees_with_order) {
        Ok(order)
    } else {
        create_error(format!(
            "their names, {names}, are not the data's groups, {}; name each section after its group, or list the \
             groups in the sections' order with option `group_order`",
            format_name_list(labels)
        ))
    }
}
