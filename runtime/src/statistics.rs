//! The counts that `SACCADE_STATS=1` prints.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::cluster;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static ARRAY_BYTES: AtomicUsize = AtomicUsize::new(0);
static ALL_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
static PARALLEL_REGIONS: AtomicUsize = AtomicUsize::new(0);

/// How a buffer enters the counts.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub enum Tally {
    Uncounted,
    Array,
    Scratch,
}

impl Tally {
    pub fn add(self, bytes: usize) {
        if self == Tally::Array {
            ALLOCATIONS.fetch_add(1, Relaxed);
            ARRAY_BYTES.fetch_add(bytes, Relaxed);
        }
        if self != Tally::Uncounted {
            PEAK_BYTES.fetch_max(ALL_BYTES.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
    }

    pub fn remove(self, bytes: usize) {
        if self == Tally::Array {
            ARRAY_BYTES.fetch_sub(bytes, Relaxed);
        }
        if self != Tally::Uncounted {
            ALL_BYTES.fetch_sub(bytes, Relaxed);
        }
    }
}

pub fn count_parallel_region() {
    PARALLEL_REGIONS.fetch_add(1, Relaxed);
}

pub fn summary() -> String {
    let [allocations, peak, live, regions] =
        [&ALLOCATIONS, &PEAK_BYTES, &ARRAY_BYTES, &PARALLEL_REGIONS]
            .map(|count| count.load(Relaxed));
    let sent = cluster::joined().map_or(String::new(), |cluster| {
        format!(" bytes_sent={}", (cluster.bytes_sent)())
    });
    format!(
        "saccade: allocations={allocations} peak_bytes={peak} live_at_exit={live} parallel_regions={regions}{sent}"
    )
}
