//! Clocks, stopwatches and the intervals of `Benchmarking`.

use std::io::{Result, Write};
use std::time::{Duration, Instant};

use super::abi::{Out, OwnedText, Text};
use super::stream::Stream;
use super::tagged::{Scalar, scalars};
use super::{checked, fibre, non_negative};
use crate::value::SacValue;

fn read_clock(seconds: Out<i64>, nanoseconds: Out<i64>, clock: libc::clockid_t) {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a timespec.
    unsafe { libc::clock_gettime(clock, &mut now) };
    seconds.write(now.tv_sec);
    nanoseconds.write(now.tv_nsec);
}

#[unsafe(no_mangle)]
extern "C" fn sac_monotonic_time(seconds: Out<i64>, nanoseconds: Out<i64>) {
    read_clock(seconds, nanoseconds, libc::CLOCK_MONOTONIC);
}

#[unsafe(no_mangle)]
extern "C" fn sac_real_time(seconds: Out<i64>, nanoseconds: Out<i64>) {
    read_clock(seconds, nanoseconds, libc::CLOCK_REALTIME);
}

/// Only its place among the program's effects matters.
#[unsafe(no_mangle)]
extern "C" fn sac_touch() {}

#[unsafe(no_mangle)]
extern "C" fn sac_sleep(seconds: i32) {
    std::thread::sleep(Duration::from_secs(
        checked(|| non_negative(seconds, "the time to sleep")) as u64,
    ));
}

#[derive(Default)]
struct Timer {
    total: Duration,
    running_since: Option<Instant>,
}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_new() -> Box<Timer> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_free(_timer: Box<Timer>) {}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_start(timer: &mut Timer) {
    timer.running_since.get_or_insert_with(Instant::now);
}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_stop(timer: &mut Timer) {
    timer.total += timer
        .running_since
        .take()
        .map_or(Duration::ZERO, |start| start.elapsed());
}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_reset(timer: &mut Timer) {
    if timer.running_since.is_none() {
        timer.total = Duration::ZERO;
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_timer_total(seconds: Out<i64>, nanoseconds: Out<i64>, timer: &Timer) {
    seconds.write(timer.total.as_secs() as i64);
    nanoseconds.write(timer.total.subsec_nanos().into());
}

/// Each unit's name, and how many of it make a second.
const UNITS: [(&str, f64); 4] = [("s", 1.0), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)];

struct Interval {
    name: Vec<u8>,
    number: i32,
    unit: (&'static str, f64),
    start: Option<Instant>,
    end: Option<Instant>,
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_new(name: Text, number: i32, unit: i32) -> Box<Interval> {
    let unit = checked(|| match UNITS.get(unit as usize) {
        Some(&unit) => Ok(unit),
        None => refuse!("the unit of an interval must be 0, 1, 2 or 3, but is {unit}"),
    });
    Box::new(Interval {
        name: name.bytes().to_vec(),
        number,
        unit,
        start: None,
        end: None,
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_free(_interval: Box<Interval>) {}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_start(interval: &mut Interval) {
    interval.start = Some(Instant::now());
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_end(interval: &mut Interval) {
    interval.end = Some(Instant::now());
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_time(interval: &Interval) -> f64 {
    interval
        .start
        .zip(interval.end)
        .map_or(0.0, |(start, end)| {
            (end - start).as_secs_f64() * interval.unit.1
        })
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_unit(interval: &Interval) -> OwnedText {
    OwnedText::new(interval.unit.0)
}

#[unsafe(no_mangle)]
extern "C" fn sac_interval_label(interval: &Interval) -> OwnedText {
    OwnedText::joined(&[
        format!("{} ", interval.number).as_bytes(),
        &interval.name,
        b" ",
        interval.unit.0.as_bytes(),
    ])
}

/// `entries` holds a time and a label for each interval.
fn report(out: &mut impl Write, entries: &[Scalar]) -> Result<()> {
    let shape = [entries.len() / 2];
    out.write_all(b"### begin intervals\n")?;
    fibre::write(out, &shape, entries.iter().copied().step_by(2))?;
    // Scripts that read these reports know the second "begin".
    out.write_all(b"### begin intervals\n### begin descriptions\n")?;
    fibre::write(out, &shape, entries.iter().copied().skip(1).step_by(2))?;
    out.write_all(b"### end descriptions\n")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_interval_report(values: *const SacValue, count: i64) {
    // SAFETY: compiled code passes `count` tagged values.
    checked(|| {
        report(
            &mut Stream::output(),
            &unsafe { scalars(values, count) }.collect::<Vec<_>>(),
        )
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_that_never_ran_is_reported_as_zero() {
        let interval = sac_interval_new(c"step".into(), 8, 2);
        let label = sac_interval_label(&interval).text();
        let mut out = Vec::new();
        report(
            &mut out,
            &[
                sac_interval_time(&interval).into(),
                Scalar::Text(label.as_bytes()),
            ],
        )
        .unwrap();
        let expected = "### begin intervals\n[ 0,0:\n    0.000000\n]\n### begin intervals\n\
                        ### begin descriptions\n[ 0,0:\n \"8 step us\"\n]\n### end descriptions\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn only_a_stopped_timer_is_reset() {
        let mut timer = Timer {
            total: Duration::from_secs(2),
            running_since: None,
        };
        sac_timer_start(&mut timer);
        sac_timer_reset(&mut timer);
        assert_eq!(timer.total, Duration::from_secs(2));
        sac_timer_stop(&mut timer);
        sac_timer_reset(&mut timer);
        assert_eq!(timer.total, Duration::ZERO);
    }
}
