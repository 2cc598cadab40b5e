//! Deterministic noise for starting vectors.

/// Hashes `index` to a value in [−1, 1]. The sequence has no pattern that could coincide with a model's loadings.
#[inline(always)]
pub(super) fn hash_to_signed_unit(index: usize) -> f64 {
    let mixed = (index as u32).wrapping_add(1).wrapping_mul(0x9E37_79B9);
    f64::from((mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B).cast_signed()) / f64::from(i32::MAX)
}
