//! The table of the IR's functions, as evaluation fills it.

use rustc_hash::FxHashMap;
use saccade_check::tree::RoutineId;
use saccade_ir::{self as ir, Builder, EntityRef, FunctionId, Mode, Site};

use super::specialise::Key;
use crate::symbolic::checks::{Failure, Leniency};
use crate::symbolic::form::Form;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    /// So many derivatives may pass through it, one within another.
    Call(u8),
    /// It is a rule or a derivative of the specialisation that has the rest of its key.
    Helper,
}

pub(super) struct Specialisation {
    pub key: Key,
    /// `None` while it is not known to return.
    pub results: Option<Vec<Form>>,
    /// For each result of run-time rank, the argument whose very shape it has. Empty until the function is finished.
    pub shapes_from: Vec<Option<usize>>,
    pub failure: Option<Failure>,
    /// `None` while it is being built.
    pub function: Option<ir::Function>,
    pub is_called: bool,
    rule: Option<ir::DerivativeRule>,
    /// What is to be built in its place.
    derivative: Option<ir::Derivative>,
}

#[derive(Default)]
pub(super) struct Specialisations {
    pub all: Vec<Specialisation>,
    of_routine: FxHashMap<RoutineId, Vec<usize>>,
    /// What earlier attempts have found, so that nested recursions take polynomial time.
    pub known_results: FxHashMap<Key, Vec<Form>>,
}

impl Specialisations {
    /// Makes these the first functions of the program.
    pub fn install(self, program: &mut ir::Program) {
        for specialisation in self.all {
            program
                .functions
                .push(specialisation.function.expect("all are finished"));
            program.derivative_rules.extend(specialisation.rule);
            program.derivatives.extend(specialisation.derivative);
        }
    }

    pub fn of(
        &self,
        routine: RoutineId,
        leniency: Leniency,
        purpose: Purpose,
    ) -> impl Iterator<Item = (usize, &Specialisation)> {
        let ids = self.of_routine.get(&routine).into_iter().flatten();
        ids.map(|&id| (id, &self.all[id]))
            .filter(move |(_, own)| own.key.leniency == leniency && own.key.purpose == purpose)
    }

    pub fn results(&self, id: usize) -> Option<&[Form]> {
        self.all[id].results.as_deref()
    }

    pub fn begin(&mut self, key: Key) -> usize {
        let id = self.all.len();
        self.of_routine.entry(key.routine).or_default().push(id);
        self.all.push(Specialisation {
            results: self.known_results.get(&key).cloned(),
            key,
            shapes_from: Vec::new(),
            failure: None,
            function: None,
            is_called: false,
            rule: None,
            derivative: None,
        });
        id
    }

    pub fn add_helper(&mut self, of: usize, function: ir::Function) -> FunctionId {
        let id = self.begin(Key {
            purpose: Purpose::Helper,
            ..self.all[of].key.clone()
        });
        self.all[id].function = Some(function);
        FunctionId(id as u32)
    }

    pub fn add_derivative(
        &mut self,
        of: usize,
        mode: Mode,
        inputs: Vec<usize>,
        site: Site,
    ) -> FunctionId {
        let empty = Builder::new(site).finish(String::new(), site, false, Vec::new());
        let function = self.add_helper(of, empty);
        let of = FunctionId(of as u32);
        self.all[function.index()].derivative = Some(ir::Derivative {
            function,
            of,
            mode,
            inputs,
            site,
        });
        function
    }

    pub fn set_rule(&mut self, id: usize, rule: ir::DerivativeRule) {
        self.all[id].rule = Some(rule);
    }

    /// Forgets those that were made for an attempt that has been given up.
    pub fn forget_from(&mut self, id: usize) {
        for Specialisation { key, .. } in self.all.drain(id..) {
            self.of_routine.entry(key.routine).or_default().pop();
        }
    }
}
