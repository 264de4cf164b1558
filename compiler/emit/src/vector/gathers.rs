//! Loads at offsets that only a vector holds.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use super::body::Body;
use crate::function::put;

/// So many statements are looked through for a selection's neighbour.
const LONGEST_SEARCH: usize = 64;

/// A later selection of the element beside an earlier one's, as in an interpolation. One load takes both.
#[derive(Clone, Copy)]
pub struct Neighbour {
    pub result: Value,
    is_before: bool,
}

impl Body<'_, '_> {
    fn gather_operands(&mut self, array: Value, index: &[Value], copy: usize) -> Operands {
        let (element, extents) = (self.values.element(array), self.values.extents(array));
        let (name, base, spanned, offsets) = if self.lanes.count == 16 {
            let (&last, row) = index.split_last().expect("a selection has a subscript");
            let int = self.lanes.widened(last, self.values);
            let ints = self.vector(int.expect("indices would leave eight lanes"), copy);
            let base = self.address(array, row, 0);
            ("sixteen", base, &extents[row.len()..], ints)
        } else {
            let mut offsets = self.vector(index[0], copy);
            for (&at, &extent) in index.iter().zip(extents).skip(1) {
                let [at, extent] = [at, extent].map(|own| self.vector(own, copy));
                offsets = format!("({offsets} * {extent} + {at})");
            }
            let name = if element.bytes() == 8 { "64" } else { "32" };
            (name, self.emitter.elements(array), extents, offsets)
        };
        let size = spanned.iter().map(|&extent| self.emitter.value(extent));
        let size = size.format(" * ").to_string();
        let active = self.mask.as_ref().map_or_else(
            || self.splat(self.lanes.mask, "-1"),
            |mask| format!("{mask}_{copy}"),
        );
        let headers = &mut self.emitter.out.needs.headers;
        headers.insert("\"saccade_gather.h\"".to_owned());
        Operands {
            name,
            base,
            size,
            offsets,
            active,
        }
    }

    pub fn gather(&mut self, array: Value, index: &[Value], copy: usize) -> String {
        let Operands {
            name,
            base,
            size,
            offsets,
            active,
        } = self.gather_operands(array, index, copy);
        let ty = self.vector_type(self.values.element(array));
        format!("({ty})sac_gather_{name}({base}, {size}, {offsets}, {active})")
    }

    pub fn gather_pair(&mut self, statement: &Statement, neighbour: Neighbour) {
        let (array, index) = self.wide_gather(statement).expect("it has a neighbour");
        let (result, ty) = (
            statement.results[0],
            self.vector_type(self.values.element(array)),
        );
        for copy in 0..self.copies {
            let Operands {
                base,
                size,
                offsets,
                active,
                ..
            } = self.gather_operands(array, index, copy);
            let (pair, back) = (
                format!("pair_{result}_{copy}"),
                u8::from(neighbour.is_before),
            );
            put!(
                self.emitter,
                "const sac_gathered_pairs {pair} = sac_gather_pairs({base}, {size}, (sac_offsets)({offsets}) - {back}, (sac_offsets)({active}));"
            );
            let mut results = [result, neighbour.result];
            results.rotate_left(usize::from(back));
            for (own, field) in results.into_iter().zip(["first", "second"]) {
                self.define(own, copy, &format!("({ty}){pair}.{field}"));
            }
        }
    }

    /// The neighbours among statements that all run under one mask, by the earlier result. No store or loop lies between the
    /// two, so if the later one's check fails, nothing has come of either.
    pub fn neighbours(&self, statements: &[&Statement]) -> FxHashMap<Value, Neighbour> {
        let mut found: FxHashMap<Value, Neighbour> = FxHashMap::default();
        for (at, &first) in statements.iter().enumerate() {
            let is_taken =
                |own: &Statement| found.values().any(|other| other.result == own.results[0]);
            let Some(place) = self.wide_gather(first).filter(|_| !is_taken(first)) else {
                continue;
            };
            let later = statements[at + 1..].iter().take(LONGEST_SEARCH);
            let neighbour = later
                .take_while(|own| matches!(own.op, Op::Pure(_) | Op::Check(_)))
                .find_map(|own| {
                    let distance = self.distance(place, self.wide_gather(own)?)?;
                    (distance.abs() == 1 && !is_taken(own)).then(|| Neighbour {
                        result: own.results[0],
                        is_before: distance < 0,
                    })
                });
            found.extend(neighbour.map(|own| (first.results[0], own)));
        }
        found
    }

    /// The array and the subscripts, if the statement gathers elements of eight bytes.
    fn wide_gather<'s>(&self, statement: &'s Statement) -> Option<(Value, &'s [Value])> {
        let Op::Pure(Expr::Sel(array, index)) = &statement.op else {
            return None;
        };
        let fits = self.values.element(*array).bytes() == 8
            && self.lanes.gathers(*array, index, self.values);
        fits.then_some((*array, index))
    }

    /// How far along one row the second element lies from the first, if both are in range.
    fn distance(
        &self,
        (array, first): (Value, &[Value]),
        (other, second): (Value, &[Value]),
    ) -> Option<i64> {
        let ((&from, row), (&to, other_row)) = (first.split_last()?, second.split_last()?);
        if (array, row) != (other, other_row) {
            return None;
        }
        (self.values.affine_unwrapped(to) - self.values.affine_unwrapped(from)).as_constant()
    }
}

/// As C.
struct Operands {
    name: &'static str,
    base: String,
    size: String,
    offsets: String,
    active: String,
}
