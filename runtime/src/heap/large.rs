//! Large blocks, each a mapping of its own. Freed ones are kept for reuse, since faulting in fresh pages
//! costs more than most loops over them.

use std::ffi::c_void;
use std::ptr;

use super::{ALIGNMENT, Contents, Fill};
use crate::{copy, idle, machine, shared};

pub const HUGE_PAGE: usize = 2 << 20;
/// A multiple of every supported page size.
const GRANULE: usize = 64 << 10;
/// Near 4096 divided by the golden ratio squared, so that its multiples spread evenly over a page.
pub const STAGGER_IN_PAGE: usize = 25 * ALIGNMENT;
const STAGGERED_STARTS: usize = 16;
const MAX_KEPT_BLOCKS: usize = 256;
/// However little is live, this much may stay mapped.
const ALWAYS_ALLOWED: usize = 64 << 20;
/// A used block of fewer bytes is likely to be in a cache, where we clear it faster than the kernel makes new pages.
const CLEARED_BY_KERNEL_FROM: usize = 16 << 20;

/// A copy of this lies just before the block's data.
#[derive(Clone, Copy)]
struct Block {
    base: *mut u8,
    length: usize,
    /// Where the data start. It varies, so that equal indices of two arrays fall in different cache sets.
    offset: usize,
    /// What the latest user asked for.
    bytes: usize,
    /// The most that any user has asked for. The rest of the mapping takes no memory.
    touched: usize,
    /// It has had no user before, so it holds zeros.
    is_fresh: bool,
    /// It was kept already at the last `release_stale`.
    is_stale: bool,
}

// SAFETY: a block is plain memory, which no thread owns.
unsafe impl Send for Block {}

pub struct LargeBlocks {
    /// Oldest first.
    kept: Vec<Block>,
    kept_bytes: usize,
    live_bytes: usize,
    peak_live_bytes: usize,
    mappings_made: usize,
}

impl LargeBlocks {
    pub const fn new() -> Self {
        LargeBlocks {
            kept: Vec::new(),
            kept_bytes: 0,
            live_bytes: 0,
            peak_live_bytes: 0,
            mappings_made: 0,
        }
    }

    fn take(&mut self, bytes: usize) -> Option<Block> {
        let block = self.admit(bytes, |this| {
            this.reuse(bytes).or_else(|| this.map_block(bytes))
        })?;
        Some(Block {
            bytes,
            touched: block.touched.max(bytes),
            ..block
        })
    }

    /// Refuses what the kernel would promise and later kill the process for using.
    fn admit<T>(&mut self, bytes: usize, obtain: impl Fn(&mut Self) -> Option<T>) -> Option<T> {
        let live_bytes = self
            .live_bytes
            .checked_add(bytes)
            .filter(|&total| total <= machine::memory())?;
        let obtained = obtain(self).or_else(|| {
            self.trim_to(0);
            obtain(self)
        })?;
        self.live_bytes = live_bytes;
        self.peak_live_bytes = self.peak_live_bytes.max(live_bytes);
        self.trim_to(self.allowance());
        Some(obtained)
    }

    fn keep(&mut self, block: Block) {
        self.live_bytes -= block.bytes;
        self.kept_bytes += block.touched;
        self.kept.push(Block {
            is_fresh: false,
            is_stale: false,
            ..block
        });
        self.trim_to(self.allowance());
    }

    /// Live and kept blocks together stay within twice the program's own peak, and half the machine.
    fn allowance(&self) -> usize {
        (2 * self.peak_live_bytes + ALWAYS_ALLOWED)
            .min(machine::memory() / 2)
            .saturating_sub(self.live_bytes)
    }

    /// The tightest fit and, of those, the latest freed, which may still be in the cache.
    fn reuse(&mut self, bytes: usize) -> Option<Block> {
        let fits = |block: &Block| {
            bytes <= block.length - block.offset && block.touched <= bytes + bytes / 2
        };
        let candidates = self
            .kept
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, block)| fits(block));
        let (index, _) = candidates.min_by_key(|(_, block)| block.touched.abs_diff(bytes))?;
        self.kept_bytes -= self.kept[index].touched;
        Some(self.kept.remove(index))
    }

    fn map_block(&mut self, bytes: usize) -> Option<Block> {
        self.mappings_made += 1;
        let offset = ALIGNMENT + self.mappings_made % STAGGERED_STARTS * (4096 + STAGGER_IN_PAGE);
        // The spare eighth lets an array that grows step by step find its old blocks again.
        let wanted = offset + bytes + bytes / 8;
        let length = wanted.next_multiple_of(if bytes >= HUGE_PAGE {
            HUGE_PAGE
        } else {
            GRANULE
        });
        let base = if bytes >= HUGE_PAGE {
            map_huge(length)
        } else {
            map(length)
        }?;
        Some(Block {
            base,
            length,
            offset,
            bytes,
            touched: bytes,
            is_fresh: true,
            is_stale: false,
        })
    }

    fn trim_to(&mut self, allowance: usize) {
        while self.kept_bytes > allowance || self.kept.len() > MAX_KEPT_BLOCKS {
            self.release_oldest();
        }
    }

    fn release_oldest(&mut self) {
        let block = self.kept.remove(0);
        self.kept_bytes -= block.touched;
        // SAFETY: a kept block has no user.
        unsafe { libc::munmap(block.base.cast(), block.length) };
    }

    pub fn release_all(&mut self) {
        self.trim_to(0);
        self.peak_live_bytes = self.live_bytes;
    }

    /// Releases the blocks that nothing has used since this was last called.
    pub fn release_stale(&mut self) {
        while self.kept.first().is_some_and(|block| block.is_stale) {
            self.release_oldest();
        }
        self.kept.iter_mut().for_each(|block| block.is_stale = true);
    }

    /// # Safety
    /// The memory must come from `map_segment`, and be in use no more.
    pub(super) unsafe fn unmap_segment(&mut self, base: *mut u8, length: usize) {
        self.live_bytes -= length;
        // SAFETY: the caller gives it up.
        unsafe { libc::munmap(base.cast(), length) };
    }
}

impl Block {
    /// Pages that the kernel takes back read as zeros, and cost neither time nor memory until they are written.
    fn clear(self) {
        // SAFETY: the block is the caller's.
        unsafe {
            if self.bytes < CLEARED_BY_KERNEL_FROM
                || libc::madvise(self.base.cast(), self.length, libc::MADV_DONTNEED) != 0
            {
                copy::clear(self.base.add(self.offset), self.bytes);
            }
        }
    }
}

pub(super) fn allocate(bytes: usize, fill: Fill) -> Option<Contents> {
    let block = shared::lock().large.take(bytes)?;
    if fill == Fill::Zeros && !block.is_fresh {
        block.clear();
    }
    let data = block.base.wrapping_add(block.offset).cast::<Block>();
    // SAFETY: the offset is at least a cache line, which holds a `Block`.
    unsafe { data.sub(1).write(block) };
    Some(Contents {
        pointer: data.cast(),
        destroy: Some(free),
    })
}

unsafe extern "C" fn free(data: *mut c_void) {
    // SAFETY: `allocate` put the record there.
    let block = unsafe { data.cast::<Block>().sub(1).read() };
    shared::lock().large.keep(block);
    idle::watch();
}

/// Memory for small blocks.
pub(super) fn map_segment(length: usize) -> Option<*mut u8> {
    shared::lock().large.admit(length, |_| map(length))
}

fn map(length: usize) -> Option<*mut u8> {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new anonymous mapping disturbs nothing.
    let base = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, -1, 0) };
    (base != libc::MAP_FAILED).then_some(base.cast())
}

fn map_huge(length: usize) -> Option<*mut u8> {
    let unaligned = map(length + HUGE_PAGE)?;
    let before = unaligned.addr().next_multiple_of(HUGE_PAGE) - unaligned.addr();
    // SAFETY: all three ranges lie in the new mapping. Unmapping no bytes, or advice that is refused, does no harm.
    unsafe {
        let base = unaligned.add(before);
        libc::munmap(unaligned.cast(), before);
        libc::munmap(base.add(length).cast(), HUGE_PAGE - before);
        libc::madvise(base.cast(), length, libc::MADV_HUGEPAGE);
        Some(base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_pattern_of_sizes_maps_nothing_new() {
        let mut blocks = LargeBlocks::new();
        for _ in 0..3 {
            for phase in [[30, 30, 100], [40, 8, 30]] {
                let taken = phase.map(|megabytes| blocks.take(megabytes << 20).unwrap());
                taken.into_iter().for_each(|block| blocks.keep(block));
            }
        }
        assert_eq!(blocks.mappings_made, 5);
    }

    #[test]
    fn a_growing_array_does_not_fill_the_machine_with_kept_blocks() {
        let mut blocks = LargeBlocks::new();
        for megabytes in 1..=200 {
            let block = blocks.take(megabytes << 20).unwrap();
            blocks.keep(block);
        }
        assert!(blocks.kept_bytes <= (400 << 20) + ALWAYS_ALLOWED);
        assert!(blocks.mappings_made < 50);
    }
}
