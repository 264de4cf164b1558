//! What the modules declare: types, functions and global objects, and which names mean them where.

mod describe;
mod external;
mod scope;
mod signature;
mod types;

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, FunctionKind, Item};
use saccade_syntax::{Diagnostic, error};

pub use describe::describe_type;
pub use external::{External, string_pragma};
pub use scope::{Origin, Symbol};
pub use signature::{Element, Feature, Pattern, Signature, Term};
pub use types::{Elem, Leaf, Plain, STRING, Shape, TypeDef, TypeId, TypeKind};

use crate::hints::WholeLibrary;
use crate::load::{Module, ModuleId};

define_id!(FunctionId);
define_id!(ObjectId);

pub struct Function<'a> {
    pub module: ModuleId,
    pub syntax: &'a ast::Function,
    pub signature: Signature<'a>,
    pub external: Option<External>,
}

impl<'a> Function<'a> {
    pub fn name(&self) -> &'a str {
        &self.syntax.signature.name.text
    }
}

pub struct Object<'a> {
    pub module: ModuleId,
    pub syntax: &'a ast::Object,
    pub elem: Elem,
}

pub struct Definitions<'a> {
    pub modules: &'a [Module],
    pub types: Vec<TypeDef<'a>>,
    pub functions: Vec<Function<'a>>,
    pub objects: Vec<Object<'a>>,
    scopes: Vec<scope::Scope<'a>>,
    whole_library: OnceCell<WholeLibrary>,
}

impl<'a> Definitions<'a> {
    pub fn collect(modules: &'a [Module], errors: &mut Vec<Diagnostic>) -> Self {
        let mut definitions = Definitions {
            modules,
            types: vec![TypeDef::string()],
            functions: Vec::new(),
            objects: Vec::new(),
            scopes: modules
                .iter()
                .enumerate()
                .map(|(id, module)| scope::Scope::of(ModuleId::new(id), module))
                .collect(),
            whole_library: OnceCell::new(),
        };
        definitions.collect_types(errors);
        for (id, module) in modules.iter().enumerate() {
            for item in &module.file.items {
                match item {
                    Item::Function(function) => definitions.add_function(ModuleId::new(id), function, errors),
                    Item::Object(object) => definitions.add_object(ModuleId::new(id), object, errors),
                    _ => {}
                }
            }
        }
        definitions.check_listed_names(errors);
        definitions
    }

    pub fn function(&self, id: FunctionId) -> &Function<'a> {
        &self.functions[id.index()]
    }

    pub fn in_library(&self, module: ModuleId) -> bool {
        self.modules[module.index()].in_library
    }

    pub fn whole_library(&self) -> &WholeLibrary {
        self.whole_library.get_or_init(WholeLibrary::load)
    }

    fn add_function(&mut self, module: ModuleId, syntax: &'a ast::Function, errors: &mut Vec<Diagnostic>) {
        if matches!(syntax.kind, FunctionKind::Specialize | FunctionKind::Prototype) {
            return;
        }
        let signature = self.signature(module, &syntax.signature, errors);
        let external = matches!(syntax.kind, FunctionKind::External).then(|| self.external(syntax, &signature, errors));
        let id = FunctionId::new(self.functions.len());
        self.functions.push(Function { module, syntax, signature, external });
        self.define(module, &syntax.signature.name, Symbol::Function(id));
    }

    fn add_object(&mut self, module: ModuleId, syntax: &'a ast::Object, errors: &mut Vec<Diagnostic>) {
        let elem = self.plain_type(module, &syntax.ty, &FxHashMap::default(), errors).elem;
        if elem != Elem::Unknown && !(self.is_unique(elem) && syntax.ty.features.is_empty()) {
            let message = format!("the global object `{}` must have the type of a class", syntax.name.text);
            errors.push(error(message, syntax.ty.span, "this type is not unique"));
        }
        if syntax.initialiser.is_none() && elem != Elem::Unknown && !self.is_opaque(elem) {
            errors.push(error(
                "an external object needs an external type",
                syntax.ty.span,
                "this is represented in SaC",
            ));
        }
        external::check_pragmas(&syntax.pragmas, errors);
        let id = ObjectId::new(self.objects.len());
        self.objects.push(Object { module, syntax, elem });
        self.define_once(module, &syntax.name, Symbol::Object(id), errors);
    }
}
