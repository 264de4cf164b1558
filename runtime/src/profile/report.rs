//! A profile as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::time::Duration;

use super::Site;

/// A line or function is idle if it has less than this share of both the time and the allocated bytes.
const LEAST_SHARE: f64 = 0.002;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub time: Duration,
    /// Of a line's loops and calls.
    pub starts: u64,
    /// Of the function whose heading is at the site.
    pub calls: u64,
    pub bytes: u64,
}

impl Site {
    fn file(&self) -> String {
        string(self.file)
    }

    fn function(&self) -> String {
        string(self.function)
    }
}

fn string(text: *const c_char) -> String {
    // SAFETY: a site's strings are constants.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// Adds up the sites that have the same key, and leaves out those where nothing happened. The dearest come first.
fn group<'s, K: Ord>(tallies: &[(&'s Site, Tally)], key: fn(&Site) -> K) -> Vec<(&'s Site, Tally)> {
    let mut groups = BTreeMap::new();
    for &(site, tally) in tallies
        .iter()
        .filter(|(_, tally)| *tally != Tally::default())
    {
        let (_, sum) = groups.entry(key(site)).or_insert((site, Tally::default()));
        sum.time += tally.time;
        sum.starts += tally.starts;
        sum.calls += tally.calls;
        sum.bytes += tally.bytes;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|(_, tally)| Reverse((tally.time, tally.bytes)));
    groups
}

fn lines<'s>(tallies: &[(&'s Site, Tally)]) -> Vec<(&'s Site, Tally)> {
    group(tallies, |site| (site.file(), site.line))
}

pub fn tables(tallies: &[(&Site, Tally)]) -> String {
    let total: Duration = tallies.iter().map(|(_, tally)| tally.time).sum();
    let all_bytes: u64 = tallies.iter().map(|(_, tally)| tally.bytes).sum();
    let is_busy = |(_, tally): &(&Site, Tally)| {
        tally.time > total.mul_f64(LEAST_SHARE)
            || tally.bytes as f64 > all_bytes as f64 * LEAST_SHARE
    };
    let heading = |subject: &str| {
        format!(
            "\n{:>9} {:>6} {:>11} {:>11}  {subject}\n",
            "seconds", "share", "calls", "allocated"
        )
    };
    let row = |tally: Tally, calls: u64, subject: String| {
        let share = if total.is_zero() {
            0.0
        } else {
            100.0 * tally.time.div_duration_f64(total)
        };
        let calls = if calls == 0 {
            "-".to_owned()
        } else {
            calls.to_string()
        };
        format!(
            "{:>9.3} {share:>5.1}% {calls:>11} {:>11}  {subject}\n",
            tally.time.as_secs_f64(),
            size(tally.bytes)
        )
    };
    let mut text = heading("function");
    let mut functions = group(tallies, |site| (site.file(), site.function()));
    functions.retain(is_busy);
    text.extend(
        functions
            .iter()
            .map(|&(site, tally)| row(tally, tally.calls, site.function())),
    );

    text += &heading("line");
    let mut lines = lines(tallies);
    lines.retain(is_busy);
    let place = |site: &Site| format!("{}:{}", site.file(), site.line);
    let width = lines
        .iter()
        .map(|(site, _)| place(site).chars().count())
        .max()
        .unwrap_or_default();
    for (site, tally) in lines {
        text += &row(
            tally,
            tally.starts.max(tally.calls),
            format!("{:width$}  {}", place(site), string(site.text)),
        );
    }
    text
}

/// For programs to read. The file's name comes last, as it may hold anything.
pub fn rows(tallies: &[(&Site, Tally)]) -> String {
    let row = |(site, tally): (&Site, Tally)| {
        let (seconds, calls) = (tally.time.as_secs_f64(), tally.starts.max(tally.calls));
        format!(
            "{seconds:.6}\t{calls}\t{}\t{}\t{}\t{}\n",
            tally.bytes,
            site.function(),
            site.line,
            site.file()
        )
    };
    lines(tallies).into_iter().map(row).collect()
}

fn size(bytes: u64) -> String {
    match bytes {
        0 => "-".to_owned(),
        1..10_000 => format!("{bytes} B"),
        10_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
