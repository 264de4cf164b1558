//! The other processes: messages, agreement, and the end of the job.
//!
//! The processes count the *steps* of the program alike. One that fails sends its step to all others. Those that are
//! further on stop at their next wait; the rest go on, since they may yet fail sooner. All meet in an *agreement*, which
//! finds the earliest step and, within it, the first rows. That is the error of a single process.
//!
//! A collective operation follows an agreement at once, so that no process can fail without taking part in it.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

#[repr(C)]
struct Cluster {
    neighbours: usize,
    fail: unsafe extern "C" fn(*const u8, usize, i32),
    bytes_sent: extern "C" fn() -> u64,
}

unsafe extern "C" {
    safe fn sac_join_cluster(cluster: Cluster);
    safe fn sac_link_start(cores: i32, rank: &mut i32, size: &mut i32, neighbours: &mut i32);
    fn sac_link_send(peer: i32, data: *const u8, bytes: i64);
    fn sac_link_receive(peer: i32, data: *mut u8, bytes: i64);
    safe fn sac_link_alarm(place: i64);
    safe fn sac_link_is_alarmed(place: i64) -> bool;
    safe fn sac_link_wait(place: i64, also_for_sends: bool) -> bool;
    safe fn sac_link_least(own: i64) -> i64;
    fn sac_link_broadcast(from: i32, data: *mut u8, bytes: i64);
    fn sac_link_gather(data: *mut u8, counts: *const i32, offsets: *const i32);
    safe fn sac_link_drain();
    safe fn sac_link_finish();
}

/// The process that has the program's effects.
pub const ROOT: usize = 0;
/// In an agreement, a failure is its step above this many bits of its process.
const RANK_BITS: u32 = 22;
const NO_FAILURE: i64 = i64::MAX;

thread_local! {
    static RANK: Cell<usize> = const { Cell::new(0) };
    /// Zero unless MPI is running.
    static SIZE: Cell<usize> = const { Cell::new(0) };
    static STEP: Cell<i64> = const { Cell::new(0) };
    static AGREED_STEP: Cell<i64> = const { Cell::new(0) };
}
static BYTES_SENT: AtomicU64 = AtomicU64::new(0);

pub fn rank() -> usize {
    RANK.get()
}

pub fn size() -> usize {
    SIZE.get()
}

extern "C" fn bytes_sent() -> u64 {
    BYTES_SENT.load(Relaxed)
}

fn count_sent(bytes: i64, receivers: usize) {
    BYTES_SENT.fetch_add(bytes as u64 * receivers as u64, Relaxed);
}

/// # Safety
/// The bytes must stay as they are until [`wait_for_all`].
pub unsafe fn send(peer: usize, data: *const u8, bytes: i64) {
    count_sent(bytes, 1);
    // SAFETY: the caller's promise.
    unsafe { sac_link_send(peer as i32, data, bytes) }
}

/// # Safety
/// The room must last until [`wait_for_receives`].
pub unsafe fn receive(peer: usize, data: *mut u8, bytes: i64) {
    // SAFETY: the caller's promise.
    unsafe { sac_link_receive(peer as i32, data, bytes) }
}

/// Comes after messages are started and before they are awaited, and after work that differs between the processes.
pub fn next_step() {
    STEP.set(STEP.get() + 1);
}

fn stop() -> ! {
    agree();
    unreachable!("an alarm comes from a process that has failed");
}

/// A process that waits for no other would otherwise run on long after a failure.
pub fn stop_if_alarmed() {
    if size() > 1 && sac_link_is_alarmed(own_failure()) {
        stop();
    }
}

fn wait(also_for_sends: bool) {
    if !sac_link_wait(own_failure(), also_for_sends) {
        stop();
    }
}

pub fn wait_for_receives() {
    wait(false);
}

pub fn wait_for_all() {
    wait(true);
}

/// Returns if all processes have come this far.
pub fn agree() {
    if size() > 1 {
        let failure = sac_link_least(NO_FAILURE);
        if failure != NO_FAILURE {
            exit(report(failure, &[], 0));
        }
    }
    AGREED_STEP.set(STEP.get());
}

/// Makes sure that no process has failed in its share of the work so far.
pub fn settle() {
    if AGREED_STEP.get() != STEP.get() {
        agree();
    }
}

/// The least of all processes' numbers. It must follow an agreement.
pub fn least(own: i64) -> i64 {
    sac_link_least(own)
}

/// # Safety
/// The bytes must be writable, and it must follow an agreement.
pub unsafe fn broadcast(from: usize, data: *mut u8, bytes: i64) {
    if size() > 1 {
        count_sent(bytes, if from == rank() { size() - 1 } else { 0 });
        // SAFETY: the caller's promise.
        unsafe { sac_link_broadcast(from as i32, data, bytes) }
    }
}

/// Gives each process the value that one has. It must follow an agreement.
pub fn shared_number(from: usize, mut number: i64) -> i64 {
    // SAFETY: the bytes are a local's.
    unsafe { broadcast(from, (&raw mut number).cast(), 8) };
    number
}

/// The same for bytes.
pub fn shared_bytes(from: usize, own: &[u8]) -> Vec<u8> {
    let length = shared_number(from, own.len() as i64);
    let mut bytes = own.to_vec();
    bytes.resize(length as usize, 0);
    // SAFETY: the vector has that length.
    unsafe { broadcast(from, bytes.as_mut_ptr(), length) };
    bytes
}

/// Gives all processes the bytes that each has between its two bounds.
///
/// # Safety
/// The bytes up to the last bound must be writable.
pub unsafe fn gather(data: *mut u8, bounds: &[i64]) {
    agree();
    let parts = || bounds.windows(2).map(|ends| (ends[0], ends[1] - ends[0]));
    let owners = parts().filter(|&(_, bytes)| bytes > 0).count();
    if owners > 1 && i32::try_from(bounds[size()]).is_ok() {
        let (offsets, counts): (Vec<_>, Vec<_>) =
            parts().map(|(at, bytes)| (at as i32, bytes as i32)).unzip();
        count_sent(counts[rank()].into(), size() - 1);
        // SAFETY: the caller's promise.
        return unsafe { sac_link_gather(data, counts.as_ptr(), offsets.as_ptr()) };
    }
    for (owner, (at, bytes)) in parts().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { broadcast(owner, data.add(at as usize), bytes) };
    }
}

/// Where a failure of this process would now stand in the order of failures.
fn own_failure() -> i64 {
    STEP.get() << RANK_BITS | rank() as i64
}

/// Prints the message of the failure that was agreed on, ends MPI and gives that failure's status.
fn report(failure: i64, own_text: &[u8], own_status: i32) -> i32 {
    let culprit = (failure & ((1 << RANK_BITS) - 1)) as usize;
    let text = shared_bytes(culprit, own_text);
    let status = shared_number(culprit, own_status.into());
    if rank() == ROOT {
        // SAFETY: a null stream means all streams.
        unsafe { libc::fflush(ptr::null_mut()) };
        // There is nowhere left to report a failure of standard error.
        let _ = io::stderr().write_all(&text);
    }
    sac_link_drain();
    finish();
    status as i32
}

fn finish() {
    SIZE.set(0);
    sac_link_finish();
}

fn exit(status: i32) -> ! {
    // SAFETY: ending the process is always allowed.
    unsafe { libc::_exit(status) }
}

fn earliest_failure() -> i64 {
    sac_link_alarm(own_failure());
    sac_link_least(own_failure())
}

unsafe extern "C" fn fail(text: *const u8, length: usize, status: i32) {
    if size() > 0 {
        // SAFETY: the runtime passes a text of that length.
        let text = unsafe { std::slice::from_raw_parts(text, length) };
        exit(report(earliest_failure(), text, status));
    }
}

/// A C function has called `exit`. The others end quietly, and the launcher passes this process's status on.
extern "C" fn leave() {
    if size() > 0 {
        let (own, failure) = (own_failure(), earliest_failure());
        let status = report(failure, &[], 0);
        if failure != own && status != 0 {
            exit(status);
        }
    }
}

/// Processes that may run on the same cores have the same first one.
fn first_core() -> i32 {
    // SAFETY: the set holds only integers, and the pointer is to a local.
    unsafe {
        let mut cores: libc::cpu_set_t = mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&cores), &mut cores);
        (0..libc::CPU_SETSIZE)
            .find(|&core| libc::CPU_ISSET(core as usize, &cores))
            .unwrap_or(0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_start() {
    let (mut rank, mut size, mut neighbours) = (0, 0, 0);
    sac_link_start(first_core(), &mut rank, &mut size, &mut neighbours);
    RANK.set(rank as usize);
    SIZE.set(size as usize);
    sac_join_cluster(Cluster {
        neighbours: neighbours as usize,
        fail,
        bytes_sent,
    });
    // SAFETY: `leave` may run at any exit.
    unsafe { libc::atexit(leave) };
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_finish() {
    agree();
    finish();
}
