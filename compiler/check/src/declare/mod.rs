//! What the modules declare: types, functions, constants and global objects, and which names mean them where.

mod constants;
mod describe;
mod external;
mod reals;
mod scope;
mod shape;
mod signature;
mod types;

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_syntax::ast::{self, FunctionKind, Item};
use saccade_syntax::{Diagnostic, error};

pub use constants::{Constant, Extents};
pub use describe::describe_type;
pub use external::{External, string_pragma};
pub use scope::{Origin, Symbol};
pub use shape::Shape;
pub use signature::{Element, Feature, Pattern, PatternName, Signature, Term};
pub use types::{Elem, Leaf, Plain, STRING, TypeDef, TypeId, TypeKind};

use crate::hints::WholeLibrary;
use crate::load::{Module, ModuleId};

define_id!(FunctionId);
define_id!(ObjectId);
define_id!(ConstantId);

pub struct Function<'a> {
    pub module: ModuleId,
    pub syntax: &'a ast::Function,
    pub signature: Signature<'a>,
    pub external: Option<External>,
    /// The declarations of its function parameters.
    pub function_parameters: Vec<FunctionId>,
}

impl<'a> Function<'a> {
    pub fn name(&self) -> &'a str {
        &self.syntax.signature.name.text
    }

    /// Whether this only declares a parameter of another function.
    pub fn is_parameter(&self) -> bool {
        matches!(self.syntax.kind, FunctionKind::Parameter)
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
    pub constants: Vec<Constant<'a>>,
    extents: Extents,
    /// The constants in types whose values have to be computed.
    computed_extents: RefCell<Vec<ConstantId>>,
    /// The names that some constant, or some function with a function parameter, has.
    constant_names: FxHashSet<&'a str>,
    higher_order_names: FxHashSet<&'a str>,
    scopes: Vec<scope::Scope<'a>>,
    whole_library: OnceCell<WholeLibrary>,
}

impl<'a> Definitions<'a> {
    pub fn collect(modules: &'a [Module], errors: &mut Vec<Diagnostic>) -> Self {
        Self::collect_with(modules, Extents::default(), errors)
    }

    /// The same, given the values of the constants that [`Self::computed_extents`] has asked for.
    pub fn collect_with(
        modules: &'a [Module],
        extents: Extents,
        errors: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut definitions = Definitions {
            modules,
            types: vec![TypeDef::string()],
            functions: Vec::new(),
            objects: Vec::new(),
            constants: Vec::new(),
            extents,
            computed_extents: RefCell::default(),
            constant_names: FxHashSet::default(),
            higher_order_names: FxHashSet::default(),
            scopes: modules
                .iter()
                .enumerate()
                .map(|(id, module)| scope::Scope::of(ModuleId::new(id), module))
                .collect(),
            whole_library: OnceCell::new(),
        };
        definitions.name_constants(errors);
        definitions.collect_types(errors);
        definitions.type_constants(errors);
        for (id, module) in modules.iter().enumerate() {
            for item in &module.file.items {
                match item {
                    Item::Function(function) => {
                        definitions.add_function(ModuleId::new(id), function, errors)
                    }
                    Item::Object(object) => {
                        definitions.add_object(ModuleId::new(id), object, errors)
                    }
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

    /// Whether any module has a function of this name that takes a function.
    pub fn may_take_functions(&self, name: &str) -> bool {
        self.higher_order_names.contains(name)
    }

    pub fn in_library(&self, module: ModuleId) -> bool {
        self.modules[module.index()].in_library
    }

    pub fn whole_library(&self) -> &WholeLibrary {
        self.whole_library.get_or_init(WholeLibrary::load)
    }

    fn add_function(
        &mut self,
        module: ModuleId,
        syntax: &'a ast::Function,
        errors: &mut Vec<Diagnostic>,
    ) {
        if matches!(
            syntax.kind,
            FunctionKind::Specialize | FunctionKind::Prototype
        ) {
            return;
        }
        let signature = self.signature(module, &syntax.signature, errors);
        let external = matches!(syntax.kind, FunctionKind::External)
            .then(|| self.external(syntax, &signature, errors));
        let mut function_parameters = Vec::new();
        for parameter in &syntax.signature.function_parameters {
            let declaration = &parameter.declaration;
            let own = self.parameter_signature(
                module,
                &declaration.signature,
                &syntax.signature,
                &signature,
                errors,
            );
            function_parameters.push(FunctionId::new(self.functions.len()));
            self.functions.push(Function {
                module,
                syntax: declaration,
                signature: own,
                external: None,
                function_parameters: Vec::new(),
            });
            self.higher_order_names.insert(&syntax.signature.name.text);
        }
        let function = Function {
            module,
            syntax,
            signature,
            external,
            function_parameters,
        };
        self.check_type_parameters(&function, errors);
        let id = FunctionId::new(self.functions.len());
        self.functions.push(function);
        self.define(module, &syntax.signature.name, Symbol::Function(id));
    }

    fn add_object(
        &mut self,
        module: ModuleId,
        syntax: &'a ast::Object,
        errors: &mut Vec<Diagnostic>,
    ) {
        let elem = self
            .plain_type(module, &syntax.ty, &FxHashMap::default(), errors)
            .elem;
        if elem != Elem::Unknown && !(self.is_unique(elem) && syntax.ty.features.is_empty()) {
            let message = format!(
                "the global object `{}` must have the type of a class",
                syntax.name.text
            );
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
        self.objects.push(Object {
            module,
            syntax,
            elem,
        });
        self.define_once(module, &syntax.name, Symbol::Object(id), errors);
    }
}
