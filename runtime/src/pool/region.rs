//! One parallel loop: how its members claim blocks, and which error it reports.
//!
//! Blocks are claimed in *grains*, runs of equally many blocks, so that the cost of claiming does not grow with the loop.
//! A brief loop claims nothing: each member is handed one [`Part`], so that few cache lines travel between the cores.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Mutex, PoisonError};

use crate::error;
use crate::report::Report;

const EVEN_GRAINS_PER_MEMBER: u64 = 32;
const UNEVEN_GRAINS_PER_MEMBER: u64 = 256;

pub type Run = extern "C" fn(*mut c_void, i64, i64);

#[derive(Clone, Copy)]
pub struct Loop {
    pub run: Run,
    pub env: *mut c_void,
    pub blocks: i64,
    pub uneven: bool,
    pub is_brief: bool,
}

/// Some blocks, with all that is needed to run them.
#[derive(Clone, Copy)]
pub struct Part {
    run: Run,
    env: *mut c_void,
    first: i64,
    last: i64,
}

/// A range of unclaimed grains, packed in one word and alone in its cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Share(AtomicU64);

impl Share {
    fn set(&self, grains: Range<u64>) {
        self.0.store(pack(grains), Relaxed);
    }

    /// `split` divides what is left into the part to take and the part to leave.
    fn claim(&self, split: impl Fn(Range<u64>) -> (Range<u64>, Range<u64>)) -> Option<Range<u64>> {
        let leave = |word| {
            Some(unpack(word))
                .filter(|left| !left.is_empty())
                .map(|left| pack(split(left).1))
        };
        self.0
            .fetch_update(Relaxed, Relaxed, leave)
            .ok()
            .map(|word| split(unpack(word)).0)
    }
}

fn pack(grains: Range<u64>) -> u64 {
    grains.start << 32 | grains.end
}

fn unpack(word: u64) -> Range<u64> {
    word >> 32..word & u64::from(u32::MAX)
}

fn first_grain(Range { start, end }: Range<u64>) -> (Range<u64>, Range<u64>) {
    (start..start + 1, start + 1..end)
}

fn first_third(Range { start, end }: Range<u64>) -> (Range<u64>, Range<u64>) {
    let cut = start + (end - start).div_ceil(3);
    (start..cut, cut..end)
}

fn last_third(Range { start, end }: Range<u64>) -> (Range<u64>, Range<u64>) {
    let cut = end - (end - start).div_ceil(3);
    (cut..end, start..cut)
}

pub struct Region<'a> {
    work: Loop,
    grains: u64,
    /// Even work gives each member a share. Uneven work is all in the first.
    shares: &'a [Share],
    /// Where the lowest failed range starts. Only ranges below it still matter.
    failed_at: AtomicI64,
    report: Mutex<Option<Report>>,
}

impl<'a> Region<'a> {
    pub fn new(work: Loop, shares: &'a [Share]) -> Self {
        let members = shares.len() as u64;
        let per_member = if work.uneven {
            UNEVEN_GRAINS_PER_MEMBER
        } else {
            EVEN_GRAINS_PER_MEMBER
        };
        let grains = if work.is_brief {
            members
        } else {
            (members * per_member).min(work.blocks as u64)
        };
        let shares = match work {
            Loop { is_brief: true, .. } => &[],
            Loop { uneven: true, .. } => &shares[..1],
            _ => shares,
        };
        let start_of = |index: usize| grains * index as u64 / shares.len() as u64;
        for (index, share) in shares.iter().enumerate() {
            share.set(start_of(index)..start_of(index + 1));
        }
        Region {
            work,
            grains,
            shares,
            failed_at: i64::MAX.into(),
            report: Mutex::new(None),
        }
    }

    /// The member's part, if the loop is brief.
    pub fn part_of(&self, member: usize) -> Option<Part> {
        self.work
            .is_brief
            .then(|| self.part(member as u64..member as u64 + 1))
    }

    /// Runs blocks until none is unclaimed: the member's own from the front, then others' from the back.
    pub fn work_as(&self, member: usize) {
        if self.work.uneven {
            return self.drain(&self.shares[0], first_grain);
        }
        self.drain(&self.shares[member], first_third);
        for other in self.shares[member + 1..]
            .iter()
            .chain(&self.shares[..member])
        {
            self.drain(other, last_third);
        }
    }

    pub fn outcome(self) -> Result<(), Report> {
        self.report
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Ok(()), Err)
    }

    fn drain(&self, share: &Share, split: impl Fn(Range<u64>) -> (Range<u64>, Range<u64>)) {
        while let Some(grains) = share.claim(&split) {
            let part = self.part(grains);
            if part.first <= self.failed_at.load(Relaxed) {
                self.run(part);
            }
        }
    }

    fn part(&self, grains: Range<u64>) -> Part {
        let Loop { run, env, .. } = self.work;
        Part {
            run,
            env,
            first: self.first_block_of(grains.start),
            last: self.first_block_of(grains.end),
        }
    }

    fn first_block_of(&self, grain: u64) -> i64 {
        let blocks = self.work.blocks as u64;
        (blocks / self.grains * grain + blocks % self.grains * grain / self.grains) as i64
    }

    /// A range stops at its lowest failing block, so the lowest failed range holds the lowest of all.
    pub fn run(
        &self,
        Part {
            run,
            env,
            first,
            last,
        }: Part,
    ) {
        if first < last
            && let Err(report) = error::catch(|| run(env, first, last))
        {
            let mut lowest = self.report.lock().unwrap_or_else(PoisonError::into_inner);
            if first < self.failed_at.fetch_min(first, Relaxed) {
                *lowest = Some(report);
            }
        }
    }
}
