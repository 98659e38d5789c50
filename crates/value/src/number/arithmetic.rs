//! Arithmetic. Each result is computed exactly and rounded once, to the larger precision of its operands.

use dashu_int::IBig;
use dashu_int::ops::DivRem;

use super::{LITERAL_BITS, Number, NumberError, Repr, aligned, bit_length};

impl Number {
    /// The result of an operation on two small integers, if it is one too.
    fn small_result(&self, other: &Number, operation: impl Fn(i64, i64) -> Option<i64>) -> Option<Number> {
        match (&self.0, &other.0) {
            (Repr::Small { value: a, precision: p }, Repr::Small { value: b, precision: q }) => {
                Number::small(operation(*a, *b)?, *p.max(q))
            }
            _ => None,
        }
    }

    pub fn plus(&self, other: &Number) -> Result<Number, NumberError> {
        match self.small_result(other, i64::checked_add) {
            Some(sum) => Ok(sum),
            None => self.sum(other, self.precision().max(other.precision())),
        }
    }

    pub fn minus(&self, other: &Number) -> Result<Number, NumberError> {
        self.plus(&other.negated())
    }

    fn sum(&self, other: &Number, precision: u32) -> Result<Number, NumberError> {
        match (self.to_binary(), other.to_binary()) {
            _ if self.is_zero() && other.is_zero() => {
                Ok(Number::zero(self.has_minus_sign() && other.has_minus_sign(), precision))
            }
            (Some(a), Some(b)) => {
                let (a, b, exponent) = aligned(a, b);
                Number::rounded(a + b, exponent, precision).in_range()
            }
            (None, None) if self.has_minus_sign() != other.has_minus_sign() => Err(NumberError::OppositeInfinities),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    /// Unlike the other operations, this one raises the precision to hold the product, up to 512 bits.
    pub fn times(&self, other: &Number) -> Result<Number, NumberError> {
        if let Some(product) = self.small_result(other, |a, b| a.checked_mul(b).filter(|product| *product != 0)) {
            return Ok(product);
        }
        let precision = self.precision().max(other.precision());
        let product = self.product(other, LITERAL_BITS)?;
        Ok(match product.to_binary() {
            None => product,
            Some(_) if product.is_zero() => Number::zero(product.has_minus_sign(), precision),
            Some((mantissa, exponent)) => {
                let needed = bit_length(&mantissa) as u32 - mantissa.trailing_zeros().unwrap_or(0) as u32;
                Number::rounded(mantissa, exponent, precision.max(needed))
            }
        })
    }

    fn product(&self, other: &Number, precision: u32) -> Result<Number, NumberError> {
        let negative = self.has_minus_sign() != other.has_minus_sign();
        let has_zero = self.is_zero() || other.is_zero();
        match (self.to_binary(), other.to_binary()) {
            (Some(_), Some(_)) if has_zero => Ok(Number::zero(negative, precision)),
            (Some(a), Some(b)) => Number::rounded(a.0 * b.0, a.1 + b.1, precision).in_range(),
            _ if has_zero => Err(NumberError::ZeroTimesInfinity),
            _ => Ok(Number::infinity(negative)),
        }
    }

    /// Dividing by zero gives infinity.
    pub fn divided_by(&self, other: &Number) -> Result<Number, NumberError> {
        let exact = |a: i64, b: i64| (a != 0 && a.checked_rem(b)? == 0).then(|| a / b);
        if let Some(quotient) = self.small_result(other, exact) {
            return Ok(quotient);
        }
        let negative = self.has_minus_sign() != other.has_minus_sign();
        let precision = self.precision().max(other.precision());
        match (self.to_binary(), other.to_binary()) {
            (None, None) => Err(NumberError::UndefinedQuotient),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::UndefinedQuotient),
            (Some(a), Some(b)) if !self.is_zero() && !other.is_zero() => {
                Number::ratio(a.0, &b.0, a.1 - b.1, precision).in_range()
            }
            _ if self.is_infinite() || other.is_zero() => Ok(Number::infinity(negative)),
            _ => Ok(Number::zero(negative, precision)),
        }
    }

    /// The nearest number to `numerator / denominator * 2^exponent`.
    pub(super) fn ratio(numerator: IBig, denominator: &IBig, exponent: i64, precision: u32) -> Number {
        let shift = (i64::from(precision) + 2 + bit_length(denominator) - bit_length(&numerator)).max(0);
        let (quotient, remainder) = (numerator << shift as usize).div_rem(denominator);
        // One more bit records that something was left over, so that a near tie is not taken for a tie.
        let leftover = if remainder.is_zero() { IBig::ZERO } else { quotient.signum() };
        Number::rounded((quotient << 1) + leftover, exponent - shift - 1, precision)
    }

    /// The remainder has the sign of `self`. Modulo zero, a number is itself.
    pub fn modulo(&self, other: &Number) -> Result<Number, NumberError> {
        if other.is_zero() {
            return Ok(self.clone());
        }
        if self.is_infinite() || other.is_infinite() {
            return Err(NumberError::InfiniteRemainder);
        }
        let precision = self.precision();
        if let (Repr::Small { value: a, .. }, Repr::Small { value: b, .. }) = (&self.0, &other.0) {
            return Ok(Number(Repr::Small { value: a.wrapping_rem(*b), precision }));
        }
        // tofu rounds at each of these steps, which shows in the remainders of fractions.
        let whole = self.divided_by(other)?.trunc().to_bigint().ok_or(NumberError::InfiniteRemainder)?;
        let taken = other.product(&Number::rounded(whole, 0, precision), precision)?;
        self.sum(&taken.negated(), precision)
    }

    pub fn negated(&self) -> Number {
        match &self.0 {
            _ if self.is_zero() => Number::zero(!self.has_minus_sign(), self.precision()),
            Repr::Small { value, precision } if *value != i64::MIN => {
                Number(Repr::Small { value: -value, precision: *precision })
            }
            _ => match self.to_binary() {
                Some((mantissa, exponent)) => Number::rounded(-mantissa, exponent, self.precision()),
                None => Number::infinity(!self.has_minus_sign()),
            },
        }
    }

    pub fn abs(&self) -> Number {
        if self.has_minus_sign() { self.negated() } else { self.clone() }
    }

    pub fn floor(&self) -> Number {
        self.to_whole(false)
    }

    pub fn ceil(&self) -> Number {
        self.to_whole(true)
    }

    pub fn trunc(&self) -> Number {
        self.to_whole(self.is_negative())
    }

    fn to_whole(&self, up: bool) -> Number {
        match &self.0 {
            Repr::Big(big) if big.exponent < 0 => {
                let floor = &big.mantissa >> big.exponent.unsigned_abs() as usize;
                Number::rounded(floor + u8::from(up), 0, big.precision)
            }
            Repr::NegativeZero { precision } => Number::zero(false, *precision),
            _ => self.clone(),
        }
    }
}
