//! A heap of small blocks in size classes, used by one thread at a time.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::{ALIGNMENT, Buffer, LargeBlocks, large};

pub const MAX_BYTES: usize = 256 << 10;
const CLASSES: usize = class_of(MAX_BYTES) + 1;
const SEGMENT_BYTES: usize = 2 << 20;
/// Blocks are cut from a segment about a page at a time.
const RUN_BYTES: usize = 4096;

static SEGMENTS: AtomicUsize = AtomicUsize::new(0);

/// The memory of all heaps, used or not.
pub fn segment_bytes() -> usize {
    SEGMENTS.load(Relaxed) * SEGMENT_BYTES
}

/// Classes are one cache line apart up to eight lines, and then four to each doubling.
const fn class_of(bytes: usize) -> usize {
    let lines = bytes.div_ceil(ALIGNMENT);
    if lines <= 8 {
        return lines;
    }
    let shift = (lines - 1).ilog2() as usize - 2;
    4 * shift + ((lines - 1) >> shift) + 1
}

pub const fn capacity_of(class: usize) -> usize {
    let lines = if class <= 8 {
        class
    } else {
        ((class - 1) % 4 + 5) << ((class - 1) / 4 - 1)
    };
    lines * ALIGNMENT
}

/// The distance between blocks. The larger ones are padded so that neighbours do not alias in the caches.
const fn stride_of(class: usize) -> usize {
    let capacity = capacity_of(class);
    capacity
        + if capacity >= 8192 {
            large::STAGGER_IN_PAGE
        } else {
            size_of::<Buffer>()
        }
}

/// Consecutive blocks of one class.
#[derive(Clone, Copy)]
struct Run {
    first: *mut Buffer,
    stride: usize,
    segment: *mut u8,
}

impl Run {
    fn length(stride: usize) -> usize {
        (RUN_BYTES / stride).max(1)
    }

    fn blocks(self) -> impl DoubleEndedIterator<Item = *mut Buffer> {
        (0..Run::length(self.stride))
            .map(move |index| self.first.wrapping_byte_add(index * self.stride))
    }
}

/// Aligned so that two threads' heaps share no cache line.
#[repr(align(128))]
pub struct Heap {
    free: [Cell<*mut Buffer>; CLASSES],
    /// Blocks of any class that other threads have freed.
    sent_back: AtomicPtr<Buffer>,
    /// The newest segment, and how many bytes at its end are in no run yet.
    uncut: Cell<(*mut u8, usize)>,
    /// Those of one segment follow each other.
    runs: RefCell<Vec<Run>>,
}

// SAFETY: only `sent_back` is used by threads other than the one that the heap's call has lent it to.
unsafe impl Sync for Heap {}

impl PartialEq for Heap {
    fn eq(&self, other: &Heap) -> bool {
        ptr::eq(self, other)
    }
}

impl Heap {
    /// Heaps last for ever, since a call's results outlive it.
    pub fn create() -> &'static Heap {
        Box::leak(Box::new(Heap {
            free: [const { Cell::new(ptr::null_mut()) }; CLASSES],
            sent_back: AtomicPtr::default(),
            uncut: Cell::new((ptr::null_mut(), 0)),
            runs: RefCell::default(),
        }))
    }

    /// A block with room for `bytes` after its header, if one is on the free list.
    #[inline]
    pub(super) fn take_ready(&self, bytes: usize) -> Option<*mut Buffer> {
        let list = self.free.get(class_of(bytes))?;
        let block = list.get();
        if block.is_null() {
            return None;
        }
        // SAFETY: the list holds this heap's free blocks.
        list.set(unsafe { (*block).next_free });
        Some(block)
    }

    pub(super) fn take(&'static self, bytes: usize) -> Option<*mut Buffer> {
        self.take_ready(bytes).or_else(|| {
            self.collect_sent_back();
            self.take_ready(bytes).or_else(|| {
                self.cut_run(class_of(bytes))
                    .and_then(|()| self.take_ready(bytes))
            })
        })
    }

    /// # Safety
    /// The block must be this heap's and unused, and the heap this thread's.
    #[inline]
    pub(super) unsafe fn put_back(&self, block: *mut Buffer) {
        // SAFETY: the block is ours, so its class is one of ours.
        unsafe {
            (*block).next_free = self
                .free
                .get_unchecked((*block).class as usize)
                .replace(block)
        };
    }

    /// # Safety
    /// The block must be this heap's and unused.
    pub(super) unsafe fn send_back(&self, block: *mut Buffer) {
        let _ = self.sent_back.fetch_update(Release, Relaxed, |head| {
            // SAFETY: the block is the caller's until the update succeeds.
            unsafe { (*block).next_free = head };
            Some(block)
        });
    }

    /// Every block, live or free.
    pub(super) fn blocks(&self) -> impl Iterator<Item = *mut Buffer> {
        self.runs.borrow().clone().into_iter().flat_map(Run::blocks)
    }

    /// Unmaps the segments whose blocks are all free. No call may have this heap meanwhile.
    pub fn shrink(&self, large: &mut LargeBlocks) {
        self.collect_sent_back();
        let mut free = Vec::new();
        for class in 0..CLASSES {
            free.extend(std::iter::from_fn(|| self.take_ready(capacity_of(class))));
        }
        free.sort_unstable();
        for runs in self
            .runs
            .take()
            .chunk_by(|first, second| first.segment == second.segment)
        {
            let segment = runs[0].segment;
            let below = |address: *mut u8| free.partition_point(|block| block.cast() < address);
            let own = &free[below(segment)..below(segment.wrapping_add(SEGMENT_BYTES))];
            if own.len() < runs.iter().map(|run| Run::length(run.stride)).sum() {
                self.runs.borrow_mut().extend(runs);
                // SAFETY: they were on this heap's lists just now.
                own.iter()
                    .for_each(|&block| unsafe { self.put_back(block) });
                continue;
            }
            if self.uncut.get().0 == segment {
                self.uncut.set((ptr::null_mut(), 0));
            }
            SEGMENTS.fetch_sub(1, Relaxed);
            // SAFETY: none of its blocks is live, or on a list.
            unsafe { large.unmap_segment(segment, SEGMENT_BYTES) };
        }
    }

    fn collect_sent_back(&self) {
        let mut block = self.sent_back.swap(ptr::null_mut(), Acquire);
        while !block.is_null() {
            // SAFETY: the list holds this heap's free blocks, and the swap made them ours.
            unsafe {
                let next = (*block).next_free;
                self.put_back(block);
                block = next;
            }
        }
    }

    fn cut_run(&'static self, class: usize) -> Option<()> {
        let stride = stride_of(class);
        let bytes = Run::length(stride) * stride;
        self.runs.borrow_mut().try_reserve(1).ok()?;
        let (mut segment, mut left) = self.uncut.get();
        if left < bytes {
            (segment, left) = (large::map_segment(SEGMENT_BYTES)?, SEGMENT_BYTES);
            SEGMENTS.fetch_add(1, Relaxed);
        }
        self.uncut.set((segment, left - bytes));
        let run = Run {
            first: segment.wrapping_add(SEGMENT_BYTES - left).cast(),
            stride,
            segment,
        };
        for block in run.blocks().rev() {
            // SAFETY: the run lies in a part of the segment that was never used.
            unsafe {
                block.write(Buffer::unused(Some(self), class as u8));
                self.put_back(block);
            }
        }
        self.runs.borrow_mut().push(run);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        for bytes in 1..=MAX_BYTES {
            let class = class_of(bytes);
            assert!(
                capacity_of(class - 1) < bytes && bytes <= capacity_of(class),
                "{bytes} bytes"
            );
            assert_eq!(stride_of(class) % ALIGNMENT, 0);
        }
    }
}
