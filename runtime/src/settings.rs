//! What the command line and the environment ask of the runtime.

use std::env;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::{cluster, machine, program};

const MAX_THREADS: usize = 1024;

struct Settings {
    threads: Result<Option<usize>, String>,
    openmp_threads: Option<usize>,
    statistics: bool,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

#[unsafe(export_name = "sac_is_eager")]
static EAGER: AtomicBool = AtomicBool::new(false);

/// Reads the settings, once. Until then each has its default.
pub fn load() -> Result<(), &'static str> {
    let settings = SETTINGS.get_or_init(|| {
        EAGER.store(is_on("SACCADE_EAGER"), Relaxed);
        Settings {
            threads: requested_threads(),
            openmp_threads: openmp_threads(),
            statistics: is_on("SACCADE_STATS"),
        }
    });
    settings
        .threads
        .as_ref()
        .map(|_| ())
        .map_err(String::as_str)
}

static DEFAULT_THREADS: OnceLock<usize> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn sac_set_default_threads(threads: u32) {
    DEFAULT_THREADS.get_or_init(|| (threads as usize).clamp(1, MAX_THREADS));
}

/// 0 unless the host has chosen.
static HOST_THREADS: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
extern "C" fn sac_set_threads(threads: u32) {
    HOST_THREADS.store((threads as usize).min(MAX_THREADS), Relaxed);
}

pub fn threads() -> usize {
    match (HOST_THREADS.load(Relaxed), SETTINGS.get()) {
        (threads @ 1.., _) => threads,
        (
            _,
            Some(Settings {
                threads: Ok(Some(threads)),
                ..
            }),
        ) => *threads,
        (_, settings) => DEFAULT_THREADS
            .get()
            .copied()
            .or_else(|| settings?.openmp_threads)
            .unwrap_or_else(own_cores),
    }
}

fn own_cores() -> usize {
    let processes = cluster::joined().map_or(1, |cluster| cluster.neighbours);
    (machine::cores() / processes).max(1)
}

pub fn statistics() -> bool {
    SETTINGS.get().is_some_and(|settings| settings.statistics)
}

/// Whether to send even the smallest loops to the pool.
pub fn eager() -> bool {
    EAGER.load(Relaxed)
}

fn is_on(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0")
}

fn requested_threads() -> Result<Option<usize>, String> {
    let mut from_flag = program::arguments()
        .iter()
        .skip(1)
        .skip_while(|argument| argument.as_bytes() != b"-mt");
    if from_flag.next().is_some() {
        let value = from_flag.next().map(|value| value.to_string_lossy());
        return parse_threads("-mt", &value.unwrap_or_default()).map(Some);
    }
    let variable = env::var_os("SAC_PARALLEL").filter(|value| !value.is_empty());
    variable
        .map(|value| parse_threads("SAC_PARALLEL", &value.to_string_lossy()))
        .transpose()
}

/// Batch systems set this to a job's share of a node. It lists a number for each level of nesting. It is not our
/// variable, so a value that we cannot use is no error.
fn openmp_threads() -> Option<usize> {
    let threads: usize = env::var("OMP_NUM_THREADS")
        .ok()?
        .split(',')
        .next()?
        .trim()
        .parse()
        .ok()?;
    (threads > 0).then_some(threads.min(MAX_THREADS))
}

fn parse_threads(source: &str, text: &str) -> Result<usize, String> {
    match text.trim().parse() {
        Ok(threads @ 1..=MAX_THREADS) => Ok(threads),
        _ => Err(format!(
            "{source} needs a number of threads from 1 to {MAX_THREADS}, but got \"{text}\""
        )),
    }
}
