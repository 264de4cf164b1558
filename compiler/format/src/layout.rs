//! Writes the tokens out, and indents each line.
//!
//! Within a bracket that ends its line, lines stand one level deeper than that line. Within any other they stand under
//! the first token after the bracket. A statement's further lines, and a body without braces, take one level more.

use crate::roles::{Branches, Group, Part, Role};
use crate::tokens::{Kind, Token};
use crate::{Vocabulary, spacing};

const LEVEL: usize = 4;
const MOST_BLANK_LINES: usize = 1;
/// No line is indented further, so that the output stays in proportion to the input.
const DEEPEST: usize = 160;

/// An `if`, `else`, `do` or loop whose body has not ended.
#[derive(Clone, Copy)]
struct Head {
    kind: Kind,
    indent: usize,
}

#[derive(Clone)]
struct Frame {
    group: Group,
    /// Of a line that starts with its closing bracket.
    outer: usize,
    /// Of the lines within it.
    inner: usize,
    /// Of the last line that began directly within it, or else of the one that it began in.
    line: usize,
    /// The indentation of the statement or item that has begun, and the number of its parts so far.
    statement: Option<(usize, usize)>,
    heads: Vec<Head>,
    /// The indentation of the `if` or `do` that the next token continues.
    resumed: Option<usize>,
    /// For each `?` that waits for its colon, where that stands if it starts a line.
    questions: Vec<usize>,
    /// The same for the last colon, as the arms of a chain stand in one column.
    chain: Option<usize>,
}

impl Frame {
    fn new(group: Group, outer: usize, inner: usize, line: usize) -> Self {
        Self {
            group,
            outer,
            inner,
            line,
            statement: None,
            heads: Vec::new(),
            resumed: None,
            questions: Vec::new(),
            chain: None,
        }
    }

    fn has_statements(&self) -> bool {
        matches!(self.group, Group::File | Group::Block | Group::Partitions)
    }

    fn end_statement(&mut self, next: Option<Kind>) {
        (self.statement, self.chain) = (None, None);
        while let Some(head) = self.heads.pop() {
            if head.kind == Kind::Do || head.kind == Kind::If && next == Some(Kind::Else) {
                self.resumed = Some(head.indent);
                return;
            }
        }
    }
}

struct Writer<'a> {
    tokens: &'a [Token<'a>],
    parts: &'a [Part],
    /// For each token, the first token of code from there on.
    next_code: Vec<Option<usize>>,
    frames: Vec<Frame>,
    /// The last token of code.
    previous: Option<usize>,
    text: Vec<u8>,
    /// In characters.
    column: usize,
}

pub fn write(tokens: &[Token], parts: &[Part], vocabulary: &Vocabulary) -> Vec<u8> {
    let mut next_code = vec![None; tokens.len() + 1];
    for at in (0..tokens.len()).rev() {
        next_code[at] = if tokens[at].is_code() {
            Some(at)
        } else {
            next_code[at + 1]
        };
    }
    let frames = vec![Frame::new(Group::File, 0, 0, 0)];
    let mut writer = Writer {
        tokens,
        parts,
        next_code,
        frames,
        previous: None,
        text: Vec::new(),
        column: 0,
    };
    let first_break = tokens.iter().find(|token| token.line_breaks() > 0);
    let ending: &[u8] = if first_break.is_some_and(|token| token.gap.contains(&b'\r')) {
        b"\r\n"
    } else {
        b"\n"
    };
    let mut branches = Branches::new();
    // The old and new columns of a comment that ended the last line.
    let mut remark = None;
    let mut old_column = 0;
    for (at, token) in tokens.iter().enumerate() {
        let starts_line = at == 0 || token.line_breaks() > 0;
        old_column = advanced(old_column, token.gap);
        if starts_line {
            writer.put(&ending.repeat(writer.line_breaks(at)));
            match remark.filter(|&(old, _)| {
                old == old_column && token.line_breaks() == 1 && is_remark(token)
            }) {
                _ if token.kind == Kind::Hash => writer.put(token.indentation()),
                Some((_, column)) => writer.pad(column),
                None => {
                    remark = None;
                    writer.indent(at);
                }
            }
        } else if tokens[at - 1].kind == Kind::Blank {
            writer.put(token.gap);
        } else {
            writer.pad(spacing::between(
                (&tokens[at - 1], parts[at - 1]),
                (token, parts[at]),
                vocabulary,
            ));
            remark = is_remark(token).then_some((old_column, writer.column));
        }
        old_column = advanced(old_column, token.text);
        branches.follow(token, &mut writer.frames);
        writer.token(at, starts_line);
    }
    if !tokens.is_empty() {
        writer.put(ending);
    }
    writer.text
}

fn is_remark(token: &Token) -> bool {
    token.text.starts_with(b"//")
}

fn advanced(column: usize, text: &[u8]) -> usize {
    text.iter().fold(column, |column, byte| match byte {
        b'\n' => 0,
        0x80..0xc0 => column,
        _ => column + 1,
    })
}

impl Writer<'_> {
    fn put(&mut self, text: &[u8]) {
        self.text.extend(text);
        self.column = advanced(self.column, text);
    }

    fn pad(&mut self, spaces: usize) {
        self.put(&b" ".repeat(spaces));
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the file's frame stays")
    }

    fn line_breaks(&self, at: usize) -> usize {
        if at == 0 {
            return 0;
        }
        let is_at_edge = matches!(self.parts[at - 1].role, Role::Open(_))
            || matches!(self.parts[at].role, Role::Close(_));
        self.tokens[at]
            .line_breaks()
            .min(if is_at_edge { 1 } else { 1 + MOST_BLANK_LINES })
    }

    fn indent(&mut self, at: usize) {
        let indent = match self.next_code[at] {
            None => 0,
            Some(next) if next > at && matches!(self.parts[next].role, Role::Close(_)) => {
                self.frame().inner
            }
            Some(next) => self.indent_of(next),
        };
        self.frame().line = indent.min(DEEPEST);
        self.pad(indent.min(DEEPEST));
    }

    fn indent_of(&self, at: usize) -> usize {
        let (frame, role) = (
            self.frames.last().expect("the file's frame stays"),
            self.parts[at].role,
        );
        let follows_infix = self
            .previous
            .is_some_and(|previous| self.parts[previous].role == Role::Infix);
        match (role, frame.statement) {
            (Role::Close(_), _) => frame.outer,
            // The range of a comprehension stands under its brace.
            _ if frame.group == Group::Set
                && self.tokens[at].is("|")
                && frame.inner == frame.outer + 2 =>
            {
                frame.outer
            }
            _ if self.tokens[at].is(":") && !frame.questions.is_empty() => {
                frame.questions[frame.questions.len() - 1]
            }
            _ if !frame.has_statements() => frame.inner,
            (Role::Open(Group::Block | Group::Partitions), Some((indent, _))) => indent,
            (_, Some((indent, _)))
                if frame.group == Group::File && role != Role::Infix && !follows_infix =>
            {
                indent
            }
            (_, Some((indent, _))) => indent + LEVEL,
            (_, None) => match (frame.resumed, frame.heads.last()) {
                (Some(indent), _) => indent,
                (_, Some(head)) if role == Role::Open(Group::Block) => head.indent,
                (_, Some(head)) => head.indent + LEVEL,
                (None, None) => frame.inner,
            },
        }
    }

    fn token(&mut self, at: usize, starts_line: bool) {
        let (token, role) = (self.tokens[at], self.parts[at].role);
        if role == Role::Trivia {
            return if starts_line && token.kind != Kind::Hash {
                self.moved_comment(&token)
            } else {
                self.put(token.text)
            };
        }
        let column = self.column;
        self.put(token.text);
        self.previous = Some(at);
        let next = self.next_code[at + 1];
        let next_kind = next.map(|next| self.tokens[next].kind);
        if let Role::Close(group) = role {
            self.frames.pop();
            let is_macro = matches!(group, Group::Arguments | Group::Parentheses)
                && self.is_whole_statement(next, 2);
            let frame = self.frame();
            match group {
                Group::Condition => frame.statement = None,
                Group::Block if frame.group != Group::Partitions => frame.end_statement(next_kind),
                _ if is_macro => frame.end_statement(next_kind),
                _ => {}
            }
            return;
        }

        let frame = self.frame();
        // A statement that starts within a line continues under its own start, unless it is a body.
        let start = if starts_line || !frame.heads.is_empty() || frame.resumed.is_some() {
            frame.line
        } else {
            frame.inner
        };
        let resumed = frame.resumed.take().filter(|_| !starts_line);
        let statement = frame.statement.get_or_insert((resumed.unwrap_or(start), 0));
        statement.1 += 1;
        let (indent, is_first) = (statement.0, statement.1 == 1);
        match token.kind {
            Kind::If | Kind::For | Kind::While | Kind::Do | Kind::Else if is_first => {
                frame.heads.push(Head {
                    kind: token.kind,
                    indent,
                });
                if matches!(token.kind, Kind::Do | Kind::Else) {
                    frame.statement = None;
                }
            }
            Kind::Question => frame.questions.push(
                frame
                    .chain
                    .take()
                    .filter(|_| !starts_line)
                    .unwrap_or(column),
            ),
            Kind::Colon => frame.chain = frame.questions.pop().filter(|_| starts_line),
            Kind::Semicolon if frame.has_statements() => frame.end_statement(next_kind),
            Kind::Comma | Kind::Semicolon => frame.chain = None,
            Kind::Identifier
                if self.is_whole_statement(next, 1)
                    && !token.text.iter().any(u8::is_ascii_lowercase) =>
            {
                self.frame().end_statement(next_kind);
            }
            _ => {}
        }
        if let Role::Open(group) = role {
            self.open(at, group, column, indent);
        }
    }

    /// A macro may be a whole statement with no semicolon. Then a word starts the next line.
    fn is_whole_statement(&self, next: Option<usize>, parts: usize) -> bool {
        let frame = self.frames.last().expect("the file's frame stays");
        let starts_statement = |next: usize| {
            let is_word = matches!(
                self.parts[next].role,
                Role::Operand | Role::Keyword | Role::Prefix
            );
            is_word
                && self.tokens[self.previous.unwrap_or(0) + 1..=next]
                    .iter()
                    .any(|token| token.line_breaks() > 0)
        };
        frame.group != Group::Partitions
            && frame.statement.is_some_and(|(_, count)| count == parts)
            && next.is_some_and(starts_statement)
    }

    fn open(&mut self, at: usize, group: Group, column: usize, statement: usize) {
        let next = self.next_code[at + 1].unwrap_or(at);
        let ends_line = self.tokens[at + 1..=next]
            .iter()
            .any(|token| token.line_breaks() > 0);
        let around = self.frame();
        let is_body = group == Group::Block && around.has_statements();
        let line = if is_body { statement } else { around.line };
        let (outer, inner) = match group {
            _ if ends_line => (line, line + LEVEL),
            Group::Block if is_body => (line, column + 2),
            Group::Block | Group::Partitions | Group::Set => (column, column + 2),
            _ => (column, column + 1),
        };
        self.frames.push(Frame::new(group, outer, inner, line));
    }

    /// The further lines of a comment move with its first, if all of them can.
    fn moved_comment(&mut self, comment: &Token) {
        let (old, new) = (comment.indentation(), b" ".repeat(self.column));
        let mut lines = comment.text.split_inclusive(|&byte| byte == b'\n');
        self.put(lines.next().unwrap_or_default());
        let all_move = lines
            .clone()
            .all(|line| line.starts_with(old) || line.trim_ascii().is_empty());
        for line in lines {
            match line
                .strip_prefix(old)
                .filter(|_| all_move && !line.trim_ascii().is_empty())
            {
                Some(rest) => self.put(&[&new, rest].concat()),
                None => self.put(line),
            }
        }
    }
}
