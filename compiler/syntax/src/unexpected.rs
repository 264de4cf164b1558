//! Explains a token that the grammar does not allow.

use crate::lexer::{Kind, Token};
use crate::text::Text;
use crate::{Diagnostic, Sources, Span, error};

pub struct Unexpected<'a> {
    pub text: &'a Text,
    pub sources: &'a Sources,
    pub tokens: &'a [Token],
    /// The index of the token; the number of tokens at the end of the file.
    pub position: usize,
    /// The grammar's names for the tokens that it would allow.
    pub expected: Vec<String>,
}

const DECLARATIONS: &str = "help: leave the type out, as in `x = 1.0;` or `for (i = 0; i < n; i++)`. A declaration is optional, has no value, \
     and stands at the head of the body";

impl Unexpected<'_> {
    pub fn diagnose(&self) -> Diagnostic {
        let diagnostic = self
            .unknown_type()
            .or_else(|| self.unclosed_brace())
            .or_else(|| self.lacks_semicolon().then(|| self.missing_semicolon()))
            .unwrap_or_else(|| self.wrong_token());
        match self.found() {
            Some(found) if self.comes_from_macro(found) => {
                diagnostic.with_note("this is in the expansion of a macro")
            }
            _ => diagnostic,
        }
    }

    /// Whether a statement or item could have ended with the previous line, and the next begins like another.
    pub fn lacks_semicolon(&self) -> bool {
        let (Some(previous), true) = (self.behind(1), self.expects(";")) else {
            return false;
        };
        let has_ended = !self.expects("if") && !self.expects("use") && !self.expects("{");
        let next_begins = self.found().is_none_or(|found| match found.kind {
            Kind::CloseBrace => true,
            Kind::CloseParen | Kind::CloseBracket | Kind::Colon | Kind::Assign => false,
            _ => !self.text.on_one_line(previous, found),
        });
        has_ended && next_begins
    }

    fn expects(&self, terminal: &str) -> bool {
        self.expected
            .iter()
            .any(|name| name.trim_matches('"') == terminal)
    }

    fn found(&self) -> Option<Token> {
        self.tokens.get(self.position).copied()
    }

    fn behind(&self, distance: usize) -> Option<Token> {
        self.position
            .checked_sub(distance)
            .map(|index| self.tokens[index])
    }

    fn span(&self, token: Token) -> Span {
        self.text.span(token.range())
    }

    fn after_previous(&self) -> Span {
        let previous = self.span(self.behind(1).expect("an empty file is valid"));
        Span {
            start: previous.end,
            ..previous
        }
    }

    fn comes_from_macro(&self, token: Token) -> bool {
        let source = self.sources.text(self.span(token));
        source.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && !self.text.spells(token, source)
            && token.module().is_none()
    }

    fn describe_found(&self) -> String {
        let Some(token) = self.found() else {
            return "the end of the file".into();
        };
        let spelling = self.text.string(token.range());
        match token.kind {
            Kind::String(_) => "a string".into(),
            Kind::TypeName | Kind::BaseType(_) => format!("the type `{spelling}`"),
            Kind::Identifier | Kind::Qualified | Kind::Constructor | Kind::Operator => {
                format!("`{spelling}`")
            }
            _ if spelling.starts_with(char::is_alphabetic) => format!("the keyword `{spelling}`"),
            _ => format!("`{spelling}`"),
        }
    }

    fn describe_expected(&self) -> String {
        for (terminal, phrase) in [
            ("use", "a function or another item"),
            ("if", "a statement"),
            ("with", "an expression"),
        ] {
            if self.expects(terminal) {
                return phrase.into();
            }
        }
        let follows_operand = self.expects("?");
        let is_type = self.expects("basetype");
        let mut choices = Vec::new();
        for name in &self.expected {
            let choice = match name.trim_matches('"') {
                "(" | "[" | "." | "?" | "string" | "compound" if follows_operand => continue,
                "struct" | "typename" | "..." | "void" if is_type => continue,
                "qualified" | "mapsto" | "lambda" => continue,
                "operator" if follows_operand => "an operator".into(),
                "operator" => continue,
                "identifier" => "a name".into(),
                "basetype" => "a type".into(),
                "number" => "a number".into(),
                "string" => "a string".into(),
                "relation" => "`<`, `<=`".into(),
                spelling => format!("`{spelling}`"),
            };
            choices.push(choice);
        }
        choices.sort_by_key(|choice| !choice.starts_with('`'));
        let list = choices.join(", ");
        list.rsplit_once(", ")
            .map_or(list.clone(), |(others, last)| format!("{others} or {last}"))
    }

    /// The name that stands where only a type could: `real f(`, `real[.] x;` or `(real) x`.
    fn unknown_type(&self) -> Option<Diagnostic> {
        let is_name = |token: &Token| matches!(token.kind, Kind::Identifier | Kind::Qualified);
        let found = self.found()?;
        let name = if is_name(&found) && self.expects("basetype") {
            let next = self.tokens.get(self.position + 1)?.kind;
            let declares = matches!(
                next,
                Kind::Identifier | Kind::OpenBracket | Kind::Operator | Kind::Comma
            );
            Some(found).filter(|_| declares || !self.expects("use"))?
        } else {
            let previous = self
                .behind(1)
                .filter(|&previous| self.text.on_one_line(previous, found))?;
            let is_cast = previous.kind == Kind::CloseParen
                && (is_name(&found) || found.kind == Kind::Number);
            let mut before = &self.tokens[..self.position - usize::from(is_cast)];
            if before.last()?.kind == Kind::CloseBracket {
                before = &before[..before
                    .iter()
                    .rposition(|token| token.kind == Kind::OpenBracket)?];
            }
            let &[.., outer, opener, name] = before else {
                return None;
            };
            let fits = match opener.kind {
                Kind::OpenParen => is_cast && !is_name(&outer),
                Kind::OpenBrace | Kind::Semicolon => {
                    !is_cast && found.kind == Kind::Identifier && self.expects("=")
                }
                _ => false,
            };
            Some(name).filter(|name| fits && is_name(name))?
        };
        let spelling = self.text.string(name.range());
        let is_struct =
            |pair: &[Token]| pair[0].kind == Kind::Struct && self.text.spells(pair[1], &spelling);
        let help = if self.tokens.windows(2).any(is_struct) {
            format!("help: a struct's type is written `struct {spelling}`")
        } else if spelling == "string" {
            "help: write `String::string`, or add `use String: {string};`".into()
        } else if spelling == "unsigned" {
            "help: the unsigned types are `ubyte`, `ushort`, `uint`, `ulong` and `ulonglong`".into()
        } else {
            "help: a type's name comes from an earlier `typedef`, `use` or `import`".into()
        };
        Some(
            error(
                format!("unknown type `{spelling}`"),
                self.span(name),
                "expected a type",
            )
            .with_note(help),
        )
    }

    /// Pairs the brackets before the unexpected token: those still open, and those closed.
    fn brackets(&self) -> (Vec<Token>, Vec<(Token, Token)>) {
        let (mut open, mut closed) = (Vec::new(), Vec::new());
        for &token in &self.tokens[..self.position] {
            if token.kind.closer().is_some() {
                open.push(token);
            } else if token.kind.closes() {
                closed.extend(open.pop().map(|opener| (opener, token)));
            }
        }
        (open, closed)
    }

    /// A body that runs into the next function or the end of the file.
    fn unclosed_brace(&self) -> Option<Diagnostic> {
        let openers = self
            .tokens
            .iter()
            .filter(|token| token.kind.closer() == Some(Kind::CloseBrace))
            .count();
        let closers = self
            .tokens
            .iter()
            .filter(|token| token.kind == Kind::CloseBrace)
            .count();
        if !self.expects("if") || !self.expects("}") || openers <= closers {
            return None;
        }
        let (open, closed) = self.brackets();
        let &brace = open.last()?;
        let place = self
            .found()
            .map_or_else(|| self.after_previous(), |found| self.span(found));
        let mut diagnostic = error(
            format!("expected `}}`, found {}", self.describe_found()),
            place,
            "",
        )
        .with_label(self.span(brace).secondary("this `{` is never closed"));
        let outer = self.line_indentation(brace);
        let misaligned = closed.iter().find(|&&(opener, closer)| {
            opener.start > brace.start
                && opener.kind == Kind::OpenBrace
                && self
                    .indentation(closer)
                    .is_some_and(|inner| Some(inner) == outer)
        });
        if let Some(&(opener, _)) = misaligned {
            diagnostic.labels.push(
                self.span(opener)
                    .secondary("going by the indentation, this one lacks its `}`"),
            );
        }
        Some(diagnostic)
    }

    /// The column of a token that starts its line.
    fn indentation(&self, token: Token) -> Option<usize> {
        let span = self.span(token);
        let before = &self.sources.file_text(span.file)[..span.start as usize];
        let rest = before.trim_end_matches([' ', '\t']);
        rest.ends_with('\n').then_some(before.len() - rest.len())
    }

    fn line_indentation(&self, token: Token) -> Option<usize> {
        let span = self.span(token);
        let line = self.sources.file_text(span.file)[..span.start as usize]
            .rsplit('\n')
            .next()?;
        Some(line.len() - line.trim_start().len())
    }

    fn missing_semicolon(&self) -> Diagnostic {
        let message = format!("expected `;`, found {}", self.describe_found());
        error(message, self.after_previous(), "add `;` here").with_labels_iter(
            self.found()
                .map(|found| self.span(found).secondary("unexpected")),
        )
    }

    fn wrong_token(&self) -> Diagnostic {
        let expected = self.describe_expected();
        let place = self
            .found()
            .map_or_else(|| self.after_previous(), |found| self.span(found));
        let message = format!("expected {expected}, found {}", self.describe_found());
        let mut diagnostic = error(message, place, format!("expected {expected}"));
        let ends_something = self.found().is_none_or(|found| {
            found.kind.closes() || matches!(found.kind, Kind::Semicolon | Kind::OpenBrace)
        });
        if let Some(&opener) = self.brackets().0.last()
            && ends_something
            && !self.expects("with")
            && [")", "]", "}"].iter().any(|closer| self.expects(closer))
        {
            diagnostic
                .labels
                .push(self.span(opener).secondary("this is still open"));
        }
        diagnostic.with_notes_iter(self.help().map(String::from))
    }

    fn is_in_two_parentheses(&self) -> bool {
        let is_parenthesis = |token: &Token| token.kind == Kind::OpenParen;
        let open = self.brackets().0;
        open.last_chunk::<2>()
            .is_some_and(|last| last.iter().all(is_parenthesis))
    }

    /// Advice for habits from C and Python.
    fn help(&self) -> Option<&'static str> {
        let found = self.found()?;
        let previous = self.behind(1)?;
        let starts_statement =
            self.expects("if") || self.behind(2).is_some_and(|token| token.kind == Kind::For);
        Some(match found.kind {
            Kind::BaseType(_) | Kind::Struct if self.text.spells(previous, "const") => {
                "help: a constant stands outside all functions; within one, write `x = 1.0;`"
            }
            Kind::BaseType(_) | Kind::TypeName | Kind::Struct if starts_statement => DECLARATIONS,
            Kind::BaseType(_) if self.expects("with") => {
                "help: convert with `toi(x)`, `tod(x)` and the like"
            }
            Kind::Assign if self.expects(";") && !self.expects("?") && !self.expects("with") => {
                DECLARATIONS
            }
            Kind::Assign if self.expects(")") && !self.expects(",") => "help: compare with `==`",
            Kind::Assign if self.expects(")") && previous.kind == Kind::Identifier => {
                "help: arguments go by position; an axis comes first, as in `sum(0, a)`"
            }
            Kind::Comma if self.expects(")") && self.is_in_two_parentheses() => {
                "help: a shape or another vector stands in brackets, as in `[2, 3]`"
            }
            Kind::Identifier if self.text.spells(previous, "lambda") => {
                "help: an anonymous function is written `x -> e`, or `(x, y) -> e`"
            }
            Kind::Identifier if previous.kind == Kind::For || self.text.spells(found, "in") => {
                "help: a loop is written `for (i = 0; i < n; i++) { ... }`"
            }
            Kind::OpenBracket if previous.kind == Kind::Identifier && self.expects(",") => {
                "help: the shape belongs to the type, as in `int[3] v`"
            }
            Kind::Identifier
                if self.expects("?")
                    && matches!(self.text.slice(found.range()), b"and" | b"or") =>
            {
                "help: write `&&` and `||` for scalars, or `&` and `|` for arrays"
            }
            Kind::OpenParen if self.behind(2).is_some_and(|token| token.kind == Kind::Dot) => {
                "help: there are no methods; write `sum(a)`, or `Module::name(a)` for a function of a module"
            }
            Kind::OpenBrace if self.expects("if") => "help: a block cannot stand alone",
            Kind::OpenBrace if self.expects("with") => {
                "help: an array is written `[1, 2]`, and a comprehension `{ [i, j] -> element }`"
            }
            Kind::Dot | Kind::Ellipsis if self.expects("with") => {
                "help: a dot stands only in an index or as a bound"
            }
            _ if self.expects("relation")
                && self.behind(2).is_some_and(|token| token.kind == Kind::Bar) =>
            {
                "help: `|` ends the element and starts its range; to use the operator, add parentheses"
            }
            _ if self.expects("relation") && !self.expects("with") => {
                "help: a range is written `lower <= index < upper`; only a comprehension may leave a bound out"
            }
            _ if previous.kind == Kind::Operator
                && matches!(self.text.slice(previous.range()), b"++" | b"--") =>
            {
                "help: `x++` is a statement and has no value"
            }
            _ => return None,
        })
    }
}
