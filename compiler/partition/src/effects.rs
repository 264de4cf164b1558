//! Has each effect happen once, on the first process, which gives the others its results.
//!
//! Strings are copied. Any other object that an effect gives, such as an open file, stays with that process, and every C
//! function that may be passed one runs there too. So do all of the user's C functions if one of them has an effect,
//! since that may have changed what the others read.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::runtime::{self, call, shared};

const FREE_STRING: &str = "sac_string_free";

/// The library's effects that give the same on every process, and leave no trace outside it.
const EVERYWHERE: &[&str] = &[
    runtime::PREFIX,
    "sac_touch",
    "sac_user_error",
    "sac_random_",
    "sac_rand48_",
];

fn is_ours(external: &External) -> bool {
    external.symbol.starts_with("sac_")
}

fn runs_once(external: &External) -> bool {
    external.effect != Effect::None
        && !EVERYWHERE
            .iter()
            .any(|prefix| external.symbol.starts_with(prefix))
}

/// Whether the arrays that it is passed are needed only on the first process, and only during the call.
pub fn only_root_reads(external: &External) -> bool {
    let is_kept = |argument: &Argument| matches!(argument, Argument::InOut(..) | Argument::Keep(_));
    runs_once(external)
        && !external.arguments.iter().any(is_kept)
        && &*external.symbol != "sac_arg_new"
}

fn is_string(external: &External, result: usize) -> bool {
    external.destructors[result].as_deref() == Some(FREE_STRING)
}

/// A place that may hold a handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Value(usize, Value),
    Global(GlobalId),
}

/// Where each handle may go, and those that only the first process makes.
fn flows(
    program: &Program,
    is_private: &dyn Fn(&External) -> bool,
) -> (FxHashMap<Holder, Vec<Holder>>, Vec<Holder>) {
    let (mut edges, mut private) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for (number, function) in program.functions.iter().enumerate() {
        let own = |&value: &Value| Holder::Value(number, value);
        let handles = |values: &[Value]| {
            values
                .iter()
                .filter(|&&value| *function.values.ty(value) == Type::Handle)
                .map(own)
                .collect_vec()
        };
        let of_callee = |id: FunctionId, values: &[Value]| {
            let is_handle =
                |value: &&Value| *program.functions[id.index()].values.ty(**value) == Type::Handle;
            values
                .iter()
                .filter(is_handle)
                .map(|&value| Holder::Value(id.index(), value))
                .collect_vec()
        };
        let mut flow = |from: Vec<Holder>, to: Vec<Holder>| {
            from.into_iter()
                .zip(to)
                .for_each(|(from, to)| edges.entry(from).or_default().push(to))
        };
        function.body.walk(&mut |statement| {
            let results = || handles(&statement.results);
            match &statement.op {
                Op::If {
                    then, otherwise, ..
                } => [then, otherwise]
                    .into_iter()
                    .for_each(|arm| flow(handles(&arm.results), results())),
                Op::While { inits, body } | Op::For { inits, body, .. } => {
                    flow(handles(inits), handles(&body.params));
                    flow(handles(&body.results), handles(&body.params));
                    flow(handles(&body.params), results());
                }
                Op::Call {
                    function: id,
                    arguments,
                    ..
                } => {
                    let callee = &program.functions[id.index()].body;
                    flow(handles(arguments), of_callee(*id, &callee.params));
                    flow(of_callee(*id, &callee.results), results());
                }
                Op::Hide(value) => flow(handles(&[*value]), results()),
                Op::GlobalSet(global, value) => {
                    flow(handles(&[*value]), vec![Holder::Global(*global)])
                }
                Op::GlobalGet(global) => flow(vec![Holder::Global(*global)], results()),
                Op::External(external) => {
                    let objects = statement
                        .results
                        .iter()
                        .enumerate()
                        .filter(|&(at, _)| !is_string(external, at));
                    for object in objects.flat_map(|(_, &result)| handles(&[result])) {
                        private.extend(is_private(external).then_some(object));
                        statement
                            .op
                            .for_each_operand(|operand| flow(handles(&[operand]), vec![object]));
                    }
                }
                _ => {}
            }
        });
    }
    (edges, private)
}

/// Makes an effect of each call that only the first process can make.
pub fn mark(program: &mut Program, remarks: &mut Remarks) {
    let changes_state = |statement: &Statement| matches!(&statement.op, Op::External(external) if !is_ours(external) && runs_once(external));
    let has_foreign_state = program
        .functions
        .iter()
        .any(|function| function.body.any(&changes_state));
    // The functions of C's own headers that are declared pure are so.
    let is_foreign = |external: &External| {
        !is_ours(external)
            && !external
                .header
                .as_ref()
                .is_some_and(|header| header.starts_with('<'))
    };
    let is_private =
        |external: &External| runs_once(external) || has_foreign_state && is_foreign(external);
    let (mut edges, mut pending) = flows(program, &is_private);
    let mut private = FxHashSet::default();
    while let Some(holder) = pending.pop() {
        private.insert(holder);
        pending.extend(edges.remove(&holder).unwrap_or_default());
    }
    for (number, function) in program.functions.iter_mut().enumerate() {
        function.body.walk_mut(&mut |statement| {
            let mut takes_private = false;
            statement.op.for_each_operand(|operand| takes_private |= private.contains(&Holder::Value(number, operand)));
            if let Op::External(external) = &mut statement.op
                && external.effect == Effect::None
                && (takes_private || is_private(external))
            {
                external.effect = Effect::Ordered;
                if !is_ours(external) {
                    remarks.add(statement.site, "only the first process calls this, as it may depend on what a C function with effects did there");
                }
            }
        });
    }
    infer_effects(program);
}

/// Guards the effects, and has the program start and end MPI.
pub fn run_once(program: &mut Program) {
    let entry = program.entry.expect("it is a program").index();
    for function in &mut program.functions {
        if function.body.any(
            &|statement| matches!(&statement.op, Op::External(external) if runs_once(external)),
        ) {
            *function = Guard {
                copier: Copier::new(function),
            }
            .rewrite();
        }
    }
    let main = &mut program.functions[entry];
    let mut builder = Builder::new(Site::CALLER);
    call(&mut builder, "start", &[]).finish();
    call(&mut builder, "finish", &[]).finish();
    let [start, finish] = builder
        .close(Vec::new())
        .statements
        .try_into()
        .expect("each call is one statement");
    main.body.statements.insert(0, start);
    main.body.statements.push(finish);
}

struct Guard<'a> {
    copier: Copier<'a>,
}

impl<'a> Rewriter<'a> for Guard<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        match &statement.op {
            Op::External(external) if runs_once(external) => self.guarded(statement, external),
            _ => self.copy(statement),
        }
    }
}

impl<'a> Guard<'a> {
    fn guarded(&mut self, statement: &'a Statement, external: &External) {
        let condition = call(self.builder(), "before_effect", &[]).returning(Type::BOOL);
        let [then, otherwise] = [true, false].map(|is_root| {
            self.builder().open_branch(condition, is_root);
            if is_root {
                self.copy(statement);
            } else {
                for &old in &statement.results {
                    let ty = self.copier.ty(old);
                    let nothing = self.builder().undefined(ty);
                    self.copier.bind(old, nothing);
                }
            }
            let results = self.copier.values(&statement.results);
            self.builder().close(results)
        });
        self.copier.push_like(
            statement,
            Op::If {
                condition,
                then,
                otherwise,
            },
        );

        let values = &self.copier.source.values;
        let is_shared = |&(at, &old): &(usize, &Value)| {
            *values.ty(old) != Type::Handle || is_string(external, at)
        };
        let results = statement
            .results
            .iter()
            .enumerate()
            .filter(is_shared)
            .map(|(_, &old)| old)
            .collect_vec();
        if !results.is_empty() {
            call(self.builder(), "agree", &[]).finish();
        }
        for old in results {
            let (own, ty) = (self.copier.value(old), self.copier.ty(old));
            let builder = self.builder();
            let root = builder.index(0);
            let new = match ty {
                Type::Buffer(..) => unreachable!("only the loop IR has buffers"),
                Type::Handle => call(builder, "share_string", &[own]).handle(FREE_STRING),
                Type::Array(_, extents) => {
                    let own = builder.reshape(own, &extents);
                    shared(builder, root, own)
                }
                Type::Scalar(_) | Type::Extent => shared(builder, root, own),
            };
            self.copier.bind(old, new);
        }
    }
}
