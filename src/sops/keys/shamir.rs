//! Shamir's secret sharing, byte by byte in GF(2⁸). A share is its y values, then its x.

use zeroize::Zeroizing;

use crate::model::SecretBytes;
use crate::sops::Error;

/// Makes `count` shares, any `threshold` of which give `secret` back.
pub(super) fn split(
    secret: &SecretBytes,
    count: u8,
    threshold: usize,
) -> Result<Vec<SecretBytes>, Error> {
    let mut random = Zeroizing::new(vec![0; secret.len() * (threshold - 1)]);
    getrandom::fill(&mut random).map_err(Error::Random)?;
    let share = |x: u8| {
        let polynomials = secret.expose().iter().zip(random.chunks(threshold - 1));
        let ys = polynomials.map(|(constant, higher)| {
            higher.iter().chain([constant]).fold(0, |y, &c| multiply(y, x) ^ c)
        });
        ys.chain([x]).collect::<Vec<u8>>().into()
    };
    Ok((1..=count).map(share).collect())
}

/// Interpolates at zero. Too few shares give a wrong secret, which decrypts nothing.
pub(super) fn combine(shares: &[SecretBytes]) -> Option<SecretBytes> {
    let points: Vec<_> =
        shares.iter().map(|share| share.expose().split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for &(x, ys) in &points {
        let others = points.iter().filter(|(other, _)| *other != x);
        let impact = others
            .fold(1, |impact, &(other, _)| multiply(impact, multiply(*other, invert(x ^ other))));
        for (byte, &y) in secret.iter_mut().zip(ys) {
            *byte ^= multiply(y, impact);
        }
    }
    Some(secret.into())
}

/// Multiplies modulo x⁸ + x⁴ + x³ + x + 1, with no branch on the operands.
fn multiply(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |product: u8, bit| {
        (product << 1)
            ^ ((product >> 7).wrapping_neg() & 0x1b)
            ^ ((b >> bit & 1).wrapping_neg() & a)
    })
}

/// The group has 255 elements, so a²⁵⁴ is the inverse of a.
fn invert(a: u8) -> u8 {
    (0..254).fold(1, |power, _| multiply(power, a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_threshold_of_shares() {
        let secret = SecretBytes::from((0..32).collect::<Vec<u8>>());
        let shares = split(&secret, 5, 3).unwrap();
        for three in shares.windows(3) {
            assert_eq!(combine(three).as_ref(), Some(&secret));
            assert_ne!(combine(&three[1..]).as_ref(), Some(&secret));
        }
    }
}
