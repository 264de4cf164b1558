//! Reads loops, calls and the operations on memory.

use super::expressions::binary_op;
use super::{Opening, Parsed, Parser};
use crate::*;

impl Parser<'_> {
    pub(super) fn operation(&mut self, result_count: usize) -> Parsed<Op> {
        let word = self.peek(0);
        self.next += 1;
        Ok(match word {
            "with" => self.with_loop()?,
            "if" => Op::If {
                condition: self.value()?,
                then: self.region(Opening::Once)?,
                otherwise: self.region(Opening::Once)?,
            },
            "while" => Op::While {
                inits: self.arguments()?,
                body: self.region(Opening::While)?,
            },
            "for" => {
                let axis = self.axis()?;
                Op::For {
                    axis,
                    inits: self.arguments()?,
                    body: self.region(Opening::Over(&[axis]))?,
                }
            }
            "call" => Op::Call {
                function: FunctionId(self.id('f')?),
                arguments: self.arguments()?,
                effect: self.effect(),
            },
            "external" => self.external(result_count)?,
            "get" => Op::GlobalGet(GlobalId(self.id('g')?)),
            "set" => {
                let global = GlobalId(self.id('g')?);
                Op::GlobalSet(global, self.after(",", Self::value)?)
            }
            "check" => Op::Check(Check {
                condition: self.value()?,
                message: self.after("else", Self::string)?.into(),
                values: self.arguments()?,
            }),
            "hide" => Op::Hide(self.value()?),
            "sweep" => self.sweep()?,
            "parallel" => {
                let blocks = self.value()?;
                let axis = self.builder.axis_to(blocks);
                Op::Parallel(Box::new(Parallel {
                    blocks,
                    work: self.after("work", Self::value)?,
                    uneven: self.eat("uneven"),
                    body: self.region(Opening::Over(&[axis]))?,
                }))
            }
            _ => match self.memory(word)? {
                Some(memory) => Op::Memory(memory),
                None => {
                    self.next -= 1;
                    Op::Pure(self.expression()?)
                }
            },
        })
    }

    fn after<T>(&mut self, word: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect(word)?;
        item(self)
    }

    fn optional<T>(
        &mut self,
        word: &str,
        item: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        if self.eat(word) {
            item(self).map(Some)
        } else {
            Ok(None)
        }
    }

    fn effect(&mut self) -> Effect {
        if self.eat("ordered") {
            Effect::Ordered
        } else if self.eat("barrier") {
            Effect::Barrier
        } else {
            Effect::None
        }
    }

    fn fold(&mut self) -> Parsed<(BinaryOp, Value)> {
        self.expect("(")?;
        let op = self.token("an operator", |token| binary_op(token.text))?;
        let start = self.after(",", Self::value)?;
        self.expect(")")?;
        Ok((op, start))
    }

    fn output(&mut self) -> Parsed<Output> {
        if self.eat("fresh") {
            return Ok(Output::Fresh);
        }
        if let Some((op, start)) = self.optional("fold", Self::fold)? {
            return Ok(Output::Fold(op, start));
        }
        let is_update = self.eat("into");
        if !is_update {
            self.expect("combine")?;
        }
        let operand = self.after("(", Self::value)?;
        self.expect(")")?;
        Ok(if is_update {
            Output::Into(operand)
        } else {
            Output::Combine(operand)
        })
    }

    fn with_loop(&mut self) -> Parsed<Op> {
        let axes = self.between(["[", "]"], Self::axis)?;
        let outputs = if self.peek(0) == "|" {
            Vec::new()
        } else {
            self.separated(Self::output)?
        };
        let body = self.region(Opening::Over(&axes))?;
        let combine = if self.peek(0) == "|" {
            Some(self.region(Opening::Once)?)
        } else {
            None
        };
        Ok(Op::With(Box::new(With {
            axes,
            body,
            outputs,
            combine,
        })))
    }

    fn argument(&mut self) -> Parsed<Argument> {
        Ok(if self.eat("out") {
            Argument::Out(self.number()?)
        } else if self.eat("inout") {
            Argument::InOut(self.value()?, self.number()?)
        } else if self.eat("tagged") {
            Argument::Tagged(self.arguments()?)
        } else if self.eat("tagged_out") {
            Argument::TaggedOut(self.between(["(", ")"], Self::number)?)
        } else if self.eat("keep") {
            Argument::Keep(self.value()?)
        } else {
            Argument::In(self.value()?)
        })
    }

    fn external(&mut self, result_count: usize) -> Parsed<Op> {
        let symbol = self.string()?.into();
        let arguments = self.between(["(", ")"], Self::argument)?;
        let effect = self.effect();
        let form = match self.optional("variadic", Self::number)? {
            Some(fixed) => ExternalForm::Variadic(fixed),
            None => [
                ExternalForm::AsDeclared,
                ExternalForm::Variable,
                ExternalForm::Cluster,
            ]
            .into_iter()
            .find(|form| self.eat(&crate::print::lower_case(form)))
            .unwrap_or(ExternalForm::Function),
        };
        let header = self.optional("header", Self::string)?.map(Into::into);
        let returned = self.optional("returns", Self::number)?;
        let mut destructors = vec![None; result_count];
        while self.eat("destroy") {
            let result: usize = self.token("the number of a result", |token| {
                token
                    .text
                    .parse()
                    .ok()
                    .filter(|&result| result < result_count)
            })?;
            destructors[result] = Some(self.string()?.into());
        }
        Ok(Op::External(Box::new(External {
            symbol,
            header,
            form,
            effect,
            arguments,
            returned,
            destructors,
        })))
    }

    fn memory(&mut self, word: &str) -> Parsed<Option<Memory>> {
        Ok(Some(match word {
            "allocate" | "scratch" => Memory::Allocate {
                scratch: word == "scratch",
                reuse: self.optional("or", |parser| parser.after("reuse", Self::value))?,
                spares: self.optional("from", Self::arguments)?.unwrap_or_default(),
            },
            "zeroed" => Memory::Zeroed,
            "spare" => Memory::Spare,
            "unique" => Memory::Unique(self.value()?),
            "open" => Memory::Open(self.value()?),
            "seal" => Memory::Seal(self.value()?),
            "retain" => Memory::Retain(self.value()?),
            "release" => Memory::Release(self.value()?),
            "park" => Memory::Park(self.value()?, self.arguments()?),
            "load" => Memory::Load(self.value()?, self.subscripts()?),
            "prefetch" => Memory::Prefetch(self.value()?, self.subscripts()?),
            "running" => Memory::Running(self.number()?, self.value()?),
            "store" => {
                let (buffer, index, new) = self.assignment()?;
                Memory::Store(buffer, index, new)
            }
            "append" => {
                let fold = self.number()?;
                let (buffer, index, element) = self.assignment()?;
                let [offset] = index[..] else {
                    return Err(self.expected("one offset"));
                };
                let condition = self.after("if", Self::value)?;
                let room = self.after("room", Self::value)?;
                Memory::Append(Append {
                    buffer,
                    fold,
                    offset,
                    element,
                    condition,
                    room,
                })
            }
            _ => return Ok(None),
        }))
    }

    fn lanes(&mut self) -> Parsed<Lanes> {
        let plain = Lanes::new(self.number()?, self.scalar()?);
        Ok(Lanes {
            least: self.after("least", Self::number)?,
            ends_partly: self.eat("partial"),
            ends_overlapping: self.eat("overlap"),
            masks_stores: self.eat("masks"),
            has_gathers: self.eat("gathers"),
            is_mirrored: self.eat("mirrored"),
            fuses: self.eat("fuses"),
            shares_roots: self.eat("roots"),
            ..plain
        })
    }

    fn stream(&mut self) -> Parsed<Option<Stream>> {
        Ok(Some(if self.eat("ahead") {
            Stream::Ahead {
                load: self.value()?,
                bytes: self.number()?,
            }
        } else if self.eat("next_row") {
            Stream::NextRow {
                load: self.value()?,
                bytes: self.number()?,
            }
        } else if self.eat("bypass") {
            Stream::Bypass {
                buffer: self.value()?,
                least: self.number()?,
                least_in_row: self.number()?,
            }
        } else {
            return Ok(None);
        }))
    }

    fn sweep(&mut self) -> Parsed<Op> {
        let axis = self.axis()?;
        let interior = self.after("interior", Self::axis)?;
        let stepping = Stepping {
            unroll: self.after("unroll", Self::number)?,
            whole_steps: self.eat("whole"),
            repeatable: self.eat("repeatable"),
            recurs: self.eat("recurs"),
            fills: self.eat("fills"),
            trails: self.eat("trails"),
        };
        let mut lanes = self.optional("lanes", Self::lanes)?;
        let mut folds = Vec::new();
        while let Some(fold) = self.optional("fold", Self::fold)? {
            folds.push(fold);
        }
        let general = self.region(if stepping.whole_steps {
            Opening::Once
        } else {
            Opening::Over(std::slice::from_ref(&axis))
        })?;
        let fast = self.region(Opening::Over(&[axis]))?;
        if let Some(lanes) = &mut lanes {
            lanes.classes = std::mem::take(&mut self.classes);
        }
        let mut streams = Vec::new();
        while let Some(stream) = self.stream()? {
            streams.push(stream);
        }
        Ok(Op::Sweep(Box::new(Sweep {
            axis,
            interior,
            general,
            fast,
            folds,
            stepping,
            lanes,
            streams,
        })))
    }
}
