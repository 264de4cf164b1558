//! Splits the loops whose work does not follow the rows of their results, so that what remains are plain jobs.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::reads::{Scope, Selection};
use crate::shapes::*;
use crate::survey::{Kind, Survey};
use crate::with_loops::folds_reals;

/// A result that has this many times fewer elements than an operand is cheaper to combine than that is to send.
const LEAST_SHRINKING: i64 = 16;

pub struct Splitter<'a> {
    pub copier: Copier<'a>,
    pub values: &'a Values,
    pub settings: &'a Settings,
    pub remarks: &'a mut Remarks,
    survey: &'a Survey,
    is_directing: bool,
}

/// A with-loop whose body has a fold along the cut axis of an operand, as a product has.
pub struct Product<'a> {
    pub statement: &'a Statement,
    pub with: &'a With,
    /// The branches that lead to the fold, from the outside in, and then the fold.
    pub path: Vec<&'a Statement>,
    pub fold: &'a With,
    /// The largest such operand.
    pub operand: Value,
}

impl<'a> Product<'a> {
    pub fn fold_statement(&self) -> &'a Statement {
        self.path[self.path.len() - 1]
    }
}

impl<'a> Rewriter<'a> for Splitter<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let kind = self.survey.kind(statement);
        if !self.is_directing || matches!(kind, Some(Kind::Directing)) {
            return self.copy(statement);
        }
        self.is_directing = false;
        match (kind, &statement.op) {
            (Some(Kind::Accumulation(operators)), _) => self.accumulation(
                Loop::of(statement).expect("it is a counted loop"),
                operators,
            ),
            (Some(&Kind::With(axis)), Op::With(with)) => self.with_loop(statement, with, axis),
            (Some(Kind::Plain(_)), Op::With(with)) if self.is_ordered_fold(statement, with) => {
                self.row_by_row(statement, with)
            }
            _ => self.copy(statement),
        }
        self.is_directing = true;
    }
}

impl<'a> Splitter<'a> {
    pub fn new(
        function: &'a Function,
        survey: &'a Survey,
        settings: &'a Settings,
        remarks: &'a mut Remarks,
    ) -> Self {
        Self {
            copier: Copier::new(function),
            values: &function.values,
            settings,
            remarks,
            survey,
            is_directing: true,
        }
    }

    fn is_ordered_fold(&self, statement: &Statement, with: &With) -> bool {
        self.settings.strict_float
            && folds_reals(with, self.values)
            && statement.effect() == Effect::None
            && with
                .outputs
                .iter()
                .all(|output| matches!(output, Output::Fold(..)))
    }

    /// A fold that must keep its order becomes a loop over its rows, which can be a relay.
    fn row_by_row(&mut self, statement: &'a Statement, with: &'a With) {
        let axes = self.copier.axes(&with.axes);
        let starts = with
            .outputs
            .iter()
            .filter_map(|output| output.operand())
            .map(|start| self.copier.value(start))
            .collect();
        let totals = self.repeat(axes[0], starts, |this, row, totals| {
            if axes.len() > 1 {
                let body = this.over(&axes[1..], |this, rest| {
                    this.inline(&with.body, &[&[row], rest].concat())
                });
                return this.folded(with, axes[1..].to_vec(), body, &totals);
            }
            let elements = this.inline(&with.body, &[row]);
            operators(with)
                .zip(totals)
                .zip(elements)
                .map(|((op, total), element)| this.builder().binary(op, total, element))
                .collect()
        });
        self.copier.bind_all(&statement.results, &totals);
    }

    /// Adds a with-loop that has the operators of `fold`, and these starts.
    pub fn folded(
        &mut self,
        fold: &With,
        axes: Vec<Axis>,
        body: Region,
        starts: &[Value],
    ) -> Vec<Value> {
        let outputs = operators(fold)
            .zip(starts)
            .map(|(op, &start)| Output::Fold(op, start))
            .collect();
        self.builder().plain_with(axes, body, outputs)
    }

    fn with_loop(&mut self, statement: &'a Statement, with: &'a With, axis: usize) {
        let values = self.values;
        let scope = Scope::new(
            statement,
            Affine::atom(with.body.params[axis]),
            with.axes[axis].upper,
            values,
        );
        let (selections, gathered) = scope.selections(&|array| is_large(values, array));
        let degree_of = |selection: &Selection| degree_of_array(values, selection.array);
        let largest = selections.iter().map(degree_of).max().unwrap_or(0);
        // The selections from the largest operands whose rows follow one index, and that alone.
        let following = |index: Value| {
            let follows = |selection: &&Selection| {
                let row = selection
                    .subscripts
                    .get(axis_of_array(values, selection.array));
                degree_of(selection) == largest
                    && row.is_some_and(|&row| scope.long_indices(row) == [index])
                    && !gathered
                        .iter()
                        .any(|gathered| gathered.array == selection.array)
            };
            selections.iter().filter(follows).collect_vec()
        };
        let across = |selection: &Selection, indices: &[Value]| {
            selection.subscripts.iter().any(|&at| {
                scope
                    .long_indices(at)
                    .iter()
                    .any(|index| indices.contains(index))
            })
        };
        if with.has_folds() {
            return self.copy(statement);
        }
        if let Some((path, fold)) = first_fold(with)
            && let operands = following(fold.body.params[0])
            && let Some(first) = operands.first()
        {
            let product = Product {
                statement,
                with,
                path,
                fold,
                operand: first.array,
            };
            let box_degree = degree(&lengths_of_box(values, &with.axes));
            let has_rows = !following(with.body.params[axis]).is_empty();
            let may_regroup = !(self.settings.strict_float && folds_reals(fold, values));
            let is_transposed = operands
                .iter()
                .any(|operand| across(operand, &with.body.params[axis..=axis]));
            return if may_regroup && !has_rows && box_degree < largest {
                self.deep_product(&product)
            } else if may_regroup && !has_rows && is_transposed {
                self.product_by_size(&product)
            } else {
                self.product_in_panels(&product)
            };
        }
        let is_paired = |&other: &usize| {
            let operands = following(with.body.params[other]);
            other != axis
                && largest > 1
                && with.body.has_loop()
                && operands
                    .iter()
                    .any(|operand| !across(operand, &with.body.params[axis..=axis]))
        };
        match (0..with.axes.len()).find(is_paired) {
            Some(other) => self.pairs_in_panels(
                statement,
                with,
                other,
                following(with.body.params[other])[0].array,
            ),
            None => self.copy(statement),
        }
    }

    pub fn elements(&mut self, array: Value) -> Value {
        let extents = self.copier.values(self.values.extents(array));
        self.builder().product(&extents)
    }

    /// Builds a statement in one of two ways.
    pub fn either(
        &mut self,
        statement: &'a Statement,
        condition: Value,
        mut build: impl FnMut(&mut Self, bool),
    ) {
        let results = self.choose(condition, |this, truth| {
            build(this, truth);
            this.copier.values(&statement.results)
        });
        self.bind_with_types(statement, &results);
    }

    fn product_by_size(&mut self, product: &Product<'a>) {
        let (result, operand) = (
            self.elements(product.statement.results[0]),
            self.elements(product.operand),
        );
        let builder = self.builder();
        let shrinks = builder.non_negative(
            builder
                .affine(operand)
                .plus_scaled(&builder.affine(result), -LEAST_SHRINKING),
        );
        self.either(product.statement, shrinks, |this, shrinks| {
            if shrinks {
                this.deep_product(product)
            } else {
                this.product_in_panels(product)
            }
        });
    }

    /// Builds a with-loop over the product's box, counted from zero. `elements` follows the statements before the fold.
    pub fn over_box(
        &mut self,
        product: &Product<'a>,
        outputs: Vec<Output>,
        mut elements: impl FnMut(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let whole = self.copier.axes(&product.with.axes);
        let lengths = whole
            .iter()
            .map(|&axis| self.builder().length(axis))
            .collect_vec();
        let axes = lengths
            .into_iter()
            .map(|length| self.builder().axis_to(length))
            .collect_vec();
        let body = self.over(&axes, |this, offsets| {
            for ((&old, &offset), &axis) in product.with.body.params.iter().zip(offsets).zip(&whole)
            {
                let index = this.builder().add(axis.lower, offset);
                this.builder().assume_within(index, axis);
                this.copier.bind(old, index);
            }
            this.up_to_fold(product, &product.with.body, 0, &mut |this| {
                elements(this, offsets)
            })
        });
        self.builder().site = product.statement.site;
        self.builder().plain_with(axes, body, outputs)
    }

    /// Builds what precedes the fold, from a region on its path. Where no fold runs, the results are zeros.
    fn up_to_fold(
        &mut self,
        product: &Product<'a>,
        region: &'a Region,
        depth: usize,
        results: &mut dyn FnMut(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let next = product.path[depth];
        for statement in region
            .statements
            .iter()
            .take_while(|&statement| !std::ptr::eq(statement, next))
        {
            self.builder().site = statement.site;
            self.copy(statement);
        }
        self.builder().site = next.site;
        let Op::If {
            condition,
            then,
            otherwise,
        } = &next.op
        else {
            return results(self);
        };
        let condition = self.copier.value(*condition);
        self.choose(condition, |this, truth| {
            let arm = if truth { then } else { otherwise };
            if arm
                .statements
                .iter()
                .any(|statement| std::ptr::eq(statement, product.path[depth + 1]))
            {
                return this.up_to_fold(product, arm, depth + 1, results);
            }
            let elements = product
                .fold
                .body
                .results
                .iter()
                .map(|&element| this.values.element(element))
                .collect_vec();
            elements
                .into_iter()
                .map(|element| this.builder().literal(Literal::zero(element)))
                .collect()
        })
    }

    /// Builds a region on the fold's path, with `totals` in the fold's place.
    fn around_fold(
        &mut self,
        product: &Product<'a>,
        region: &'a Region,
        totals: &mut dyn FnMut(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        for statement in &region.statements {
            self.builder().site = statement.site;
            let results = match &statement.op {
                _ if !product
                    .path
                    .iter()
                    .any(|&step| std::ptr::eq(step, statement)) =>
                {
                    self.copy(statement);
                    continue;
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    let condition = self.copier.value(*condition);
                    self.choose(condition, |this, truth| {
                        this.around_fold(product, if truth { then } else { otherwise }, totals)
                    })
                }
                _ => totals(self),
            };
            self.bind_with_types(statement, &results);
        }
        self.copier.values(&region.results)
    }

    /// Builds the product's fold over a stretch of its first axis.
    pub fn partial_fold(
        &mut self,
        product: &Product<'a>,
        stretch: Axis,
        starts: &[Value],
    ) -> Vec<Value> {
        let mut axes = self.copier.axes(&product.fold.axes);
        let whole = std::mem::replace(&mut axes[0], stretch);
        let body = self.over(&axes, |this, indices| {
            this.builder().assume_within(indices[0], whole);
            this.inline(&product.fold.body, indices)
        });
        self.folded(product.fold, axes, body, starts)
    }

    pub fn starts(&mut self, product: &Product) -> Vec<Value> {
        product
            .fold
            .outputs
            .iter()
            .filter_map(|output| output.operand())
            .map(|start| self.copier.value(start))
            .collect()
    }

    /// Builds the product's with-loop. `totals` gives the fold's results from the offsets in the box.
    pub fn finish_product(
        &mut self,
        product: &Product<'a>,
        mut totals: impl FnMut(&mut Self, &[Value]) -> Vec<Value>,
    ) {
        let with = product.with;
        let (axes, cells) = (
            self.copier.axes(&with.axes),
            self.copier.cells(product.statement, with),
        );
        let outputs = with
            .outputs
            .iter()
            .map(|&output| self.copier.output(output))
            .collect();
        let body = self.over(&axes, |this, indices| {
            this.copier.bind_all(&with.body.params, indices);
            let offsets = indices
                .iter()
                .zip(&axes)
                .map(|(&index, axis)| this.builder().sub(index, axis.lower))
                .collect_vec();
            this.around_fold(product, &with.body, &mut |this| totals(this, &offsets))
        });
        self.builder().site = product.statement.site;
        let results = self.builder().with(
            With {
                axes,
                body,
                outputs,
                combine: None,
            },
            &cells,
        );
        self.copier.bind_all(&product.statement.results, &results);
    }
}

pub fn operators(fold: &With) -> impl Iterator<Item = BinaryOp> {
    fold.outputs.iter().map(|output| match *output {
        Output::Fold(op, _) => op,
        _ => unreachable!("all its outputs are folds by known operators"),
    })
}

/// The body's first loop and the path to it, if it is a fold by known operators over the same box for all elements.
fn first_fold(with: &With) -> Option<(Vec<&Statement>, &With)> {
    let is_work =
        |statement: &Statement| statement.op.is_loop() || matches!(statement.op, Op::Call { .. });
    let holds_work = |statement: &&Statement| {
        is_work(statement) || statement.op.regions().any(|region| region.any(&is_work))
    };
    let mut path = vec![with.body.statements.iter().find(holds_work)?];
    while let Op::If {
        then, otherwise, ..
    } = &path[path.len() - 1].op
    {
        path.push(
            then.statements
                .iter()
                .chain(&otherwise.statements)
                .find(holds_work)?,
        );
    }
    let Op::With(fold) = &path[path.len() - 1].op else {
        return None;
    };
    let inside = with.body.defined();
    let is_fixed = fold
        .axes
        .iter()
        .all(|axis| !inside.contains(&axis.lower) && !inside.contains(&axis.upper));
    if is_fixed
        && fold
            .outputs
            .iter()
            .all(|output| matches!(output, Output::Fold(..)))
    {
        Some((path, fold))
    } else {
        None
    }
}
