//! The functions by which compiled code runs a job, in the order in which it calls them.

use std::ffi::{CStr, c_char};

use super::{Job, Order, divide_up, is_worth_sharing};
use crate::Out;
use crate::area::{Area, Planes, Span, Store};
use crate::buffer::{Array, Buffer};
use crate::cut::{Cut, Margin, is_eager};
use crate::exchange::Exchange;
use crate::link;
use crate::reach::Reach;
use crate::window::{Rows, Window};

/// Bounds the partial results of a fold, all of which every process receives.
const MOST_CHUNKS: i64 = 1 << 14;
const FEWEST_CHUNKS: i64 = 32;
/// The halos of a time loop are at most this fraction of a process's rows.
const HALO_FRACTION: i64 = 20;
/// How many iterations one exchange may serve. The tiles that run some iterations at once divide these evenly.
const DEPTHS: [i64; 5] = [24, 12, 6, 4, 2];

/// The header's `sac_value`, for an integer.
#[repr(C)]
struct Tagged {
    kind: i64,
    value: i64,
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
    link::stop_if_alarmed();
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
