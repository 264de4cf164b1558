//! Gives the places of the users' source the names that schedules know them by. No name depends on a line number.
//!
//! ```text
//! int f(..) { for (i = ..) { a = { [j] -> sum(b[j] * 2) }; } }      f/i, f/a, f/a.sum, f/a.mul, f/a.sel
//! ```

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_check::load::Module;
use saccade_check::visit::{Node, given};
use saccade_ir::Label;
use saccade_syntax::Span;
use saccade_syntax::ast::{ComprehensionIndex, Expr, ExprKind, FunctionKind, Item, Stmt, StmtKind};

pub type Labels = FxHashMap<Span, Arc<Label>>;

pub fn of(modules: &[Module]) -> Labels {
    let mut namer = Namer::default();
    for module in modules.iter().filter(|module| !module.in_library) {
        for item in &module.file.items {
            let Item::Function(function) = item else {
                continue;
            };
            let FunctionKind::Defined { body, .. } = &function.kind else {
                continue;
            };
            let name = word(&function.signature.name.text);
            namer.function = namer.distinct(if module.name.is_empty() {
                name.to_owned()
            } else {
                format!("{}.{name}", module.name)
            });
            // Loops have the first claim on a name.
            body.statements
                .iter()
                .for_each(|stmt| Node::Stmt(stmt).walk(&mut |node| namer.name_loop(node)));
            body.statements
                .iter()
                .for_each(|stmt| namer.statement(stmt));
        }
    }
    namer.labels
}

#[derive(Default)]
struct Namer {
    labels: Labels,
    counts: FxHashMap<String, usize>,
    function: String,
}

impl Namer {
    fn distinct(&mut self, name: String) -> String {
        let count = self.counts.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 {
            name
        } else {
            format!("{name}~{count}")
        }
    }

    fn add(
        &mut self,
        span: Span,
        name: &str,
        variable: &str,
        is_loop: bool,
        axes: Vec<String>,
    ) -> Arc<Label> {
        if let Some(label) = self.labels.get(&span) {
            return label.clone();
        }
        let name = self.distinct(format!("{}/{name}", self.function));
        let label = Arc::new(Label {
            name,
            variable: variable.to_owned(),
            is_loop,
            axes,
        });
        self.labels.insert(span, label.clone());
        label
    }

    fn name_loop(&mut self, node: Node) {
        let Node::Stmt(stmt) = node else { return };
        let (name, condition) = match &stmt.kind {
            StmtKind::For {
                start,
                condition,
                step,
                ..
            } => (
                step.iter().chain(start).find_map(assigned).unwrap_or("for"),
                condition,
            ),
            StmtKind::While { condition, .. } => ("while", condition),
            StmtKind::DoWhile { condition, .. } => ("do", condition),
            _ => return,
        };
        self.add(condition.span, name, name, true, Vec::new());
    }

    fn statement(&mut self, stmt: &Stmt) {
        let (variable, whole) = match &stmt.kind {
            StmtKind::Assign { targets, value }
                if targets.iter().all(|target| target.accesses.is_empty()) =>
            {
                (&*targets[0].variable.text, Some(value))
            }
            StmtKind::Return(values) => ("return", values.first()),
            StmtKind::Expr(value) => (operation(value).unwrap_or("void"), Some(value)),
            _ => (assigned(stmt).unwrap_or("if"), None),
        };
        let own = match &stmt.kind {
            StmtKind::CompoundAssign { target, .. } if target.accesses.is_empty() => {
                variable.to_owned()
            }
            _ => format!("{variable}.set"),
        };
        if let Some(value) = whole.filter(|value| operation(value).is_some()) {
            self.add(value.span, variable, variable, false, axes(value));
        }
        let outer = match &stmt.kind {
            StmtKind::Assign { targets, .. } if whole.is_none() => {
                Some((targets[0].span, &targets[0].accesses))
            }
            StmtKind::CompoundAssign { target, .. } | StmtKind::Step { target, .. } => {
                Some((target.span, &target.accesses))
            }
            _ => None,
        };
        let outer = outer.map(|(span, accesses)| {
            let label = self.add(stmt.span, &own, variable, false, Vec::new());
            self.share(
                accesses.iter().map(|access| access.span).chain([span]),
                &label,
            );
            label
        });
        for child in Node::Stmt(stmt).children() {
            self.node(child, variable, outer.as_ref());
        }
    }

    fn node(&mut self, node: Node, variable: &str, outer: Option<&Arc<Label>>) {
        let expr = match node {
            Node::Stmt(stmt) => return self.statement(stmt),
            Node::Expr(expr) => expr,
        };
        let own = operation(expr).map(|name| {
            self.add(
                expr.span,
                &format!("{variable}.{name}"),
                variable,
                false,
                axes(expr),
            )
        });
        let label = own.as_ref().or(outer);
        if let Some(label) = label {
            let parts = match &expr.kind {
                ExprKind::With(with) => with
                    .partitions
                    .iter()
                    .map(|partition| partition.span)
                    .collect(),
                ExprKind::Comprehension(parts) => parts.iter().map(|part| part.span).collect(),
                _ => vec![expr.span],
            };
            self.share(parts, label);
        }
        node.children()
            .into_iter()
            .for_each(|child| self.node(child, variable, label));
    }

    fn share(&mut self, spans: impl IntoIterator<Item = Span>, label: &Arc<Label>) {
        spans
            .into_iter()
            .for_each(|span| _ = self.labels.entry(span).or_insert_with(|| label.clone()));
    }
}

fn assigned(stmt: &Stmt) -> Option<&str> {
    match &stmt.kind {
        StmtKind::Assign { targets, .. } => Some(&targets[0].variable.text),
        StmtKind::CompoundAssign { target, .. } | StmtKind::Step { target, .. } => {
            Some(&target.variable.text)
        }
        _ => None,
    }
}

/// What an expression does, if that may take a loop.
fn operation(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Call { function, .. } => Some(word(&function.ident.text)),
        ExprKind::With(_) | ExprKind::Comprehension(_) => Some("with"),
        ExprKind::Select { .. } | ExprKind::Section { .. } => Some("sel"),
        ExprKind::Array(_) => Some("array"),
        ExprKind::And(..) => Some("and"),
        ExprKind::Or(..) => Some("or"),
        _ => None,
    }
}

fn word(name: &str) -> &str {
    match name {
        "+" => "add",
        "-" => "sub",
        "*" => "mul",
        "/" => "div",
        "%" => "rem",
        "++" => "cat",
        _ if name
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_') =>
        {
            name
        }
        _ => "op",
    }
}

fn axes(expr: &Expr) -> Vec<String> {
    let indices = match &expr.kind {
        ExprKind::With(with) => with
            .partitions
            .iter()
            .take(1)
            .flat_map(|first| &first.generator.scalars)
            .flatten()
            .collect(),
        ExprKind::Comprehension(parts) => match &parts[0].index {
            ComprehensionIndex::Scalars(entries) if given(entries).count() == entries.len() => {
                given(entries).collect()
            }
            ComprehensionIndex::Scalars(_) | ComprehensionIndex::Vector(_) => Vec::new(),
        },
        _ => Vec::new(),
    };
    indices
        .into_iter()
        .map(|index| index.text.clone())
        .unique()
        .collect()
}
