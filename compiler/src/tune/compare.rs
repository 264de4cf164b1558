//! Whether two runs printed the same, but for masked lines, spacing and the rounding of reals.

use std::sync::LazyLock;

use itertools::{EitherOrBoth, Itertools};
use regex::bytes::Regex;

use crate::listing::shorten;

const SHOWN_CHARACTERS: usize = 120;

/// A number, or any other byte that is not blank.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)-?\d+(\.\d*)?([eE][-+]?\d+)?|\S").expect("the pattern is valid")
});

pub struct Comparison {
    pub masks: Vec<Regex>,
    pub tolerance: f64,
}

impl Comparison {
    /// Describes the first difference.
    pub fn difference(&self, expected: &[u8], found: &[u8]) -> Option<String> {
        let show = |line: Option<&[u8]>| match line {
            Some(line) => format!(
                "{:?}",
                shorten(&String::from_utf8_lossy(line), SHOWN_CHARACTERS)
            ),
            None => "nothing".to_owned(),
        };
        let mut pairs = self.lines(expected).zip_longest(self.lines(found));
        let differing = pairs
            .find(|pair| !matches!(pair, EitherOrBoth::Both(a, b) if self.lines_agree(a, b)))?;
        let (expected, found) = differing.left_and_right();
        Some(format!("{} instead of {}", show(found), show(expected)))
    }

    fn lines<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        text.split(|&byte| byte == b'\n')
            .filter(|line| !self.masks.iter().any(|mask| mask.is_match(line)))
    }

    fn lines_agree(&self, a: &[u8], b: &[u8]) -> bool {
        let agree =
            |pair| matches!(pair, EitherOrBoth::Both(a, b) if a == b || self.reals_agree(a, b));
        let tokens = |line| TOKEN.find_iter(line).map(|token| token.as_bytes());
        a == b || tokens(a).zip_longest(tokens(b)).all(agree)
    }

    fn reals_agree(&self, a: &[u8], b: &[u8]) -> bool {
        let (Some(a), Some(b)) = (Number::read(a), Number::read(b)) else {
            return false;
        };
        // However near two reals are, printing may round them to neighbours.
        let rounding = if self.tolerance > 0.0 {
            1.01 * a.last_digit.min(b.last_digit)
        } else {
            0.0
        };
        let allowed = rounding.max(self.tolerance * a.value.abs().max(b.value.abs()));
        (a.is_real || b.is_real) && (a.value - b.value).abs() <= allowed
    }
}

struct Number {
    value: f64,
    is_real: bool,
    /// The worth of a 1 in the last place.
    last_digit: f64,
}

impl Number {
    fn read(token: &[u8]) -> Option<Self> {
        let text = str::from_utf8(token).ok()?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let decimals = digits
            .split_once('.')
            .map_or(0, |(_, decimals)| decimals.len());
        let last_digit = 10f64.powf(exponent.parse::<f64>().ok()? - decimals as f64);
        Some(Self {
            value: text.parse().ok()?,
            is_real: decimals > 0 || digits.len() < text.len(),
            last_digit,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(expected: &str, found: &str) -> Option<String> {
        let comparison = Comparison {
            masks: vec![Regex::new("^took").unwrap()],
            tolerance: 1e-6,
        };
        comparison.difference(expected.as_bytes(), found.as_bytes())
    }

    #[test]
    fn rounding_spacing_and_masked_lines_are_no_difference() {
        let pairs = [
            ("x=1.00000001e+08", "x=1.00000002e+08"),
            (" 9.99 ", "10.00"),
            ("-0.000", "0.000"),
            ("took 1\na", "took 5\na"),
        ];
        for (expected, found) in pairs {
            assert_eq!(difference(expected, found), None);
        }
    }

    #[test]
    fn integers_words_and_larger_errors_differ() {
        let pairs = [
            ("100000001", "100000002"),
            ("1.5", "nan"),
            ("1.50", "1.52"),
            ("1 2", "12"),
            ("a", "a\nb"),
            ("1.5", "-1.5"),
        ];
        for (expected, found) in pairs {
            assert!(
                difference(expected, found).is_some(),
                "{expected} and {found}"
            );
        }
        assert_eq!(
            difference("a\nsum 1\n", "a\nsum 2\n").unwrap(),
            r#""sum 2" instead of "sum 1""#
        );
    }
}
