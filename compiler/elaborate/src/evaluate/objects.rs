//! Global objects. Each is held in global variables of the IR, as a value of its type crosses a call.

use rustc_hash::FxHashMap;
use saccade_check::declare::{ObjectId, Plain, Shape, string_pragma};
use saccade_ir::{Effect, External, ExternalForm, GlobalId, Op, Type, Value};

use crate::symbolic::Code;
use crate::symbolic::form::Form;
use crate::symbolic::value::Val;

/// The global variable of the IR for each value that carries an object.
#[derive(Default)]
pub(super) struct Objects {
    globals: FxHashMap<(ObjectId, usize), GlobalId>,
}

impl Objects {
    fn form(code: &Code, object: ObjectId) -> Form {
        code.form_of(&Plain {
            elem: code.definitions.objects[object.index()].elem,
            shape: Shape::SCALAR,
        })
    }

    fn carriers(code: &mut Code, object: ObjectId, value: &Val) -> Vec<Value> {
        let mut carriers = Vec::new();
        code.flatten(
            &Self::form(code, object),
            Some(value),
            &[],
            false,
            &mut carriers,
        );
        carriers
    }

    pub(super) fn create(&mut self, code: &mut Code, object: ObjectId, value: &Val) {
        let carriers = Self::carriers(code, object, value);
        self.write(code, object, carriers);
    }

    pub(super) fn change(&mut self, code: &mut Code, object: ObjectId, old: &Val, new: &Val) {
        let is_external = code.definitions.objects[object.index()]
            .syntax
            .initialiser
            .is_none();
        let (old, new) = (
            Self::carriers(code, object, old),
            Self::carriers(code, object, new),
        );
        if old != new && !is_external {
            self.write(code, object, new);
        }
    }

    fn write(&mut self, code: &mut Code, object: ObjectId, carriers: Vec<Value>) {
        for (position, carrier) in carriers.into_iter().enumerate() {
            code.b.push(
                Op::GlobalSet(self.global(object, position), carrier),
                Vec::new(),
            );
        }
    }

    pub(super) fn read(&mut self, code: &mut Code, id: ObjectId) -> Val {
        let object = &code.definitions.objects[id.index()];
        if object.syntax.initialiser.is_none() {
            let pragmas = &object.syntax.pragmas;
            let variable = External {
                symbol: string_pragma(pragmas, "linkname")
                    .unwrap_or_else(|| object.syntax.name.text.clone())
                    .into(),
                header: string_pragma(pragmas, "header").map(Into::into),
                form: ExternalForm::Variable,
                effect: Effect::Ordered,
                arguments: Vec::new(),
                returned: Some(0),
                destructors: vec![None],
            };
            return Val::scalar(
                object.elem,
                code.b
                    .push_one(Op::External(Box::new(variable)), Type::Handle),
            );
        }
        let mut position = 0;
        code.rebuild(&Self::form(code, id), &[], &mut |b, ty| {
            position += 1;
            b.push_one(Op::GlobalGet(self.global(id, position - 1)), ty)
        })
    }

    fn global(&mut self, object: ObjectId, position: usize) -> GlobalId {
        let next = GlobalId(self.globals.len() as u32);
        *self.globals.entry((object, position)).or_insert(next)
    }
}
