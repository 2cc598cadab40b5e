//! Difference tests, ESEM-within-CFA, and restrictions on exploratory blocks.

mod nested;
mod restrictions;
mod within_cfa;
