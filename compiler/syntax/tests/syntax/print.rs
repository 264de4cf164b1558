//! Shows a tree on few lines, with all grouping explicit.

use saccade_syntax::ast::*;

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn optional<T>(before: &str, item: &Option<T>, show: impl Fn(&T) -> String) -> String {
    item.as_ref()
        .map_or(String::new(), |item| format!("{before}{}", show(item)))
}

fn ident(ident: &Ident) -> String {
    ident.text.clone()
}

pub fn file(file: &File) -> String {
    let header = file.header.iter().map(|header| {
        let deprecated = optional(" deprecated ", &header.deprecated, |text| {
            text.escape_ascii().to_string()
        });
        format!(
            "module {}{deprecated}{}",
            header.name.text,
            optional(" class ", &header.class, typedef)
        )
    });
    header
        .chain(file.items.iter().map(item))
        .collect::<Vec<_>>()
        .join("\n")
}

fn item(item: &Item) -> String {
    let symbols = |symbols: &Symbols| {
        format!(
            "{}{{{}}}",
            if symbols.all { "all except " } else { "" },
            list(&symbols.names, ident)
        )
    };
    match item {
        Item::Use(import) => format!("use {} {}", import.module.text, symbols(&import.symbols)),
        Item::Import(import) => {
            format!("import {} {}", import.module.text, symbols(&import.symbols))
        }
        Item::Export(names) => format!("export {}", symbols(names)),
        Item::Provide(names) => format!("provide {}", symbols(names)),
        Item::Typedef(definition) => typedef(definition),
        Item::Struct(Struct { name, fields, .. }) => {
            format!("struct {} {{{}}}", name.text, list(fields, declaration))
        }
        Item::Object(Object {
            ty: of,
            name,
            initialiser,
            pragmas: after,
            ..
        }) => {
            format!(
                "object {} {}{}{}",
                ty(of),
                name.text,
                optional(" = ", initialiser, expr),
                pragmas(after)
            )
        }
        Item::Constant(Constant {
            ty: of,
            name,
            value,
            ..
        }) => {
            format!("const {} {} = {}", ty(of), name.text, expr(value))
        }
        Item::Function(function) => {
            let kind = match &function.kind {
                FunctionKind::Defined { inlining, body } => {
                    format!(
                        "{inlining:?} [{}] {}",
                        list(&body.declarations, declaration),
                        block(&body.statements)
                    )
                }
                other => format!("{other:?}"),
            };
            format!(
                "{} {kind}{}",
                signature(&function.signature),
                pragmas(&function.pragmas)
            )
        }
    }
}

fn typedef(typedef: &Typedef) -> String {
    format!(
        "type {}{}{}",
        typedef.name.text,
        optional(" = ", &typedef.definition, ty),
        pragmas(&typedef.pragmas)
    )
}

fn pragmas(pragmas: &[Pragma]) -> String {
    let argument = |argument: &PragmaArgument| match argument {
        PragmaArgument::None => String::new(),
        PragmaArgument::String(text) => format!("\"{}\"", text.escape_ascii()),
        PragmaArgument::Numbers(numbers) => format!("{numbers:?}"),
        PragmaArgument::Names(names) => list(names, Name::to_string),
    };
    pragmas
        .iter()
        .map(|pragma| format!(" #{}({})", pragma.name.text, argument(&pragma.argument)))
        .collect()
}

fn signature(signature: &Signature) -> String {
    let type_parameter = |it: &TypeParameter| {
        ident(&it.name) + &optional(": ", &it.bound, |bound| format!("{bound:?}"))
    };
    let parameter = |it: &Parameter| {
        format!(
            "{} {}{}",
            ty(&it.ty),
            if it.reference { "&" } else { "" },
            it.name.text
        )
    };
    let function = |it: &FunctionParameter| {
        format!(
            " @{} {}",
            it.position,
            self::signature(&it.declaration.signature)
        )
    };
    let dots = |dots| optional(" ", dots, |_| "...".into());
    format!(
        "`{}`<{}>({}{}{}) -> ({}{}) | ({})",
        signature.name.text,
        list(&signature.type_parameters, type_parameter),
        list(&signature.parameters, parameter),
        dots(&signature.parameter_dots),
        signature
            .function_parameters
            .iter()
            .map(function)
            .collect::<String>(),
        list(&signature.results, ty),
        dots(&signature.result_dots),
        list(&signature.constraints, expr),
    )
}

fn declaration(declaration: &Declaration) -> String {
    format!("{} {}", ty(&declaration.ty), declaration.name.text)
}

fn ty(ty: &Type) -> String {
    let element = match &ty.element {
        ElementType::Base(base) => base.keyword().into(),
        ElementType::Named(name) => name.to_string(),
        ElementType::Struct(name) => format!("struct {name}"),
    };
    let features = list(&ty.features, |feature| match &feature.kind {
        FeatureKind::Extent(extent) => extent.to_string(),
        FeatureKind::Named(name) => ident(name),
        FeatureKind::Qualified(name) => name.to_string(),
        FeatureKind::FixedRank { rank, shape } => format!("{rank}:{}", shape.text),
        FeatureKind::NamedRank {
            rank,
            positive,
            shape,
        } => {
            format!(
                "{}{}:{}",
                rank.text,
                if *positive { ">0" } else { "" },
                shape.text
            )
        }
        wildcard => format!("{wildcard:?}"),
    });
    if features.is_empty() {
        element
    } else {
        format!("{element}[{features}]")
    }
}

pub fn block(statements: &[Stmt]) -> String {
    format!(
        "{{{}}}",
        statements
            .iter()
            .map(statement)
            .collect::<Vec<_>>()
            .join("; ")
    )
}

fn statement(statement: &Stmt) -> String {
    match &statement.kind {
        StmtKind::Assign { targets, value } => {
            format!("{} := {}", list(targets, place), expr(value))
        }
        StmtKind::CompoundAssign {
            target,
            operator,
            value,
        } => {
            format!("{} `{}`= {}", place(target), operator.text, expr(value))
        }
        StmtKind::Step { target, operator } => {
            format!("step `{}` {}", operator.text, place(target))
        }
        StmtKind::Expr(value) => expr(value),
        StmtKind::If {
            condition,
            then,
            otherwise,
        } => {
            format!(
                "if {} {} else {}",
                expr(condition),
                block(then),
                block(otherwise)
            )
        }
        StmtKind::While { condition, body } => format!("while {} {}", expr(condition), block(body)),
        StmtKind::DoWhile { body, condition } => {
            format!("do {} while {}", block(body), expr(condition))
        }
        StmtKind::For {
            start,
            condition,
            step,
            body,
        } => {
            format!(
                "for {} {} {} {}",
                block(start),
                expr(condition),
                block(step),
                block(body)
            )
        }
        StmtKind::Return(values) => format!("return<{}>", list(values, expr)),
        keyword => format!("{keyword:?}"),
    }
}

fn place(place: &Place) -> String {
    place
        .accesses
        .iter()
        .fold(ident(&place.variable), |text, access| match &access.kind {
            AccessKind::Index(index) => format!("{text}[{}]", expr(index)),
            AccessKind::Section(subscripts) => format!("{text}[{}]", list(subscripts, subscript)),
            AccessKind::Field(field) => format!("{text}.{}", field.text),
        })
}

pub fn expr(node: &Expr) -> String {
    match &node.kind {
        ExprKind::Literal(Literal::Number(Number::Integer { value, .. })) => value.to_string(),
        ExprKind::Literal(Literal::Number(Number::Real { double, .. })) => {
            format!("Double({double:?})")
        }
        ExprKind::Literal(Literal::Integer(value, BaseType::Int)) => value.to_string(),
        ExprKind::Literal(Literal::String(text)) => format!("\"{}\"", text.escape_ascii()),
        ExprKind::Literal(literal) => format!("{literal:?}"),
        ExprKind::Variable(name) => name.to_string(),
        ExprKind::Call {
            function,
            arguments,
        } => format!("{function}({})", list(arguments, expr)),
        ExprKind::And(left, right) => format!("And({}, {})", expr(left), expr(right)),
        ExprKind::Or(left, right) => format!("Or({}, {})", expr(left), expr(right)),
        ExprKind::Conditional {
            condition,
            then,
            otherwise,
        } => {
            format!(
                "If({}, {}, {})",
                expr(condition),
                expr(then),
                expr(otherwise)
            )
        }
        ExprKind::Cast { ty: to, value } => format!("Cast({}, {})", ty(to), expr(value)),
        ExprKind::Select { array, index } => format!("Select({}, {})", expr(array), expr(index)),
        ExprKind::Section { array, subscripts } => {
            format!("Section({}, {})", expr(array), list(subscripts, subscript))
        }
        ExprKind::Tuple(values) => format!("Tuple({})", list(values, expr)),
        ExprKind::Lambda(lambda) => format!(
            "Lambda({}; {})",
            list(&lambda.parameters, ident),
            expr(&lambda.body)
        ),
        ExprKind::Field { value, field } => format!("Field({}, {})", expr(value), field.text),
        ExprKind::Array(elements) => format!("[{}]", list(elements, expr)),
        ExprKind::EmptyArray(of) => format!("Empty({})", ty(of)),
        ExprKind::Construct { name, values } => format!("{name}{{{}}}", list(values, expr)),
        ExprKind::ConstructNamed { name, fields } => {
            format!(
                "{name}{{{}}}",
                list(fields, |(field, value)| format!(
                    "{}: {}",
                    field.text,
                    expr(value)
                ))
            )
        }
        ExprKind::With(with) => {
            format!(
                "With({}; {})",
                list(&with.partitions, partition),
                list(&with.operations, operation)
            )
        }
        ExprKind::Comprehension(parts) => format!("Comprehension({})", list(parts, part)),
    }
}

fn subscript(subscript: &Subscript) -> String {
    let bound = |bound: &SliceBound| {
        format!(
            "{}{}",
            if bound.from_end { "end " } else { "" },
            expr(&bound.value)
        )
    };
    match subscript {
        Subscript::Index(index) => expr(index),
        Subscript::Dot(_) => ".".into(),
        Subscript::Ellipsis(_) => "...".into(),
        Subscript::Slice(slice) => {
            optional("", &slice.start, bound)
                + ":"
                + &optional("", &slice.stop, bound)
                + &optional(":", &slice.step, expr)
        }
    }
}

fn dotted<T>(entries: &[Dotted<T>], show: impl Fn(&T) -> String) -> String {
    list(entries, |entry| match entry {
        Dotted::Given(given) => show(given),
        Dotted::Dot(_) => ".".into(),
        Dotted::Ellipsis(_) => "...".into(),
    })
}

fn bound(bound: &Bound) -> String {
    let value = bound.value.as_ref().map_or(".".into(), expr);
    if bound.inclusive {
        value
    } else {
        format!("excluded {value}")
    }
}

fn steps(step: &Option<Expr>, width: &Option<Expr>) -> String {
    optional(" step ", step, expr) + &optional(" width ", width, expr)
}

fn partition(partition: &Partition) -> String {
    let Generator {
        lower,
        vector,
        scalars,
        upper,
        step,
        width,
        ..
    } = &partition.generator;
    let index = optional("", vector, ident)
        + &optional("", scalars, |names| format!("[{}]", list(names, ident)));
    let (statements, values) = (block(&partition.statements), list(&partition.values, expr));
    format!(
        "{index} from {} to {}{} {statements} <{values}>",
        bound(lower),
        bound(upper),
        steps(step, width)
    )
}

fn operation(operation: &Operation) -> String {
    match &operation.kind {
        OperationKind::Genarray { shape, default } => {
            format!(
                "genarray {}{}",
                expr(shape),
                optional(" of ", default, expr)
            )
        }
        OperationKind::Modarray(array) => format!("modarray {}", expr(array)),
        OperationKind::Fold {
            function,
            arguments,
            start,
            stop,
        } => {
            let function = match function {
                FoldFunction::Named(name) => name.to_string(),
                FoldFunction::Anonymous(lambda) => {
                    format!(
                        "{} -> {}",
                        list(&lambda.parameters, ident),
                        expr(&lambda.body)
                    )
                }
            };
            format!(
                "fold `{function}`({}) {}{}",
                list(arguments, expr),
                expr(start),
                optional(" until ", stop, expr)
            )
        }
        OperationKind::Propagate(object) => format!("propagate {}", expr(object)),
    }
}

fn part(part: &ComprehensionPart) -> String {
    let index = match &part.index {
        ComprehensionIndex::Vector(name) => ident(name),
        ComprehensionIndex::Scalars(axes) => format!("[{}]", dotted(axes, ident)),
    };
    let range = optional(" from ", &part.lower, bound) + &optional(" to ", &part.upper, bound);
    format!(
        "{index}{range}{} <{}>",
        steps(&part.step, &part.width),
        expr(&part.value)
    )
}
