//! The numbers that survey data conventionally use for missing values.

/// Whether `value` is, with either sign, 7, 8 or 9; a repeated digit such as 66, 777 or 8888; one of the nines such as
/// 99, 999 or 99.9; or just below those, as 97 and 998 are. The integers from -1 to -6 are codes too.
pub(crate) fn is_conventional_code(value: f64) -> bool {
    if is_all_nines(value) {
        return true;
    }
    let magnitude = value.abs();
    if magnitude.fract() != 0.0 || !(1.0..1e10).contains(&magnitude) {
        return false;
    }
    let integer = magnitude as u64;
    let nines = 10_u64.pow(integer.ilog10() + 1) - 1;
    match integer {
        ..10 => integer >= 7 || value < 0.0,
        _ => integer + 3 >= nines || (6..9).any(|digit| integer == nines / 9 * digit),
    }
}

/// Whether each digit of `value` is a 9, to single precision: 9, -99, 9.9, 999.99 and so on.
pub(super) fn is_all_nines(value: f64) -> bool {
    let magnitude = value.abs();
    if !(9.0..1e10).contains(&magnitude) {
        return false;
    }
    let power = 10_f64.powi(magnitude.log10() as i32 + 1);
    let is_fractional_code = |decrement: &f64| (power - decrement) as f32 == magnitude as f32;
    magnitude == power - 1.0 || magnitude.fract() != 0.0 && [0.1, 0.01, 0.001].iter().any(is_fractional_code)
}
