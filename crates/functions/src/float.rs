//! Logarithms and powers that round as OpenTofu's do on x86-64.
//!
//! The last digit of a result decides `ceil(log(n, 2))` and shows in plans, so the platform's own routines will not do.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// Splits a finite, non-zero number into a fraction of magnitude in `0.5..1` and a power of two.
fn split(x: f64) -> (f64, i64) {
    if x.is_subnormal() {
        let (fraction, exponent) = split(x * power_of_two(52));
        return (fraction, exponent - 52);
    }
    let exponent = ((x.to_bits() >> 52) & 0x7ff) as i64 - 1022;
    (f64::from_bits(x.to_bits() & !(0x7ff << 52) | (1022 << 52)), exponent)
}

fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `x * 2^exponent` for a finite, non-zero `x`, rounded once.
fn scale(x: f64, exponent: i64) -> f64 {
    let (fraction, own) = split(x);
    let total = (own + exponent).clamp(-1100, 1100);
    fraction * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// The natural logarithm, by the classic series in `f / (2 + f)` where `x = (1 + f) * 2^k`.
pub fn ln(x: f64) -> f64 {
    const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
    const ODD: [f64; 4] =
        [0.666_666_666_666_673_5, 0.285_714_287_436_623_9, 0.181_835_721_616_180_5, 0.147_981_986_051_165_86];
    const EVEN: [f64; 3] = [0.399_999_999_994_094_2, 0.222_221_984_321_497_84, 0.153_138_376_992_093_73];
    if !x.is_finite() || x <= 0.0 {
        return x.ln();
    }
    let (f, k) = match split(x) {
        (fraction, exponent) if fraction < FRAC_1_SQRT_2 => (fraction * 2.0 - 1.0, (exponent - 1) as f64),
        (fraction, exponent) => (fraction - 1.0, exponent as f64),
    };
    let s = f / (2.0 + f);
    let (square, half_f_squared) = (s * s, 0.5 * f * f);
    let series = |terms: &[f64]| terms.iter().rfold(0.0, |sum, term| term + square * square * sum);
    let remainder = square * series(&ODD) + square * square * series(&EVEN);
    k * LN_2.0 - ((half_f_squared - (s * (half_f_squared + remainder) + k * LN_2.1)) - f)
}

/// `e^x`: a Taylor series for a sixteenth of the reduced argument, squared four times.
fn exp(x: f64) -> f64 {
    const LN_2: (f64, f64) = (0.693_147_180_559_663, 2.823_529_056_303_157_7e-13);
    const FACTORIALS: [f64; 8] = [1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0];
    let k = (x * LOG2_E).round_ties_even();
    let reduced = (-k).mul_add(LN_2.1, (-k).mul_add(LN_2.0, x)) / 16.0;
    let series = FACTORIALS.iter().rfold(0.0, |sum: f64, factorial| sum.mul_add(reduced, 1.0 / factorial));
    // (1 + y)^2 = 1 + y * (y + 2)
    let y = (0..3).fold(reduced * series, |y, _| y * (y + 2.0));
    scale(y.mul_add(y + 2.0, 1.0), k as i64)
}

/// `base^power`: `exp` for the fractional part of the power, and repeated squaring for the whole part.
pub fn pow(base: f64, power: f64) -> f64 {
    let ordinary = base.is_finite() && base != 0.0 && power.abs() < power_of_two(52);
    if !ordinary || (base < 0.0 && power.fract() != 0.0) {
        return base.powf(power);
    }
    if power.abs() == 0.5 {
        return if power > 0.0 { base.sqrt() } else { 1.0 / base.sqrt() };
    }
    let whole = if power.abs().fract() > 0.5 { power.abs().ceil() } else { power.abs().floor() };
    let fraction = power.abs() - whole;
    // Powers of two are kept apart, so that no step on the way overflows.
    let mut product = (if fraction == 0.0 { 1.0 } else { exp(fraction * ln(base)) }, 0);
    let mut square = split(base);
    let whole = whole as u64;
    for bit in 0..u64::BITS - whole.leading_zeros() {
        if whole >> bit & 1 == 1 {
            product = (product.0 * square.0, product.1 + square.1);
        }
        let (fraction, exponent) = split(square.0 * square.0);
        square = (fraction, (exponent + 2 * square.1).clamp(-100_000, 100_000));
    }
    if power < 0.0 { scale(1.0 / product.0, -product.1) } else { scale(product.0, product.1) }
}
