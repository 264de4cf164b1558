//! Parts of an array's bytes.
//!
//! An array that is cut along some axis is a number of *planes*, one for each index of the axes before that. Mostly
//! there is one. A part is the same stretch of each plane.

use crate::buffer::{self, Buffer};

/// The numbers `start..end`: of rows, or of bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Span {
    pub fn new(start: i64, end: i64) -> Self {
        Self {
            start,
            end: end.max(start),
        }
    }

    pub fn length(self) -> i64 {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    /// What lies in `other`. If nothing does, it is the nearer end of that.
    pub fn within(self, other: Self) -> Self {
        let clamp = |at: i64| at.clamp(other.start, other.end);
        Self::new(clamp(self.start), clamp(self.end))
    }

    pub fn contains(self, other: Self) -> bool {
        other.is_empty() || self.start <= other.start && other.end <= self.end
    }

    pub fn plus(self, offset: i64) -> Self {
        Self::new(self.start + offset, self.end + offset)
    }

    pub fn times(self, factor: i64) -> Self {
        Self::new(self.start * factor, self.end * factor)
    }

    /// What lies before `other`, and what lies after it.
    pub fn around(self, other: Self) -> [Self; 2] {
        let middle = other.within(self);
        [
            Self::new(self.start, middle.start),
            Self::new(middle.end, self.end),
        ]
    }
}

/// One way to see an array's bytes as planes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Planes {
    pub count: i64,
    pub bytes: i64,
}

impl Planes {
    pub fn flat(bytes: i64) -> Self {
        Self { count: 1, bytes }
    }

    pub fn total(self) -> i64 {
        self.count * self.bytes
    }

    pub fn all(self) -> Span {
        Span::new(0, self.bytes)
    }
}

/// The same bytes of each plane. Those beyond a plane's end are the ones at its other end.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub planes: Planes,
    pub span: Span,
}

/// A byte of an area: its plane, and its place in that.
#[derive(Clone, Copy)]
pub struct Place {
    pub plane: i64,
    pub at: i64,
}

/// Consecutive bytes that two areas share.
#[derive(Clone, Copy)]
pub struct Run {
    pub from: Place,
    pub to: Place,
    pub bytes: i64,
}

impl Area {
    /// The runs of this area, which must not pass its planes' ends, that `wanted` has too.
    pub fn runs(self, wanted: Self) -> Vec<Run> {
        let mut runs = Vec::new();
        let period = wanted.planes.bytes;
        if self.span.is_empty() || wanted.span.is_empty() || period == 0 {
            return runs;
        }
        for lap in wanted.span.start.div_euclid(period)..=(wanted.span.end - 1).div_euclid(period) {
            let part = wanted.span.plus(-lap * period).within(wanted.planes.all());
            for plane in 0..self.planes.count {
                let own = self.span.plus(plane * self.planes.bytes);
                for other in own.start / period..=(own.end - 1) / period {
                    let shared = part.plus(other * period).within(own);
                    if !shared.is_empty() {
                        runs.push(Run {
                            from: Place {
                                plane,
                                at: shared.start - plane * self.planes.bytes,
                            },
                            to: Place {
                                plane: other,
                                at: shared.start + (lap - other) * period,
                            },
                            bytes: shared.length(),
                        });
                    }
                }
            }
        }
        runs
    }
}

/// An area in memory.
#[derive(Clone)]
pub struct Store {
    pub area: Area,
    /// Starts with the area's first byte.
    pub buffer: Buffer,
    /// The distance between two planes.
    pub stride: i64,
}

impl Store {
    pub fn new(area: Area) -> Self {
        Self::dense(area, Buffer::new(area.planes.count * area.span.length()))
    }

    pub fn dense(area: Area, buffer: Buffer) -> Self {
        Self {
            area,
            buffer,
            stride: area.span.length(),
        }
    }

    pub fn is_dense(&self) -> bool {
        self.area.planes.count == 1 || self.stride == self.area.span.length()
    }

    pub fn address(&self, place: Place) -> *mut u8 {
        let offset = place.plane * self.stride + place.at - self.area.span.start;
        self.buffer.data().wrapping_offset(offset as isize)
    }

    /// A part of it, in the same memory.
    pub fn view(&self, span: Span) -> Self {
        assert!(self.area.span.contains(span), "a view lies in its store");
        Self {
            area: Area { span, ..self.area },
            buffer: self.buffer.from(span.start - self.area.span.start),
            stride: self.stride,
        }
    }

    /// Copies what both have. They must have the same planes.
    pub fn fill_from(&self, source: &Self) {
        let shared = self.area.span.within(source.area.span);
        for plane in 0..self.area.planes.count {
            let place = Place {
                plane,
                at: shared.start,
            };
            // SAFETY: both stores hold these bytes.
            unsafe { buffer::copy(self.address(place), source.address(place), shared.length()) };
        }
    }

    pub fn copied(&self) -> Self {
        let copy = Self::new(self.area);
        copy.fill_from(self);
        copy
    }
}
