//! What all jobs share: their start and end, their pieces, and the reads through windows.
//!
//! A process keeps its rows of each result as an array of its own, whose rows count from the first that it keeps.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::directing::Director;
use crate::reads::{Reads, Source, Window};
use crate::runtime::{call, taken};
use crate::shapes::{self, planes_and_row, with_extent};

/// A chunk has at least this many elements, which hides the cost of starting and ending a fold.
const LEAST_CHUNK_ELEMENTS: i64 = 4096;

/// In which order, and in which pieces, a job's rows may run. `runtime/cluster` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any = 0,
    Rising = 1,
    Chunks = 2,
    AnyChunks = 3,
    Relay = 4,
}

/// A loop as the runtime needs to know it, in new values.
pub struct Outline {
    /// The rows of the results, and those that the loop runs over.
    pub domain: Axis,
    pub looped: Axis,
    /// The elements that it visits for each row.
    pub weight: Value,
    /// How many rows a chunk should have, if the loop has many.
    pub chunk_rows: i64,
    pub order: Order,
}

/// A job that has begun.
#[derive(Clone, Copy)]
pub struct Job {
    pub handle: Value,
    /// The rows that this process keeps of each result.
    pub first: Value,
    pub count: Value,
    pub pieces: Value,
}

/// Some rows of an array, along one axis, and the number that the first has in the whole.
#[derive(Clone, Copy)]
pub struct Part {
    pub array: Value,
    pub axis: usize,
    pub first: Value,
}

/// Where the code within a job finds its arrays.
#[derive(Clone, Default)]
pub struct Redirects {
    pub sources: FxHashMap<Value, Source>,
    pub windows: Vec<Part>,
    /// The rows of a window are taken modulo this.
    pub period: Option<Value>,
    /// By the old array that the loop updates.
    pub own: FxHashMap<Value, Part>,
    /// The old arrays that the copier knows as parts, with their axis and first row.
    pub shifted: FxHashMap<Value, (usize, Value)>,
}

impl<'a> Director<'a> {
    pub fn describe(&mut self, outline: &Outline) -> Value {
        let least_elements = if self.settings.tiny_blocks {
            5
        } else {
            LEAST_CHUNK_ELEMENTS
        };
        let builder = self.builder();
        let [least_elements, least_rows] =
            [least_elements, outline.chunk_rows].map(|least| builder.index(least));
        let Outline {
            domain,
            looped,
            weight,
            ..
        } = *outline;
        let order = builder.int(outline.order as i32);
        let arguments = [
            domain.lower,
            domain.upper,
            looped.lower,
            looped.upper,
            weight,
            least_elements,
            least_rows,
            order,
        ];
        call(builder, "job", &arguments).handle("sac_mpi_job_free")
    }

    pub fn gather_for(&mut self, reads: &Reads) {
        for gathered in &reads.gathered {
            self.gather(gathered.array, gathered.site, gathered.reason);
        }
    }

    /// Says that the job updates this array, whose counterpart is `cut`.
    pub fn updates(&mut self, job: Value, cut: Value, old: Value, axis: usize) {
        let ty = self.copier.ty(old);
        let [planes, row] = planes_and_row(self.builder(), &ty, axis);
        call(self.builder(), "updates", &[job, cut, planes, row]).finish();
    }

    /// Starts the exchanges. `overwritten` are the old arrays that the job updates.
    pub fn begin(&mut self, job: Value, windows: &[Window], overwritten: &[Value]) -> Job {
        let mut read = Vec::new();
        for window in windows {
            let (ty, cut) = (self.copier.ty(window.array), self.handle(window.array));
            let values = window
                .formula
                .values
                .iter()
                .map(|form| self.copier.form(form))
                .collect();
            let builder = self.builder();
            let [planes, row] = planes_and_row(builder, &ty, window.axis);
            let flags = [window.is_periodic, overwritten.contains(&window.array)]
                .map(|flag| builder.bool(flag));
            let formula = builder.text(window.formula.letters.as_bytes());
            let arguments = [
                job,
                cut,
                planes,
                ty.extents()[window.axis],
                row,
                flags[0],
                flags[1],
                formula,
            ];
            call(builder, "reads", &arguments)
                .argument(Argument::Tagged(values))
                .finish();
            read.push(cut);
            self.explain(window);
        }
        let builder = self.builder();
        let begin = read
            .into_iter()
            .fold(call(builder, "begin", &[job]), |begin, cut| {
                begin.argument(Argument::Keep(cut))
            });
        let [first, count, pieces] = begin.indices();
        builder.assume_non_negative(builder.affine(count));
        Job {
            handle: job,
            first,
            count,
            pieces,
        }
    }

    fn explain(&mut self, window: &Window) {
        if !shapes::is_large(self.values, window.array) {
            return;
        }
        let name = self.name(window.array);
        let text = match window.distances {
            _ if window.axis != shapes::axis_of_array(self.values, window.array) => {
                format!(
                    "{name} is exchanged all to all, as it is read along axis {}",
                    window.axis
                )
            }
            Some([0, 0]) => format!("each process reads its own rows of {name}"),
            Some([least, most]) => format!(
                "halos of {name} are exchanged while the interior is computed: {} before and {} after",
                (-least).max(0),
                most.max(0)
            ),
            None if window.formula.moves() => {
                format!("each process fetches the rows of {name} that its subscripts reach")
            }
            None => format!(
                "the rows of {name} that this reads are sent to every process, as all read the same"
            ),
        };
        self.remark(window.site, text);
    }

    /// The type of a process's rows of an old array.
    pub fn type_of_part(&mut self, job: Job, old: Value, axis: usize) -> Type {
        with_extent(&self.copier.ty(old), axis, job.count)
    }

    /// This process's rows of an array, with their margins.
    pub fn part(&mut self, job: Job, cut: Value, old: Value, axis: usize) -> Value {
        let ty = self.type_of_part(job, old, axis);
        let builder = self.builder();
        let [planes, row] = planes_and_row(builder, &ty, axis);
        call(builder, "part", &[job.handle, cut, planes, row]).array(ty)
    }

    /// The same, to be overwritten.
    pub fn own_part(&mut self, job: Job, cut: Value, old: Value, axis: usize) -> Value {
        let cut = taken(self.builder(), cut);
        self.part(job, cut, old, axis)
    }

    /// Builds the loop over a job's pieces. `body` gets the rows of one, as the process numbers them.
    pub fn pieces(
        &mut self,
        job: Job,
        looped: Axis,
        reads: &Reads,
        inits: Vec<Value>,
        body: impl FnOnce(&mut Self, Axis, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let numbers = self.builder().axis_to(job.pieces);
        self.repeat(numbers, inits, |this, number, carried| {
            let builder = this.builder();
            let [lower, upper] = call(builder, "piece", &[job.handle, number]).indices();
            let [start, end, first] = [lower, upper, job.first].map(|value| builder.affine(value));
            for fact in [
                start.clone(),
                end.clone() - start.clone() - 1,
                builder.affine(job.count) - end.clone(),
                start + first.clone() - builder.affine(looped.lower),
                builder.affine(looped.upper) - first - end,
            ] {
                builder.assume_non_negative(fact);
            }
            let windows = (0..).zip(&reads.windows).map(|(number, window)| {
                let (ty, number) = (this.copier.ty(window.array), this.builder().index(number));
                let (first, array) =
                    call(this.builder(), "window", &[job.handle, number]).window(&ty, window.axis);
                Part {
                    array,
                    axis: window.axis,
                    first,
                }
            });
            let redirects = Redirects {
                windows: windows.collect(),
                sources: reads.sources.clone(),
                ..Redirects::default()
            };
            this.within(redirects, |this| body(this, Axis { lower, upper }, carried))
        })
    }

    /// Builds a loop over the chunks of a piece, which may run in any order. `body` gets the number and rows of one.
    pub fn each_chunk(
        &mut self,
        rows: Axis,
        grain: Value,
        carried: Vec<Value>,
        body: impl FnOnce(&mut Self, Value, Axis, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let builder = self.builder();
        builder.assume_non_negative(builder.affine(grain) - 1);
        let chunks = Axis {
            lower: builder.binary(BinaryOp::Div, rows.lower, grain),
            upper: builder.divide_up(rows.upper, grain),
        };
        self.repeat(chunks, carried, |this, chunk, carried| {
            let builder = this.builder();
            builder.declare_unordered();
            let start = builder.mul(chunk, grain);
            let end = builder.add(start, grain);
            let own = Axis {
                lower: builder.max(start, rows.lower),
                upper: builder.min(end, rows.upper),
            };
            body(this, chunk, own, carried)
        })
    }

    /// Gives how many processes have shared the rows.
    pub fn end(&mut self, job: Job) -> Value {
        call(self.builder(), "end", &[job.handle]).returning(Type::INDEX)
    }

    /// The handle of the array of which this is the process's part.
    pub fn result(&mut self, job: Job, part: Value, axis: usize) -> Value {
        let builder = self.builder();
        let ty = builder.ty(part).clone();
        let [planes, row] = planes_and_row(builder, &ty, axis);
        call(builder, "result", &[job.handle, part, planes, row]).cut()
    }

    pub fn redirects(&mut self) -> &mut Redirects {
        self.redirects.as_mut().expect("this is within a job")
    }

    /// Copies a statement that is not directing code.
    pub fn redirected(&mut self, statement: &'a Statement) {
        let redirects = self.redirects();
        let source = statement
            .results
            .first()
            .and_then(|result| redirects.sources.get(result))
            .cloned();
        let shift = |array: &Value| redirects.shifted.get(array).copied();
        let new = match (&statement.op, source) {
            (Op::Pure(Expr::Sel(_, subscripts) | Expr::Slice(_, subscripts)), Some(source)) => {
                self.read(&source, subscripts)
            }
            (
                Op::Pure(
                    Expr::Sel(array, subscripts)
                    | Expr::Slice(array, subscripts)
                    | Expr::Update(array, subscripts, _),
                ),
                _,
            ) => {
                let Some((axis, first)) = shift(array) else {
                    return self.copy(statement);
                };
                let part = Part {
                    array: self.copier.value(*array),
                    axis,
                    first,
                };
                let index = self.index_in(part, subscripts, subscripts[axis]);
                if let Op::Pure(Expr::Update(.., new)) = statement.op {
                    let new = self.copier.value(new);
                    self.builder().update(part.array, &index, new)
                } else {
                    self.builder().sel(part.array, &index)
                }
            }
            (Op::With(with), _) => {
                return match with
                    .outputs
                    .iter()
                    .filter_map(|output| output.operand())
                    .find_map(|base| shift(&base))
                {
                    Some((axis, first)) => self.shifted_with_loop(statement, with, axis, first),
                    None => self.copy(statement),
                };
            }
            _ => return self.copy(statement),
        };
        self.copier.bind(statement.results[0], new);
    }

    fn index_in(&mut self, part: Part, subscripts: &[Value], row: Value) -> Vec<Value> {
        let (mut index, row) = (self.copier.values(subscripts), self.copier.value(row));
        index[part.axis] = self.builder().sub(row, part.first);
        if let Some(period) = self.redirects().period {
            index[part.axis] = self
                .builder()
                .binary(BinaryOp::Mod, index[part.axis], period);
        }
        index
    }

    fn read(&mut self, source: &Source, subscripts: &[Value]) -> Value {
        let (part, row) = match source {
            Source::Window(number, row) => (self.redirects().windows[*number], *row),
            Source::Own(array) => {
                let part = self.redirects().own[array];
                (part, subscripts[part.axis])
            }
            Source::Either(condition, arms) => {
                let condition = self.copier.value(*condition);
                return self.choose(condition, |this, truth| {
                    vec![this.read(&arms[usize::from(!truth)], subscripts)]
                })[0];
            }
        };
        let index = self.index_in(part, subscripts, row);
        self.builder().sel(part.array, &index)
    }

    /// Builds a with-loop over some rows, as the process numbers them.
    pub fn with_rows(
        &mut self,
        with: &'a With,
        axis: usize,
        rows: Axis,
        first: Value,
    ) -> (Vec<Axis>, Region) {
        let mut axes = self.copier.axes(&with.axes);
        let whole = std::mem::replace(&mut axes[axis], rows);
        let body = self.over(&axes, |this, indices| {
            let mut indices = indices.to_vec();
            indices[axis] = this.builder().add(indices[axis], first);
            this.builder().assume_within(indices[axis], whole);
            this.inline(&with.body, &indices)
        });
        (axes, body)
    }

    /// Copies a with-loop that updates parts, and makes no other array.
    fn shifted_with_loop(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        axis: usize,
        first: Value,
    ) {
        let whole = self.copier.axis(with.axes[axis]);
        let [lower, upper] = [whole.lower, whole.upper].map(|end| self.builder().sub(end, first));
        let outputs = with
            .outputs
            .iter()
            .map(|&output| self.copier.output(output))
            .collect_vec();
        let (axes, body) = self.with_rows(with, axis, Axis { lower, upper }, first);
        let combine = self.combine(with);
        let results = self.builder().with(
            With {
                axes,
                body,
                outputs,
                combine,
            },
            &[],
        );
        self.copier.bind_all(&statement.results, &results);
    }
}
