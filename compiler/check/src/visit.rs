//! Walks over the syntax tree.

use saccade_syntax::ast::{
    AccessKind, ComprehensionIndex, ComprehensionPart, Dotted, ElementType, Expr, ExprKind,
    FeatureKind, File, FoldFunction, FunctionKind, Ident, Item, Name, OperationKind, Place, Stmt,
    StmtKind, Subscript, Type, WithLoop,
};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Expr(&'a Expr),
    Stmt(&'a Stmt),
}

impl<'a> Node<'a> {
    /// Visits this node and all below it, parents first.
    pub fn walk(self, visit: &mut impl FnMut(Node<'a>)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    /// Whether a variable that satisfies `wanted` is read here or below.
    pub fn mentions(self, wanted: &impl Fn(&str) -> bool) -> bool {
        match self {
            Node::Expr(Expr {
                kind: ExprKind::Variable(name),
                ..
            }) => wanted(&name.ident.text),
            _ => self
                .children()
                .into_iter()
                .any(|child| child.mentions(wanted)),
        }
    }

    pub fn children(self) -> Vec<Node<'a>> {
        match self {
            Node::Expr(expr) => expression_children(expr),
            Node::Stmt(stmt) => statement_children(stmt),
        }
    }
}

fn expression_children(expr: &Expr) -> Vec<Node<'_>> {
    let operands: Vec<&Expr> = match &expr.kind {
        ExprKind::Literal(_) | ExprKind::Variable(_) | ExprKind::EmptyArray(_) => vec![],
        ExprKind::Call {
            arguments: values, ..
        }
        | ExprKind::Array(values)
        | ExprKind::Tuple(values)
        | ExprKind::Construct { values, .. } => values.iter().collect(),
        ExprKind::And(a, b) | ExprKind::Or(a, b) | ExprKind::Select { array: a, index: b } => {
            vec![a, b]
        }
        ExprKind::Conditional {
            condition,
            then,
            otherwise,
        } => vec![condition, then, otherwise],
        ExprKind::Cast { value, .. } | ExprKind::Field { value, .. } => vec![value],
        ExprKind::Section { array, subscripts } => std::iter::once(&**array)
            .chain(operands(subscripts))
            .collect(),
        ExprKind::Lambda(lambda) => vec![&lambda.body],
        ExprKind::ConstructNamed { fields, .. } => fields.iter().map(|(_, value)| value).collect(),
        ExprKind::With(with) => return with_loop_children(with),
        ExprKind::Comprehension(parts) => parts
            .iter()
            .flat_map(|part| range(part).chain([&part.value]))
            .collect(),
    };
    operands.into_iter().map(Node::Expr).collect()
}

fn with_loop_children(with: &WithLoop) -> Vec<Node<'_>> {
    let mut children = Vec::new();
    for partition in &with.partitions {
        let generator = &partition.generator;
        let bounds = [
            &generator.lower.value,
            &generator.upper.value,
            &generator.step,
            &generator.width,
        ];
        children.extend(
            bounds
                .into_iter()
                .flatten()
                .chain(&partition.values)
                .map(Node::Expr),
        );
        children.extend(partition.statements.iter().map(Node::Stmt));
    }
    for operation in &with.operations {
        let operands: Vec<&Expr> = match &operation.kind {
            OperationKind::Genarray { shape, default } => default.iter().chain([shape]).collect(),
            OperationKind::Modarray(value) | OperationKind::Propagate(value) => vec![value],
            OperationKind::Fold {
                function,
                arguments,
                start,
                stop,
            } => {
                let body = match function {
                    FoldFunction::Named(_) => None,
                    FoldFunction::Anonymous(lambda) => Some(&lambda.body),
                };
                arguments
                    .iter()
                    .chain([start])
                    .chain(stop)
                    .chain(body)
                    .collect()
            }
        };
        children.extend(operands.into_iter().map(Node::Expr));
    }
    children
}

fn statement_children(stmt: &Stmt) -> Vec<Node<'_>> {
    let (values, blocks): (Vec<&Expr>, Vec<&Vec<Stmt>>) = match &stmt.kind {
        StmtKind::Assign { targets, value } => (
            targets.iter().flat_map(indices).chain([value]).collect(),
            vec![],
        ),
        StmtKind::CompoundAssign { target, value, .. } => {
            (indices(target).chain([value]).collect(), vec![])
        }
        StmtKind::Step { target, .. } => (indices(target).collect(), vec![]),
        StmtKind::Expr(value) => (vec![value], vec![]),
        StmtKind::If {
            condition,
            then,
            otherwise,
        } => (vec![condition], vec![then, otherwise]),
        StmtKind::While { condition, body } | StmtKind::DoWhile { body, condition } => {
            (vec![condition], vec![body])
        }
        StmtKind::For {
            start,
            condition,
            step,
            body,
        } => (vec![condition], vec![start, body, step]),
        StmtKind::Return(values) => (values.iter().collect(), vec![]),
        StmtKind::Break | StmtKind::Continue => (vec![], vec![]),
    };
    values
        .into_iter()
        .map(Node::Expr)
        .chain(blocks.into_iter().flatten().map(Node::Stmt))
        .collect()
}

fn indices(place: &Place) -> impl Iterator<Item = &Expr> {
    place.accesses.iter().flat_map(|access| match &access.kind {
        AccessKind::Index(index) => vec![index],
        AccessKind::Section(subscripts) => operands(subscripts).collect(),
        AccessKind::Field(_) => vec![],
    })
}

/// The indices, bounds and steps of a section, in the order of the text.
pub fn operands(subscripts: &[Subscript]) -> impl Iterator<Item = &Expr> {
    subscripts.iter().flat_map(|subscript| match subscript {
        Subscript::Index(index) => vec![index],
        Subscript::Dot(_) | Subscript::Ellipsis(_) => vec![],
        Subscript::Slice(slice) => slice
            .start
            .iter()
            .chain(&slice.stop)
            .map(|bound| &bound.value)
            .chain(&slice.step)
            .collect(),
    })
}

/// The places that a statement itself assigns.
pub fn targets(stmt: &Stmt) -> &[Place] {
    match &stmt.kind {
        StmtKind::Assign { targets, .. } => targets,
        StmtKind::CompoundAssign { target, .. } | StmtKind::Step { target, .. } => {
            std::slice::from_ref(target)
        }
        _ => &[],
    }
}

/// The functions that a with-loop folds with by name.
pub fn fold_functions(with: &WithLoop) -> impl Iterator<Item = &Name> {
    with.operations
        .iter()
        .filter_map(|operation| match &operation.kind {
            OperationKind::Fold {
                function: FoldFunction::Named(name),
                ..
            } => Some(name),
            _ => None,
        })
}

/// The entries of an index list that are not dots.
pub fn given<T>(entries: &[Dotted<T>]) -> impl Iterator<Item = &T> {
    entries.iter().filter_map(|entry| match entry {
        Dotted::Given(value) => Some(value),
        Dotted::Dot(_) | Dotted::Ellipsis(_) => None,
    })
}

/// The expressions after a comprehension's `|`.
pub fn range(part: &ComprehensionPart) -> impl Iterator<Item = &Expr> {
    let bounds = part
        .lower
        .iter()
        .chain(&part.upper)
        .filter_map(|bound| bound.value.as_ref());
    bounds.chain(&part.step).chain(&part.width)
}

pub fn index_variables(part: &ComprehensionPart) -> Vec<&Ident> {
    match &part.index {
        ComprehensionIndex::Vector(name) => vec![name],
        ComprehensionIndex::Scalars(entries) => given(entries).collect(),
    }
}

fn type_name(ty: &Type) -> Option<&Name> {
    match &ty.element {
        ElementType::Base(_) => None,
        ElementType::Named(name) | ElementType::Struct(name) => Some(name),
    }
}

/// Every module that a file names, in `use`, in `import` or before `::`.
pub fn modules_named(file: &File) -> Vec<&Ident> {
    let mut modules = Vec::new();
    let mut roots = Vec::new();
    let mut types: Vec<&Type> = file
        .header
        .iter()
        .flat_map(|header| &header.class)
        .flat_map(|c| &c.definition)
        .collect();
    for item in &file.items {
        match item {
            Item::Use(import) | Item::Import(import) => modules.push(&import.module),
            Item::Export(_) | Item::Provide(_) => {}
            Item::Typedef(typedef) => types.extend(&typedef.definition),
            Item::Struct(record) => types.extend(record.fields.iter().map(|field| &field.ty)),
            Item::Object(object) => {
                types.push(&object.ty);
                roots.extend(object.initialiser.iter().map(Node::Expr));
            }
            Item::Constant(constant) => {
                types.push(&constant.ty);
                roots.push(Node::Expr(&constant.value));
            }
            Item::Function(function) => {
                let signature = &function.signature;
                let inner = signature
                    .function_parameters
                    .iter()
                    .map(|parameter| &parameter.declaration.signature);
                for signature in inner.chain([signature]) {
                    types.extend(
                        signature
                            .parameters
                            .iter()
                            .map(|parameter| &parameter.ty)
                            .chain(&signature.results),
                    );
                }
                roots.extend(signature.constraints.iter().map(Node::Expr));
                if let FunctionKind::Defined { body, .. } = &function.kind {
                    types.extend(body.declarations.iter().map(|declaration| &declaration.ty));
                    roots.extend(body.statements.iter().map(Node::Stmt));
                }
            }
        }
    }
    let mut names: Vec<&Name> = Vec::new();
    for root in roots {
        root.walk(&mut |node| {
            let Node::Expr(expr) = node else { return };
            match &expr.kind {
                ExprKind::Variable(name) => names.push(name),
                ExprKind::Call { function: name, .. }
                | ExprKind::Construct { name, .. }
                | ExprKind::ConstructNamed { name, .. } => names.push(name),
                ExprKind::Cast { ty, .. } | ExprKind::EmptyArray(ty) => types.push(ty),
                ExprKind::With(with) => names.extend(fold_functions(with)),
                _ => {}
            }
        });
    }
    for feature in types.iter().flat_map(|ty| &ty.features) {
        if let FeatureKind::Qualified(name) = &feature.kind {
            names.push(name);
        }
    }
    names.extend(types.into_iter().filter_map(type_name));
    modules.extend(names.into_iter().filter_map(|name| name.module.as_ref()));
    modules
}
