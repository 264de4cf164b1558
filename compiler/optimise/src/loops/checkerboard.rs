//! Turns a sweep over every other element of a grid, within a time loop, into a new grid.
//!
//!     for (i ..) for (j = (i + c) % 2; j < n; j += 2) u[i,j] = f(u, i, j);   ==>   u = { [i,j] -> (i + c + j) % 2 == 0 ? f(u, i, j) : u[i,j] }
//!
//! Legal when no iteration reads what another writes, for all reads then see the old grid. Pays although the lanes compute
//! twice as many elements: they load without shuffles, and the sweeps of several colours and steps share tiles of time.

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;
use crate::whole_updates::WIDEST_BORDER;

const STEP: i64 = 2;
/// A dearer element would lose more by being computed twice than tiles gain.
const MOST_CYCLES: u64 = 40;

struct Sweep<'a> {
    /// A loop for each axis of the grid, outermost first.
    loops: Vec<Loop<'a>>,
    /// The last subscript in the first iteration of the innermost loop.
    first_column: Affine,
    element: Value,
}

impl<'a> Sweep<'a> {
    fn find(root: Loop<'a>, values: &Values) -> Option<Self> {
        let mut loops = vec![root];
        loop {
            let own = loops[loops.len() - 1];
            let (last, before) = own.body.statements.split_last()?;
            let is_scalar = |code: &Statement| {
                matches!(code.op, Op::Pure(_)) && !values.ty(code.results[0]).is_counted()
            };
            if own.inits.len() != 1
                || last.results != own.body.results
                || !before.iter().all(is_scalar)
            {
                return None;
            }
            if let Some(inner) = Loop::of(last).filter(|&inner| own.passes_to(inner, 0).is_some()) {
                loops.push(inner);
                continue;
            }
            let Op::Pure(Expr::Update(_, at, element)) = &last.op else {
                return None;
            };
            let (&column, rows) = at.split_last()?;
            let indices = loops.iter().map(|own| own.index()).collect_vec();
            let column = values.affine(column);
            let fits = !rows.is_empty()
                && *rows == indices[..indices.len() - 1]
                && !values.ty(*element).is_counted()
                && column.coefficient(own.index()) == STEP
                && values.as_integer(own.axis.lower) == Some(0)
                && own.body.cycles(values) <= MOST_CYCLES
                && may_run_between(own, values);
            let first_column = column.without(own.index());
            let inside = own.body.defined();
            if !fits || first_column.atoms().any(|atom| inside.contains(&atom)) {
                return None;
            }
            return Some(Self {
                loops,
                first_column,
                element: *element,
            });
        }
    }

    /// Past the last element that it writes in a row.
    fn end_of_row(&self, values: &Values) -> Affine {
        let count = self.loops[self.loops.len() - 1].axis.upper;
        self.first_column.clone() + values.affine(count) * STEP - 1
    }

    /// Whether it leaves out no more than a border.
    fn covers_the_grid(&self, dependences: &Dependences, values: &Values) -> bool {
        let rows = self.loops[..self.loops.len() - 1].iter();
        let ranges = rows
            .map(|own| [own.axis.lower, own.axis.upper].map(|end| values.affine(end)))
            .chain([[self.first_column.clone(), self.end_of_row(values)]]);
        let write = dependences
            .accesses
            .writes(0)
            .next()
            .expect("it updates the grid");
        let is_border = |width: Affine| dependences.proves(write, &(-width + WIDEST_BORDER));
        ranges
            .zip(values.extents(self.loops[0].inits[0]))
            .all(|([start, end], &extent)| {
                is_border(start) && is_border(values.affine(extent) - end)
            })
    }

    fn element_at(&self, pass: &mut Pass<'a>, grid: Value, index: &[Value]) -> Vec<Value> {
        let rows = &self.loops[..self.loops.len() - 1];
        let mut is_swept = pass.builder().bool(true);
        for (own, &at) in rows.iter().zip(index) {
            let axis = pass.copier.axis(own.axis);
            let within = pass.builder().within(at, axis);
            is_swept = pass.builder().and(is_swept, within);
        }
        pass.choose(is_swept, |pass, is_swept| {
            if !is_swept {
                return vec![pass.builder().sel(grid, index)];
            }
            for (own, &at) in rows.iter().zip(index) {
                pass.copier.bind(own.index(), at);
                pass.statements(&own.body.statements[..own.body.statements.len() - 1]);
            }
            let (first, column) = (pass.copier.form(&self.first_column), index[rows.len()]);
            let row = Axis {
                lower: first,
                upper: pass.copier.form(&self.end_of_row(pass.values)),
            };
            let builder = pass.builder();
            let is_in_row = builder.within(column, row);
            pass.choose(is_in_row, |pass, is_in_row| {
                let old = pass.builder().sel(grid, index);
                if !is_in_row {
                    return vec![old];
                }
                let builder = pass.builder();
                let (offset, step) = (builder.sub(column, first), builder.index(STEP));
                let phase = builder.binary(BinaryOp::Mod, offset, step);
                let is_written = builder.is_zero(builder.affine(phase));
                let new = self.new_element(pass, offset);
                vec![pass.builder().select(is_written, new, old)]
            })
        })
    }

    /// `offset` stands for `STEP` times the innermost index.
    fn new_element(&self, pass: &mut Pass<'a>, offset: Value) -> Value {
        let innermost = self.loops[self.loops.len() - 1];
        let statements = &innermost.body.statements;
        for statement in &statements[..statements.len() - 1] {
            match &statement.op {
                Op::Pure(Expr::Affine(form)) if form.coefficient(innermost.index()) != 0 => {
                    let rest = pass.copier.form(&form.without(innermost.index()));
                    let builder = pass.builder();
                    let moved = builder.times(offset, form.coefficient(innermost.index()) / STEP);
                    let value = builder.add(rest, moved);
                    pass.copier.bind(statement.results[0], value);
                }
                _ => pass.statements([statement]),
            }
        }
        pass.copier.value(self.element)
    }
}

/// Whether the body may also run half-way between two iterations: its subscripts are affine, so they lie between two that are
/// in range, and it divides no integer.
fn may_run_between(innermost: Loop, values: &Values) -> bool {
    innermost.body.statements.iter().all(|own| match &own.op {
        Op::Pure(Expr::Affine(form)) => form.coefficient(innermost.index()) % STEP == 0,
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, a, _)) => {
            values.element(*a).is_real()
        }
        _ => {
            let mut uses_index = false;
            own.for_each_use(&mut |value| uses_index |= value == innermost.index());
            !uses_index && values.element(own.results[0]) != Scalar::Index
        }
    })
}

/// A sweep that a time loop repeats, and whose iterations are independent.
fn sweep_of<'a>(pass: &Pass<'a>, root: Loop<'a>) -> Option<Sweep<'a>> {
    let sweep = Sweep::find(root, pass.values)?;
    let dependences = Nest::of(pass, root.statement)?.dependences;
    let context = pass.contexts().around(root.body);
    let is_independent = |own: &Loop<'a>| {
        Nest::of(pass, own.statement).is_some_and(|nest| nest.is_independent(pass.settings))
    };
    let fits = !context.is_in_with_loop
        && !context.indices.is_empty()
        && dependences.accesses.reads(0).count() > 1
        && sweep.loops.iter().all(is_independent)
        && sweep.covers_the_grid(&dependences, pass.values);
    if fits { Some(sweep) } else { None }
}

pub fn rebuild<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let root = nest.root;
    let Some(sweep) = sweep_of(pass, root) else {
        return unroll_colours(pass, nest);
    };
    let grid = pass.copier.value(root.inits[0]);
    nest.bind_versions(pass, 0, grid);
    let builder = pass.builder();
    let extents = builder.extents(grid).to_vec();
    let axes = builder.axes_to(&extents);
    let body = pass.over(&axes, |pass, index| sweep.element_at(pass, grid, index));
    pass.builder().site = root.site();
    let results = pass.builder().plain_with(axes, body, vec![Output::Fresh]);
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(
        root.site(),
        "its sweep over every other element makes a new grid",
    );
    true
}

/// Writes out a loop over the colours, so that the time loop around it has a stage for each.
fn unroll_colours<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let root = nest.root;
    let inner = root
        .body
        .statements
        .iter()
        .filter(|own| own.op.is_loop())
        .exactly_one()
        .ok();
    if pass.values.static_length(root.axis) != Some(STEP)
        || nest.context.indices.is_empty()
        || inner
            .and_then(Loop::of)
            .and_then(|inner| sweep_of(pass, inner))
            .is_none()
    {
        return false;
    }
    let (first, mut carried) = (
        pass.copier.value(root.axis.lower),
        pass.copier.values(root.inits),
    );
    for colour in 0..STEP {
        let index = pass.builder().plus(first, colour);
        carried = pass.inline(root.body, &[vec![index], carried].concat());
    }
    pass.bind_with_types(root.statement, &carried);
    true
}
