//! The rows of an array that a loop reads.
//!
//! Where they are mostly the process's own, only the halos are fetched. The rows of the loop that need none then read
//! the own part where it lies, and the others a small copy.

use crate::area::{Area, Planes, Span, Store};
use crate::cut::{Cut, MOST_CACHED_BYTES, is_eager};
use crate::exchange::Exchange;
use crate::link;
use crate::reach::Reach;

/// Fetching more than this for each element that a loop visits is waste.
const WASTEFUL_BYTES: i64 = 32;

/// Among so few, the owner sends to each: it can then go on at once, where a broadcast makes all wait for the slowest.
const FEW_PROCESSES: usize = 4;

/// An array as planes of rows.
#[derive(Clone, Copy)]
pub struct Rows {
    pub planes: i64,
    pub count: i64,
    pub bytes: i64,
}

impl Rows {
    pub fn planes(self) -> Planes {
        Planes {
            count: self.planes,
            bytes: self.count * self.bytes,
        }
    }
}

pub struct Window {
    pub rows: Rows,
    pub reach: Reach,
    /// The subscript is taken modulo the number of rows.
    pub is_periodic: bool,
    /// The loop overwrites the array, so the window must be a copy.
    pub is_copied: bool,
    /// The first store waits for no message.
    pub is_own: bool,
    /// The bytes by which the stores lie before the subscripts: whole periods.
    pub shift: i64,
    /// Together they hold all that the process reads. The first is the largest.
    pub stores: Vec<Store>,
}

impl Window {
    /// The rows that these rows of the loop read.
    pub fn needed(&self, rows: Span) -> Span {
        let reached = self.reach.from(rows);
        if self.is_periodic && self.rows.count > 0 {
            reached
        } else {
            reached.within(Span::new(0, self.rows.count))
        }
    }

    fn bytes(&self, rows: Span) -> Span {
        self.needed(rows).times(self.rows.bytes).plus(-self.shift)
    }

    /// Opens it for a loop of which all processes read the same.
    pub fn open_for_all(
        &mut self,
        cut: &mut Cut,
        rows: Span,
        is_shared: bool,
        exchange: &mut Exchange,
    ) {
        let wanted = Area {
            planes: self.rows.planes(),
            span: self.bytes(rows),
        };
        if 2 * wanted.span.length() > wanted.planes.bytes {
            cut.gather();
        }
        // Only a job that is shared waits for messages.
        if cut.bounds.is_some() && (link::size() > FEW_PROCESSES || !is_shared) {
            self.stores
                .push(Exchange::fetch_for_all(cut, wanted, self.is_copied));
            self.is_own = true;
        } else {
            self.open(cut, |_| rows, exchange);
        }
    }

    /// A loop that uses little of the rows that it fetches is one of many that will, as in a factorisation.
    pub fn gather_if_wasteful(
        &self,
        cut: &mut Cut,
        share: impl Fn(usize) -> Span,
        visited_elements: i64,
    ) {
        let planes = self.rows.planes();
        if self.is_periodic
            || cut.planes() != planes
            || planes.total() > MOST_CACHED_BYTES
            || is_eager()
        {
            return;
        }
        let halos =
            (0..link::size()).flat_map(|rank| self.bytes(share(rank)).around(cut.owned(rank).span));
        let fetched = halos.map(Span::length).sum::<i64>() * planes.count;
        if fetched
            > visited_elements
                .saturating_mul(WASTEFUL_BYTES)
                .max(planes.total() / 16)
        {
            cut.gather();
        }
    }

    /// Starts to fetch what each process reads for its share of the loop.
    pub fn open(&mut self, cut: &mut Cut, share: impl Fn(usize) -> Span, exchange: &mut Exchange) {
        let planes = self.rows.planes();
        let cut = cut.seen_as(planes);
        let store = |span| Store::new(Area { planes, span });
        exchange.copies = self.is_copied;
        if cut.planes() != planes {
            let all = store(self.bytes(share(link::rank())));
            exchange.start(&cut, |rank| self.bytes(share(rank)), &all);
            return self.stores.push(all);
        }
        // Each takes the period in which its own part lies.
        let placed = |rank| {
            let (wanted, owned) = (self.bytes(share(rank)), cut.owned(rank).span);
            let twice_apart = wanted.start + wanted.end - owned.start - owned.end;
            let laps = (twice_apart + planes.bytes).checked_div_euclid(2 * planes.bytes);
            let shift = laps.filter(|_| self.is_periodic).unwrap_or(0) * planes.bytes;
            (wanted.plus(-shift), shift)
        };
        let halos = |rank| placed(rank).0.around(cut.owned(rank).span);
        let ((wanted, shift), own) = (placed(link::rank()), cut.own_part());
        let is_viewable = planes.count == 1 || own.stride.checked_rem(self.rows.bytes) == Some(0);
        let is_near = 2 * wanted.within(own.area.span).length() > wanted.length();
        let is_own = is_near && is_viewable && !self.is_copied;
        let stores = if is_own {
            let mut stores = vec![own];
            for (side, halo) in halos(link::rank()).into_iter().enumerate() {
                let to = if halo.is_empty() {
                    stores[0].clone()
                } else {
                    store(halo)
                };
                exchange.start(&cut, |rank| halos(rank)[side], &to);
                stores.extend((!halo.is_empty()).then_some(to));
            }
            stores
        } else {
            let all = store(wanted);
            (0..2).for_each(|side| exchange.start(&cut, |rank| halos(rank)[side], &all));
            all.fill_from(&own);
            vec![all]
        };
        (self.stores, self.shift, self.is_own) = (stores, shift, is_own);
    }

    /// Whether what these rows of the loop read starts, and whether it ends, in the largest store.
    pub fn is_inside(&self, rows: Span) -> [bool; 2] {
        let (wanted, held) = (self.bytes(rows), self.stores[0].area.span);
        [wanted.start >= held.start, wanted.end <= held.end].map(|holds| holds || wanted.is_empty())
    }

    /// What these rows of the loop read, in one store. The halos must have arrived if it needs them.
    pub fn store_for(&self, rows: Span) -> Store {
        let wanted = self.bytes(rows);
        if self.stores[0].area.span.contains(wanted) {
            return self.stores[0].view(wanted);
        }
        let joined = Store::new(Area {
            planes: self.rows.planes(),
            span: wanted,
        });
        self.stores.iter().for_each(|store| joined.fill_from(store));
        joined
    }
}
