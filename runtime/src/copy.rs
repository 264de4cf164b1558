//! Copies of whole arrays, on all threads: plain ones, and those that bring a host's array into our layout.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{array, ptr, slice};

use crate::pool;

const BLOCK_BYTES: usize = 32 << 10;
const BYTES_PER_CYCLE: usize = 8;
/// Of a tile that is transposed, in elements.
const TILE_HEIGHT: usize = 64;
const TILE_ELEMENTS: usize = 8192;
/// So many columns are read side by side, which fills a cache line of doubles in each row.
const STRIP: usize = 8;

/// Calls `body` with the offset and length of each block.
fn for_each_stretch(bytes: usize, body: impl Fn(usize, usize) + Sync) {
    let run = |first: usize, last: usize| {
        body(
            first * BLOCK_BYTES,
            bytes.min(last * BLOCK_BYTES) - first * BLOCK_BYTES,
        )
    };
    pool::for_each_range(bytes.div_ceil(BLOCK_BYTES), bytes / BYTES_PER_CYCLE, &run);
}

/// A pointer for the threads of a region, which write different bytes.
#[derive(Clone, Copy)]
struct Memory(*mut u8);

// SAFETY: see above.
unsafe impl Sync for Memory {}

impl Memory {
    fn at(self, offset: isize) -> *mut u8 {
        self.0.wrapping_offset(offset)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_copy_array(to: *mut u8, from: *mut u8, bytes: usize) {
    if (1..=BLOCK_BYTES).contains(&bytes) {
        // SAFETY: as below.
        return unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
    }
    let (to, from) = (Memory(to), Memory(from));
    // SAFETY: the caller passes two arrays of this size that do not overlap.
    for_each_stretch(bytes, |at, length| unsafe {
        ptr::copy_nonoverlapping(from.at(at as isize), to.at(at as isize), length)
    });
}

/// # Safety
/// The bytes must be the caller's to write.
pub unsafe fn clear(data: *mut u8, bytes: usize) {
    let data = Memory(data);
    // SAFETY: the stretches lie within those bytes.
    for_each_stretch(bytes, |at, length| unsafe {
        data.at(at as isize).write_bytes(0, length)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_are_booleans(data: *mut u8, count: usize) -> bool {
    let (data, are_booleans) = (Memory(data), AtomicBool::new(true));
    for_each_stretch(count, |at, length| {
        // SAFETY: the caller passes `count` bytes.
        let bytes = unsafe { slice::from_raw_parts(data.at(at as isize), length) };
        if bytes.iter().fold(0, |bits, byte| bits | byte) > 1 {
            are_booleans.store(false, Relaxed);
        }
    });
    are_booleans.into_inner()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_make_booleans(data: *mut u8, count: usize) {
    let data = Memory(data);
    for_each_stretch(count, |at, length| {
        // SAFETY: the caller passes `count` bytes of its own.
        for byte in unsafe { slice::from_raw_parts_mut(data.at(at as isize), length) } {
            *byte = u8::from(*byte != 0);
        }
    });
}

/// Its strides are in bytes.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    from: isize,
    to: isize,
}

impl Axis {
    const SINGLE: Axis = Axis {
        extent: 1,
        from: 0,
        to: 0,
    };
}

/// A copy from any strides to a dense array.
struct Gather {
    to: Memory,
    from: Memory,
    outer: Vec<Axis>,
    /// The axis along which the source is densest, if that is not `columns`.
    rows: Axis,
    /// The last axis.
    columns: Axis,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_gather(
    to: *mut u8,
    from: *mut u8,
    rank: usize,
    shape: *const usize,
    strides: *const isize,
    mut size: usize,
) {
    let mut axes: Vec<Axis> = Vec::new();
    let mut dense = size;
    for axis in (0..rank).rev() {
        // SAFETY: the caller passes an extent and a stride for each axis.
        let (extent, stride) = unsafe { (*shape.add(axis), *strides.add(axis)) };
        match axes.last_mut() {
            _ if extent == 0 => return,
            _ if extent == 1 => {}
            // The two halves of a complex number move as one.
            None if stride == size as isize && matches!(size * extent, 2 | 4 | 8 | 16) => {
                size *= extent
            }
            Some(inner) if stride == inner.from * inner.extent as isize => inner.extent *= extent,
            _ => axes.push(Axis {
                extent,
                from: stride,
                to: dense as isize,
            }),
        }
        dense *= extent;
    }
    let columns = if axes.is_empty() {
        Axis::SINGLE
    } else {
        axes.remove(0)
    };
    let densest = (0..axes.len()).min_by_key(|&axis| axes[axis].from.unsigned_abs());
    let rows = densest.map_or(Axis::SINGLE, |axis| axes.remove(axis));
    let gather = Gather {
        to: Memory(to),
        from: Memory(from),
        outer: axes,
        rows,
        columns,
    };
    // SAFETY: the caller passes a source with these strides, and room for its elements.
    unsafe {
        match size {
            1 => gather.run::<1>(),
            2 => gather.run::<2>(),
            4 => gather.run::<4>(),
            8 => gather.run::<8>(),
            16 => gather.run::<16>(),
            _ => unreachable!("no element has {size} bytes"),
        }
    }
}

impl Gather {
    unsafe fn run<const SIZE: usize>(&self) {
        let Gather { rows, columns, .. } = *self;
        let is_transposed =
            rows.extent > 1 && rows.from.unsigned_abs() < columns.from.unsigned_abs();
        let height = if is_transposed { TILE_HEIGHT } else { 1 }
            .max(TILE_ELEMENTS / columns.extent)
            .min(rows.extent);
        let width = (TILE_ELEMENTS / height).next_multiple_of(STRIP);
        let (down, across) = (rows.extent.div_ceil(height), columns.extent.div_ceil(width));
        let planes: usize = self.outer.iter().map(|axis| axis.extent).product();
        pool::for_each_block(
            planes * down * across,
            2 * planes * rows.extent * columns.extent,
            &|tile| {
                let (top, left) = (tile / across % down * height, tile % across * width);
                let mut from = top as isize * rows.from + left as isize * columns.from;
                let mut to = top as isize * rows.to + left as isize * columns.to;
                let mut plane = tile / across / down;
                for axis in &self.outer {
                    from += (plane % axis.extent) as isize * axis.from;
                    to += (plane % axis.extent) as isize * axis.to;
                    plane /= axis.extent;
                }
                let (height, width) = (
                    height.min(rows.extent - top),
                    width.min(columns.extent - left),
                );
                let tile = Tile {
                    to: Memory(self.to.at(to)),
                    from: Memory(self.from.at(from)),
                    rows: Axis {
                        extent: height,
                        ..rows
                    },
                    columns: Axis {
                        extent: width,
                        ..columns
                    },
                };
                // SAFETY: the tile lies in both arrays.
                unsafe { tile.copy::<SIZE>(is_transposed) };
            },
        );
    }
}

/// Passed by value, so that the stores cannot alias its fields and they stay in registers.
#[derive(Clone, Copy)]
struct Tile {
    to: Memory,
    from: Memory,
    rows: Axis,
    columns: Axis,
}

impl Tile {
    unsafe fn copy<const SIZE: usize>(self, is_transposed: bool) {
        let Tile { rows, columns, .. } = self;
        let source = |row: usize, column: usize| {
            let offset = row as isize * rows.from + column as isize * columns.from;
            // SAFETY: the element is in the tile.
            unsafe { self.from.at(offset).cast::<[u8; SIZE]>().read() }
        };
        let target = |row: usize, column: usize| {
            self.to
                .at(row as isize * rows.to + (column * SIZE) as isize)
        };
        let in_strips = if is_transposed {
            columns.extent - columns.extent % STRIP
        } else {
            0
        };
        for first in (0..in_strips).step_by(STRIP) {
            for row in 0..rows.extent {
                let strip: [_; STRIP] = array::from_fn(|column| source(row, first + column));
                // SAFETY: the strip is in the tile.
                unsafe {
                    target(row, first)
                        .cast::<[[u8; SIZE]; STRIP]>()
                        .write(strip)
                };
            }
        }
        for row in 0..rows.extent {
            for column in in_strips..columns.extent {
                // SAFETY: the element is in the tile.
                unsafe {
                    target(row, column)
                        .cast::<[u8; SIZE]>()
                        .write(source(row, column))
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_strides_are_gathered() {
        let mut source: Vec<u32> = (0..200_000).collect();
        let layouts: [(&[usize], &[isize]); 7] = [
            (&[130, 203], &[1, 130]),
            (&[5, 70, 9], &[1, 5, 350]),
            (&[3, 4, 5, 2], &[2, -6, 24, 1]),
            (&[20_000], &[-3]),
            (&[40, 1, 300], &[0, 7, 1]),
            (&[1, 1], &[5, 9]),
            (&[4, 0], &[1, 4]),
        ];
        for (shape, strides) in layouts {
            let mut expected = vec![100_000];
            for (&extent, &stride) in shape.iter().zip(strides) {
                expected = expected
                    .iter()
                    .flat_map(|at| (0..extent as isize).map(move |i| at + i * stride))
                    .collect();
            }
            let mut found = vec![0u32; expected.len()];
            let strides: Vec<isize> = strides.iter().map(|stride| 4 * stride).collect();
            let (to, from) = (
                found.as_mut_ptr().cast(),
                source.as_mut_ptr().wrapping_add(100_000).cast(),
            );
            // SAFETY: each layout stays within the source.
            unsafe { sac_gather(to, from, shape.len(), shape.as_ptr(), strides.as_ptr(), 4) };
            assert!(
                found.iter().map(|&at| at as isize).eq(expected),
                "{shape:?}"
            );
        }
    }
}
