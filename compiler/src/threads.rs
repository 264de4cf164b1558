//! The compiler's threads, and their stacks.

use std::thread;

use rustix::process::{Resource, getrlimit};

use crate::error::{Error, Result};

/// The stages recurse over trees as deep as the source's nesting. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 1 << 30;
const WORKER_STACK_BYTES: usize = 1 << 28;
const MOST_WORKERS: usize = 16;
/// What glibc's malloc reserves for each thread.
const ARENA_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq)]
struct Plan {
    stack_bytes: usize,
    workers: usize,
    worker_stack_bytes: usize,
}

impl Plan {
    /// Under `ulimit -v`, a quarter of the address space is the main stack, and a third is the workers'.
    fn new(cores: usize, address_space: usize) -> Plan {
        let worker_stack_bytes = WORKER_STACK_BYTES.min(address_space / 16);
        let affordable = address_space / 3 / (worker_stack_bytes + ARENA_BYTES);
        Plan {
            stack_bytes: STACK_BYTES.min(address_space / 4),
            workers: cores.min(affordable).clamp(1, MOST_WORKERS),
            worker_stack_bytes,
        }
    }
}

/// Runs `work`, which calls the stages, where they have room.
pub fn enter<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let no_thread = |cause: &dyn std::error::Error| {
        Error::User(format!("cannot start the compiler's threads: {cause}"))
    };
    let limit = [Resource::As, Resource::Data]
        .into_iter()
        .filter_map(|resource| getrlimit(resource).current)
        .min();
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let plan = Plan::new(cores, limit.map_or(usize::MAX, |bytes| bytes as usize));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(plan.workers)
        .stack_size(plan.worker_stack_bytes);
    // An error with no cause only says that the pool is there already.
    if let Some(cause) = pool
        .build_global()
        .err()
        .as_ref()
        .and_then(std::error::Error::source)
    {
        return Err(no_thread(cause));
    }
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(plan.stack_bytes)
            .spawn_scoped(scope, work);
        let outcome = thread.map_err(|cause| no_thread(&cause))?.join();
        outcome.unwrap_or_else(|_| Err(Error::Internal("the compiler panicked".into())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_cores_take_no_more_of_a_limited_address_space() {
        let limit = 1_000_000 << 10;
        let plan = Plan::new(256, limit);
        assert!(
            plan.stack_bytes + plan.workers * (plan.worker_stack_bytes + ARENA_BYTES)
                < limit * 6 / 10
        );
        assert_eq!(Plan::new(256, usize::MAX).workers, MOST_WORKERS);
    }
}
