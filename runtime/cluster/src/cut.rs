//! An array that may be cut. Compiled code holds it as a handle, and knows its shape; here it is only bytes.
//!
//! Its elements never change, but the way in which they are stored may: an array that is gathered stays whole.

use std::rc::Rc;

use crate::Out;
use crate::area::{Area, Planes, Span, Store};
use crate::buffer::{Array, Buffer};
use crate::exchange::Exchange;
use crate::link;

/// A smaller sub-array is replicated.
const LEAST_CUT_BYTES: i64 = 512 << 10;
/// Fetching an element takes about as long as gathering this many bytes.
const BYTES_PER_FETCH: i64 = 4096;
/// A larger array is not gathered only to save messages.
pub const MOST_CACHED_BYTES: i64 = 64 << 20;

unsafe extern "C" {
    safe static sac_is_eager: bool;
}

pub fn is_eager() -> bool {
    sac_is_eager
}

/// Copies of the neighbours' bytes, which a store has room for on each side of its own.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Margin {
    pub bytes: i64,
    pub is_periodic: bool,
}

#[derive(Clone)]
pub struct Cut {
    pub store: Store,
    /// Where each process's part of a plane starts, and where the last ends. Without them each has the whole.
    pub bounds: Option<Rc<[i64]>>,
    pub margin: Margin,
    /// Whether the margins hold their bytes.
    pub has_halos: bool,
    /// No element has been written, so its first job may lay it out afresh.
    pub is_unset: bool,
    /// How often a small part was fetched.
    fetches: i64,
}

/// Shares `length` units among the processes in whole `grain`s. Gives their bounds.
pub fn even_bounds(length: i64, grain: i64) -> impl Iterator<Item = i64> {
    let (grains, size) = ((length as u64).div_ceil(grain as u64), link::size() as u64);
    (0..=size).map(move |rank| ((grains * rank).div_ceil(size) as i64 * grain).min(length))
}

impl Cut {
    pub fn new(store: Store, bounds: Option<Rc<[i64]>>, margin: Margin) -> Self {
        Self {
            store,
            bounds,
            margin,
            has_halos: false,
            is_unset: false,
            fetches: 0,
        }
    }

    pub fn replicated(buffer: Buffer, bytes: i64) -> Self {
        let planes = Planes::flat(bytes);
        Self::new(
            Store::dense(
                Area {
                    planes,
                    span: planes.all(),
                },
                buffer,
            ),
            None,
            Margin::default(),
        )
    }

    pub fn planes(&self) -> Planes {
        self.store.area.planes
    }

    pub fn owned(&self, rank: usize) -> Area {
        let planes = self.planes();
        let span = self.bounds.as_ref().map_or(planes.all(), |bounds| {
            Span::new(bounds[rank], bounds[rank + 1])
        });
        Area { planes, span }
    }

    pub fn own_part(&self) -> Store {
        self.store.view(self.owned(link::rank()).span)
    }

    /// All the elements, on every process.
    pub fn gather(&mut self) -> Buffer {
        let planes = Planes::flat(self.planes().total());
        let buffer = if self.bounds.is_none() && self.own_part().is_dense() {
            self.own_part().buffer
        } else {
            Exchange::fetch_for_all(
                self,
                Area {
                    planes,
                    span: planes.all(),
                },
                true,
            )
            .buffer
        };
        *self = Self::replicated(buffer.clone(), planes.bytes);
        buffer
    }

    /// The same array. If it is replicated, it is seen as these planes.
    pub fn seen_as(&mut self, planes: Planes) -> Self {
        if self.bounds.is_some() || self.planes() == planes {
            return self.clone();
        }
        Self::new(
            Store::dense(
                Area {
                    planes,
                    span: planes.all(),
                },
                self.gather(),
            ),
            None,
            Margin::default(),
        )
    }

    /// All the elements on the root, and none elsewhere.
    pub fn gather_on_root(&mut self) -> Buffer {
        if self.bounds.is_none() {
            return self.gather();
        }
        let planes = Planes::flat(self.planes().total());
        let wanted = |rank| {
            if rank == link::ROOT {
                planes.all()
            } else {
                Span::default()
            }
        };
        Exchange::fetch(self, planes, wanted).buffer
    }

    fn slice(&mut self, span: Span, element_bytes: i64) -> Self {
        let (planes, bytes) = (self.planes(), span.length());
        let flat = Planes::flat(planes.total());
        self.fetches += 1;
        let has_paid =
            flat.bytes <= MOST_CACHED_BYTES.min(self.fetches * BYTES_PER_FETCH) && !is_eager();
        if self.bounds.is_none() || has_paid {
            return Self::replicated(self.gather().from(span.start), bytes);
        }
        let part = Planes::flat(bytes);
        let as_part = |buffer, span, bounds| {
            Self::new(
                Store::dense(Area { planes: part, span }, buffer),
                bounds,
                Margin::default(),
            )
        };
        if bytes == planes.bytes && bytes > 0 && span.start % bytes == 0 {
            let own = self.own_part();
            return as_part(
                own.buffer.from(span.start / bytes * own.stride),
                own.area.span,
                self.bounds.clone(),
            );
        }
        if bytes < LEAST_CUT_BYTES {
            return Self::replicated(
                Exchange::fetch_for_all(self, Area { planes: flat, span }, true).buffer,
                bytes,
            );
        }
        let bounds: Rc<[i64]> = even_bounds(bytes, element_bytes).collect();
        let owned = |rank: usize| Span::new(bounds[rank], bounds[rank + 1]);
        let store = Exchange::fetch(self, flat, |rank| owned(rank).plus(span.start));
        as_part(store.buffer, owned(link::rank()), Some(bounds.clone()))
    }

    fn overwrite(&mut self, offset: i64, new: &Self) {
        let (planes, part) = (self.planes(), Planes::flat(new.planes().total()));
        if part.bytes == 0 {
            return;
        }
        if !self.store.buffer.is_unique() {
            self.store = self.store.copied();
        }
        (self.has_halos, self.is_unset) = (false, false);
        let mut exchange = Exchange::default();
        for plane in offset / planes.bytes..=(offset + part.bytes - 1) / planes.bytes {
            // In the bytes of the new part.
            let shift = plane * planes.bytes - offset;
            let area = Area {
                planes: part,
                span: self.store.area.span.plus(shift),
            };
            let to = Store::dense(area, self.store.buffer.from(plane * self.store.stride));
            exchange.start(
                new,
                |rank| self.owned(rank).span.plus(shift).within(part.all()),
                &to,
            );
        }
        exchange.complete();
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_free(_: Box<Cut>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_replicated(array: Array, bytes: i64, cut: Out<Box<Cut>>) {
    let bytes = if array.is_undefined() { 0 } else { bytes };
    // SAFETY: compiled code passes a live array with its size.
    cut.write(Box::new(Cut::replicated(
        unsafe { Buffer::keep(array, bytes) },
        bytes,
    )));
}

/// An array whose elements will all be written, by rows of this size.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_unset(count: i64, rows: i64, row_bytes: i64, cut: Out<Box<Cut>>) {
    let planes = Planes {
        count,
        bytes: rows * row_bytes,
    };
    let is_cut = link::size() > 1 && (planes.total() >= LEAST_CUT_BYTES || is_eager());
    let bounds: Option<Rc<[i64]>> =
        is_cut.then(|| even_bounds(rows, 1).map(|row| row * row_bytes).collect());
    let span = bounds.as_ref().map_or(planes.all(), |bounds| {
        Span::new(bounds[link::rank()], bounds[link::rank() + 1])
    });
    let blank = Cut::new(Store::new(Area { planes, span }), bounds, Margin::default());
    cut.write(Box::new(Cut {
        is_unset: true,
        ..blank
    }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_gather(cut: &mut Cut, array: Out<Buffer>) {
    array.write(cut.gather());
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_gather_on_root(cut: &mut Cut, array: Out<Buffer>) {
    array.write(cut.gather_on_root());
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_slice(
    cut: &mut Cut,
    offset: i64,
    bytes: i64,
    element_bytes: i64,
    part: Out<Box<Cut>>,
) {
    part.write(Box::new(
        cut.slice(Span::new(offset, offset + bytes), element_bytes),
    ));
}

/// Another handle of the same elements. If the first is then released, they can be overwritten in place.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_alias(cut: &Cut, alias: Out<Box<Cut>>) {
    alias.write(Box::new(cut.clone()));
}

/// Only for a new alias.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_overwrite(cut: &mut Cut, offset: i64, new: &Cut) {
    cut.overwrite(offset, new);
}
