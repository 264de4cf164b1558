//! Global objects. Each is held in global variables of the IR, as a value of its type crosses a call.

use saccade_check::declare::{ObjectId, Plain, Shape, string_pragma};
use saccade_ir::{Effect, External, ExternalForm, GlobalId, Op, Type, Value};

use super::Evaluator;
use super::form::Form;
use super::value::Val;

impl Evaluator<'_> {
    fn object_form(&self, object: ObjectId) -> Form {
        self.form_of(&Plain { elem: self.definitions.objects[object.index()].elem, shape: Shape::SCALAR })
    }

    fn carriers(&mut self, object: ObjectId, value: &Val) -> Vec<Value> {
        let mut carriers = Vec::new();
        self.flatten(&self.object_form(object), Some(value), &[], false, &mut carriers);
        carriers
    }

    pub(super) fn create_object(&mut self, object: ObjectId, value: &Val) {
        let carriers = self.carriers(object, value);
        self.write_object(object, carriers);
    }

    pub(super) fn change_object(&mut self, object: ObjectId, old: &Val, new: &Val) {
        let is_external = self.definitions.objects[object.index()].syntax.initialiser.is_none();
        let (old, new) = (self.carriers(object, old), self.carriers(object, new));
        if old != new && !is_external {
            self.write_object(object, new);
        }
    }

    fn write_object(&mut self, object: ObjectId, carriers: Vec<Value>) {
        for (position, carrier) in carriers.into_iter().enumerate() {
            let next = GlobalId(self.globals.len() as u32);
            let global = *self.globals.entry((object, position)).or_insert(next);
            self.b.push(Op::GlobalSet(global, carrier), Vec::new());
        }
    }

    pub(super) fn read_object(&mut self, id: ObjectId) -> Val {
        let object = &self.definitions.objects[id.index()];
        if object.syntax.initialiser.is_none() {
            let pragmas = &object.syntax.pragmas;
            let variable = External {
                symbol: string_pragma(pragmas, "linkname").unwrap_or_else(|| object.syntax.name.text.clone()).into(),
                header: string_pragma(pragmas, "header").map(Into::into),
                form: ExternalForm::Variable,
                effect: Effect::Ordered,
                arguments: Vec::new(),
                returned: Some(0),
                destructors: vec![None],
            };
            return Val::scalar(object.elem, self.b.push_one(Op::External(Box::new(variable)), Type::Handle));
        }
        let (mut globals, mut position) = (std::mem::take(&mut self.globals), 0);
        let value = self.rebuild(&self.object_form(id), &[], &mut |b, ty| {
            let next = GlobalId(globals.len() as u32);
            position += 1;
            b.push_one(Op::GlobalGet(*globals.entry((id, position - 1)).or_insert(next)), ty)
        });
        self.globals = globals;
        value
    }
}
