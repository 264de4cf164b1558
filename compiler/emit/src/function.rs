//! Writes one function, and the functions that its parallel loops become.

use itertools::Itertools;

use saccade_ir::*;

use crate::references::Reference;

use crate::text::{self, c_type};
use crate::units::Definition;
use crate::vector::bypasses_in;

/// Adds an indented line to the function being written.
macro_rules! put {
    ($emitter:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $emitter.line(&line)
    }};
}
pub(crate) use put;

pub struct Emitter<'a> {
    pub program: &'a Program,
    pub marks: Marks,
    pub values: &'a Values,

    pub out: Definition,
    /// Of the statement being written.
    pub site: Site,
    /// Of the innermost loop or call around it, for the profile.
    pub work_site: Option<Site>,
    pub in_innermost_loop: bool,

    /// The results of the sweep being written.
    pub totals: Vec<Value>,
    name: String,
    indent: usize,
    labels: usize,
    parallel_loops: usize,
    outlined: Vec<Definition>,
}

impl<'a> Emitter<'a> {
    pub fn function(
        program: &'a Program,
        marks: Marks,
        id: FunctionId,
        recursive: bool,
    ) -> Vec<Definition> {
        let function = &program.functions[id.index()];
        let mut emitter = Self {
            program,
            marks,
            values: &function.values,

            out: Definition::default(),
            site: function.site,
            work_site: None,
            in_innermost_loop: false,

            totals: Vec::new(),
            name: text::function_name(program, id),
            indent: 0,
            labels: 0,
            parallel_loops: 0,
            outlined: Vec::new(),
        };
        put!(emitter, "{} {{", prototype(program, id));
        emitter.mark_entry(true);
        emitter.out.cold = function.cold || function.only_directs;
        if recursive {
            put!(emitter, "sac_check_stack({});", emitter.site_text());
        }
        emitter.statements(&function.body);
        for (at, &result) in function.body.results.iter().enumerate().skip(1) {
            put!(emitter, "*result{at} = {};", emitter.value(result));
        }
        if let Some(&first) = function.body.results.first() {
            put!(emitter, "return {};", emitter.value(first));
        }
        emitter.line("}");
        emitter.outlined.push(emitter.out);
        emitter.outlined
    }

    /// Indents by the braces at the ends of lines.
    pub fn line(&mut self, line: &str) {
        self.indent -= usize::from(line.starts_with('}'));
        self.out
            .code
            .extend(std::iter::repeat_n("    ", self.indent.min(20)));
        let origin = self.origin();
        self.out.code.extend([line, &origin, "\n"]);
        self.indent += usize::from(line.ends_with('{'));
    }

    /// A number for names that no value has.
    pub fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    pub fn value(&self, value: Value) -> String {
        self.values
            .as_literal(value)
            .map_or_else(|| value.to_string(), text::literal)
    }

    pub fn type_of(&self, value: Value) -> &'static str {
        c_type(self.values.ty(value))
    }

    pub fn define(&mut self, value: Value, code: &str) {
        put!(self, "const {} {value} = {code};", self.type_of(value));
    }

    pub fn declare(&mut self, values: &[Value]) {
        values
            .iter()
            .for_each(|&value| put!(self, "{} {value};", self.type_of(value)));
    }

    pub fn site_text(&self) -> String {
        text::site(self.program, self.site)
    }

    /// Tells the runtime which call of the user's is to blame for errors in the library.
    pub fn announce_site(&mut self) {
        if self.site != Site::CALLER {
            put!(self, "sac_set_site({});", self.site_text());
        }
    }

    pub fn statements(&mut self, region: &Region) {
        match self.marks {
            Marks::None => region
                .statements
                .iter()
                .for_each(|statement| self.statement(statement)),
            Marks::Profile | Marks::Origins | Marks::Debug => self.marked_statements(region),
        }
    }

    pub fn statement(&mut self, statement: &Statement) {
        self.site = statement.site;
        let results = &statement.results[..];
        match &statement.op {
            Op::Pure(expr) if self.values.ty(results[0]).is_counted() => {
                self.array(expr, results[0])
            }
            Op::Pure(expr) => {
                let code =
                    self.scalar(expr, results[0], &|emitter, operand| emitter.value(operand));
                self.define(results[0], &code);
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => self.branch(*condition, then, otherwise, results),
            Op::While { inits, body } => self.repeat(None, inits, body, results),
            Op::For { axis, inits, body } => self.repeat(Some(*axis), inits, body, results),
            Op::Call {
                function,
                arguments,
                ..
            } => self.call(*function, arguments, results),
            Op::External(external) => self.external(external, results),
            Op::GlobalGet(global) => {
                let name = self.global(*global, results[0]);
                let counted = self.values.ty(results[0]).is_counted();
                self.define(
                    results[0],
                    &if counted {
                        format!("sac_share({name})")
                    } else {
                        name
                    },
                );
            }
            Op::GlobalSet(global, value) => {
                let name = self.global(*global, *value);
                if self.values.ty(*value).is_counted() {
                    put!(self, "sac_release({name});");
                }
                put!(self, "{name} = {};", self.value(*value));
            }
            Op::Check(check) => self.check(check),
            Op::Hide(value) => self.define(results[0], &self.value(*value)),
            Op::Memory(memory) => self.memory(memory, results),
            Op::Sweep(sweep) => self.sweep(sweep, results),
            Op::Parallel(parallel) => self.parallel(parallel),
            Op::With(_) => unreachable!("with-loops are lowered before they are emitted"),
        }
    }

    fn global(&mut self, global: GlobalId, like: Value) -> String {
        let name = format!("sac_{global}");
        self.out
            .needs
            .globals
            .insert(name.clone(), self.type_of(like));
        name
    }

    fn call(&mut self, function: FunctionId, arguments: &[Value], results: &[Value]) {
        self.out
            .needs
            .declarations
            .insert(prototype(self.program, function) + ";");
        if self.program.functions[function.index()].library {
            self.announce_site();
        }
        let further = results.get(1..).unwrap_or_default();
        self.declare(further);
        let arguments = arguments.iter().map(|&argument| self.value(argument));
        let list = arguments
            .chain(further.iter().map(|result| format!("&{result}")))
            .join(", ");
        let call = format!("{}({list})", text::function_name(self.program, function));
        let text = Reference::Call(self.site, function);
        match results.first() {
            Some(&first) => self.define(first, &format!("SAC_CALL({text}, {call})")),
            None => put!(self, "SAC_CALL_VOID({text}, {call});"),
        }
    }

    /// The body becomes a function over a range of blocks. The arrays that it is given have no owner, so that no
    /// thread writes their counts.
    fn parallel(&mut self, parallel: &Parallel) {
        let name = format!("{}_blocks{}", self.name, self.parallel_loops);
        self.parallel_loops += 1;
        let captured = parallel.body.free_values(self.values);

        let frozen = |emitter: &Self, value: Value| emitter.values.ty(value).is_counted();
        let field = |value: Value| {
            format!(
                "{} {value};",
                if frozen(self, value) {
                    "void *"
                } else {
                    self.type_of(value)
                }
            )
        };
        let record = format!(
            "struct {name} {{ {} char end; }};",
            captured.iter().copied().map(field).join(" ")
        );
        let header = format!("SAC_BLOCKS void {name}(void *shared, int64_t first, int64_t last)");
        self.out
            .needs
            .declarations
            .extend([record.clone(), format!("{header};")]);
        let passed = captured.iter().map(|&value| {
            format!(
                "{value}{}, ",
                if frozen(self, value) { ".data" } else { "" }
            )
        });
        let (blocks, work) = (self.value(parallel.blocks), self.value(parallel.work));
        let environment = format!("&(struct {name}){{{}0}}", passed.format(""));
        put!(
            self,
            "sac_run_blocks({name}, {environment}, {blocks}, {work}, {});",
            parallel.uneven
        );

        let outer = (
            std::mem::take(&mut self.out),
            std::mem::take(&mut self.indent),
        );
        let outer_labels = std::mem::take(&mut self.labels);
        self.out.blocks_name = Some(name.clone());
        self.out.needs.declarations.insert(record);
        put!(self, "{header} {{");
        self.mark_entry(false);
        put!(self, "const struct {name} *env = shared;");
        for value in captured {
            let code = if frozen(self, value) {
                format!("{{NULL, env->{value}}}")
            } else {
                format!("env->{value}")
            };
            self.define(value, &code);
        }
        let streams = bypasses_in(&parallel.body);
        if streams {
            self.line("bool bypassed = false;");
        }
        let (block, spares) = parallel
            .body
            .params
            .split_first()
            .expect("a block has a number");
        spares
            .iter()
            .for_each(|&spare| self.memory(&Memory::Spare, &[spare]));
        put!(
            self,
            "for (int64_t {block} = first; {block} < last; {block}++) {{"
        );
        self.statements(&parallel.body);
        self.line("}");
        spares
            .iter()
            .for_each(|&spare| self.memory(&Memory::Release(spare), &[]));
        if streams {
            self.line("if (bypassed) sac_finish_streams();");
        }
        self.line("}");
        self.outlined.push(std::mem::take(&mut self.out));
        (self.out, self.indent) = outer;
        self.labels = outer_labels;
    }
}

/// The first result is C's; the others are written through pointers.
pub fn prototype(program: &Program, id: FunctionId) -> String {
    let function = &program.functions[id.index()];
    let ty = |value: Value| c_type(function.values.ty(value));
    let results = &function.body.results;
    let params = function
        .body
        .params
        .iter()
        .map(|&param| format!("{} {param}", ty(param)));
    let further = results
        .iter()
        .enumerate()
        .skip(1)
        .map(|(at, &result)| format!("{} *result{at}", ty(result)));
    let list = params.chain(further).join(", ");
    let returned = results.first().map_or("void", |&first| ty(first));
    format!(
        "SAC_HIDDEN {returned} {}({})",
        text::function_name(program, id),
        if list.is_empty() { "void" } else { &list }
    )
}
