//! Which rows of each array the rows of a loop read.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::shapes::{axis_of_array, is_long, lengths_of_array};

/// Subscripts that differ by no more than this share a window.
const NEARBY_ROWS: i64 = 32;
const LONGEST_FORMULA: usize = 96;
const DEEPEST_CHOICE: usize = 3;

/// A subscript as `runtime/cluster` takes it: postfix letters, and the old values that its `v`s stand for.
#[derive(Clone, Default)]
pub struct Formula {
    pub letters: String,
    pub values: Vec<Affine>,
}

impl Formula {
    pub fn moves(&self) -> bool {
        self.letters.contains('r')
    }

    fn is_known(&self) -> bool {
        !self.letters.contains('?')
    }

    fn push_value(&mut self, value: Affine) {
        self.letters.push('v');
        self.values.push(value);
    }

    fn include(&mut self, other: Self) {
        self.letters += &other.letters;
        self.letters.push('h');
        self.values.extend(other.values);
    }
}

/// The rows of an array, along one axis, that some selections read.
pub struct Window {
    pub array: Value,
    pub axis: usize,
    pub formula: Formula,
    pub is_periodic: bool,
    /// The least and greatest distance from the loop's row, if all are constant.
    pub distances: Option<[i64; 2]>,
    pub site: Site,
    /// What its subscripts have in common, and their other parts.
    base: Affine,
    offsets: Vec<i64>,
}

/// Where a selection finds its element.
#[derive(Clone)]
pub enum Source {
    /// In a window, at the row that this old value names.
    Window(usize, Value),
    /// In the loop's own row of an array that it updates.
    Own(Value),
    /// In one of two places, by a condition. A border that is spelt as a choice then needs no window on all between.
    Either(Value, Box<[Source; 2]>),
}

pub struct Gathered {
    pub array: Value,
    pub site: Site,
    pub reason: &'static str,
}

#[derive(Default)]
pub struct Reads {
    pub windows: Vec<Window>,
    /// By the selection's result.
    pub sources: FxHashMap<Value, Source>,
    pub gathered: Vec<Gathered>,
}

/// A loop whose rows are to be shared.
pub struct Scope<'a> {
    values: &'a Values,
    regions: Vec<&'a Region>,
    /// The row that an iteration computes, in the old values.
    row: Affine,
    /// Where the rows end.
    end: Value,
    inside: FxHashSet<Value>,
    /// The axis of each index, of this loop and those within.
    axes: FxHashMap<Value, Axis>,
}

impl<'a> Scope<'a> {
    pub fn new(statement: &'a Statement, row: Affine, end: Value, values: &'a Values) -> Self {
        let mut axes = FxHashMap::default();
        statement.walk(&mut |inner| match &inner.op {
            Op::With(with) => axes.extend(
                with.body
                    .params
                    .iter()
                    .copied()
                    .zip(with.axes.iter().copied()),
            ),
            Op::For { axis, body, .. } => _ = axes.insert(body.params[0], *axis),
            _ => {}
        });
        let regions = statement.op.regions().collect_vec();
        let inside = regions.iter().flat_map(|region| region.defined()).collect();
        Self {
            values,
            regions,
            row,
            end,
            inside,
            axes,
        }
    }

    /// The index from which the row is computed. An axis of length one has none.
    fn index(&self) -> Option<Value> {
        self.row.atoms().find(|atom| self.inside.contains(atom))
    }

    /// How far a subscript is from the loop's row, if that is constant.
    pub fn distance(&self, subscript: Value) -> Option<i64> {
        (self.values.affine(subscript) - self.row.clone()).as_constant()
    }

    /// The most that it is from the row, if it differs only by the indices of loops with constant bounds.
    pub fn reach(&self, subscript: Value) -> Option<i64> {
        let offset = self.values.affine(subscript) - self.row.clone();
        let is_bounded = |atom: Value| self.axes.contains_key(&atom) && Some(atom) != self.index();
        let Interval { min, max } = self.values.interval_of(&offset);
        offset
            .atoms()
            .all(is_bounded)
            .then(|| max.max(min.saturating_neg()))
    }

    /// The indices of long axes from which a value is computed.
    pub fn long_indices(&self, value: Value) -> Vec<Value> {
        let (mut pending, mut seen, mut found) = (vec![value], FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop() {
            if !self.inside.contains(&value) || !seen.insert(value) {
                continue;
            }
            match (self.axes.get(&value), self.values.definition(value)) {
                (Some(&axis), _) if is_long(self.values.static_length(axis)) => found.push(value),
                (_, Some(Expr::Sel(..)) | None) => {}
                (_, Some(expr)) => expr.for_each_operand(|operand| pending.push(operand)),
            }
        }
        found
    }

    fn formula(&self, subscript: Value) -> Formula {
        let mut formula = Formula::default();
        match self.distance(subscript) {
            Some(distance) => self.write_row(distance, &mut formula),
            None => self.write(subscript, &mut formula),
        }
        formula
    }

    fn write_row(&self, distance: i64, formula: &mut Formula) {
        formula.letters.push('r');
        if distance != 0 {
            formula.push_value(Affine::constant(distance));
            formula.letters.push('+');
        }
    }

    fn write(&self, value: Value, formula: &mut Formula) {
        if !self.inside.contains(&value) {
            return formula.push_value(self.values.affine(value));
        }
        if Some(value) == self.index() {
            return self.write_row(-self.row.constant, formula);
        }
        let has_room = formula.letters.len() < LONGEST_FORMULA;
        let mut apply = |operands: &[Value], letter: char| {
            operands
                .iter()
                .for_each(|&operand| self.write(operand, formula));
            formula.letters.push(letter);
        };
        match self.values.definition(value) {
            _ if !has_room => apply(&[], '?'),
            Some(Expr::Affine(form)) => self.write_form(form, formula),
            Some(&Expr::Unary(UnaryOp::Wrap, a)) => apply(&[a], 'w'),
            Some(&Expr::Select(_, a, b)) => apply(&[a, b], 'h'),
            Some(&Expr::Binary(op, a, b)) => match op {
                BinaryOp::Mul => apply(&[a, b], '*'),
                BinaryOp::Div => apply(&[a, b], '/'),
                BinaryOp::Rem => apply(&[a, b], '%'),
                BinaryOp::Mod => apply(&[a, b], 'm'),
                BinaryOp::Min => apply(&[a, b], '<'),
                BinaryOp::Max => apply(&[a, b], '>'),
                _ => apply(&[], '?'),
            },
            Some(&Expr::Unary(UnaryOp::Abs, a)) => {
                self.write(a, formula);
                self.write_form(&-self.values.affine(a), formula);
                formula.letters.push('>');
            }
            _ => match self.axes.get(&value) {
                Some(axis) => {
                    self.write(axis.lower, formula);
                    self.write_form(&(self.values.affine(axis.upper) - 1), formula);
                    formula.letters.push('h');
                }
                None => apply(&[], '?'),
            },
        }
    }

    fn write_form(&self, form: &Affine, formula: &mut Formula) {
        let (varying, terms): (Vec<_>, Vec<_>) = form
            .terms
            .iter()
            .partition(|term| self.inside.contains(&term.0));
        formula.push_value(Affine {
            terms,
            constant: form.constant,
        });
        for (atom, coefficient) in varying {
            self.write(atom, formula);
            if coefficient != 1 {
                formula.push_value(Affine::constant(coefficient));
                formula.letters.push('*');
            }
            formula.letters.push('+');
        }
    }

    /// What is taken modulo the extent, if its range is about as long as the loop's.
    pub fn periodic_row(&self, subscript: Value, extent: Value) -> Option<Value> {
        let values = self.values;
        let Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, row, period)) =
            values.definition(subscript)
        else {
            return None;
        };
        let (index, form) = (self.index()?, values.affine(values.unwrapped(row)));
        // Any other sum might wrap within a process's rows, and would then span all of `int`.
        let may_wrap = values.unwrapped(row) != row;
        let is_tame = |&(atom, coefficient): &(Value, i64)| match self.axes.get(&atom) {
            Some(axis) => {
                coefficient.abs() == 1
                    && (atom == index
                        || !self.inside.contains(&axis.lower) && !self.inside.contains(&axis.upper))
            }
            None => {
                !self.inside.contains(&atom)
                    && (!may_wrap || values.affine(period).coefficient(atom) != 0)
            }
        };
        let fits = period == extent
            && period == self.end
            && form.coefficient(index) != 0
            && form.terms.iter().all(is_tame)
            && (!may_wrap || form.constant.abs() <= NEARBY_ROWS);
        if fits { Some(row) } else { None }
    }

    /// The axis along which to take a window for a selection, or why there is none.
    fn axis(&self, array: Value, subscripts: &[Value]) -> Result<usize, &'static str> {
        let cut = axis_of_array(self.values, array);
        let &subscript = subscripts.get(cut).ok_or("whole planes of it are used")?;
        let formula = self.formula(subscript);
        if !formula.is_known() {
            return Err("its subscript depends on data");
        }
        if formula.moves() || self.long_indices(subscript).is_empty() {
            return Ok(cut);
        }
        let lengths = lengths_of_array(self.values, array);
        let follows_rows = |&axis: &usize| {
            let formula = self.formula(subscripts[axis]);
            is_long(lengths[axis]) && formula.moves() && formula.is_known()
        };
        Ok((0..subscripts.len()).find(follows_rows).unwrap_or(cut))
    }

    /// The selections from the arrays that `is_cut` picks, and the arrays that are used in other ways.
    pub fn selections(
        &self,
        is_cut: &dyn Fn(Value) -> bool,
    ) -> (Vec<Selection<'a>>, Vec<Gathered>) {
        let (mut selections, mut gathered) = (Vec::new(), Vec::new());
        let is_cut = |array: Value| !self.inside.contains(&array) && is_cut(array);
        let mut used_whole = |array: Value, site: Site| {
            if is_cut(array) {
                gathered.push(Gathered {
                    array,
                    site,
                    reason: "each iteration uses it as a whole",
                });
            }
        };
        for region in &self.regions {
            region
                .results
                .iter()
                .for_each(|&result| used_whole(result, Site::CALLER));
            region.walk(&mut |statement| match &statement.op {
                Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts))
                    if is_cut(*array) =>
                {
                    selections.push(Selection {
                        statement,
                        array: *array,
                        subscripts,
                    });
                }
                op => {
                    op.for_each_operand(|operand| used_whole(operand, statement.site));
                    op.regions()
                        .flat_map(|inner| &inner.results)
                        .for_each(|&result| used_whole(result, statement.site));
                }
            });
        }
        (selections, gathered)
    }

    /// `updated` are the arrays whose own rows, along `axis`, the loop has at hand.
    pub fn reads(&self, is_cut: &dyn Fn(Value) -> bool, updated: &[Value], axis: usize) -> Reads {
        let (selections, gathered) = self.selections(is_cut);
        let mut reads = Reads {
            gathered,
            ..Reads::default()
        };
        let mut found = Vec::new();
        for selection in selections {
            let Selection {
                statement,
                array,
                subscripts,
            } = selection;
            let is_own = subscripts
                .get(axis)
                .is_some_and(|&row| self.distance(row) == Some(0));
            if is_own && updated.contains(&array) {
                reads
                    .sources
                    .insert(statement.results[0], Source::Own(array));
                continue;
            }
            match self.axis(array, subscripts) {
                Ok(axis) => found.push((selection, axis)),
                Err(reason) => reads.gathered.push(Gathered {
                    array,
                    site: statement.site,
                    reason,
                }),
            }
        }
        reads.gathered = reads
            .gathered
            .into_iter()
            .unique_by(|gathered| gathered.array)
            .collect();
        for (selection, axis) in found {
            if !reads
                .gathered
                .iter()
                .any(|gathered| gathered.array == selection.array)
            {
                let source = self.source(
                    &mut reads.windows,
                    selection,
                    axis,
                    selection.subscripts[axis],
                    0,
                );
                reads.sources.insert(selection.statement.results[0], source);
            }
        }
        reads
    }

    fn source(
        &self,
        windows: &mut Vec<Window>,
        selection: Selection,
        axis: usize,
        subscript: Value,
        depth: usize,
    ) -> Source {
        let (values, array) = (self.values, selection.array);
        if let Some(&Expr::Select(condition, a, b)) = values.definition(subscript)
            && self.inside.contains(&subscript)
            && depth < DEEPEST_CHOICE
        {
            let arms = [a, b].map(|arm| self.source(windows, selection, axis, arm, depth + 1));
            return Source::Either(condition, Box::new(arms));
        }
        let periodic_row = self.periodic_row(subscript, values.extents(array)[axis]);
        let row = periodic_row.unwrap_or(subscript);
        let (formula, distance) = (self.formula(row), self.distance(values.unwrapped(row)));
        let mut base = values.affine(values.unwrapped(row));
        let offset = if base.constant.abs() <= NEARBY_ROWS {
            std::mem::take(&mut base.constant)
        } else {
            0
        };
        let number = windows
            .iter()
            .position(|window| (window.array, window.axis, &window.base) == (array, axis, &base));
        let Some(number) = number else {
            windows.push(Window {
                array,
                axis,
                formula,
                is_periodic: periodic_row.is_some(),
                distances: distance.map(|distance| [distance; 2]),
                site: selection.statement.site,
                base,
                offsets: vec![offset],
            });
            return Source::Window(windows.len() - 1, row);
        };
        let window = &mut windows[number];
        window.is_periodic |= periodic_row.is_some();
        let widened =
            |([least, most], distance): ([i64; 2], i64)| [least.min(distance), most.max(distance)];
        window.distances = window.distances.zip(distance).map(widened);
        if !window.offsets.contains(&offset) {
            window.offsets.push(offset);
            window.formula.include(formula);
        }
        Source::Window(number, row)
    }
}

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub statement: &'a Statement,
    pub array: Value,
    pub subscripts: &'a [Value],
}
