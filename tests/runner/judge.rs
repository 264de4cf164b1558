//! Holds what a compiler or a program did against what its case expects.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::case::Case;
use crate::process::Outcome;

pub type Verdict = Result<(), String>;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?\d+\.\d*(?:[eE][-+]?\d+)?").unwrap());
static STATISTICS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^saccade: (allocations=.*)$").unwrap());
static QUOTED_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*\d+ [│|].*$").unwrap());
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)panicked at|internal compiler error|\.c:\d+:\d+: error").unwrap()
});

/// A refusal exits with an ordinary failure status, names the place and says the expected words.
pub fn refusal(case: &Case, outcome: &Outcome) -> Verdict {
    let message = &outcome.stderr;
    if outcome.status.success() {
        return Err("was accepted, but must be refused".into());
    }
    if !matches!(outcome.status.code(), Some(1..100)) || CRASH.is_match(message) {
        return Err(format!("crashed ({}):\n{message}", outcome.status));
    }
    let lines = case.words("error").split_off(1);
    let place = Regex::new(&format!(
        r"{}:({})\b",
        regex::escape(&case.file_name),
        lines.join("|")
    ))
    .unwrap();
    if !lines.is_empty() && !place.is_match(message) {
        return Err(format!(
            "the message does not name {}:{}:\n{message}",
            case.file_name, lines[0]
        ));
    }
    let prose = QUOTED_LINE
        .replace_all(message, "")
        .replace(&case.file_name, "");
    let words = case.directive("says").unwrap_or_default();
    if !fancy_regex::Regex::new(&format!("(?i){words}"))
        .unwrap()
        .is_match(&prose)
        .unwrap()
    {
        return Err(format!("the message does not match /{words}/:\n{message}"));
    }
    Ok(())
}

pub fn status(case: &Case, outcome: &Outcome) -> Verdict {
    let expected = case
        .directive("exit")
        .map_or(0, |status| status.parse().unwrap());
    if outcome.status.code() != Some(expected) {
        return Err(format!(
            "{}, not {expected}:\n{}",
            outcome.status, outcome.stderr
        ));
    }
    Ok(())
}

pub fn output(case: &Case, got: &str) -> Verdict {
    let Some(want) = &case.expected else {
        return Ok(());
    };
    let tolerance = case
        .directive("tolerance")
        .map_or(0.0, |tolerance| tolerance.parse().unwrap());
    for (number, pair) in (1..).zip(got.split('\n').zip_longest(want.split('\n'))) {
        match pair.left_and_right() {
            (Some(got), Some(want))
                if got == want || tolerance > 0.0 && are_close(got, want, tolerance) => {}
            (got, want) => return Err(format!("line {number}: got {got:?}, want {want:?}")),
        }
    }
    Ok(())
}

/// Decimal numbers may differ by `tolerance`, relative or absolute, and so may the padding around them.
fn are_close(got: &str, want: &str, tolerance: f64) -> bool {
    let numbers = |line| {
        NUMBER
            .find_iter(line)
            .map(|number| number.as_str().parse::<f64>().unwrap())
    };
    let is_close =
        |(x, y): (f64, f64)| x == y || (x - y).abs() <= tolerance * x.abs().max(y.abs()).max(1.0);
    NUMBER
        .split(got)
        .map(str::trim)
        .eq(NUMBER.split(want).map(str::trim))
        && numbers(got).zip(numbers(want)).all(is_close)
}

/// Holds the program's own counts against limits written as `name=number`.
pub fn counts(outcome: &Outcome, limits: &[String]) -> Verdict {
    let line = STATISTICS
        .captures(&outcome.stderr)
        .ok_or("printed no statistics under SACCADE_STATS=1")?;
    for (name, limit) in limits.iter().map(|limit| named_count(limit)) {
        let (_, count) = line[1]
            .split(' ')
            .map(named_count)
            .find(|(it, _)| *it == name)
            .expect("a count's name");
        if count > limit {
            return Err(format!("{name}={count}, but at most {limit} is allowed"));
        }
    }
    Ok(())
}

fn named_count(word: &str) -> (&str, u64) {
    let (name, count) = word.split_once('=').expect("name=number");
    (name, count.parse().expect("name=number"))
}
