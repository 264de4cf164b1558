//! Trails. A loop that updates a few elements of a large array keeps their places and old values, and puts them back
//! on the way back. The loops and branches on the way to an update carry the trail too.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use super::Reverse;
use super::carried::Sequence;
use super::tapes::{Bundle, Shape, reserve, unset};
use crate::arrays::{lengths, repeat_over, to_corner, with_cell_axes};

#[derive(Clone)]
pub struct Trail {
    /// The old arrays that the updates give.
    versions: Rc<FxHashSet<Value>>,
    /// For each axis, a subscript for each entry.
    places: Vec<Value>,
    elements: Value,
    pub top: Value,
}

impl Bundle for Trail {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        self.places
            .iter_mut()
            .chain([&mut self.elements])
            .for_each(|column| visit(column, Shape::Growing));
        visit(&mut self.top, Shape::Fixed);
    }
}

impl Trail {
    pub fn new(b: &mut Builder, array: Value, versions: FxHashSet<Value>) -> Self {
        let top = b.index(0);
        Self {
            versions: Rc::new(versions),
            places: (0..b.extents(array).len())
                .map(|_| unset(b, Scalar::I32, top, &[]))
                .collect(),
            elements: unset(b, b.element(array), top, &[]),
            top,
        }
    }

    /// Puts back the elements of some entries, the latest first.
    pub fn undo(&self, b: &mut Builder, array: Value, entries: Axis) -> Value {
        let count = b.length(entries);
        let steps = b.axis_to(count);
        b.repeat(steps, vec![array], |b, step, array| {
            let entry = b.from_affine(b.affine(entries.upper) - b.affine(step) - 1);
            let subscript = |&column: &Value| {
                let subscript = b.sel(column, &[entry]);
                b.to_index(subscript)
            };
            let index = self.places.iter().map(subscript).collect_vec();
            let element = b.sel(self.elements, &[entry]);
            vec![b.update(array[0], &index, element)]
        })[0]
    }
}

impl<'a> Reverse<'a> {
    /// Builds a region whose parameters are bound, and adds to the trails what it overwrites.
    pub(super) fn contents_with_trails(
        &mut self,
        region: &'a Region,
        mut trails: Vec<Trail>,
    ) -> (Vec<Value>, Vec<Trail>) {
        for statement in &region.statements {
            let writes = |trail: &Trail| {
                statement
                    .results
                    .iter()
                    .any(|result| trail.versions.contains(result))
            };
            if trails.iter().any(writes) {
                trails = self.at(statement.site, |this| {
                    this.statement_with_trails(statement, trails)
                });
            } else {
                self.at(statement.site, |this| this.statement(statement));
            }
        }
        (self.copier.values(&region.results), trails)
    }

    fn statement_with_trails(
        &mut self,
        statement: &'a Statement,
        mut trails: Vec<Trail>,
    ) -> Vec<Trail> {
        if let Op::If {
            condition,
            then,
            otherwise,
        } = &statement.op
        {
            let condition = self.copier.value(*condition);
            let mut results = self.choose(condition, |this, truth| {
                let (results, trails) =
                    this.contents_with_trails(if truth { then } else { otherwise }, trails.clone());
                [results, trails.values()].concat()
            });
            trails.replace(&results.split_off(statement.results.len()));
            self.bind_with_types(statement, &results);
            return trails;
        }
        if let Some(inner) = Sequence::of(statement) {
            let (span, state) = (self.whole_span(inner), self.copier.values(inner.inits));
            let run = self.run(inner, span, state, trails, |this, number, _, trails| {
                this.iteration(inner, number, trails)
            });
            self.copier.bind_all(&statement.results, &run.state);
            return run.extra;
        }
        for (position, result) in statement.results.iter().enumerate() {
            let Some(trail) = trails
                .iter_mut()
                .find(|trail| trail.versions.contains(result))
            else {
                continue;
            };
            let (array, written) = match &statement.op {
                Op::Pure(Expr::Update(array, subscripts, _)) => {
                    let index = self.copier.values(subscripts);
                    (
                        self.copier.value(*array),
                        self.builder().single_axes(&index),
                    )
                }
                Op::With(with) => {
                    let base = self.copier.value(
                        with.outputs[position]
                            .operand()
                            .expect("it updates an array"),
                    );
                    let axes = self.copier.axes(&with.axes);
                    (base, self.clipped(&axes, base))
                }
                op => unreachable!("{op:?} is no update"),
            };
            *trail = self.save(trail.clone(), array, &written);
        }
        self.statement(statement);
        trails
    }

    /// The part of a box that lies within an array. A check in the with-loop reports any other.
    fn clipped(&mut self, axes: &[Axis], array: Value) -> Vec<Axis> {
        let b = self.builder();
        let (first, extents) = (b.index(0), b.extents(array).to_vec());
        let clip = |(axis, extent): (&Axis, Value)| Axis {
            lower: b.max(axis.lower, first),
            upper: b.min(axis.upper, extent),
        };
        axes.iter().zip(extents).map(clip).collect()
    }

    fn save(&mut self, mut trail: Trail, array: Value, leading: &[Axis]) -> Trail {
        let b = self.builder();
        let axes = with_cell_axes(b, leading, array);
        let lengths = lengths(b, &axes);
        let count = b.product(&lengths);
        let (first, top) = (trail.top, b.add(trail.top, count));
        let columns = trail
            .places
            .iter()
            .chain([&trail.elements])
            .map(|&column| reserve(b, column, top))
            .collect_vec();
        let long = axes
            .iter()
            .copied()
            .filter(|&axis| b.static_length(axis) != Some(1))
            .collect_vec();
        trail.places = repeat_over(self, &long, &[], columns, &mut |this, moving, columns| {
            let (b, mut moving) = (this.builder(), moving.iter());
            let subscript = |&axis: &Axis| {
                if b.static_length(axis) == Some(1) {
                    axis.lower
                } else {
                    *moving.next().expect("it has a loop")
                }
            };
            let index = axes.iter().map(subscript).collect_vec();
            let offsets = to_corner(b, &axes, &index);
            let offset = b.ravel(&offsets, &lengths);
            let (entry, element) = (b.add(first, offset), b.sel(array, &index));
            let items = index
                .iter()
                .map(|&at| b.convert(at, Scalar::I32))
                .chain([element])
                .collect_vec();
            columns
                .into_iter()
                .zip(items)
                .map(|(column, item)| b.update(column, &[entry], item))
                .collect()
        });
        trail.elements = trail.places.pop().expect("the elements come last");
        Trail { top, ..trail }
    }
}
