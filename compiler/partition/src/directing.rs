//! Copies a function as directing code, in which large arrays are handles.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::{Loop, dying_arrays};
use saccade_ir::*;

use crate::job::Redirects;
use crate::runtime::{call, taken};
use crate::shapes::{self, is_large, is_small, lengths_of_box};
use crate::survey::{Kind, Survey};
use crate::time_loops::TimeLoop;
use crate::{effects, files};

/// The functions that have directing copies. Those follow all others, in this order.
pub struct Copies {
    first: usize,
    pub originals: Vec<FunctionId>,
    copies: FxHashMap<FunctionId, FunctionId>,
}

impl Copies {
    pub fn after(program: &Program) -> Self {
        Self {
            first: program.functions.len(),
            originals: Vec::new(),
            copies: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, original: FunctionId) -> FunctionId {
        *self.copies.entry(original).or_insert_with(|| {
            self.originals.push(original);
            FunctionId((self.first + self.originals.len() - 1) as u32)
        })
    }
}

pub struct Director<'a> {
    pub copier: Copier<'a>,
    pub values: &'a Values,
    pub settings: &'a Settings,
    pub remarks: &'a mut Remarks,
    program: &'a Program,
    survey: &'a Survey,
    copies: &'a mut Copies,
    /// The handle of each old array that has one. The copier then knows the array only where it was just gathered.
    pub cuts: FxHashMap<Value, Value>,
    /// For each with-loop's first result, the arrays that are not used after it.
    pub dying: FxHashMap<Value, Vec<Value>>,
    /// Present within a job or a plain statement.
    pub redirects: Option<Redirects>,
}

impl<'a> Rewriter<'a> for Director<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if self.redirects.is_some() {
            return self.redirected(statement);
        }
        match (self.survey.kind(statement), &statement.op) {
            (Some(Kind::Plain(reason)), _) => self.plain(statement, reason),
            (Some(&Kind::With(axis)), Op::With(with)) if self.is_job(statement, with) => {
                self.with_loop(statement, with, axis)
            }
            (Some(Kind::With(_)), Op::With(with)) => {
                if with.outputs.iter().any(|output| output.is_array()) {
                    self.remark(statement.site, "replicated, as it is small");
                }
                self.plain(statement, "")
            }
            (Some(Kind::Rows(rows)), _) => self.row_loop(statement, rows),
            (Some(Kind::Directing), _) => self.directing(statement),
            (_, Op::Pure(Expr::Reshape(array)) | Op::Hide(array)) if self.is_cut(*array) => {
                self.cuts.insert(statement.results[0], self.cuts[array]);
                self.remark(
                    statement.site,
                    "its elements stay with the processes that hold them",
                );
            }
            (_, Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)))
                if self.is_cut(*array) =>
            {
                self.select(statement.results[0], *array, subscripts)
            }
            (_, Op::Pure(Expr::Update(array, subscripts, new)))
                if self.is_cut(*array) || self.is_cut(*new) =>
            {
                self.update(statement.results[0], *array, subscripts, *new)
            }
            (_, Op::External(external)) => self.external(statement, external),
            (_, Op::GlobalSet(..)) => self.plain(statement, "a global object holds it"),
            _ => self.plain(statement, "this operation needs all its elements"),
        }
    }
}

impl<'a> Director<'a> {
    pub fn new(
        function: &'a Function,
        program: &'a Program,
        survey: &'a Survey,
        settings: &'a Settings,
        copies: &'a mut Copies,
        remarks: &'a mut Remarks,
    ) -> Self {
        Self {
            copier: Copier::new(function),
            values: &function.values,
            settings,
            remarks,
            program,
            survey,
            copies,
            cuts: FxHashMap::default(),
            dying: dying_arrays(function),
            redirects: None,
        }
    }

    pub fn function(mut self) -> Function {
        let source = self.copier.source;
        self.params(&source.body.params);
        let results = self.region(&source.body, &source.body.results);
        Function {
            noinline: source.noinline,
            ..self
                .copier
                .builder
                .finish(source.name.clone(), source.site, source.library, results)
        }
    }

    pub fn is_cut(&self, old: Value) -> bool {
        self.cuts.contains_key(&old)
    }

    /// How remarks speak of an array.
    pub fn name(&self, mut old: Value) -> String {
        while let (None, Some(&Expr::Reshape(source))) =
            (&self.values[old].name, self.values.definition(old))
        {
            old = source;
        }
        self.values[old]
            .name
            .as_ref()
            .map_or("an array".to_owned(), |name| format!("`{name}`"))
    }

    pub fn remark(&mut self, site: Site, text: impl Into<String>) {
        let site = if site == Site::CALLER {
            self.copier.builder.site
        } else {
            site
        };
        self.remarks.add(site, text);
    }

    /// The handle of an array. One that has none so far is replicated.
    pub fn handle(&mut self, old: Value) -> Value {
        if let Some(&cut) = self.cuts.get(&old) {
            return cut;
        }
        let (array, ty) = (self.copier.value(old), self.copier.ty(old));
        let builder = &mut self.copier.builder;
        if self.values.definition(old) == Some(&Expr::Unset) {
            let axis = shapes::axis_of_array(self.values, old);
            let [planes, row] = shapes::planes_and_row(builder, &ty, axis);
            return call(builder, "unset", &[planes, ty.extents()[axis], row]).cut();
        }
        replicated(builder, array, &ty)
    }

    /// Makes all of an array known to the copier, on every process.
    pub fn gather(&mut self, old: Value, site: Site, reason: &str) {
        self.gather_by("gather", old);
        if is_large(self.values, old) {
            self.remark(
                site,
                format!(
                    "{} is gathered on every process, as {reason}",
                    self.name(old)
                ),
            );
        }
    }

    fn gather_by(&mut self, function: &str, old: Value) {
        let ty = self.copier.ty(old);
        let array = call(&mut self.copier.builder, function, &[self.cuts[&old]]).array(ty);
        self.copier.bind(old, array);
    }

    /// The counterpart of an old value, as a handle or not.
    pub fn passed(&mut self, old: Value, as_handle: bool) -> Value {
        if as_handle {
            return self.handle(old);
        }
        if self.is_cut(old) {
            self.gather_by("gather", old);
        }
        self.copier.value(old)
    }

    /// The counterparts of old values that flow into the places of `like`.
    pub fn passed_as(&mut self, old: &[Value], like: &[Value]) -> Vec<Value> {
        old.iter()
            .zip(like)
            .map(|(&old, &like)| self.passed(old, is_large(self.values, like)))
            .collect()
    }

    /// Binds an old value to its counterpart, which is a handle if it is large.
    pub fn receive(&mut self, old: Value, new: Value) {
        if is_large(self.values, old) {
            self.cuts.insert(old, new);
        } else {
            self.cuts.remove(&old);
            self.copier.bind(old, new);
        }
    }

    fn params(&mut self, old: &[Value]) {
        for &old in old {
            let ty = if is_large(self.values, old) {
                Type::Handle
            } else {
                self.copier.ty(old)
            };
            let new = self.builder().param(ty);
            self.receive(old, new);
        }
    }

    fn region(&mut self, region: &'a Region, like: &[Value]) -> Vec<Value> {
        let site = self.builder().site;
        for statement in &region.statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.builder().site = site;
        self.passed_as(&region.results, like)
    }

    fn cut_operands(&self, statement: &Statement) -> Vec<Value> {
        let mut operands = Vec::new();
        statement.for_each_use(&mut |value| operands.extend(self.cuts.get(&value).map(|_| value)));
        operands.into_iter().unique().collect()
    }

    pub fn plain(&mut self, statement: &'a Statement, reason: &str) {
        for old in self.cut_operands(statement) {
            self.gather(old, statement.site, reason);
        }
        if statement.op.is_loop()
            && statement
                .results
                .iter()
                .any(|&result| is_large(self.values, result))
        {
            self.remark(
                statement.site,
                "replicated: every process computes all of it",
            );
        }
        self.within(Redirects::default(), |this| this.copy(statement));
    }

    /// The same for a case that is not expected. Gives the results, as a branch does.
    pub fn unexplained_plain(&mut self, statement: &'a Statement) -> Vec<Value> {
        statement
            .results
            .iter()
            .for_each(|result| _ = self.cuts.remove(result));
        let remarks = std::mem::take(self.remarks);
        self.plain(statement, "");
        *self.remarks = remarks;
        self.passed_as(&statement.results, &statement.results)
    }

    /// Builds code that is not directing.
    pub fn within<T>(&mut self, redirects: Redirects, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.redirects.replace(redirects);
        let built = build(self);
        self.redirects = outer;
        built
    }

    fn is_job(&self, statement: &Statement, with: &With) -> bool {
        !is_small(&lengths_of_box(self.values, &with.axes))
            || statement
                .results
                .iter()
                .any(|&result| is_large(self.values, result))
            || self
                .cut_operands(statement)
                .into_iter()
                .any(|array| is_large(self.values, array))
    }

    fn directing(&mut self, statement: &'a Statement) {
        if let Some(time) = Loop::of(statement).and_then(|root| TimeLoop::find(root, self)) {
            return self.time_loop(&time);
        }
        let results = match &statement.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.copier.value(*condition);
                let results = self.choose(condition, |this, truth| {
                    this.region(if truth { then } else { otherwise }, &statement.results)
                });
                return self.receive_all(statement, &results);
            }
            Op::For { axis, inits, body } => {
                let (axis, inits) = (
                    self.copier.axis(*axis),
                    self.passed_as(inits, &body.params[1..]),
                );
                let index = self.builder().open_loop(&[axis])[0];
                self.copier.bind(body.params[0], index);
                let body = self.loop_body(body, &body.params[1..]);
                self.builder().push_loop(Op::For { axis, inits, body })
            }
            Op::While { inits, body } => {
                let inits = self.passed_as(inits, &body.params);
                self.builder().open_while();
                let body = self.loop_body(body, &body.params);
                self.builder().push_loop(Op::While { inits, body })
            }
            Op::Call {
                function,
                arguments,
                effect,
            } => return self.call(statement, *function, arguments, *effect),
            _ => unreachable!("only branches, loops and calls direct"),
        };
        statement
            .results
            .iter()
            .zip(results)
            .for_each(|(&old, new)| self.receive(old, new));
    }

    fn loop_body(&mut self, body: &'a Region, carried: &[Value]) -> Region {
        self.params(carried);
        let results = self.region(body, carried);
        self.builder().close(results)
    }

    /// Binds the results of a branch.
    pub fn receive_all(&mut self, statement: &Statement, results: &[Value]) {
        for (&old, &new) in statement.results.iter().zip(results) {
            self.receive(old, new);
            if !is_large(self.values, old) {
                self.bind_with_types_to(&[old], &[new]);
            }
        }
    }

    fn call(
        &mut self,
        statement: &Statement,
        function: FunctionId,
        arguments: &[Value],
        effect: Effect,
    ) {
        let callee = &self.program.functions[function.index()];
        let is_handle = |value: Value| is_large(&callee.values, value);
        let arguments = arguments.iter().zip(&callee.body.params);
        let arguments = arguments
            .map(|(&old, &param)| self.passed(old, is_handle(param)))
            .collect();
        if callee
            .body
            .params
            .iter()
            .chain(&callee.body.results)
            .any(|&value| is_handle(value))
        {
            self.remark(statement.site, "takes and gives its arrays as they are cut");
        }
        let mut results = Vec::new();
        for (&old, &given) in statement.results.iter().zip(&callee.body.results) {
            let ty = if is_handle(given) {
                Type::Handle
            } else {
                self.copier.ty(old)
            };
            let new = self.builder().fresh(ty);
            if is_handle(given) {
                self.cuts.insert(old, new);
            } else {
                self.copier.bind(old, new);
            }
            results.push(new);
        }
        let op = Op::Call {
            function: self.copies.of(function),
            arguments,
            effect: effect.max(Effect::Ordered),
        };
        self.builder().push(op, results);
    }

    /// Where a sub-array starts, and its size, in bytes.
    fn place(&mut self, array: Value, subscripts: &[Value]) -> [Value; 2] {
        let (ty, subscripts) = (self.copier.ty(array), self.copier.values(subscripts));
        let builder = self.builder();
        let number = builder.ravel(&subscripts, &ty.extents()[..subscripts.len()]);
        let bytes = shapes::bytes(builder, &ty, subscripts.len());
        [builder.mul(number, bytes), bytes]
    }

    fn select(&mut self, result: Value, array: Value, subscripts: &[Value]) {
        let [offset, bytes] = self.place(array, subscripts);
        let (element, builder) = (self.values.element(array), &mut self.copier.builder);
        let size = builder.index(element.bytes() as i64);
        let part = call(builder, "slice", &[self.cuts[&array], offset, bytes, size]).cut();
        if self.values.ty(result).is_counted() {
            self.cuts.insert(result, part);
        } else {
            let (zero, one) = (builder.index(0), builder.index(1));
            let single = call(builder, "gather", &[part]).array(Type::Array(element, vec![one]));
            let selected = builder.sel(single, &[zero]);
            self.copier.bind(result, selected);
        }
        if is_large(self.values, array) {
            self.remark(
                Site::CALLER,
                format!(
                    "this part of {} is sent by the processes that hold it",
                    self.name(array)
                ),
            );
        }
    }

    /// A handle whose elements may be overwritten.
    pub fn alias(&mut self, array: Value) -> Value {
        let cut = self.handle(array);
        let cut = taken(self.builder(), cut);
        call(self.builder(), "alias", &[cut]).cut()
    }

    fn update(&mut self, result: Value, array: Value, subscripts: &[Value], new: Value) {
        let [offset, _] = self.place(array, subscripts);
        let new = if self.values.ty(new).is_counted() {
            self.handle(new)
        } else {
            let (element, scalar) = (self.values.element(new), self.copier.value(new));
            let builder = self.builder();
            let single = builder.pack(element, &[1], vec![scalar]);
            replicated(builder, single, &builder.ty(single).clone())
        };
        let updated = self.alias(array);
        call(self.builder(), "overwrite", &[updated, offset, new]).finish();
        self.cuts.insert(result, updated);
    }

    fn external(&mut self, statement: &'a Statement, external: &External) {
        if files::in_parts(self, statement, external) {
            return;
        }
        if !effects::only_root_reads(external) {
            return self.plain(statement, "a C function takes it");
        }
        for old in self.cut_operands(statement) {
            self.gather_by("gather_on_root", old);
            if is_large(self.values, old) {
                self.remark(
                    statement.site,
                    format!(
                        "{} is gathered on the first process, which writes it",
                        self.name(old)
                    ),
                );
            }
        }
        self.copy(statement);
    }
}

fn replicated(builder: &mut Builder, array: Value, ty: &Type) -> Value {
    let bytes = shapes::bytes(builder, ty, 0);
    call(builder, "replicated", &[array, bytes]).cut()
}
