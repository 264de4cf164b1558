//! What each token does, as far as brackets and neighbours tell: a `-` is infix or prefix, a `{` opens a block or values.

use crate::tokens::{Kind, Token};
use crate::{Refusal, Vocabulary};

/// What a pair of brackets holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    File,
    /// Statements or fields.
    Block,
    /// The partitions of a with-loop.
    Partitions,
    /// A comprehension, or a list of symbols.
    Set,
    Constructor,
    /// After `if`, `for` or `while`.
    Condition,
    /// A macro's arguments, whose white space `#` may turn into text.
    Arguments,
    Parentheses,
    Cast,
    /// The shape in a type.
    Shape,
    Selection,
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A comment or a directive.
    Trivia,
    /// A name, a literal, or a dot that stands for a bound.
    Operand,
    Keyword,
    Infix,
    Prefix,
    Postfix,
    /// It touches both neighbours: a field's dot, a slice's colon.
    Joint,
    /// It touches what comes before: a comma, a semicolon, the colon after a module's name.
    Separator,
    Open(Group),
    Close(Group),
    /// Its neighbours stay as near as they were.
    Unclear,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub role: Role,
    /// The innermost group around the token, without the one that it opens or closes.
    pub within: Group,
    pub is_in_arguments: bool,
}

#[derive(Clone)]
struct Frame {
    group: Group,
    opener: usize,
    /// Each waits for its colon.
    questions: usize,
}

#[derive(Clone)]
struct State {
    frames: Vec<Frame>,
    /// The last token of code, with its role.
    previous: Option<(usize, Role)>,
    /// How many of the frames are a macro's arguments.
    arguments: usize,
    /// The item has come to its body, its constraints or its value.
    is_past_head: bool,
    is_in_type_parameters: bool,
    is_list_of_symbols: bool,
}

/// Follows `#if` and `#else`, whose groups each start from the same state. The last group's state goes on.
pub struct Branches<T>(Vec<T>);

impl<T: Clone> Branches<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn follow(&mut self, token: &Token, state: &mut T) {
        match (token.directive().map(|(name, _)| name), self.0.last()) {
            (Some(b"if" | b"ifdef" | b"ifndef"), _) => self.0.push(state.clone()),
            (Some(b"else" | b"elif"), Some(start)) => *state = start.clone(),
            (Some(b"endif"), _) => _ = self.0.pop(),
            _ => {}
        }
    }
}

/// Without a limit, nesting would make the indentation quadratic in the text's length.
const MAX_DEPTH: usize = 256;

pub fn assign(tokens: &[Token], vocabulary: &Vocabulary) -> Result<Vec<Part>, Refusal> {
    let mut state = State {
        frames: vec![Frame {
            group: Group::File,
            opener: 0,
            questions: 0,
        }],
        previous: None,
        arguments: 0,
        is_past_head: false,
        is_in_type_parameters: false,
        is_list_of_symbols: false,
    };
    let mut branches = Branches::new();
    let mut parts = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.kind == Kind::Comment(false) {
            return Err(Refusal {
                message: "this comment never ends",
                place: token.start..token.start + 2,
            });
        }
        branches.follow(token, &mut state);
        let is_in_arguments = state.arguments > 0;
        let role = if token.is_code() {
            state.role(tokens, at, vocabulary)?
        } else {
            Role::Trivia
        };
        let depth = state.frames.len() - usize::from(matches!(role, Role::Open(_)));
        parts.push(Part {
            role,
            within: state.frames[depth - 1].group,
            is_in_arguments,
        });
        if role != Role::Trivia {
            state.previous = Some((at, role));
        }
    }
    match &state.frames[1..] {
        [] => Ok(parts),
        [.., last] => Err(tokens[last.opener].refusal("this bracket is never closed")),
    }
}

fn code_after<'a>(tokens: &'a [Token<'a>], at: usize) -> impl Iterator<Item = &'a Token<'a>> {
    tokens[at + 1..].iter().filter(|token| token.is_code())
}

impl State {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the file's frame stays")
    }

    fn follows_operand(&self) -> bool {
        use Group::*;
        match self.previous {
            Some((_, Role::Close(group))) => !matches!(group, Condition | Cast | Block),
            Some((_, role)) => matches!(role, Role::Operand | Role::Postfix),
            None => false,
        }
    }

    fn is_in_head(&self) -> bool {
        !self.is_past_head && self.frames.iter().all(|frame| frame.group != Group::Block)
    }

    fn role(
        &mut self,
        tokens: &[Token],
        at: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Role, Refusal> {
        let token = &tokens[at];
        if token.kind.closer().is_some() {
            if self.frames.len() > MAX_DEPTH {
                return Err(token.refusal("brackets are nested more than 256 deep"));
            }
            let group = self.group(tokens, at, vocabulary);
            self.arguments += usize::from(group == Group::Arguments);
            self.frames.push(Frame {
                group,
                opener: at,
                questions: 0,
            });
            return Ok(Role::Open(group));
        }
        let group = self.frame().group;
        if token.kind.closes() {
            if group == Group::File || tokens[self.frame().opener].kind.closer() != Some(token.kind)
            {
                return Err(token.refusal("this bracket closes none of its kind"));
            }
            self.frames.pop();
            self.arguments -= usize::from(group == Group::Arguments);
            self.is_past_head &= group != Group::Block || self.frames.len() > 1;
            return Ok(Role::Close(group));
        }
        let next = code_after(tokens, at).next();
        let is_grid = |token: &Token| {
            (token.is("step") || token.is("width"))
                && matches!(group, Group::Parentheses | Group::Set)
        };
        Ok(match token.kind {
            Kind::Semicolon if group == Group::File => {
                (self.is_past_head, self.is_list_of_symbols) = (false, false);
                Role::Separator
            }
            Kind::Comma | Kind::Semicolon => Role::Separator,
            Kind::Use | Kind::Import | Kind::Export | Kind::Provide => {
                self.is_list_of_symbols = true;
                Role::Keyword
            }
            Kind::Question => {
                self.frame().questions += 1;
                Role::Infix
            }
            Kind::Colon => self.colon(tokens),
            Kind::Dot
                if next.is_some_and(|next| next.kind == Kind::Identifier && !is_grid(next)) =>
            {
                if self.follows_operand() {
                    Role::Joint
                } else {
                    Role::Prefix
                }
            }
            Kind::Assign | Kind::CompoundAssign | Kind::Arrow => {
                self.is_past_head |= group == Group::File;
                Role::Infix
            }
            Kind::Operator => self.operator(tokens, at),
            Kind::Identifier if is_grid(token) && self.follows_operand() && !self.is_in_head() => {
                Role::Keyword
            }
            Kind::Identifier | Kind::Number | Kind::Char(_) | Kind::String(_) | Kind::Bool(_) => {
                Role::Operand
            }
            Kind::Dot | Kind::Ellipsis | Kind::BaseType(_) => Role::Operand,
            Kind::Colons | Kind::Unknown => Role::Unclear,
            _ => Role::Keyword,
        })
    }

    fn colon(&mut self, tokens: &[Token]) -> Role {
        if self.frame().questions > 0 {
            self.frame().questions -= 1;
            return Role::Infix;
        }
        let is_first = self
            .previous
            .is_some_and(|(at, _)| tokens[at].kind.closer().is_some());
        let group = self.frame().group;
        match group {
            _ if is_first => Role::Joint,
            Group::Selection | Group::Array | Group::Shape => Role::Joint,
            Group::File if !self.is_past_head => Role::Separator,
            _ => Role::Infix,
        }
    }

    fn operator(&mut self, tokens: &[Token], at: usize) -> Role {
        let (token, next) = (&tokens[at], code_after(tokens, at).next());
        let previous = self.previous.map(|(at, role)| (tokens[at].kind, role));
        if self.frames.len() == 1 && !self.is_past_head {
            let is_name = next.is_some_and(|next| next.kind == Kind::OpenParen);
            return match token.text {
                b"<" if !is_name => {
                    self.is_in_type_parameters = true;
                    Role::Prefix
                }
                b">" if std::mem::take(&mut self.is_in_type_parameters) => Role::Separator,
                b"|" if matches!(previous, Some((Kind::CloseParen, _))) => {
                    self.is_past_head = true;
                    Role::Infix
                }
                _ => Role::Unclear,
            };
        }
        let ends_operand =
            next.is_none_or(|next| next.kind.closes() || next.is(";") || next.is(","));
        match (self.follows_operand(), ends_operand) {
            _ if self.is_in_head() || matches!(previous, Some((_, Role::Unclear))) => Role::Unclear,
            (true, true) => Role::Postfix,
            (true, false) => Role::Infix,
            (false, true) => Role::Operand,
            (false, false) => Role::Prefix,
        }
    }

    fn group(&mut self, tokens: &[Token], at: usize, vocabulary: &Vocabulary) -> Group {
        let previous = self.previous.map(|(at, _)| &tokens[at]);
        let previous_kind = previous.map(|token| token.kind);
        match tokens[at].kind {
            Kind::OpenParen => match previous {
                Some(name) if vocabulary.may_be_macro(name) => Group::Arguments,
                Some(word) if matches!(word.kind, Kind::If | Kind::For | Kind::While) => {
                    Group::Condition
                }
                _ if self.follows_operand() || self.is_in_head() => Group::Parentheses,
                _ => match code_after(tokens, at).next().map(|token| token.kind) {
                    Some(Kind::BaseType(_) | Kind::Struct | Kind::Colon) => Group::Cast,
                    _ => Group::Parentheses,
                },
            },
            Kind::OpenBracket if !self.follows_operand() => Group::Array,
            Kind::OpenBracket => {
                // In `T[n] v`, only the name after it tells a type from a selection.
                let mut after = code_after(tokens, at).skip_while(|token| {
                    !matches!(token.kind, Kind::CloseBracket | Kind::OpenBracket)
                });
                let declares = after.next().is_some_and(|end| end.kind.closes())
                    && self.frame().group == Group::Block
                    && after
                        .next()
                        .is_some_and(|next| next.kind == Kind::Identifier);
                let is_type = self.is_in_head()
                    || declares
                    || matches!(previous_kind, Some(Kind::BaseType(_)));
                if is_type {
                    Group::Shape
                } else {
                    Group::Selection
                }
            }
            _ if previous_kind == Some(Kind::With) => Group::Partitions,
            _ if self.is_list_of_symbols => Group::Set,
            _ => match self.previous.map(|(_, role)| role) {
                Some(Role::Operand) if self.frames.len() > 1 || self.is_value(tokens) => {
                    self.after_name(tokens)
                }
                Some(Role::Operand | Role::Close(_)) | None => Group::Block,
                Some(Role::Keyword) if previous_kind != Some(Kind::Return) => Group::Block,
                _ if previous_kind == Some(Kind::Semicolon)
                    || previous_kind == Some(Kind::OpenBrace) =>
                {
                    Group::Block
                }
                _ => Group::Set,
            },
        }
    }

    /// Whether the item that has been begun is a constant or an object, and so has no body.
    fn is_value(&self, tokens: &[Token]) -> bool {
        let end = self.previous.map_or(0, |(at, _)| at);
        let mut item = tokens[..end]
            .iter()
            .rev()
            .take_while(|token| !token.is(";") && !token.is("}"));
        self.is_past_head && item.any(|token| token.kind == Kind::Assign)
    }

    /// A name before a brace is a struct's, unless it starts a statement: then it is a macro for the head of a loop.
    fn after_name(&self, tokens: &[Token]) -> Group {
        let name = self.previous.map_or(0, |(at, _)| at);
        let before = tokens[..name].iter().rfind(|token| token.is_code());
        if before.is_some_and(|token| token.is(";") || token.is("}")) {
            Group::Block
        } else {
            Group::Constructor
        }
    }
}
