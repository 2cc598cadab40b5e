//! Figures as self-contained SVG, which are legible in greyscale and to colour-blind readers.
//!
//! `LineChart`, `Distributions`, `HeatMap` and `PathDiagram` are builders.
//! Each ends in `figure()`, which returns a [`Figure`]. Values that are not finite are treated as missing.

mod axis;
mod canvas;
mod diagram;
mod distributions;
mod geometry;
mod heat_map;
mod line_chart;
mod series;
#[cfg(test)]
mod tests;
mod text_metrics;

pub(crate) use diagram::PathDiagram;
pub(crate) use distributions::{DistributionPanel, Distributions};
pub(crate) use heat_map::HeatMap;
pub(crate) use line_chart::{LineChart, LineSeries};

use canvas::Canvas;

/// A finished drawing with its title and note. It is legible in greyscale and to colour-blind readers.
#[derive(Debug, Clone)]
pub struct Figure {
    title: String,
    description: String,
    notes: Vec<String>,
    canvas: Canvas,
}

impl Figure {
    /// `description` is the alternative text for screen readers.
    fn new(title: &str, description: String, canvas: Canvas) -> Self {
        Self { title: title.to_owned(), description, notes: Vec::new(), canvas }
    }

    /// Adds a sentence to the note below the figure.
    #[must_use]
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    fn note_if(self, applies: bool, note: impl Into<String>) -> Self {
        if applies { self.note(note) } else { self }
    }

    /// The title.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The note below the figure, which explains its symbols and omissions. It may be empty.
    pub fn caption(&self) -> String {
        self.notes.join(" ")
    }

    /// An `svg` element, which is valid both as a file and inline in an HTML page.
    pub fn svg(&self) -> String {
        self.canvas.to_svg(&self.title, format!("{} {}", self.description, self.caption()).trim_end())
    }

    /// The width in pixels at which the text has its nominal font size.
    pub(crate) fn width(&self) -> f64 {
        self.canvas.frame().width()
    }
}

fn keep_finite(value: impl Into<Option<f64>>) -> Option<f64> {
    value.into().filter(|value| value.is_finite())
}

/// Returns the distinct `names` in order of first appearance.
fn list_distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().map(String::as_str).filter(|name| seen.insert(*name)).collect()
}
