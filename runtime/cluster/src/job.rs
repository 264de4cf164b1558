//! One run of a loop whose rows the processes share.
//!
//! Compiled code describes the loop, the arrays that it reads and those that it updates, and starts the job. It then
//! computes its share in a few *pieces*, ends the job, and makes cut arrays of its results. A loop with little work is
//! not shared: every process computes all of it.

use std::ffi::{CStr, c_char};
use std::rc::Rc;

use crate::Out;
use crate::area::{Area, Planes, Span, Store};
use crate::buffer::{Array, Buffer};
use crate::cut::{Cut, Margin, even_bounds, is_eager};
use crate::exchange::Exchange;
use crate::link;
use crate::reach::Reach;
use crate::window::{Rows, Window};

/// A loop over fewer elements is done sooner than its messages would be.
const LEAST_SHARED_ELEMENTS: i64 = 1 << 16;
/// Bounds the partial results of a fold, all of which every process receives.
const MOST_CHUNKS: i64 = 1 << 14;
const FEWEST_CHUNKS: i64 = 32;
/// The halos of a time loop are at most this fraction of a process's rows.
const HALO_FRACTION: i64 = 20;
/// How many iterations one exchange may serve. The tiles that run some iterations at once divide these evenly.
const DEPTHS: [i64; 5] = [24, 12, 6, 4, 2];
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
    ChunksInAnyOrder = 3,
    /// One process runs at a time, and each chunk is a piece.
    Relay = 4,
}

/// The header's `sac_value`, for an integer.
#[repr(C)]
struct Tagged {
    kind: i64,
    value: i64,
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
                window.open_for_all(source(number), self.looped, &mut exchange);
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

/// A chunk has at least `least_weight` elements, and `wanted_rows` rows if that leaves enough chunks.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_job(
    domain_start: i64,
    domain_end: i64,
    start: i64,
    end: i64,
    weight: i64,
    least_weight: i64,
    wanted_rows: i64,
    order: Order,
    job: Out<Box<Job>>,
) {
    let domain = Span::new(domain_start, domain_end);
    let grain = divide_up(least_weight, weight.max(1)).max(divide_up(domain.length(), MOST_CHUNKS));
    let affordable_rows = 1 << (domain.length() / FEWEST_CHUNKS).max(1).ilog2();
    job.write(Box::new(Job {
        domain,
        looped: Span::new(start, end).within(domain),
        weight,
        grain: grain.max(wanted_rows.min(affordable_rows)),
        order,
        runner: 0,
        margin: 0,
        is_periodic: false,
        bounds: None,
        sources: Vec::new(),
        windows: Vec::new(),
        exchange: Exchange::default(),
        pieces: Vec::new(),
        piece: Span::default(),
    }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_job_free(_: Box<Job>) {}

/// How many of `iterations` to run between two exchanges, if each reaches so many rows further.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_depth(
    rows: i64,
    weight: i64,
    reach: i64,
    iterations: i64,
    is_periodic: bool,
) -> i64 {
    let is_shared = is_worth_sharing(rows.saturating_mul(weight));
    if iterations < 1 || reach == 0 || !is_shared && !is_periodic {
        return iterations.max(1);
    }
    let own = if is_shared {
        rows / link::size() as i64
    } else {
        rows
    };
    let most = if is_eager() {
        3
    } else {
        own / (HALO_FRACTION * reach)
    };
    DEPTHS
        .into_iter()
        .find(|&depth| depth <= most)
        .unwrap_or(1)
        .min(iterations)
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_margin(job: &mut Job, rows: i64, is_periodic: bool) {
    (job.margin, job.is_periodic) = (rows, is_periodic);
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_runner(job: &mut Job, rank: i64) {
    job.runner = rank as usize;
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_updates(job: &mut Job, cut: &Cut, planes: i64, row_bytes: i64) {
    job.follow(
        cut,
        Rows {
            planes,
            count: job.domain.end,
            bytes: row_bytes,
        },
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_reads(
    job: &mut Job,
    cut: *mut Cut,
    planes: i64,
    rows: i64,
    row_bytes: i64,
    is_periodic: bool,
    is_copied: bool,
    formula: *const c_char,
    values: *const Tagged,
    count: i64,
) {
    // SAFETY: compiled code passes a string, and `count` integers.
    let reach = unsafe {
        Reach {
            formula: CStr::from_ptr(formula).to_bytes().to_vec(),
            values: (0..count as usize)
                .map(|at| (*values.add(at)).value)
                .collect(),
        }
    };
    let rows = Rows {
        planes,
        count: rows,
        bytes: row_bytes,
    };
    job.sources.push(cut);
    job.windows.push(Window {
        rows,
        reach,
        is_periodic,
        is_copied,
        is_own: false,
        shift: 0,
        stores: Vec::new(),
    });
}

/// Gives the rows that this process keeps of each result, and the number of its pieces.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_begin(job: &mut Job, first: Out<i64>, count: Out<i64>, pieces: Out<i64>) {
    job.start();
    let stored = job.stored(link::rank());
    first.write(stored.start);
    count.write(stored.length());
    pieces.write(job.pieces.len() as i64);
}

/// The rows of a chunk, and the numbers of this process's chunks and of all.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_chunks(job: &Job, grain: Out<i64>, own: Out<i64>, all: Out<i64>) {
    grain.write(job.grain);
    own.write(job.chunks(job.owned(link::rank())).length());
    all.write(job.chunks(job.domain).length());
}

#[unsafe(no_mangle)]
extern "C" fn sac_mpi_part(
    job: &Job,
    cut: &mut Cut,
    planes: i64,
    row_bytes: i64,
    part: Out<Buffer>,
) {
    part.write(job.part(
        cut,
        Rows {
            planes,
            count: job.domain.end,
            bytes: row_bytes,
        },
    ));
}

/// Goes on to a piece. Its rows count from the first that the process keeps.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_piece(job: &mut Job, number: i64, start: Out<i64>, end: Out<i64>) {
    let (rows, waits) = job.pieces[number as usize];
    if waits {
        job.exchange.arrive();
    }
    job.piece = rows;
    let first = job.stored(link::rank()).start;
    start.write(rows.start - first);
    end.write(rows.end - first);
}

/// What the present piece reads through a window: its first row, the rows from one plane to the next, and the elements.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_window(
    job: &Job,
    number: i64,
    first: Out<i64>,
    count: Out<i64>,
    elements: Out<Buffer>,
) {
    let window = &job.windows[number as usize];
    let (rows, store) = (window.needed(job.piece), window.store_for(job.piece));
    first.write(rows.start);
    let stride = store
        .stride
        .checked_div(window.rows.bytes)
        .filter(|_| window.rows.planes > 1);
    count.write(stride.unwrap_or(rows.length()));
    elements.write(store.buffer);
}

/// Gives how many processes share the rows.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_end(job: &mut Job) -> i64 {
    job.windows.clear();
    if job.bounds.is_none() {
        return 1;
    }
    job.exchange.end();
    link::next_step();
    link::size() as i64
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_result(
    job: &Job,
    array: Array,
    planes: i64,
    row_bytes: i64,
    cut: Out<Box<Cut>>,
) {
    let rows = Rows {
        planes,
        count: job.domain.end,
        bytes: row_bytes,
    };
    let area = Area {
        planes: rows.planes(),
        span: job.stored(link::rank()).times(row_bytes),
    };
    // SAFETY: compiled code passes the rows that the process keeps.
    let store = Store::dense(area, unsafe {
        Buffer::keep(array, planes * area.span.length())
    });
    cut.write(Box::new(Cut::new(
        store,
        job.byte_bounds(rows),
        job.margin(rows),
    )));
}

/// Gives every process the partial results of all chunks.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_partials(job: &Job, own: Array, element_bytes: i64, all: Out<Buffer>) {
    let bytes = |rows| job.chunks(rows).times(element_bytes);
    let planes = Planes::flat(bytes(job.domain).end);
    let area = Area {
        planes,
        span: bytes(job.owned(link::rank())),
    };
    let bounds = job.bounds.as_ref().map(|bounds| {
        bounds
            .iter()
            .map(|&row| bytes(Span::new(row, row)).start)
            .collect()
    });
    // SAFETY: compiled code passes a result for each of its chunks.
    let store = Store::dense(area, unsafe { Buffer::keep(own, area.span.length()) });
    all.write(Cut::new(store, bounds, Margin::default()).gather());
}
