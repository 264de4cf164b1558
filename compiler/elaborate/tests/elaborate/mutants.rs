//! Changes one literal's type or one name in a valid program. The result must be refused, or give sound IR.
//!
//! Sound means that the IR verifies, and that neither the checker nor the evaluator meets a value without its declared
//! element type: both assert that. `SACCADE_TEST_MUTANTS` sets the number of mutants, and `SACCADE_TEST_SEED` the first.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, panic};

use saccade_check::load::Files;
use saccade_check::visit::{Node, targets};
use saccade_check::{Request, load};
use saccade_syntax::ast::{ExprKind, FunctionKind, Item, Literal};
use saccade_syntax::{Preprocessor, Sources, Span};

use crate::elaborate_path;

const FOLDERS: [&str; 4] = ["core", "language", "extensions", "apps"];
const LITERALS: [&str; 8] = ["2", "2i", "2l", "2ub", "2.5", "2d", "2f", "true"];

/// Places in a program's text.
#[derive(Default)]
struct Sites {
    literals: Vec<Range<usize>>,
    /// The names of one function that may stand for each other: its variables, its callees, or its fields.
    names: Vec<Vec<Range<usize>>>,
}

fn programs() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance");
    let files = FOLDERS
        .iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap())
        .map(|entry| entry.unwrap().path());
    let is_valid = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "sac")
            && path.with_extension("out").exists()
            && fs::read_to_string(path).is_ok_and(|text| {
                !text.contains("// flags:") && !text.contains("// error:") && !text.contains("SAC_")
            })
    };
    let mut programs: Vec<_> = files.filter(is_valid).collect();
    programs.sort();
    programs
}

fn sites(path: &Path) -> Sites {
    let preprocessor = Preprocessor {
        program: "cc".into(),
        arguments: Vec::new(),
    };
    let file = |name: &str| path.with_file_name(format!("{name}.sac"));
    let mut find_module = |name: &str| {
        file(name)
            .exists()
            .then(|| (file(name), preprocessor.clone()))
    };
    let request = Request {
        path,
        preprocessor: &preprocessor,
        find_module: &mut find_module,
    };
    let mut sources = Sources::new();
    let Files { modules, root, .. } =
        load(request, &mut sources).unwrap_or_else(|errors| panic!("{path:?}: {errors:?}"));
    let file = &modules[root.index()].file;
    let in_file = |spans: Vec<Span>| {
        spans
            .into_iter()
            .filter(|span| span.file == file.span.file)
            .map(Span::range)
            .collect()
    };
    let mut sites = Sites::default();
    for item in &file.items {
        let Item::Function(function) = item else {
            continue;
        };
        let FunctionKind::Defined { body, .. } = &function.kind else {
            continue;
        };
        let [mut literals, mut variables, mut callees, mut fields] = [(); 4].map(|()| Vec::new());
        for statement in &body.statements {
            Node::Stmt(statement).walk(&mut |node| match node {
                Node::Stmt(statement) => {
                    variables.extend(targets(statement).iter().map(|place| place.variable.span))
                }
                Node::Expr(expr) => match &expr.kind {
                    ExprKind::Literal(Literal::String(_)) => {}
                    ExprKind::Literal(_) => literals.push(expr.span),
                    ExprKind::Variable(name) => variables.push(name.span()),
                    ExprKind::Call { function, .. } => callees.push(function.span()),
                    ExprKind::Field { field, .. } => fields.push(field.span),
                    _ => {}
                },
            });
        }
        sites.literals.append(&mut in_file(literals));
        sites.names.extend(
            [variables, callees, fields]
                .map(in_file)
                .into_iter()
                .filter(|names: &Vec<_>| names.len() > 1),
        );
    }
    sites
}

/// The place to change, and its new text. An operator replaces only an operator, so that most mutants parse.
fn mutation(
    text: &str,
    sites: &Sites,
    random: &mut fastrand::Rng,
) -> Option<(Range<usize>, String)> {
    let is_word = |name: &str| name.ends_with(|last: char| last.is_alphanumeric() || last == '_');
    let (place, replacement) = if random.bool() {
        (random.choice(&sites.literals)?, random.choice(LITERALS)?)
    } else {
        let names = random.choice(&sites.names)?;
        (random.choice(names)?, &text[random.choice(names)?.clone()])
    };
    let old = &text[place.clone()];
    (old != replacement && is_word(old) == is_word(replacement))
        .then(|| (place.clone(), replacement.to_owned()))
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

#[test]
fn a_mutant_is_refused_or_has_its_declared_types() {
    let (first, count) = (
        setting("SACCADE_TEST_SEED", 0),
        setting("SACCADE_TEST_MUTANTS", 30),
    );
    let (programs, folder) = (programs(), tempfile::tempdir().unwrap());
    let (mut refused, mut accepted, mut faults) = (0, 0, Vec::new());
    for seed in first..first + count {
        let mut random = fastrand::Rng::with_seed(seed);
        let original = random.choice(&programs).unwrap();
        let (mut text, sites) = (fs::read_to_string(original).unwrap(), sites(original));
        let Some((place, replacement)) =
            (0..100).find_map(|_| mutation(&text, &sites, &mut random))
        else {
            continue;
        };
        let line = text[..place.start].matches('\n').count() + 1;
        let change = format!(
            "seed {seed}, {}:{line}: `{}` became `{replacement}`",
            original.display(),
            &text[place.clone()]
        );
        text.replace_range(place, &replacement);
        let mutant = folder.path().join(original.file_name().unwrap());
        fs::write(&mutant, text).unwrap();
        match panic::catch_unwind(|| elaborate_path(&mutant, original.parent().unwrap())) {
            Ok((Some(_), _)) => accepted += 1,
            Ok((None, messages)) if messages.contains("error") => refused += 1,
            _ => faults.push(change),
        }
    }
    println!("{refused} mutants were refused, and {accepted} accepted");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(
        count < 30 || refused > 0 && accepted > 0,
        "the mutants are all of one kind"
    );
}
