//! The gate that each choice of the optimiser goes through. It asks the schedule, and records what was done.

use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{EntityRef, Label, Program, Site};

use crate::{Base, Kind, Place, Step};

/// The default one knows no names, so it leaves all to the cost model and records nothing.
#[derive(Default)]
pub struct Gate {
    base: Base,
    /// By site.
    labels: Vec<Option<Arc<Label>>>,
    orders: Vec<Order>,
    /// The numbers of the orders, under the name of their first place.
    by_place: FxHashMap<String, Vec<usize>>,
    log: Mutex<Log>,
}

/// A step at a named place.
///
/// It first only *allows* what it names, and the cost model picks the moment: that is why the optimiser's own
/// schedule replays exactly. If nothing comes of that, the program is optimised again with the order *insisting*.
pub struct Order {
    pub step: Step,
    pub insists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Closed,
    /// If the cost model agrees.
    Open,
    Insisting,
}

#[derive(Default)]
pub struct Log {
    pub taken: FxHashSet<(Vec<Site>, Kind)>,
    /// Legal, but not taken.
    pub offered: FxHashSet<(Vec<Site>, Kind)>,
    /// The numbers of the orders that were carried out somewhere.
    pub fulfilled: FxHashSet<usize>,
    /// Why an order was not carried out somewhere.
    pub reasons: FxHashMap<usize, String>,
}

impl Gate {
    /// Of two orders for the same step, the later counts.
    pub fn new(base: Base, program: &Program, orders: Vec<Order>) -> Self {
        let mut by_place: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (number, order) in orders.iter().enumerate() {
            by_place
                .entry(order.step.places[0].name.clone())
                .or_default()
                .push(number);
        }
        let labels = program
            .sites
            .iter()
            .map(|place| place.label.clone())
            .collect();
        Self {
            base,
            labels,
            orders,
            by_place,
            log: Mutex::default(),
        }
    }

    /// Whether it follows a schedule.
    pub fn knows_names(&self) -> bool {
        !self.labels.is_empty()
    }

    pub fn base(&self) -> Base {
        self.base
    }

    pub fn label(&self, site: Site) -> Option<&Label> {
        self.labels.get(site.index())?.as_deref()
    }

    /// The step of this kind, without parameters, at these sites.
    pub fn step(&self, kind: Kind, sites: &[Site]) -> Option<Step> {
        let places = sites
            .iter()
            .map(|&site| Some(Place::new(&self.label(site)?.name)));
        Some(Step::new(kind.name(), places.collect::<Option<_>>()?))
    }

    /// The orders whose first place is this site's, with their numbers.
    pub fn orders_at(&self, site: Site) -> impl Iterator<Item = (usize, &Order)> {
        let numbers = self
            .label(site)
            .and_then(|label| self.by_place.get(&label.name));
        numbers
            .into_iter()
            .flatten()
            .map(|&number| (number, &self.orders[number]))
    }

    fn orders_for(&self, step: &Step, site: Site) -> impl Iterator<Item = (usize, &Order)> {
        self.orders_at(site)
            .filter(|(_, Order { step: ordered, .. })| {
                ordered.name == step.name
                    && ordered.places == step.places
                    && ordered.parameters.is_empty()
            })
    }

    pub fn permission(&self, kind: Kind, sites: &[Site]) -> Permission {
        if self.label(sites[0]).is_none() {
            return Permission::Open;
        }
        let Some(step) = self.step(kind, sites) else {
            return Permission::Open;
        };
        match self.orders_for(&step, sites[0]).last() {
            Some((_, order)) if order.step.forbids => Permission::Closed,
            Some((_, order)) if order.insists => Permission::Insisting,
            None if self.base == Base::Scratch => Permission::Closed,
            Some(_) | None => Permission::Open,
        }
    }

    /// Whether to take a step that is legal. `pays` is the cost model's answer.
    pub fn decide(&self, kind: Kind, sites: &[Site], pays: bool) -> bool {
        let taken = match self.permission(kind, sites) {
            Permission::Closed => false,
            Permission::Open => pays,
            Permission::Insisting => true,
        };
        self.record(kind, sites, taken);
        taken
    }

    pub fn record(&self, kind: Kind, sites: &[Site], taken: bool) {
        let Some(step) = self.label(sites[0]).and_then(|_| self.step(kind, sites)) else {
            return;
        };
        let mut log = self.log();
        if taken {
            log.fulfilled
                .extend(self.orders_for(&step, sites[0]).map(|(number, _)| number));
            log.taken.insert((sites.to_vec(), kind));
        } else {
            log.offered.insert((sites.to_vec(), kind));
        }
    }

    /// Notes why a step is illegal, in case it was ordered.
    pub fn refuse(&self, kind: Kind, sites: &[Site], reason: &str) {
        let Some(step) = self.label(sites[0]).and_then(|_| self.step(kind, sites)) else {
            return;
        };
        self.orders_for(&step, sites[0])
            .for_each(|(number, _)| self.report(number, Err(reason.to_owned())));
    }

    /// Notes what became of an order at one of its places.
    pub fn report(&self, order: usize, outcome: Result<(), String>) {
        match outcome {
            Ok(()) => _ = self.log().fulfilled.insert(order),
            Err(reason) => _ = self.log().reasons.insert(order, reason),
        }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log
            .lock()
            .expect("nothing panics while it holds the log")
    }
}
