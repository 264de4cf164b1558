//! The profiler, for programs that are compiled with `--profile`.
//!
//! Each thread publishes the site that it is at, and counts in a table of its own. A sampler shares the time between
//! its visits among the threads that are at work, so times add up to the wall clock's, whatever recurses.

mod report;

use std::cell::Cell;
use std::ffi::c_char;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, iter, slice, thread};

use report::Tally;

const SAMPLING_INTERVAL: Duration = Duration::from_micros(500);
const IDLE: i64 = -1;

/// The header's `sac_profile_site`.
#[repr(C)]
struct Site {
    file: *const c_char,
    line: i64,
    function: *const c_char,
    text: *const c_char,
}

// SAFETY: its strings are constants.
unsafe impl Sync for Site {}

/// The header's `sac_profile_counts`.
#[repr(C)]
#[derive(Default)]
struct Counts {
    starts: AtomicU64,
    calls: AtomicU64,
    bytes: AtomicU64,
}

/// Begins as the header's `sac_profile_thread`.
#[repr(C, align(128))]
struct Thread {
    site: AtomicI64,
    first_counts: &'static Counts,
    counts: &'static [Counts],
}

impl Thread {
    fn site(&self) -> Option<usize> {
        usize::try_from(self.site.load(Relaxed)).ok()
    }
}

struct Samples {
    /// The first is the one that runs `main`.
    threads: Vec<&'static Thread>,
    times: Vec<Duration>,
}

static SITES: OnceLock<&'static [Site]> = OnceLock::new();
static SAMPLES: Mutex<Samples> = Mutex::new(Samples {
    threads: Vec::new(),
    times: Vec::new(),
});

thread_local! {
    static THREAD: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

fn samples() -> MutexGuard<'static, Samples> {
    SAMPLES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_on() -> bool {
    SITES.get().is_some()
}

pub fn count_allocation(bytes: usize) {
    if is_on() {
        let thread = sac_profile_self();
        // A worker in the library's code knows no line, but the thread that called the library does.
        if let Some(site) = thread.site().or_else(|| samples().threads[0].site()) {
            thread.counts[site].bytes.fetch_add(bytes as u64, Relaxed);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_profile_self() -> &'static Thread {
    THREAD.get().unwrap_or_else(|| {
        let mut samples = samples();
        let counts: &[Counts] = iter::repeat_with(Counts::default)
            .take(samples.times.len())
            .collect::<Vec<_>>()
            .leak();
        let thread = &*Box::leak(Box::new(Thread {
            site: IDLE.into(),
            first_counts: &counts[0],
            counts,
        }));
        samples.threads.push(thread);
        THREAD.set(Some(thread));
        thread
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_profile_start(sites: *const Site, count: i64) {
    // SAFETY: the caller passes a static table of this length.
    SITES.get_or_init(|| unsafe { slice::from_raw_parts(sites, count as usize) });
    samples().times = vec![Duration::ZERO; count as usize];
    if let Err(cause) = thread::Builder::new().spawn(sample) {
        crate::error::fail(format_args!("cannot start the profiler: {cause}"));
    }
    // SAFETY: `finish` may run at any exit.
    unsafe { libc::atexit(finish) };
}

fn sample() {
    let limit = env::var("SACCADE_PROFILE_SECONDS")
        .ok()
        .and_then(|text| text.parse::<f64>().ok());
    let start = Instant::now();
    let mut last = start;
    loop {
        if limit.is_some_and(|limit| start.elapsed().as_secs_f64() > limit) {
            finish();
            // SAFETY: ending the process is always allowed. Exit handlers would run beside the program's threads.
            unsafe { libc::_exit(0) }
        }
        thread::sleep(SAMPLING_INTERVAL);
        let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
        let mut samples = samples();
        let busy: Vec<_> = samples
            .threads
            .iter()
            .filter_map(|thread| thread.site())
            .collect();
        for &site in &busy {
            samples.times[site] += elapsed / busy.len() as u32;
        }
    }
}

fn tallies() -> Vec<(&'static Site, Tally)> {
    let samples = samples();
    let tally = |site: usize| {
        let sum = |count: fn(&Counts) -> &AtomicU64| {
            samples
                .threads
                .iter()
                .map(|thread| count(&thread.counts[site]).load(Relaxed))
                .sum()
        };
        let time = samples.times[site];
        Tally {
            time,
            starts: sum(|of| &of.starts),
            calls: sum(|of| &of.calls),
            bytes: sum(|of| &of.bytes),
        }
    };
    let sites = SITES.get().copied().unwrap_or_default();
    sites.iter().zip((0..).map(tally)).collect()
}

#[unsafe(no_mangle)]
extern "C" fn sac_profile_tables() -> *mut c_char {
    let text = report::tables(&tallies());
    // SAFETY: no more than the text's length is read.
    unsafe { libc::strndup(text.as_ptr().cast(), text.len()) }
}

extern "C" fn finish() {
    let tallies = tallies();
    let message = match env::var_os("SACCADE_PROFILE") {
        None => report::tables(&tallies),
        Some(path) => match fs::write(&path, report::rows(&tallies)) {
            Ok(()) => return,
            Err(cause) => format!(
                "error: cannot write the profile to `{}`: {cause}\n",
                path.display()
            ),
        },
    };
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all(message.as_bytes());
}
