//! Gives each component of short cells an array of its own, while a loop works on them.
//!
//!     for (t ..) for (i ..) { p[i,0] += f(p[i,1]); .. }   ==>   x = p[:,0]; y = p[:,1]; for (t ..) for (i ..) { x[i] += f(y[i]); .. }  p = ..;
//!
//! Legal when every access names its component by a constant. Pays as the lanes then load and store without shuffles, and
//! each array is written once in an iteration, which lets the loops be raised and inverted.

mod find;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{
    Copier, Expr, Function, Op, Output, Region, Rewriter, Statement, Type, Value, With,
    remove_dead_code,
};
use saccade_schedule::{Context, Kind};

pub fn split(function: &mut Function, context: &mut Context) -> bool {
    if !function
        .body
        .any(&|statement| find::arrays_of(statement, &function.values).is_some())
    {
        return false;
    }
    let mut splitter = Splitter {
        copier: Copier::new(function),
        context,
        arrays: FxHashSet::default(),
        parts: FxHashMap::default(),
        is_changed: false,
    };
    let split = splitter.rewrite();
    let is_changed = splitter.is_changed;
    *function = split;
    remove_dead_code(function);
    is_changed
}

struct Splitter<'s, 'c, 'a> {
    copier: Copier<'a>,
    context: &'s mut Context<'c>,
    /// Those of the loop that is being built.
    arrays: FxHashSet<Value>,
    /// The new arrays that stand for each of them.
    parts: FxHashMap<Value, Vec<Value>>,
    is_changed: bool,
}

impl<'a> Rewriter<'a> for Splitter<'_, '_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if self.arrays.is_empty() {
            let found = find::arrays_of(statement, &self.copier.source.values);
            return match found.filter(|_| {
                self.context
                    .gate
                    .decide(Kind::Scalarise, &[statement.site], true)
            }) {
                Some(arrays) => self.root(statement, arrays),
                None => self.copy(statement),
            };
        }
        let makes_parts = statement
            .results
            .iter()
            .any(|result| self.arrays.contains(result));
        let results = match &statement.op {
            Op::Pure(Expr::Sel(array, at) | Expr::Slice(array, at))
                if self.arrays.contains(array) =>
            {
                vec![self.select(*array, at)]
            }
            _ if !makes_parts => return self.copy(statement),
            Op::Pure(Expr::Update(array, at, new)) => self.update(*array, at, *new),
            Op::Pure(unset) => {
                let types = self.part_types(statement.results[0]);
                types
                    .into_iter()
                    .map(|ty| self.builder().expr(unset.clone(), ty))
                    .collect()
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.copier.value(*condition);
                self.choose(condition, |this, truth| {
                    this.region(if truth { then } else { otherwise })
                })
            }
            Op::For { inits, .. } | Op::While { inits, .. } => {
                let inits = self.expanded(inits);
                self.repeat_on(statement, inits)
            }
            Op::With(with) => self.with_loop(statement, with),
            op => unreachable!("{op:?} makes no array that is split"),
        };
        self.bind_expanded(&statement.results, &results);
    }
}

impl<'a> Splitter<'_, '_, 'a> {
    fn root(&mut self, statement: &'a Statement, arrays: FxHashSet<Value>) {
        let (Op::For { inits, .. } | Op::While { inits, .. }) = &statement.op else {
            unreachable!("arrays are split for a loop")
        };
        self.arrays = arrays;
        let mut starts = Vec::new();
        for (&init, result) in inits.iter().zip(&statement.results) {
            let whole = self.copier.value(init);
            if !self.arrays.contains(result) {
                starts.push(whole);
                continue;
            }
            for (component, ty) in (0..).zip(self.part_types(*result)) {
                let component = self.builder().index(component);
                starts.push(self.builder().tabulate(ty.extents(), |builder, index| {
                    builder.sel(whole, &[index, &[component]].concat())
                }));
            }
        }
        let results = self.repeat_on(statement, starts);
        self.bind_expanded(&statement.results, &results);
        for result in statement
            .results
            .iter()
            .filter(|result| self.arrays.contains(result))
            .collect_vec()
        {
            let whole = self.joined(*result);
            self.copier.bind(*result, whole);
        }
        self.arrays.clear();
        self.is_changed = true;
        self.context.remarks.add(
            statement.site,
            "each component of its short cells has an array of its own",
        );
    }

    fn joined(&mut self, old: Value) -> Value {
        let ty = self.copier.ty(old);
        let (&length, leading) = ty.extents().split_last().expect("it has cells");
        let axes = self.builder().axes_to(leading);
        let body = self.over(&axes, |this, index| vec![this.cell(old, index)]);
        self.builder().with(
            With {
                axes,
                body,
                outputs: vec![Output::Fresh],
                combine: None,
            },
            &[vec![length]],
        )[0]
    }

    fn part_types(&mut self, old: Value) -> Vec<Type> {
        let ty = self.copier.ty(old);
        let (&length, leading) = ty.extents().split_last().expect("it has cells");
        vec![ty.view(leading.to_vec()); self.number(length)]
    }

    fn number(&self, new: Value) -> usize {
        self.copier
            .builder
            .as_integer(new)
            .expect("components are named by constants") as usize
    }

    fn expanded(&mut self, old: &[Value]) -> Vec<Value> {
        let expand = |value: &Value| match self.arrays.contains(value) {
            true => self.parts[value].clone(),
            false => vec![self.copier.value(*value)],
        };
        old.iter().flat_map(expand).collect()
    }

    fn bind_expanded(&mut self, old: &[Value], mut new: &[Value]) {
        for &value in old {
            let is_split = self.arrays.contains(&value);
            let count = if is_split {
                self.part_types(value).len()
            } else {
                1
            };
            let own = new.split_off(..count).expect("each part is given");
            if is_split {
                self.parts.insert(value, own.to_vec());
            } else {
                self.bind_with_types_to(&[value], own);
            }
        }
    }

    fn region(&mut self, region: &'a Region) -> Vec<Value> {
        let site = self.builder().site;
        for statement in &region.statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.builder().site = site;
        self.expanded(&region.results)
    }

    fn cell(&mut self, old: Value, index: &[Value]) -> Value {
        let builder = &mut self.copier.builder;
        let elements = self.parts[&old]
            .iter()
            .map(|&part| builder.sel(part, index))
            .collect_vec();
        builder.pack(
            builder.element(elements[0]),
            &[elements.len() as i64],
            elements,
        )
    }

    /// The subscripts within a part, and the component if one is named.
    fn place(&mut self, old: Value, subscripts: &[Value]) -> (Vec<Value>, Option<usize>) {
        let mut index = self.copier.values(subscripts);
        let component = index.split_off(self.copier.source.values.extents(old).len() - 1);
        (
            index,
            component.first().map(|&component| self.number(component)),
        )
    }

    fn select(&mut self, old: Value, subscripts: &[Value]) -> Value {
        match self.place(old, subscripts) {
            (index, Some(component)) => {
                self.copier.builder.sel(self.parts[&old][component], &index)
            }
            (index, None) => self.cell(old, &index),
        }
    }

    fn update(&mut self, old: Value, subscripts: &[Value], new: Value) -> Vec<Value> {
        let (index, component) = self.place(old, subscripts);
        let (new, mut parts) = (self.copier.value(new), self.parts[&old].clone());
        let builder = self.builder();
        for (part, element) in parts[component.unwrap_or(0)..]
            .iter_mut()
            .zip(builder.unpack(new))
        {
            *part = builder.update(*part, &index, element);
        }
        parts
    }

    fn repeat_on(&mut self, statement: &'a Statement, inits: Vec<Value>) -> Vec<Value> {
        let body = statement.op.regions().next().expect("a loop has a body");
        self.loop_like(&statement.op, inits, |this| {
            for &param in statement.op.carried() {
                if this.arrays.contains(&param) {
                    let parts = this
                        .part_types(param)
                        .into_iter()
                        .map(|ty| this.builder().param(ty))
                        .collect();
                    this.parts.insert(param, parts);
                } else {
                    this.copier.params(&[param]);
                }
            }
            this.region(body)
        })
    }

    fn with_loop(&mut self, statement: &'a Statement, with: &'a With) -> Vec<Value> {
        let values = &self.copier.source.values;
        let rank = values.extents(statement.results[0]).len();
        let count = self.part_types(statement.results[0]).len();
        let named = find::components_of(with, rank, values);
        let written = named
            .clone()
            .map_or(0..count, |own| own.start as usize..own.end as usize);
        let axes = self.copier.axes(&with.axes[..rank - 1]);
        let body = self.over(&axes, |this, index| {
            let Some(components) = named else {
                let cells = this.inline(&with.body, index);
                return cells
                    .into_iter()
                    .flat_map(|cell| this.builder().unpack(cell))
                    .collect();
            };
            let at = |component| {
                let index = [index, &[this.builder().index(component)]].concat();
                this.inline(&with.body, &index)
            };
            let rounds = components.map(at).collect_vec();
            (0..with.outputs.len())
                .flat_map(|output| rounds.iter().map(move |round| round[output]))
                .collect()
        });
        let bases = with
            .outputs
            .iter()
            .map(|output| output.operand().map(|base| self.parts[&base].clone()))
            .collect_vec();
        let outputs = bases.iter().flat_map(|base| {
            written.clone().map(move |at| {
                base.as_ref()
                    .map_or(Output::Fresh, |parts| Output::Into(parts[at]))
            })
        });
        let made = self.builder().plain_with(axes, body, outputs.collect());
        let mut results = Vec::new();
        for (base, own) in bases.into_iter().zip(made.chunks(written.len())) {
            let mut parts = base.unwrap_or_else(|| own.to_vec());
            parts[written.clone()].copy_from_slice(own);
            results.extend(parts);
        }
        results
    }
}
