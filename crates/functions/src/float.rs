//! Logarithms and powers that round as OpenTofu's do on x86-64.
//!
//! The last digit of a result decides `ceil(log(n, 2))` and shows in plans, so the platform's own routines will not do.
//! To round alike is to make the same operations on the same constants, so those are Go's, which has the logarithm's
//! from fdlibm. `packaging/NOTICES` credits both.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use libm::{frexp, ldexp};

/// By Horner's rule, from the highest coefficient down.
fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().rfold(0.0, |sum, coefficient| coefficient + x * sum)
}

/// The natural logarithm, from `ln m = 2 artanh((m - 1) / (m + 1))` for the `m` nearest to 1 that halving gives.
pub fn ln(x: f64) -> f64 {
    const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
    const ODD: [f64; 4] =
        [0.666_666_666_666_673_5, 0.285_714_287_436_623_9, 0.181_835_721_616_180_5, 0.147_981_986_051_165_86];
    const EVEN: [f64; 3] = [0.399_999_999_994_094_2, 0.222_221_984_321_497_84, 0.153_138_376_992_093_73];
    if !x.is_finite() || x <= 0.0 {
        return x.ln();
    }
    let (fraction, exponent) = frexp(x);
    let halvings = exponent - i32::from(fraction < FRAC_1_SQRT_2);
    let excess = ldexp(x, -halvings) - 1.0;
    let ratio = excess / (2.0 + excess);
    let (second, halvings) = (ratio * ratio, f64::from(halvings));
    let tail = second * polynomial(second * second, &ODD) + second * second * polynomial(second * second, &EVEN);
    let quadratic = 0.5 * excess * excess;
    // The smallest first, so that they are not lost.
    let terms = [halvings * LN_2.1, ratio * (quadratic + tail), -quadratic, excess, halvings * LN_2.0];
    terms.iter().sum()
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
    ldexp(y.mul_add(y + 2.0, 1.0), k as i32)
}

/// A fraction and a power of two. It rounds as a float does, but does not overflow.
type Wide = (f64, i32);

fn multiply(a: Wide, b: Wide) -> Wide {
    let (fraction, carry) = frexp(a.0 * b.0);
    // Far beyond any float, and far within an `i32`.
    (fraction, (a.1 + b.1 + carry).clamp(-100_000, 100_000))
}

/// `base^power`: `exp` for what the power lacks of a whole number, times a square of `base` for each bit of that number.
pub fn pow(base: f64, power: f64) -> f64 {
    let ordinary = base.is_finite() && base != 0.0 && power.abs() < ldexp(1.0, 52);
    if !ordinary || (base < 0.0 && power.fract() != 0.0) {
        return base.powf(power);
    }
    if power.abs() == 0.5 {
        return if power > 0.0 { base.sqrt() } else { 1.0 / base.sqrt() };
    }
    let whole = (power.abs() - 0.5).ceil();
    let first = if whole == power.abs() { 1.0 } else { exp((power.abs() - whole) * ln(base)) };
    let bits = std::iter::successors(Some(whole as u64), |rest| Some(rest >> 1)).take_while(|rest| *rest > 0);
    let squares = std::iter::successors(Some(frexp(base)), |square| Some(multiply(*square, *square)));
    let factors = bits.zip(squares).filter(|(rest, _)| rest & 1 == 1).map(|(_, square)| square);
    let (fraction, exponent) = factors.fold(frexp(first), multiply);
    if power < 0.0 { ldexp(1.0 / fraction, -exponent) } else { ldexp(fraction, exponent) }
}
