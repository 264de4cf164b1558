//! Element types, and the types that programs define.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, BaseType, ElementType, Item, Name, TypeBound};
use saccade_syntax::{Diagnostic, Span, error};

use super::external::check_pragmas;
use super::{Definitions, Shape, Symbol, string_pragma};
use crate::MAX_RANK;
use crate::load::ModuleId;

define_id!(TypeId);

/// The type of string literals, which exists whether or not `String` is loaded.
pub const STRING: Elem = Elem::Named(TypeId::new(0));

/// The most fields that a struct may have, with those of the structs in it.
const MAX_FIELDS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elem {
    Base(BaseType),
    Named(TypeId),
    /// Stands for a type about which an error has been reported.
    Unknown,
}

impl Elem {
    pub const BOOL: Elem = Elem::Base(BaseType::Bool);
    pub const INT: Elem = Elem::Base(BaseType::Int);

    pub fn satisfies(self, bound: TypeBound) -> bool {
        use BaseType::*;
        let Elem::Base(base) = self else { return false };
        match bound {
            TypeBound::Base => true,
            TypeBound::Number => !matches!(base, Bool | Char),
            TypeBound::Real => matches!(base, Float | Double),
            TypeBound::Integer => !matches!(base, Bool | Char | Float | Double),
            TypeBound::Signed => {
                matches!(base, Byte | Short | Int | Long | LongLong | Float | Double)
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Plain {
    pub elem: Elem,
    pub shape: Shape,
}

/// One of the arrays that together hold an array of some element type.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// A base type or an opaque one.
    pub elem: Elem,
    /// The axes that follow those of the whole.
    pub trailing: Vec<i32>,
}

#[derive(Clone, Debug)]
pub enum TypeKind<'a> {
    /// A typedef, whose shape is exact.
    Alias(Plain),
    Struct(Vec<(&'a str, Plain)>),
    /// A class that is represented in SaC.
    Class(Plain),
    /// With the C functions that copy and destroy a value.
    Opaque {
        copy: Option<String>,
        free: Option<String>,
    },
}

impl TypeKind<'_> {
    /// Stands for a definition about which an error has been reported.
    const UNKNOWN: Self = TypeKind::Alias(Plain {
        elem: Elem::Unknown,
        shape: Shape::SCALAR,
    });
}

pub struct TypeDef<'a> {
    pub name: &'a str,
    pub span: Span,
    pub kind: TypeKind<'a>,
    /// For a unique type, its class.
    pub class: Option<ModuleId>,
    /// `None` unless the type can be an array's element.
    pub leaves: Option<Vec<Leaf>>,
}

impl TypeDef<'_> {
    pub(super) fn string() -> Self {
        let kind = TypeKind::Opaque {
            copy: Some("strdup".to_owned()),
            free: Some("free".to_owned()),
        };
        TypeDef {
            name: "string",
            span: Span::default(),
            kind,
            class: None,
            leaves: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Written<'a> {
    Typedef(&'a ast::Typedef),
    Class(&'a ast::Typedef),
    Struct(&'a ast::Struct),
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    Open,
    /// With the number of its fields, and of theirs.
    Done(usize),
}

impl<'a> Definitions<'a> {
    pub(super) fn collect_types(&mut self, errors: &mut Vec<Diagnostic>) {
        let (mut written, mut second_names) = (Vec::new(), Vec::new());
        for (id, module) in self.modules.iter().enumerate() {
            let class = module
                .file
                .header
                .iter()
                .flat_map(|header| &header.class)
                .map(Written::Class);
            let items = module.file.items.iter().filter_map(|item| match item {
                Item::Typedef(typedef) => Some(Written::Typedef(typedef)),
                Item::Struct(record) => Some(Written::Struct(record)),
                _ => None,
            });
            for definition in class.chain(items) {
                let module_id = ModuleId::new(id);
                let next = TypeId::new(self.types.len());
                let (name, symbol) = match definition {
                    Written::Typedef(typedef) | Written::Class(typedef) => {
                        (&typedef.name, Symbol::Type(next))
                    }
                    Written::Struct(record) => (&record.name, Symbol::Struct(next)),
                };
                if module.in_library && name.text == "string" {
                    self.define(module_id, name, Symbol::Type(TypeId::new(0)));
                    continue;
                }
                if let Written::Typedef(ast::Typedef {
                    definition: Some(ty),
                    pragmas,
                    ..
                }) = definition
                    && pragmas.iter().any(|pragma| pragma.name.text == "alias")
                {
                    second_names.push((module_id, name, ty));
                    continue;
                }
                let class = matches!(definition, Written::Class(_)).then_some(module_id);
                let kind = TypeKind::Opaque {
                    copy: None,
                    free: None,
                };
                self.types.push(TypeDef {
                    name: &name.text,
                    span: name.span,
                    kind,
                    class,
                    leaves: None,
                });
                self.define_once(module_id, name, symbol, errors);
                written.push((next, module_id, definition));
            }
        }
        for (module, name, ty) in second_names {
            match self
                .plain_type(module, ty, &FxHashMap::default(), errors)
                .elem
            {
                Elem::Named(id) if ty.features.is_empty() => {
                    self.define_once(module, name, Symbol::Type(id), errors)
                }
                Elem::Unknown => {}
                _ => errors.push(error(
                    "`#pragma alias` needs the name of a defined type",
                    ty.span,
                    "this is not one",
                )),
            }
        }
        for (id, module, definition) in written {
            self.types[id.index()].kind = self.type_kind(module, definition, errors);
        }
        let mut progress = vec![Progress::Waiting; self.types.len()];
        for id in 0..self.types.len() {
            self.lay_out(TypeId::new(id), &mut progress, errors);
        }
    }

    fn type_kind(
        &self,
        module: ModuleId,
        written: Written<'a>,
        errors: &mut Vec<Diagnostic>,
    ) -> TypeKind<'a> {
        let no_parameters = FxHashMap::default();
        match written {
            Written::Struct(record) => {
                for field in record.fields.iter().duplicates_by(|field| &field.name.text) {
                    let message = format!("the field `{}` is declared twice", field.name.text);
                    errors.push(error(message, field.name.span, "declared again here"));
                }
                if record.fields.is_empty() {
                    errors.push(error(
                        format!("the struct `{}` has no field", record.name.text),
                        record.span,
                        "empty",
                    ));
                }
                let fields = record.fields.iter();
                TypeKind::Struct(
                    fields
                        .map(|f| {
                            (
                                &*f.name.text,
                                self.plain_type(module, &f.ty, &no_parameters, errors),
                            )
                        })
                        .collect(),
                )
            }
            Written::Typedef(typedef) | Written::Class(typedef) => {
                check_pragmas(&typedef.pragmas, errors);
                let Some(ty) = &typedef.definition else {
                    let [copy, free] =
                        ["copyfun", "freefun"].map(|name| string_pragma(&typedef.pragmas, name));
                    return TypeKind::Opaque { copy, free };
                };
                let plain = self.plain_type(module, ty, &no_parameters, errors);
                if matches!(written, Written::Class(_)) {
                    return TypeKind::Class(plain);
                }
                if !matches!(plain.shape, Shape::Exact(_)) {
                    errors.push(error(
                        "a typedef needs a known shape",
                        ty.span,
                        "every extent must be a number",
                    ));
                    return TypeKind::Alias(Plain {
                        shape: Shape::SCALAR,
                        ..plain
                    });
                }
                TypeKind::Alias(plain)
            }
        }
    }

    fn lay_out(&mut self, id: TypeId, progress: &mut [Progress], errors: &mut Vec<Diagnostic>) {
        let TypeDef { name, span, .. } = self.types[id.index()];
        match progress[id.index()] {
            Progress::Done(_) => return,
            Progress::Waiting => progress[id.index()] = Progress::Open,
            Progress::Open => {
                errors.push(error(
                    format!("the type `{name}` contains itself"),
                    span,
                    "it would have no end",
                ));
                self.types[id.index()].kind = TypeKind::UNKNOWN;
                return;
            }
        }
        let (members, has_arrays) = match &self.types[id.index()].kind {
            TypeKind::Alias(plain) => (vec![plain.clone()], true),
            TypeKind::Struct(fields) => (
                fields.iter().map(|(_, plain)| plain.clone()).collect(),
                true,
            ),
            TypeKind::Class(plain) => (vec![plain.clone()], false),
            TypeKind::Opaque { .. } => (Vec::new(), false),
        };
        for member in &members {
            if let Elem::Named(inner) = member.elem {
                self.lay_out(inner, progress, errors);
            }
            if member.shape != Shape::SCALAR && !self.can_be_element(member.elem) {
                errors.push(self.not_an_element(member.elem, span));
            }
        }
        let fields_of = |member: &Plain| match member.elem {
            Elem::Named(inner) => match progress[inner.index()] {
                Progress::Done(fields) => fields,
                _ => 1,
            },
            _ => 1,
        };
        let fields = members.iter().map(fields_of).sum::<usize>().max(1);
        progress[id.index()] = Progress::Done(fields);
        let leaves = members
            .iter()
            .map(|member| self.member_leaves(member))
            .collect::<Option<Vec<_>>>();
        let mut leaves = leaves.filter(|_| has_arrays).map(|leaves| leaves.concat());
        let too_large = |leaf: &Leaf| leaf.trailing.len() > MAX_RANK;
        if fields > MAX_FIELDS || leaves.iter().flatten().any(too_large) {
            let label = format!(
                "the limits are {MAX_FIELDS} fields and {MAX_RANK} axes, with those of the types inside"
            );
            errors.push(error(
                format!("the type `{name}` is too large"),
                span,
                label,
            ));
            (leaves, progress[id.index()]) = (Some(Vec::new()), Progress::Done(1));
            self.types[id.index()].kind = TypeKind::UNKNOWN;
        }
        self.types[id.index()].leaves = leaves;
    }

    fn member_leaves(&self, member: &Plain) -> Option<Vec<Leaf>> {
        let Shape::Exact(extents) = &member.shape else {
            return None;
        };
        let nested = |leaf: &Leaf| Leaf {
            trailing: [&extents[..], &leaf.trailing].concat(),
            ..*leaf
        };
        self.can_be_element(member.elem)
            .then(|| self.leaves(member.elem).iter().map(nested).collect())
    }

    /// The arrays that hold an array of `elem`, or the one handle of an opaque type.
    pub fn leaves(&self, elem: Elem) -> Cow<'_, [Leaf]> {
        match self
            .type_def(elem)
            .and_then(|definition| definition.leaves.as_ref())
        {
            Some(leaves) => leaves.into(),
            None => vec![Leaf {
                elem: self.unfolded(elem).0,
                trailing: Vec::new(),
            }]
            .into(),
        }
    }

    pub fn type_def(&self, elem: Elem) -> Option<&TypeDef<'a>> {
        match elem {
            Elem::Named(id) => Some(&self.types[id.index()]),
            Elem::Base(_) | Elem::Unknown => None,
        }
    }

    pub fn type_kind_of(&self, elem: Elem) -> Option<&TypeKind<'a>> {
        self.type_def(elem).map(|definition| &definition.kind)
    }

    /// What is left when all typedefs are replaced, and the axes that they add.
    pub fn unfolded(&self, mut elem: Elem) -> (Elem, Vec<i32>) {
        let mut trailing = Vec::new();
        while let Some(TypeKind::Alias(Plain {
            elem: inner,
            shape: Shape::Exact(extents),
        })) = self.type_kind_of(elem)
        {
            trailing.extend(extents);
            elem = *inner;
        }
        (elem, trailing)
    }

    pub fn fields(&self, elem: Elem) -> Option<&[(&'a str, Plain)]> {
        match self.type_kind_of(elem)? {
            TypeKind::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn can_be_element(&self, elem: Elem) -> bool {
        self.type_def(elem)
            .is_none_or(|definition| definition.leaves.is_some())
    }

    /// The zero of a string is empty, and so is that of a field whose shape is not fixed.
    pub fn has_zero(&self, elem: Elem) -> bool {
        let elem = self.unfolded(elem).0;
        let of_fields =
            |fields: &[(&str, Plain)]| fields.iter().all(|(_, plain)| self.has_zero(plain.elem));
        elem == STRING || self.can_be_element(elem) || self.fields(elem).is_some_and(of_fields)
    }

    pub fn is_unique(&self, elem: Elem) -> bool {
        self.type_def(elem)
            .is_some_and(|definition| definition.class.is_some())
    }

    pub fn is_opaque(&self, elem: Elem) -> bool {
        matches!(
            self.type_kind_of(self.unfolded(elem).0),
            Some(TypeKind::Opaque { .. })
        )
    }

    pub fn not_an_element(&self, elem: Elem, span: Span) -> Diagnostic {
        let reason = match (self.is_unique(elem), self.is_opaque(elem)) {
            (true, _) => "this type is unique",
            (false, true) => "this type is opaque",
            (false, false) => "this type has a field that is opaque, or whose shape is not fixed",
        };
        error(
            format!("there are no arrays of `{}`", self.type_name(elem)),
            span,
            reason,
        )
    }

    pub fn type_name(&self, elem: Elem) -> String {
        match elem {
            Elem::Base(base) => base.keyword().to_owned(),
            Elem::Named(id) if self.fields(elem).is_some() => {
                format!("struct {}", self.types[id.index()].name)
            }
            Elem::Named(id) => self.types[id.index()].name.to_owned(),
            Elem::Unknown => "?".to_owned(),
        }
    }

    pub fn struct_named(
        &self,
        module: ModuleId,
        name: &Name,
        errors: &mut Vec<Diagnostic>,
    ) -> Elem {
        let found = self.find(module, name, |symbol| {
            if let Symbol::Struct(id) = symbol {
                Some(id)
            } else {
                None
            }
        });
        self.named_or_unknown(found, module, name, "struct", errors)
    }

    fn named_or_unknown(
        &self,
        found: Option<TypeId>,
        module: ModuleId,
        name: &Name,
        kind: &str,
        errors: &mut Vec<Diagnostic>,
    ) -> Elem {
        found.map(Elem::Named).unwrap_or_else(|| {
            errors.push(self.unknown_name(module, name, kind));
            Elem::Unknown
        })
    }

    /// A written type without its pattern's names. `parameters` gives the element-type parameters in scope.
    pub fn plain_type(
        &self,
        module: ModuleId,
        ty: &ast::Type,
        parameters: &FxHashMap<&str, Elem>,
        errors: &mut Vec<Diagnostic>,
    ) -> Plain {
        self.plain_type_in_function(module, ty, parameters, &[], errors)
    }

    /// The same where the names of a function's `values` hide constants.
    pub fn plain_type_in_function(
        &self,
        module: ModuleId,
        ty: &ast::Type,
        parameters: &FxHashMap<&str, Elem>,
        values: &[ast::Parameter],
        errors: &mut Vec<Diagnostic>,
    ) -> Plain {
        let elem =
            match &ty.element {
                ElementType::Base(base) => Elem::Base(*base),
                ElementType::Struct(name) => self.struct_named(module, name, errors),
                ElementType::Named(name) => parameters
                    .get(&*name.ident.text)
                    .copied()
                    .unwrap_or_else(|| {
                        let found = self.find(module, name, |symbol| {
                            if let Symbol::Type(id) = symbol {
                                Some(id)
                            } else {
                                None
                            }
                        });
                        self.named_or_unknown(found, module, name, "type", errors)
                    }),
            };
        let constants = ty
            .features
            .iter()
            .map(|feature| self.constant_in(module, feature, values, errors))
            .collect_vec();
        let mut shape = Shape::covering(&ty.features, &constants);
        if shape.rank().is_some_and(|rank| rank > MAX_RANK) {
            errors.push(error(
                "this type has too many axes",
                ty.span,
                format!("the limit is {MAX_RANK}"),
            ));
            shape = Shape::Any;
        }
        Plain { elem, shape }
    }
}
