//! The thread pool. A caller offers a region to as many workers as its work can feed, and works on it too.
//! It waits only for workers that have started, so one that is asleep or descheduled holds nobody up.

mod detour;
mod grid;
mod region;
mod trial;
mod worker;

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::Instant;

use region::{Loop, Region, Share};
use trial::Trial;
use worker::Worker;

use crate::call::Team;
use crate::report::Report;
use crate::{error, idle, machine, settings, stack, statistics};

/// The cycles of work that repay bringing in one more thread.
const WORK_PER_THREAD: u64 = 8_000;
/// The same, for a thread that has no core to itself and must be switched in.
const WORK_PER_SURPLUS_THREAD: u64 = 2_000_000;

/// Below so many cycles for each thread, evening out their work costs more than it gains.
const BRIEF_WORK_PER_THREAD: u64 = 150_000;

#[derive(Default)]
struct Pool {
    /// Worker `i` is member `i + 1` of each region, and so meets the same blocks of a loop that is repeated.
    workers: Vec<Worker>,
    shares: Vec<Share>,
    cannot_grow: bool,
    trial: Trial,
}

static POOL: AtomicPtr<Mutex<Pool>> = AtomicPtr::new(ptr::null_mut());

fn pool() -> &'static Mutex<Pool> {
    if POOL.load(Acquire).is_null() {
        let fresh = Box::into_raw(Box::default());
        if POOL
            .compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire)
            .is_err()
        {
            // SAFETY: another thread's pool came first, so nothing has seen this one.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
    // SAFETY: a published pool is never freed.
    unsafe { &*POOL.load(Acquire) }
}

/// For the child of a fork, which has the pool's records but none of its threads.
pub fn forget_workers() {
    POOL.store(ptr::null_mut(), Relaxed);
}

/// Ends the workers' threads, unless a region has them. The next region starts new ones.
pub fn dismiss_workers() {
    if let Ok(mut pool) = pool().try_lock() {
        *pool = Pool::default();
    }
}

impl Pool {
    /// Starts workers until there are `members` threads or the system refuses; returns how many there are.
    fn grow_to(&mut self, members: usize) -> usize {
        while self.workers.len() + 1 < members && !self.cannot_grow {
            let member = self.workers.len() + 1;
            match stack::worker_size(member, settings::threads())
                .and_then(|size| Worker::start(member, size).ok())
            {
                Some(worker) => self.workers.push(worker),
                None => self.cannot_grow = true,
            }
            idle::watch();
        }
        self.shares
            .resize_with(self.workers.len() + 1, Share::default);
        members.min(self.shares.len())
    }

    fn run_on_trial(
        &mut self,
        work: Loop,
        members: usize,
        cycles: u64,
        team: &Team,
    ) -> Result<(), Report> {
        if cycles > trial::SHORT_WORK || settings::eager() {
            return self.run(work, members, team);
        }
        let start = self.trial.needs_time().then(Instant::now);
        let outcome = if self.trial.is_alone() {
            self.run(
                Loop {
                    is_brief: true,
                    ..work
                },
                1,
                team,
            )
        } else {
            self.run(work, members, team)
        };
        self.trial.record(
            cycles,
            start.map(|start| start.elapsed()).unwrap_or_default(),
        );
        outcome
    }

    fn run(&mut self, work: Loop, members: usize, team: &Team) -> Result<(), Report> {
        let members = self.grow_to(members);
        let workers = &self.workers[..members - 1];
        let region = Region::new(work, &self.shares[..members]);
        worker::share_out(&region, workers, team);
        statistics::count_parallel_region();
        region.outcome()
    }
}

fn useful_threads(blocks: i64, cycles: u64) -> usize {
    if settings::eager() {
        return blocks.max(2).min(settings::threads() as i64) as usize;
    }
    if cycles < 2 * WORK_PER_THREAD {
        return 1;
    }
    let fed = (cycles / WORK_PER_THREAD)
        .min(machine::cores() as u64)
        .max(cycles / WORK_PER_SURPLUS_THREAD);
    fed.min(blocks as u64).min(settings::threads() as u64) as usize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_parallel(
    run: region::Run,
    env: *mut c_void,
    blocks: i64,
    cycles: i64,
    uneven: bool,
) {
    if blocks <= 0 {
        return;
    }
    let members = useful_threads(blocks, cycles as u64);
    let pooled = if members > 1 {
        let is_brief = !uneven && (cycles as u64) < BRIEF_WORK_PER_THREAD * members as u64;
        let work = Loop {
            run,
            env,
            blocks,
            uneven,
            is_brief,
        };
        Team::with_current(|team| {
            Some(
                pool()
                    .try_lock()
                    .ok()?
                    .run_on_trial(work, members, cycles as u64, team),
            )
        })
    } else {
        None
    };
    match pooled {
        // Small, nested in another region, or beside another host thread that has the pool.
        None => run(env, 0, blocks),
        Some(Ok(())) => {}
        Some(Err(report)) => error::raise(report),
    }
}

/// Calls `body` with each number below `blocks`, on as many threads as `cycles` of work in all can feed.
pub fn for_each_block(blocks: usize, cycles: usize, body: &(dyn Fn(usize) + Sync)) {
    for_each_range(blocks, cycles, &|first, last| (first..last).for_each(body));
}

/// The same, but `body` takes the blocks from a first one up to, and without, a last one.
pub fn for_each_range(blocks: usize, cycles: usize, body: &(dyn Fn(usize, usize) + Sync)) {
    extern "C" fn run(env: *mut c_void, first: i64, last: i64) {
        // SAFETY: `env` points to `body`, which outlives the region.
        let body = unsafe { *env.cast::<&(dyn Fn(usize, usize) + Sync)>() };
        body(first as usize, last as usize);
    }
    // SAFETY: `run` takes this environment.
    unsafe {
        sac_parallel(
            run,
            (&raw const body).cast_mut().cast(),
            blocks as i64,
            cycles as i64,
            false,
        )
    }
}
