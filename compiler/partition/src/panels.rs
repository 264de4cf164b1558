//! Passes an operand that every process needs round in panels, so that none holds all of it.
//!
//!     c = { [i,j] -> sum({ [p] -> a[i,p] * b[p,j] }) };    ==>    for (each panel lo..hi of the rows of b)
//!                                                                     c += { [i,j] -> sum({ [p] -> .. | lo <= p < hi }) };
//!
//! All processes take the panels in the same order, and their bounds depend only on extents, so the sums do too.

use itertools::Itertools;
use saccade_ir::*;

use crate::shapes::*;
use crate::splitting::{Product, Splitter};

/// An operand of no more bytes than this is one panel. A panel is otherwise about as large.
const PANEL_BYTES: i64 = 1 << 20;
/// A product's tiles want this many rows, but no panel is more than a fraction of its operand.
const WANTED_ROWS: i64 = 256;
const LEAST_PANELS: i64 = 8;

impl<'a> Splitter<'a> {
    fn panel_bytes(&self) -> i64 {
        if self.settings.tiny_blocks {
            64
        } else {
            PANEL_BYTES
        }
    }

    fn is_one_panel(&mut self, operand: Value) -> Value {
        let (ty, most) = (self.copier.ty(operand), self.panel_bytes());
        let builder = self.builder();
        let bytes = bytes(builder, &ty, 0);
        builder.is_at_most(bytes, most)
    }

    /// Builds a loop over the panels of an axis.
    fn each_panel(
        &mut self,
        axis: Axis,
        operand: Value,
        inits: Vec<Value>,
        body: impl FnOnce(&mut Self, Axis, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (ty, is_one_panel, most) = (
            self.copier.ty(operand),
            self.is_one_panel(operand),
            self.panel_bytes(),
        );
        let name = self.values[operand]
            .name
            .as_ref()
            .map_or("an operand".to_owned(), |name| format!("`{name}`"));
        let text = format!(
            "{name} goes to all processes one panel at a time, if it is large, as each needs all its rows"
        );
        self.remarks.add(self.copier.builder.site, text);
        let builder = self.builder();
        let (length, bytes) = (builder.length(axis), bytes(builder, &ty, 0));
        let [most, least_panels] = [most, LEAST_PANELS].map(|number| builder.index(number));
        let panels = builder.divide_up(bytes, most);
        let panels = at_least(builder, panels, 1);
        let rows = builder.divide_up(length, panels);
        let (wanted, fraction) = (
            at_least(builder, rows, WANTED_ROWS),
            builder.divide_up(length, least_panels),
        );
        let rows = builder.min(wanted, fraction);
        let rows = builder.select(is_one_panel, length, rows);
        let rows = at_least(builder, rows, 1);
        let panels = builder.divide_up(length, rows);
        let panels = builder.axis_to(panels);
        self.repeat(panels, inits, |this, number, carried| {
            let panel = stretch(this.builder(), axis, number, rows);
            body(this, panel, carried)
        })
    }

    pub fn product_in_panels(&mut self, product: &Product<'a>) {
        let is_one_panel = self.is_one_panel(product.operand);
        self.either(product.statement, is_one_panel, |this, is_one_panel| {
            if is_one_panel {
                this.copy(product.statement)
            } else {
                this.sum_panels(product)
            }
        });
    }

    fn sum_panels(&mut self, product: &Product<'a>) {
        let (with, fold) = (product.with, product.fold);
        let starts = self.over_box(
            product,
            vec![Output::Fresh; fold.outputs.len()],
            |this, _| this.starts(product),
        );
        let axis = self.copier.axis(fold.axes[0]);
        let totals = self.each_panel(axis, product.operand, starts, |this, panel, totals| {
            this.over_box(
                product,
                totals.iter().copied().map(Output::Into).collect(),
                |this, offsets| {
                    let starts = totals
                        .iter()
                        .map(|&totals| this.builder().sel(totals, offsets))
                        .collect_vec();
                    this.partial_fold(product, panel, &starts)
                },
            )
        });
        let is_whole_body = with.body.results == product.fold_statement().results
            && with
                .body
                .statements
                .last()
                .is_some_and(|last| std::ptr::eq(last, product.fold_statement()))
            && with.outputs.iter().all(|&output| output == Output::Fresh);
        if is_whole_body {
            return self.bind_with_types(product.statement, &totals);
        }
        self.finish_product(product, |this, offsets| {
            totals
                .iter()
                .map(|&totals| this.builder().sel(totals, offsets))
                .collect()
        });
    }

    /// Computes the columns that belong to one panel of the operand at a time, as for all distances between two sets.
    pub fn pairs_in_panels(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        axis: usize,
        operand: Value,
    ) {
        let mut axes = self.copier.axes(&with.axes);
        let whole = axes[axis];
        let base = |(output, &result): (&Output, &Value)| match output.operand() {
            Some(base) => self.copier.value(base),
            None => {
                let ty = self.copier.ty(result);
                self.builder().expr(Expr::Unset, ty)
            }
        };
        let bases = with
            .outputs
            .iter()
            .zip(&statement.results)
            .map(base)
            .collect();
        let results = self.each_panel(whole, operand, bases, |this, panel, bases| {
            axes[axis] = panel;
            let body = this.over(&axes, |this, indices| {
                this.builder().assume_within(indices[axis], whole);
                this.inline(&with.body, indices)
            });
            let outputs = bases.into_iter().map(Output::Into).collect();
            this.builder().plain_with(axes, body, outputs)
        });
        self.copier.bind_all(&statement.results, &results);
    }
}
