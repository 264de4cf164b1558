//! Regions, calls and loops.

use std::collections::HashMap;

use saccade_ir::{
    EntityRef, FunctionId, GlobalId, Literal, Op, Output, Program, Region, Scalar, Statement,
    Value, With,
};

use crate::datum::{Datum, Frame};
use crate::heap::{Array, Heap};
use crate::{Budget, Failure, expressions, externals};

pub type Results = Result<Vec<Datum>, Failure>;

pub struct Interpreter<'a> {
    program: &'a Program,
    command_line: &'a [String],
    globals: HashMap<GlobalId, Datum>,
    left: Budget,
    pub heap: Heap,
    /// The results so far of the innermost sweep.
    pub totals: Vec<Literal>,
    pub output: String,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program, command_line: &'a [String], budget: Budget) -> Self {
        Self {
            program,
            command_line,
            globals: HashMap::new(),
            left: budget,
            heap: Heap::default(),
            totals: Vec::new(),
            output: String::new(),
        }
    }

    pub fn call(&mut self, function: FunctionId, arguments: Vec<Datum>) -> Results {
        let function = &self.program.functions[function.index()];
        spend(&mut self.left.nested_calls, "its calls nest too deeply")?;
        let results = self.region(&mut Frame::new(&function.values), &function.body, arguments);
        self.left.nested_calls += 1;
        results
    }

    pub fn release_globals(&mut self) {
        for global in self.globals.values() {
            self.heap.release(global);
        }
    }

    pub fn region(&mut self, frame: &mut Frame, region: &Region, arguments: Vec<Datum>) -> Results {
        spend(&mut self.left.steps, "computing it takes too many steps")?;
        frame.bind(&region.params, arguments);
        for statement in &region.statements {
            if let Op::Pure(expr) = &statement.op {
                frame.bind_one(
                    statement.results[0],
                    expressions::evaluate(frame, &mut self.heap, expr, statement.results[0]),
                );
            } else {
                let results = self.statement(frame, statement)?;
                frame.bind(&statement.results, results);
            }
        }
        Ok(frame.all(&region.results))
    }

    fn statement(&mut self, frame: &mut Frame, statement: &Statement) -> Results {
        match &statement.op {
            Op::With(with) => self.with(frame, with, &statement.results),
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let branch = if frame.get(*condition).scalar().is_true() {
                    then
                } else {
                    otherwise
                };
                self.region(frame, branch, Vec::new())
            }
            Op::While { inits, body } => {
                let mut carried = frame.all(inits);
                while carried[0].scalar().is_true() {
                    carried = self.region(frame, body, carried)?;
                }
                Ok(carried)
            }
            Op::For { axis, inits, body } => {
                let mut carried = frame.all(inits);
                let (lower, upper) = (
                    frame.get(axis.lower).integer(),
                    frame.get(axis.upper).integer(),
                );
                for step in lower..upper {
                    // Running it backwards tests the claim that its order does not matter.
                    let index = if frame.values[body.params[0]].is_unordered {
                        upper - 1 - (step - lower)
                    } else {
                        step
                    };
                    carried.insert(0, Datum::of_integer(Scalar::Index, index));
                    carried = self.region(frame, body, carried)?;
                }
                Ok(carried)
            }
            Op::Call {
                function,
                arguments,
                ..
            } => self.call(*function, frame.all(arguments)),
            Op::External(external) => Ok(externals::call(
                external,
                frame,
                self.command_line,
                &mut self.output,
            )),
            Op::GlobalGet(global) => {
                self.heap.retain(&self.globals[global]);
                Ok(vec![self.globals[global].clone()])
            }
            Op::GlobalSet(global, value) => {
                if let Some(old) = self.globals.insert(*global, frame.get(*value).clone()) {
                    self.heap.release(&old);
                }
                Ok(Vec::new())
            }
            Op::Check(check) if frame.get(check.condition).scalar().is_true() => Ok(Vec::new()),
            Op::Check(check) => {
                let fill = |text: String, value: &Value| {
                    text.replacen("{}", &frame.get(*value).to_string(), 1)
                };
                let message = check.values.iter().fold(check.message.to_string(), fill);
                Err(Failure {
                    message,
                    place: self.program.site(statement.site).cloned(),
                })
            }
            Op::Hide(value) => Ok(vec![frame.get(*value).clone()]),
            Op::Pure(_) => unreachable!("a region evaluates its expressions"),
            Op::Memory(memory) => Ok(self
                .memory(frame, memory, &statement.results)
                .into_iter()
                .collect()),
            Op::Sweep(sweep) => self.sweep(frame, sweep),
            Op::Parallel(parallel) => self.parallel(frame, parallel),
        }
    }

    fn with(&mut self, frame: &mut Frame, with: &With, results: &[Value]) -> Results {
        let start = |(output, &result): (&Output, &Value)| match output.operand() {
            Some(base) if output.is_array() => Datum::Array(frame.get(base).array().copy()),
            Some(start) => frame.get(start).clone(),
            None => fresh_array(frame, with, result),
        };
        let mut outputs: Vec<_> = with.outputs.iter().zip(results).map(start).collect();
        let combined: Vec<_> = (0..outputs.len())
            .filter(|&at| matches!(with.outputs[at], Output::Combine(_)))
            .collect();

        let ranges = with
            .axes
            .iter()
            .map(|axis| frame.get(axis.lower).integer()..frame.get(axis.upper).integer());
        let ranges: Vec<_> = ranges.collect();
        let mut index: Vec<_> = ranges.iter().map(|range| range.start).collect();
        let mut more = ranges.iter().all(|range| !range.is_empty());
        while more {
            let arguments = index
                .iter()
                .map(|&at| Datum::of_integer(Scalar::Index, at))
                .collect();
            let cells = self.region(frame, &with.body, arguments)?;
            for ((output, datum), cell) in with.outputs.iter().zip(&mut outputs).zip(&cells) {
                match (output, datum) {
                    (Output::Fresh | Output::Into(_), Datum::Array(array)) => {
                        array.set(&index, cell)
                    }
                    (Output::Fold(op, _), Datum::Scalar(total)) => {
                        *total = total.binary(*op, cell.scalar()).expect("no fold divides");
                    }
                    (Output::Combine(_), Datum::Scalar(_)) => {}
                    (output, datum) => panic!("{output:?} starts from {datum:?}"),
                }
            }
            if let Some(combine) = &with.combine {
                let operands = [&outputs, &cells]
                    .into_iter()
                    .flat_map(|data| combined.iter().map(|&at| &data[at]));
                let totals = self.region(frame, combine, operands.cloned().collect())?;
                combined
                    .iter()
                    .zip(totals)
                    .for_each(|(&at, total)| outputs[at] = total);
            }
            more = index.iter_mut().zip(&ranges).rev().any(|(at, range)| {
                *at = if *at + 1 < range.end {
                    *at + 1
                } else {
                    range.start
                };
                *at != range.start
            });
        }
        Ok(outputs)
    }
}

fn spend(left: &mut u64, message: &str) -> Result<(), Failure> {
    *left = left.checked_sub(1).ok_or_else(|| Failure {
        message: message.to_owned(),
        place: None,
    })?;
    Ok(())
}

fn fresh_array(frame: &Frame, with: &With, result: Value) -> Datum {
    let shape = frame.shape(result);
    for (axis, &extent) in with.axes.iter().zip(&shape) {
        let bounds = frame.integers(&[axis.lower, axis.upper]);
        assert_eq!(
            bounds,
            [0, extent],
            "the box of {result} covers its shape {shape:?}"
        );
    }
    Datum::Array(Array::filled(
        shape,
        Literal::zero(frame.values.element(result)),
    ))
}
