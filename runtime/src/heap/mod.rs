//! Array buffers. Each has a 64-byte header in a per-thread `Heap`. Small arrays follow their header;
//! large ones have a mapping of their own. Under AddressSanitizer, and outside any call, both come from malloc.

mod large;
mod small;

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use large::{HUGE_PAGE, LargeBlocks};
pub use small::{Heap, segment_bytes};

use crate::error::{self, Site};
use crate::statistics::Tally;
use crate::{idle, machine, profile, settings, shared};

const ALIGNMENT: usize = 64;

type Destroy = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    safe fn sac_has_address_sanitizer() -> bool;
}

/// The header's `sac_buffer`.
#[repr(C, align(64))]
struct Buffer {
    count: i64,
    /// The number of the call that made it; 0 once it is free. Atomic, as a failed call reads it in every
    /// buffer of its heaps while the host may be freeing the results of earlier calls.
    call: AtomicU64,
    /// None if the header is from malloc.
    heap: Option<&'static Heap>,
    next_free: *mut Buffer,
    contents: Contents,
    bytes: usize,
    class: u8,
    tally: Tally,
    /// Neither counted in the statistics nor with contents elsewhere, so that freeing is a push on a list.
    is_plain: bool,
}

const _: () = assert!(size_of::<Buffer>() == ALIGNMENT);

/// Memory or an object that goes when its buffer does.
#[derive(Clone, Copy)]
struct Contents {
    pointer: *mut c_void,
    destroy: Option<Destroy>,
}

impl Contents {
    const NONE: Contents = Contents {
        pointer: ptr::null_mut(),
        destroy: None,
    };
}

/// What a new buffer holds.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
enum Fill {
    Anything,
    Zeros,
}

/// The header's `sac_array`.
#[repr(C)]
struct Array {
    owner: *mut Buffer,
    data: *mut c_void,
}

/// Where a thread's buffers come from, and for which call.
#[derive(Clone, Copy, PartialEq)]
pub struct Allocator {
    heap: Option<&'static Heap>,
    call: u64,
    /// Arrays of fewer bytes than this need nothing but a block from the heap.
    plain_below: u64,
}

thread_local! {
    static ALLOCATOR: Cell<Allocator> = const { Cell::new(Allocator::OUTSIDE_CALLS) };
}

impl Allocator {
    pub const OUTSIDE_CALLS: Allocator = Allocator {
        heap: None,
        call: 0,
        plain_below: 0,
    };

    pub fn new(heap: &'static Heap, call: u64) -> Allocator {
        let heap = (!sac_has_address_sanitizer()).then_some(heap);
        let is_counted = settings::statistics() || profile::is_on();
        let plain_below = if heap.is_none() || is_counted {
            0
        } else {
            small::MAX_BYTES as u64 + 1
        };
        Allocator {
            heap,
            call,
            plain_below,
        }
    }

    /// Makes this the thread's allocator and returns the one before. No other thread may have the same heap installed.
    pub fn install(self) -> Allocator {
        ALLOCATOR.replace(self)
    }

    fn allocate(self, bytes: usize, tally: Tally, fill: Fill) -> Option<Array> {
        let is_large = self.heap.is_some() && bytes > small::MAX_BYTES;
        let (owner, contents) = match self.heap {
            Some(_) if is_large => self.header_for(large::allocate(bytes, fill)?)?,
            Some(heap) => (heap.take(bytes)?, Contents::NONE),
            None => self.header_for(allocate_exactly(bytes)?)?,
        };
        let tally = if settings::statistics() {
            tally
        } else {
            Tally::Uncounted
        };
        // SAFETY: the header is fresh, and a block from the heap has room for `bytes` after it.
        unsafe {
            self.fill_header(owner, contents, bytes, tally);
            let data = if contents.pointer.is_null() {
                owner.add(1).cast()
            } else {
                contents.pointer
            };
            if fill == Fill::Zeros && !is_large {
                data.write_bytes(0, bytes);
            }
            Some(Array { owner, data })
        }
    }

    /// Destroys the contents if there is no memory for a header.
    fn header_for(self, contents: Contents) -> Option<(*mut Buffer, Contents)> {
        let Some(heap) = self.heap else {
            let header = Box::into_raw(Box::new(Buffer::unused(None, 0)));
            shared::lock()
                .loose_buffers
                .insert(!header.expose_provenance());
            return Some((header, contents));
        };
        let header = heap.take(0);
        if header.is_none() {
            // SAFETY: nothing else refers to the contents yet.
            unsafe { contents.destroy() };
        }
        Some((header?, contents))
    }

    unsafe fn fill_header(
        self,
        buffer: *mut Buffer,
        contents: Contents,
        bytes: usize,
        tally: Tally,
    ) {
        tally.add(bytes);
        // SAFETY: the caller has just taken this header.
        unsafe {
            (*buffer).count = 1;
            (*buffer).call.store(self.call, Relaxed);
            (*buffer).contents = contents;
            (*buffer).bytes = bytes;
            (*buffer).tally = tally;
            (*buffer).is_plain = false;
        }
    }
}

impl Buffer {
    fn unused(heap: Option<&'static Heap>, class: u8) -> Buffer {
        Buffer {
            count: 0,
            call: AtomicU64::new(0),
            heap,
            next_free: ptr::null_mut(),
            contents: Contents::NONE,
            bytes: 0,
            class,
            tally: Tally::Uncounted,
            is_plain: false,
        }
    }
}

impl Contents {
    unsafe fn destroy(self) {
        if let Some(destroy) = self.destroy
            && !self.pointer.is_null()
        {
            // SAFETY: the function came with the pointer, and the caller gives both up.
            unsafe { destroy(self.pointer) }
        }
    }
}

fn allocate_exactly(bytes: usize) -> Option<Contents> {
    let mut pointer = ptr::null_mut();
    // SAFETY: the result goes to a local.
    let granted = bytes <= machine::memory()
        && unsafe { libc::posix_memalign(&mut pointer, ALIGNMENT, bytes) } == 0;
    granted.then_some(Contents {
        pointer,
        destroy: Some(libc::free),
    })
}

#[inline(always)]
fn allocate(count: i64, element_size: i64, site: Site, tally: Tally) -> Array {
    let allocator = ALLOCATOR.get();
    if let Some(bytes) = (count as u64).checked_mul(element_size as u64)
        && bytes < allocator.plain_below
        && let Some(owner) = allocator
            .heap
            .and_then(|heap| heap.take_ready(bytes as usize))
    {
        // SAFETY: the block is fresh, and has room for `bytes` after its header.
        unsafe {
            (*owner).count = 1;
            (*owner).call.store(allocator.call, Relaxed);
            (*owner).is_plain = true;
            return Array {
                owner,
                data: owner.add(1).cast(),
            };
        }
    }
    allocate_slowly(count, element_size, site, tally, Fill::Anything)
}

#[inline(never)]
extern "C" fn allocate_slowly(
    count: i64,
    element_size: i64,
    site: Site,
    tally: Tally,
    fill: Fill,
) -> Array {
    let Some(bytes) = count.checked_mul(element_size).filter(|_| count >= 0) else {
        site.fail(format_args!(
            "cannot allocate an array this large: its size overflows"
        ))
    };
    profile::count_allocation(bytes as usize);
    ALLOCATOR
        .get()
        .allocate(bytes as usize, tally, fill)
        .unwrap_or_else(|| {
            site.fail(format_args!(
                "out of memory: cannot allocate an array of {count} elements ({bytes} bytes)"
            ))
        })
}

#[unsafe(no_mangle)]
extern "C" fn sac_allocate(count: i64, element_size: i64, site: Site) -> Array {
    allocate(count, element_size, site, Tally::Array)
}

#[unsafe(no_mangle)]
extern "C" fn sac_allocate_zeroed(count: i64, element_size: i64, site: Site) -> Array {
    allocate_slowly(count, element_size, site, Tally::Array, Fill::Zeros)
}

#[unsafe(no_mangle)]
extern "C" fn sac_scratch(count: i64, element_size: i64, site: Site) -> Array {
    allocate(count, element_size, site, Tally::Scratch)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_room(Array { owner, data }: Array) -> i64 {
    // SAFETY: the caller holds a reference. Only a buffer that is not plain has its contents and bytes set.
    let (start, bytes) = unsafe {
        let after_header = owner.add(1).addr();
        if (*owner).is_plain {
            (after_header, small::capacity_of((*owner).class.into()))
        } else {
            let contents = (*owner).contents.pointer;
            (
                if contents.is_null() {
                    after_header
                } else {
                    contents.addr()
                },
                (*owner).bytes,
            )
        }
    };
    (start + bytes).saturating_sub(data.addr()) as i64
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_adopt(pointer: *mut c_void, destroy: Option<Destroy>) -> Array {
    let allocator = ALLOCATOR.get();
    let Some((owner, contents)) = allocator.header_for(Contents { pointer, destroy }) else {
        Site::UNKNOWN.fail(format_args!("out of memory"))
    };
    // SAFETY: the header is fresh.
    unsafe { allocator.fill_header(owner, contents, 0, Tally::Uncounted) };
    Array {
        owner,
        data: pointer,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_free(buffer: *mut Buffer) {
    // SAFETY: the caller gives up a live buffer.
    unsafe {
        (*buffer).call.store(0, Relaxed);
        match (*buffer).heap {
            Some(heap) if (*buffer).is_plain && is_installed(heap) => heap.put_back(buffer),
            _ => free_slowly(buffer),
        }
    }
}

fn is_installed(heap: &Heap) -> bool {
    ALLOCATOR.get().heap == Some(heap)
}

#[inline(never)]
unsafe extern "C" fn free_slowly(buffer: *mut Buffer) {
    // SAFETY: the caller gives up a live buffer, and one without a heap came from a `Box`.
    unsafe {
        let contents = if (*buffer).is_plain {
            Contents::NONE
        } else {
            (*buffer).tally.remove((*buffer).bytes);
            (*buffer).contents
        };
        match (*buffer).heap {
            Some(heap) if is_installed(heap) => heap.put_back(buffer),
            Some(heap) => {
                heap.send_back(buffer);
                idle::watch_small_blocks();
            }
            None => {
                shared::lock().loose_buffers.remove(&!buffer.addr());
                drop(Box::from_raw(buffer));
            }
        }
        // Last, since it may raise an error: closing a file can fail.
        contents.destroy();
    }
}

/// Frees every live buffer that a call made.
///
/// # Safety
/// `heaps` must be the call's, no other thread may have them installed, and the buffers must not be used again.
pub unsafe fn free_all_of(call: u64, heaps: &[&'static Heap]) {
    // SAFETY: headers in a heap last while its call does, and loose ones while they are in the locked set.
    let is_ours = |buffer: &*mut Buffer| unsafe { (**buffer).call.load(Relaxed) == call };
    let loose = |inverted: &usize| ptr::with_exposed_provenance_mut(!inverted);
    let mut buffers: Vec<_> = shared::lock()
        .loose_buffers
        .iter()
        .map(loose)
        .filter(is_ours)
        .collect();
    for heap in heaps {
        buffers.extend(heap.blocks().filter(is_ours));
    }
    for buffer in buffers {
        // The call has failed already, and its first error is the one to report.
        // SAFETY: the caller gives these up.
        let _ = error::catch(|| unsafe { sac_free(buffer) });
    }
}
