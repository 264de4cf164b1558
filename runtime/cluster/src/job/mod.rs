//! One run of a loop whose rows the processes share.
//!
//! Compiled code describes the loop, the arrays that it reads and those that it updates, and starts the job. It then
//! computes its share in a few *pieces*, ends the job, and makes cut arrays of its results. A loop with little work is
//! not shared: every process computes all of it.

mod calls;

use std::rc::Rc;

use crate::area::{Area, Span, Store};
use crate::buffer::Buffer;
use crate::cut::{Cut, Margin, even_bounds, is_eager};
use crate::exchange::Exchange;
use crate::link;
use crate::window::{Rows, Window};

/// A loop over fewer elements is done sooner than its messages would be.
const LEAST_SHARED_ELEMENTS: i64 = 1 << 16;
const CACHE_LINE: usize = 64;

/// What the compiler knows of a loop. `partition` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
#[expect(dead_code, reason = "only compiled code makes them")]
enum Order {
    /// Its rows may be computed in any order.
    Any = 0,
    /// It may fail, so the first rows come first.
    Rising = 1,
    /// The same, and shares and pieces are made of whole chunks, as the results depend on those.
    Chunks = 2,
    /// Whole chunks, of a loop that cannot fail.
    AnyChunks = 3,
    /// One process runs at a time, and each chunk is a piece.
    Relay = 4,
}

struct Job {
    /// The rows of the results, which the processes share, and those of them that the loop runs over.
    domain: Span,
    looped: Span,
    /// The elements that it visits for each row.
    weight: i64,
    /// The rows of a chunk. It depends only on extents.
    grain: i64,
    order: Order,
    /// In a relay, the process that runs.
    runner: usize,
    /// The rows that each process keeps on each side of its own.
    margin: i64,
    is_periodic: bool,
    /// The first row of each share. Without them every process has all.
    bounds: Option<Vec<i64>>,
    /// Until the job starts. Compiled code keeps the arrays alive that long.
    sources: Vec<*mut Cut>,
    windows: Vec<Window>,
    exchange: Exchange,
    /// Each with whether it must wait for the messages.
    pieces: Vec<(Span, bool)>,
    piece: Span,
}

fn divide_up(count: i64, by: i64) -> i64 {
    (count as u64).div_ceil(by as u64) as i64
}

fn is_worth_sharing(elements: i64) -> bool {
    link::size() > 1 && (elements >= LEAST_SHARED_ELEMENTS || is_eager())
}

impl Job {
    fn has_chunks(&self) -> bool {
        !matches!(self.order, Order::Any | Order::Rising)
    }

    fn owned(&self, rank: usize) -> Span {
        self.bounds.as_ref().map_or(self.domain, |bounds| {
            Span::new(bounds[rank], bounds[rank + 1])
        })
    }

    /// The rows that a process keeps of each result.
    fn stored(&self, rank: usize) -> Span {
        let owned = self.owned(rank);
        let wide = Span::new(owned.start - self.margin, owned.end + self.margin);
        if owned.is_empty() {
            owned
        } else if self.is_periodic {
            wide
        } else {
            wide.within(self.domain)
        }
    }

    /// The rows that a process computes.
    fn share(&self, rank: usize) -> Span {
        if self.order == Order::Relay && self.bounds.is_some() && rank != self.runner {
            return Span::default();
        }
        self.looped.within(self.owned(rank))
    }

    /// The chunks that hold these rows.
    fn chunks(&self, rows: Span) -> Span {
        let rows = rows.plus(-self.domain.start);
        let first = divide_up(rows.start, self.grain);
        if rows.is_empty() {
            return Span::new(first, first);
        }
        Span::new(rows.start / self.grain, divide_up(rows.end, self.grain))
    }

    fn even_bounds(&self) -> Vec<i64> {
        let is_small = self.domain.length() < self.grain.saturating_mul(link::size() as i64);
        let grain = if is_small && !self.has_chunks() {
            1
        } else {
            self.grain
        };
        even_bounds(self.domain.length(), grain)
            .map(|row| row + self.domain.start)
            .collect()
    }

    /// An array that is updated keeps its layout, if that fits the loop.
    fn follow(&mut self, cut: &Cut, rows: Rows) {
        let Some(bounds) = cut.bounds.as_ref().filter(|_| self.bounds.is_none()) else {
            return;
        };
        let unit = rows.bytes * if self.has_chunks() { self.grain } else { 1 };
        let fits = |&bound: &i64| bound % unit == 0 || bound == rows.planes().bytes;
        self.bounds = Some(
            if unit > 0 && !cut.is_unset && cut.planes() == rows.planes() && bounds.iter().all(fits)
            {
                bounds.iter().map(|bound| bound / rows.bytes).collect()
            } else {
                self.even_bounds()
            },
        );
    }

    fn start(&mut self) {
        let sources = std::mem::take(&mut self.sources);
        // SAFETY: compiled code keeps them alive, and only one reference is held at a time.
        let source =
            |number: usize| unsafe { sources[number].as_mut() }.expect("an array has a handle");
        let reads_much = |(number, window): (usize, &Window)| {
            let rows = window.needed(self.looped).length();
            source(number).bounds.is_some()
                && window.reach.moves()
                && rows * window.rows.bytes / 8 >= LEAST_SHARED_ELEMENTS
        };
        let elements = self.looped.length().saturating_mul(self.weight);
        if self.bounds.is_none()
            && (is_worth_sharing(elements) || self.windows.iter().enumerate().any(reads_much))
        {
            self.bounds = Some(self.even_bounds());
        }
        let (mut windows, mut exchange) = (std::mem::take(&mut self.windows), Exchange::default());
        for (number, window) in windows.iter_mut().enumerate() {
            if self.bounds.is_some() && window.reach.moves() {
                window.gather_if_wasteful(source(number), |rank| self.share(rank), elements);
                window.open(source(number), |rank| self.share(rank), &mut exchange);
            } else {
                window.open_for_all(
                    source(number),
                    self.looped,
                    self.bounds.is_some(),
                    &mut exchange,
                );
            }
        }
        (self.windows, self.exchange) = (windows, exchange);
        if self.bounds.is_some() {
            link::next_step();
        }
        self.pieces = self.plan_pieces();
    }

    /// The rows of a share that read no halo, if they are most of it.
    fn interior(&self, share: Span) -> Option<Span> {
        let unit = if self.has_chunks() { self.grain } else { 1 };
        let origin = self.domain.start;
        let rounded = |row: i64| origin + (row - origin).div_euclid(unit) * unit;
        let is_inside = |rows, side: usize| {
            self.windows
                .iter()
                .all(|window| window.is_inside(rows)[side])
        };
        let widths = || {
            [0].into_iter()
                .chain((0..62).map(|power| 1 << power))
                .take_while(|&width| 4 * width <= share.length())
        };
        let inner_start = |width| {
            if width == 0 {
                share.start
            } else {
                rounded(share.start + width + unit - 1)
            }
        };
        let inner_end = |width| {
            if width == 0 {
                share.end
            } else {
                rounded(share.end - width)
            }
        };
        let start = widths()
            .map(inner_start)
            .find(|&start| is_inside(Span::new(start, share.end), 0))?;
        let end = widths()
            .map(inner_end)
            .find(|&end| is_inside(Span::new(start, end), 1))?;
        Some(Span::new(start, end)).filter(|interior| !interior.is_empty())
    }

    fn plan_pieces(&self) -> Vec<(Span, bool)> {
        let share = self.share(link::rank());
        let mut pieces = Vec::new();
        if self.order == Order::Relay {
            let Span { start, end } = self.chunks(share);
            let rows = |chunk: i64| {
                Span::new(chunk, chunk + 1)
                    .times(self.grain)
                    .plus(self.domain.start)
            };
            pieces.extend((start..end).map(|chunk| (rows(chunk).within(share), true)));
        } else if let Some(interior) = self.interior(share) {
            let [before, after] = share.around(interior);
            let waits = self.windows.iter().any(|window| !window.is_own);
            pieces = vec![(interior, waits), (before, true), (after, true)];
            if matches!(self.order, Order::Rising | Order::Chunks) {
                pieces.swap(0, 1);
            }
        } else {
            pieces.push((share, true));
        }
        pieces.retain(|(rows, _)| !rows.is_empty());
        pieces
    }

    fn margin(&self, rows: Rows) -> Margin {
        Margin {
            bytes: self.margin * rows.bytes,
            is_periodic: self.is_periodic,
        }
    }

    fn byte_bounds(&self, rows: Rows) -> Option<Rc<[i64]>> {
        Some(
            self.bounds
                .as_ref()?
                .iter()
                .map(|row| row * rows.bytes)
                .collect(),
        )
    }

    /// This process's rows of an array, with their margins, in one dense buffer.
    fn part(&self, cut: &mut Cut, rows: Rows) -> Buffer {
        let (planes, bounds, margin) = (rows.planes(), self.byte_bounds(rows), self.margin(rows));
        let wanted = |rank| self.stored(rank).times(rows.bytes);
        if cut.is_unset {
            // Its memory goes first.
            *cut = Cut::replicated(Buffer::new(0), 0);
            *cut = Cut::new(
                Store::new(Area {
                    planes,
                    span: wanted(link::rank()),
                }),
                bounds,
                margin,
            );
            return cut.store.buffer.clone();
        }
        let source = cut.seen_as(planes);
        let is_alike = source.planes() == planes && source.bounds == bounds;
        if is_alike
            && wanted(link::rank()) == source.owned(link::rank()).span
            && (margin.bytes == 0 || bounds.is_none())
        {
            let own = source.own_part();
            // Streaming stores rely on the alignment.
            let is_usable = own.is_dense() && own.buffer.data().addr().is_multiple_of(CACHE_LINE);
            return if is_usable {
                own.buffer
            } else {
                own.copied().buffer
            };
        }
        if is_alike && source.margin == margin {
            if !source.has_halos {
                let mut exchange = Exchange::default();
                for side in 0..2 {
                    exchange.start(
                        &source,
                        |rank| wanted(rank).around(source.owned(rank).span)[side],
                        &source.store,
                    );
                }
                exchange.complete();
                cut.has_halos = true;
            }
            return source.store.buffer;
        }
        let store = Exchange::fetch(&source, planes, wanted);
        // The wider copy takes the old part's place, so that the next round finds it.
        if margin.bytes > 0 && source.bounds.is_some() == bounds.is_some() {
            *cut = Cut::new(store.clone(), bounds, margin);
            cut.has_halos = true;
        }
        store.buffer
    }
}
