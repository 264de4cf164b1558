//! Moves the bytes of a cut array to the processes that want them. Each pair exchanges one message.

use crate::area::{Area, Planes, Run, Span, Store};
use crate::buffer::{self, Buffer};
use crate::cut::Cut;
use crate::link;

/// A message whose runs do not follow each other where they belong.
struct Packed {
    message: Buffer,
    runs: Vec<Run>,
}

/// Messages under way, with the memory that they need.
#[derive(Default)]
pub struct Exchange {
    kept: Vec<Buffer>,
    arrivals: Vec<(Packed, Store)>,
    /// The sources may be overwritten before the exchange ends, so they are sent from copies.
    pub copies: bool,
    /// Whether any process may have started a message.
    is_shared: bool,
}

fn total(runs: &[Run]) -> i64 {
    runs.iter().map(|run| run.bytes).sum()
}

fn are_adjacent(runs: &[Run], address: impl Fn(&Run) -> *mut u8) -> bool {
    runs.windows(2)
        .all(|pair| address(&pair[0]).wrapping_add(pair[0].bytes as usize) == address(&pair[1]))
}

impl Packed {
    fn new(runs: Vec<Run>) -> Self {
        Self {
            message: Buffer::new(total(&runs)),
            runs,
        }
    }

    /// Each run with its place in the message.
    fn places(&self) -> impl Iterator<Item = (&Run, *mut u8)> {
        self.runs.iter().scan(self.message.data(), |next, run| {
            Some((
                run,
                std::mem::replace(next, next.wrapping_add(run.bytes as usize)),
            ))
        })
    }
}

impl Exchange {
    /// Starts to bring each process the bytes that it wants of each plane. This one's go into `to`.
    pub fn start(&mut self, source: &Cut, wanted: impl Fn(usize) -> Span, to: &Store) {
        let area = |rank| Area {
            planes: to.area.planes,
            span: wanted(rank),
        };
        let (own, here) = (area(link::rank()), source.owned(link::rank()));
        assert!(
            to.area.span.contains(own.span),
            "there is room for what is wanted"
        );
        if source.bounds.is_some() {
            self.is_shared = true;
            for peer in (0..link::size()).filter(|&peer| peer != link::rank()) {
                self.receive(peer, source.owned(peer).runs(own), to);
                self.send(peer, here.runs(area(peer)), &source.store);
            }
        }
        for run in here.runs(own) {
            // SAFETY: each store holds its end of the run.
            unsafe {
                buffer::copy(
                    to.address(run.to),
                    source.store.address(run.from),
                    run.bytes,
                )
            };
        }
    }

    fn receive(&mut self, peer: usize, runs: Vec<Run>, to: &Store) {
        let (Some(first), bytes) = (runs.first(), total(&runs)) else {
            return;
        };
        let mut room = to.address(first.to);
        if are_adjacent(&runs, |run| to.address(run.to)) {
            self.kept.push(to.buffer.clone());
        } else {
            let packed = Packed::new(runs);
            room = packed.message.data();
            self.arrivals.push((packed, to.clone()));
        }
        // SAFETY: the exchange keeps the room.
        unsafe { link::receive(peer, room, bytes) };
    }

    fn send(&mut self, peer: usize, runs: Vec<Run>, from: &Store) {
        let (Some(first), bytes) = (runs.first(), total(&runs)) else {
            return;
        };
        let mut data = from.address(first.from);
        if !self.copies && are_adjacent(&runs, |run| from.address(run.from)) {
            self.kept.push(from.buffer.clone());
        } else {
            let packed = Packed::new(runs);
            for (run, place) in packed.places() {
                // SAFETY: the store holds the run, and the message has room for it.
                unsafe { buffer::copy(place, from.address(run.from), run.bytes) };
            }
            data = packed.message.data();
            self.kept.push(packed.message);
        }
        // SAFETY: the exchange holds a reference, so nothing writes there.
        unsafe { link::send(peer, data, bytes) };
    }

    /// Waits until this process has all that it wants.
    pub fn arrive(&mut self) {
        link::wait_for_receives();
        for (packed, to) in self.arrivals.drain(..) {
            for (run, place) in packed.places() {
                // SAFETY: the store has room for the run.
                unsafe { buffer::copy(to.address(run.to), place, run.bytes) };
            }
        }
    }

    /// Waits for the others to have theirs too. The step must have changed since the messages were started.
    pub fn end(&mut self) {
        self.arrive();
        link::wait_for_all();
        self.kept.clear();
    }

    pub fn complete(mut self) {
        if self.is_shared {
            link::next_step();
            self.end();
        }
    }

    /// Gives each process a copy of the bytes that it wants.
    pub fn fetch(source: &Cut, planes: Planes, wanted: impl Fn(usize) -> Span) -> Store {
        let store = Store::new(Area {
            planes,
            span: wanted(link::rank()),
        });
        let mut exchange = Self::default();
        exchange.start(source, wanted, &store);
        exchange.complete();
        store
    }

    /// The same where all want the same bytes, which MPI's collectives spread in fewer steps. Unless `is_copied`, the
    /// result may share the source's memory.
    pub fn fetch_for_all(source: &Cut, wanted: Area, is_copied: bool) -> Store {
        let is_flat = source.planes().count == 1
            && wanted.planes.count == 1
            && wanted.planes.all().contains(wanted.span);
        let Some(bounds) = source.bounds.as_ref().filter(|_| is_flat) else {
            return Self::fetch(source, wanted.planes, |_| wanted.span);
        };
        let own = source.own_part();
        // One that has it all only sends, and so needs no copy.
        let store = if own.area.span.contains(wanted.span) && !wanted.span.is_empty() && !is_copied
        {
            own.view(wanted.span)
        } else {
            let store = Store::new(wanted);
            store.fill_from(&own);
            store
        };
        let Span { start, end } = wanted.span;
        let bounds: Vec<_> = bounds
            .iter()
            .map(|&bound| bound.clamp(start, end) - start)
            .collect();
        // SAFETY: the store has room for all parts.
        unsafe { link::gather(store.buffer.data(), &bounds) };
        store
    }
}
