//! The built-in rotation criteria.

mod bifactor;
mod crawford_ferguson;
mod geomin;
mod oblimin;
mod orthomax;
mod quartic;
mod target;

pub use bifactor::{BiGeomin, BiQuartimin};
pub use crawford_ferguson::CrawfordFerguson;
pub use geomin::Geomin;
pub use oblimin::{Oblimin, Quartimin};
pub use orthomax::{Quartimax, Varimax};
pub use target::Target;
