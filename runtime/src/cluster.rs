//! What `runtime/cluster` tells the runtime, in a program that runs as several processes.

use std::sync::OnceLock;

/// The runtime's view of the other processes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Cluster {
    /// How many processes run on the cores of this one.
    pub neighbours: usize,
    /// Ends all processes, with this text and status unless an earlier error is found. Returns if MPI has ended.
    pub fail: unsafe extern "C" fn(text: *const u8, length: usize, status: i32),
    pub bytes_sent: extern "C" fn() -> u64,
}

static CLUSTER: OnceLock<Cluster> = OnceLock::new();

pub fn joined() -> Option<&'static Cluster> {
    CLUSTER.get()
}

#[unsafe(no_mangle)]
extern "C" fn sac_join_cluster(cluster: Cluster) {
    CLUSTER.get_or_init(|| cluster);
}
