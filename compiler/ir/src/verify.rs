//! Checks that a program is well formed: values are defined once and before their uses, and types agree.

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    WithLoops,
    Loops,
}

pub fn verify(program: &Program, stage: Stage) -> Result<(), String> {
    program.functions.iter().try_for_each(|function| {
        let state = vec![State::Unseen; function.values.count()];
        let mut verifier = Verifier {
            program,
            stage,
            values: &function.values,
            state,
        };
        verifier
            .region(&function.body)
            .and_then(|()| verifier.stay_within(&function.body.results))
            .map_err(|problem| format!("in {}: {problem}\n{function}", function.name))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Visible,
    Closed,
}

struct Verifier<'a> {
    program: &'a Program,
    stage: Stage,
    values: &'a Values,
    state: Vec<State>,
}

type Outcome = Result<(), String>;

fn require(holds: bool, rule: &str) -> Outcome {
    if holds {
        Ok(())
    } else {
        Err(format!("broken rule: {rule}"))
    }
}

impl Verifier<'_> {
    fn region(&mut self, region: &Region) -> Outcome {
        region
            .params
            .iter()
            .try_for_each(|&param| self.define(param))?;
        for statement in &region.statements {
            let at = |problem| {
                format!(
                    "{problem}, at {:.200}",
                    format!("{:?} = {:?}", statement.results, statement.op)
                )
            };
            let mut operands = Ok(());
            statement
                .op
                .for_each_operand(|operand| operands = operands.clone().and(self.used(operand)));
            operands.map_err(at)?;
            statement
                .op
                .regions()
                .try_for_each(|inner| self.region(inner))?;
            statement
                .results
                .iter()
                .try_for_each(|&result| self.define(result))
                .map_err(at)?;
            self.types(statement).map_err(at)?;
        }
        region
            .results
            .iter()
            .try_for_each(|&result| self.used(result))?;
        for value in region.params.iter().chain(
            region
                .statements
                .iter()
                .flat_map(|statement| &statement.results),
        ) {
            self.state[value.index()] = State::Closed;
        }
        Ok(())
    }

    fn define(&mut self, value: Value) -> Outcome {
        require(
            self.state[value.index()] == State::Unseen,
            "a value is defined once",
        )?;
        let extents = self.values.extents(value);
        extents.iter().try_for_each(|&extent| self.used(extent))?;
        self.indices(extents)?;
        self.state[value.index()] = State::Visible;
        Ok(())
    }

    fn used(&self, value: Value) -> Outcome {
        let visible =
            self.state[value.index()] == State::Visible || self.values.as_literal(value).is_some();
        if visible {
            Ok(())
        } else {
            Err(format!(
                "{value:?}, {:?}, is used outside its scope",
                self.values[value].definition
            ))
        }
    }

    fn indices(&self, values: &[Value]) -> Outcome {
        require(
            values
                .iter()
                .all(|&value| self.values.ty(value).matches(&Type::INDEX)),
            "indices have the type index",
        )
    }

    fn is_bool(&self, value: Value) -> Outcome {
        require(
            *self.values.ty(value) == Type::BOOL,
            "a condition is a bool",
        )
    }

    fn flows(&self, from: &[Value], to: &[Value]) -> Outcome {
        let agree = from
            .iter()
            .zip(to)
            .all(|(&a, &b)| self.values.ty(a).matches(self.values.ty(b)));
        require(
            from.len() == to.len() && agree,
            "values keep their number and types",
        )?;
        let opens = |(&a, &b): (&Value, &Value)| {
            !self.values.ty(a).is_buffer() && self.values.ty(b).is_buffer()
        };
        require(
            !from.iter().zip(to).any(opens),
            "only `open` and `unique` make an array a buffer",
        )
    }

    /// Whether `part` is what `depth` indices select from `array`.
    fn is_part(&self, part: Value, array: Value, depth: usize) -> Outcome {
        let (part, array) = (self.values.ty(part), self.values.ty(array));
        let fits = part.element() == array.element()
            && part.extents().len() + depth == array.extents().len();
        require(
            fits && depth > 0,
            "a part has the element type of its array, and the remaining axes",
        )
    }

    fn types(&self, statement: &Statement) -> Outcome {
        let results = &statement.results[..];
        let lowered = matches!(statement.op, Op::Memory(_) | Op::Sweep(_) | Op::Parallel(_));
        require(
            !lowered || self.stage == Stage::Loops,
            "the with-loop IR has no memory",
        )?;
        match &statement.op {
            Op::Pure(expr) => self.expr(expr, results[0]),
            Op::With(with) => self.with(with, results),
            Op::If {
                condition,
                then,
                otherwise,
            } => self
                .is_bool(*condition)
                .and(self.flows(&then.results, results))
                .and(self.flows(&otherwise.results, results)),
            Op::While { inits, body } => {
                self.is_bool(inits[0])
                    .and(self.carried(inits, &body.params, body, results))
            }
            Op::For { axis, inits, body } => {
                self.indices(&[axis.lower, axis.upper, body.params[0]])?;
                self.carried(inits, &body.params[1..], body, results)
            }
            Op::Call {
                function,
                arguments,
                ..
            } => {
                let callee = &self.program.functions[function.index()];
                let agree = |ours: &[Value], theirs: &[Value]| {
                    ours.len() == theirs.len()
                        && ours
                            .iter()
                            .zip(theirs)
                            .all(|(&a, &b)| self.values.ty(a).matches(callee.values.ty(b)))
                };
                require(
                    agree(arguments, &callee.body.params),
                    "arguments fit the parameters",
                )?;
                require(
                    agree(results, &callee.body.results),
                    "a call has its function's results",
                )
            }
            Op::External(external) => require(
                external.destructors.len() == results.len(),
                "a destructor for each result",
            ),
            Op::Check(check) => {
                self.is_bool(check.condition)?;
                require(
                    check.message.ends_with(Check::FORMATTED)
                        || check.message.matches("{}").count() >= check.values.len(),
                    "a message shows all its values",
                )
            }
            Op::Hide(value) => self.flows(&[*value], results),
            Op::Memory(memory) => self.memory(memory, results),
            Op::Sweep(sweep) => self
                .flows(&sweep.general.results, results)
                .and(self.flows(&sweep.fast.results, results)),
            Op::Parallel(parallel) => {
                self.indices(&[parallel.blocks, parallel.work, parallel.body.params[0]])
            }
            Op::GlobalSet(_, value) => self.stay_within(&[*value]),
            Op::GlobalGet(_) => Ok(()),
        }
    }

    fn are_buffers(&self, values: &[Value]) -> Outcome {
        require(
            values
                .iter()
                .all(|&value| self.values.ty(value).is_buffer()),
            "memory is reached through a buffer",
        )
    }

    fn stay_within(&self, leaving: &[Value]) -> Outcome {
        require(
            !leaving
                .iter()
                .any(|&value| self.values.ty(value).is_buffer()),
            "a buffer is sealed before it leaves its function",
        )
    }

    fn memory(&self, memory: &Memory, results: &[Value]) -> Outcome {
        let access = |buffer: Value, index: &[Value], part: Value| {
            self.are_buffers(&[buffer])?;
            self.indices(index)?;
            self.is_part(part, buffer, index.len())
        };
        match memory {
            Memory::Allocate { spares, .. } => {
                self.are_buffers(results).and(self.are_buffers(spares))
            }
            Memory::Zeroed | Memory::Spare => self.are_buffers(results),
            Memory::Unique(array) | Memory::Open(array) => self
                .are_buffers(results)
                .and(self.flows(results, &[*array])),
            Memory::Seal(buffer) => self
                .are_buffers(&[*buffer])
                .and(self.flows(&[*buffer], results))
                .and(self.stay_within(results)),
            Memory::Load(buffer, index) => access(*buffer, index, results[0]),
            Memory::Store(buffer, index, new) => access(*buffer, index, *new),
            Memory::Append(append) => access(append.buffer, &[append.offset], append.element)
                .and(self.is_bool(append.condition)),
            Memory::Prefetch(buffer, index) => require(
                !self.values.extents(*buffer).is_empty(),
                "only elements are prefetched",
            )
            .and(self.indices(index)),
            Memory::Park(_, spares) => self.are_buffers(spares),
            Memory::Running(_, element) => self.flows(&[*element], results),
            Memory::Retain(value) | Memory::Release(value) => require(
                self.values.ty(*value).is_counted(),
                "only arrays and handles are counted",
            ),
        }
    }

    fn carried(
        &self,
        inits: &[Value],
        params: &[Value],
        body: &Region,
        results: &[Value],
    ) -> Outcome {
        self.flows(inits, params)
            .and(self.flows(&body.results, params))
            .and(self.flows(params, results))
    }

    fn with(&self, with: &With, results: &[Value]) -> Outcome {
        require(
            self.stage == Stage::WithLoops,
            "the loop IR has no with-loops",
        )?;
        require(
            !with.axes.is_empty() && with.axes.len() == with.body.params.len(),
            "an index for each of some axes",
        )?;
        with.axes
            .iter()
            .try_for_each(|axis| self.indices(&[axis.lower, axis.upper]))?;
        require(
            with.outputs.len() == results.len() && results.len() == with.body.results.len(),
            "a value for each output",
        )?;
        let mut combined = Vec::new();
        for ((&output, &element), &result) in
            with.outputs.iter().zip(&with.body.results).zip(results)
        {
            match output {
                Output::Fresh => {
                    let from_zero = with
                        .axes
                        .iter()
                        .all(|axis| self.values.as_integer(axis.lower) == Some(0));
                    require(from_zero, "a fresh array starts at zero")?;
                    self.is_part(element, result, with.axes.len())?;
                }
                Output::Into(base) => self.flows(&[base], &[result]).and(self.is_part(
                    element,
                    base,
                    with.axes.len(),
                ))?,
                Output::Fold(_, start) | Output::Combine(start) => {
                    require(!self.values.ty(start).is_counted(), "a fold is of scalars")?;
                    self.flows(&[start, element], &[result, result])?;
                    combined.extend(matches!(output, Output::Combine(_)).then_some(start));
                }
            }
        }
        match &with.combine {
            Some(combine) => self
                .flows(&combined.repeat(2), &combine.params)
                .and(self.flows(&combine.results, &combined)),
            None => require(combined.is_empty(), "a combined output has its region"),
        }
    }

    fn expr(&self, expr: &Expr, result: Value) -> Outcome {
        match expr {
            Expr::Literal(_) => Err("a literal is no statement".to_owned()),
            Expr::Affine(form) => self.indices(&form.atoms().collect::<Vec<_>>()),
            Expr::Binary(_, a, b) => {
                require(!self.values.ty(*a).is_counted(), "arithmetic is on scalars")
                    .and(self.flows(&[*a], &[*b]))
            }
            Expr::Unary(_, a) | Expr::Convert(_, a) => {
                require(!self.values.ty(*a).is_counted(), "arithmetic is on scalars")
            }
            Expr::Select(condition, a, b) => self
                .is_bool(*condition)
                .and(self.flows(&[*a, *b], &[result, result])),
            Expr::MulAdd(a, b, c) => self.flows(&[*a, *b, *c], &[result; 3]),
            Expr::Math(_, operands) => self.flows(operands, &vec![result; operands.len()]),
            Expr::Pack(elements) => {
                let rank = self.values.extents(result).len();
                elements
                    .iter()
                    .try_for_each(|&element| self.is_part(element, result, rank))
            }
            Expr::Sel(array, index) | Expr::Slice(array, index) => self
                .indices(index)
                .and(self.is_part(result, *array, index.len())),
            Expr::Update(array, index, new) => {
                self.indices(index)
                    .and(self.is_part(*new, *array, index.len()))
            }
            Expr::Resize(array, first, kept) => {
                let is_alike = self.values.ty(*array).matches(self.values.ty(result));
                self.indices(&[*first, *kept])
                    .and(require(is_alike, "one element type and rank"))
            }
            Expr::Reshape(array) => require(
                self.values.element(*array) == self.values.element(result),
                "one element type",
            ),
            Expr::Text(_) | Expr::Constant(_) | Expr::Undefined | Expr::Unset => Ok(()),
        }
    }
}
