//! What must be known of a file's surroundings to find its tokens: users' operators, and macros with parameters.

use std::collections::BTreeSet;

use crate::tokens::{self, Kind, Token};

/// As in the scanner.
const MAX_OPERATOR_BYTES: usize = 64;

/// A file whose operators or macros another may use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    Module(String),
    Include(String),
}

#[derive(Default)]
pub struct Vocabulary {
    operators: BTreeSet<Vec<u8>>,
    longest: usize,
    macros: BTreeSet<Vec<u8>>,
    /// Some dependency was not found, so any run of characters may be an operator.
    pub(crate) is_incomplete: bool,
    /// An included file was not found, so any name may be a macro.
    lacks_macros: bool,
}

impl Vocabulary {
    /// That of a text and of all that it depends on. `find` gives the text of a dependency.
    pub fn of(text: &[u8], find: &mut dyn FnMut(&Dependency) -> Option<Vec<u8>>) -> Self {
        let mut vocabulary = Self::default();
        let mut pending = vocabulary.learn(text);
        let mut seen = BTreeSet::new();
        while let Some(dependency) = pending.pop() {
            if seen.insert(dependency.clone()) {
                match find(&dependency) {
                    Some(text) => pending.extend(vocabulary.learn(&text)),
                    None => {
                        vocabulary.is_incomplete = true;
                        vocabulary.lacks_macros |= matches!(dependency, Dependency::Include(_));
                    }
                }
            }
        }
        vocabulary
    }

    pub(crate) fn operator_length(&self, text: &[u8]) -> Option<usize> {
        (1..=self.longest.min(text.len())).rfind(|&length| self.operators.contains(&text[..length]))
    }

    pub(crate) fn may_be_macro(&self, name: &Token) -> bool {
        name.kind == Kind::Identifier && (self.lacks_macros || self.macros.contains(name.text))
    }

    fn learn(&mut self, text: &[u8]) -> Vec<Dependency> {
        let tokens = tokens::read(text, &Self::default());
        let mut dependencies = Vec::new();
        for (name, rest) in tokens.iter().filter_map(Token::directive) {
            match (name, rest) {
                (b"define", _) => self.learn_macro(rest),
                (b"include", [b'"', path @ ..]) => {
                    let path = path.split(|&byte| byte == b'"').next().unwrap_or_default();
                    dependencies.push(Dependency::Include(String::from_utf8_lossy(path).into()));
                }
                _ => {}
            }
        }
        let code: Vec<_> = tokens.into_iter().filter(Token::is_code).collect();
        for pair in code
            .windows(2)
            .filter(|pair| matches!(pair[0].kind, Kind::Use | Kind::Import))
        {
            dependencies.push(Dependency::Module(
                String::from_utf8_lossy(pair[1].text).into(),
            ));
        }
        self.learn_definitions(&code);
        dependencies
    }

    fn learn_macro(&mut self, definition: &[u8]) {
        let code: Vec<_> = tokens::read(definition, &Self::default())
            .into_iter()
            .filter(Token::is_code)
            .collect();
        if let [name, open, rest @ ..] = &code[..]
            && open.kind == Kind::OpenParen
            && open.gap.is_empty()
        {
            self.macros.insert(name.text.to_vec());
            self.learn_definitions(
                rest.splitn(2, |token| token.kind == Kind::CloseParen)
                    .nth(1)
                    .unwrap_or_default(),
            );
        } else {
            self.learn_definitions(code.get(1..).unwrap_or_default());
        }
    }

    /// Outside all bodies, a name stands before the first parenthesis of an item, or in a list of symbols. It may also
    /// be an argument of a macro that defines functions.
    fn learn_definitions(&mut self, code: &[Token]) {
        let (mut depth, mut item, mut is_named, mut lists_names) = (0usize, 0, false, false);
        let mut run = Vec::new();
        for (at, token) in code.iter().enumerate() {
            let is_delimiter = token.kind.closer().is_some()
                || token.kind.closes()
                || token.is(",")
                || token.is(";");
            let is_name = match code[item].kind {
                Kind::Use | Kind::Import | Kind::Export | Kind::Provide => depth == 1,
                Kind::Objdef => false,
                _ if code[item].is("const") => false,
                _ => {
                    depth == 1 && lists_names
                        || depth == 0 && !is_named && token.kind == Kind::OpenParen
                }
            };
            if is_delimiter || !token.gap.is_empty() {
                if is_name {
                    self.add_operator(&run);
                }
                if depth == 0 && token.kind == Kind::OpenParen {
                    let is_old_spelling = code
                        .get(at + 3)
                        .is_some_and(|next| next.kind == Kind::OpenParen);
                    lists_names = !run.is_empty()
                        && !run.iter().any(u8::is_ascii_lowercase)
                        && run[0].is_ascii_alphabetic()
                        || self.macros.contains(&run)
                        || is_old_spelling;
                    is_named = !lists_names;
                }
                run.clear();
            }
            if !is_delimiter {
                run.extend(token.text);
            }
            depth = (depth + usize::from(token.kind.closer().is_some()))
                .saturating_sub(token.kind.closes().into());
            lists_names &= depth > 0;
            if depth == 0 && (token.is(";") || token.is("}")) {
                (item, is_named) = ((at + 1).min(code.len() - 1), false);
            }
        }
    }

    fn add_operator(&mut self, name: &[u8]) {
        // The type of the result may touch the name, as in `int**(..)`.
        let word = name
            .iter()
            .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .count();
        for name in [name, &name[word..]] {
            if name.is_empty() || name.len() > MAX_OPERATOR_BYTES {
                continue;
            }
            let (kind, length) = tokens::first(name, &Self::default());
            if (kind == Kind::Unknown || length < name.len()) && kind != Kind::Number {
                self.longest = self.longest.max(name.len());
                self.operators.insert(name.to_vec());
            }
        }
    }
}
