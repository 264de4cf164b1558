//! The white space between two tokens of one line.

use crate::Vocabulary;
use crate::roles::{Group, Part, Role};
use crate::tokens::{self, Kind, Token};

#[derive(Clone, Copy, PartialEq)]
enum Space {
    None,
    One,
    /// None or one, as it was.
    Kept,
}

/// How many spaces stand between `left` and `right`.
pub fn between(left: (&Token, Part), right: (&Token, Part), vocabulary: &Vocabulary) -> usize {
    let (had, (token, part)) = (right.0.gap, right);
    let is_aligned = match part.role {
        Role::Trivia => token.kind != Kind::Blank || !had.is_empty(),
        // The columns of a table of numbers.
        _ => {
            part.within == Group::Array
                && had.len() > 1
                && left.0.is(",")
                && token.kind != Kind::Identifier
        }
    };
    if is_aligned && !had.contains(&b'\t') && (!had.is_empty() || !token.text.starts_with(b"//")) {
        return had.len();
    }
    match wanted(left, right) {
        _ if part.is_in_arguments => usize::from(!had.is_empty()),
        Space::One if !had.is_empty() || may_part(left.0, token, vocabulary) => 1,
        Space::None if had.is_empty() || may_join(left.0, token, vocabulary) => 0,
        _ => usize::from(!had.is_empty()),
    }
}

fn is_delimiter(token: &Token) -> bool {
    token.kind.closer().is_some() || token.kind.closes() || token.is(",") || token.is(";")
}

fn may_part(left: &Token, right: &Token, vocabulary: &Vocabulary) -> bool {
    !vocabulary.is_incomplete || is_delimiter(left) || is_delimiter(right) || !right.is_code()
}

fn may_join(left: &Token, right: &Token, vocabulary: &Vocabulary) -> bool {
    let is_word = |token: &Token| token.text[0].is_ascii_alphanumeric() || token.text[0] == b'_';
    let stays_apart =
        || tokens::first(&[left.text, right.text].concat(), vocabulary).1 == left.text.len();
    is_delimiter(left)
        || is_delimiter(right)
        || !vocabulary.is_incomplete
            && (is_word(left) || is_word(right) || left.is(":"))
            && stays_apart()
}

fn wanted((left, before): (&Token, Part), (right, part): (&Token, Part)) -> Space {
    use Group::*;
    let is_wide = |group| matches!(group, Block | Partitions | Set);
    match (before.role, part.role) {
        (_, Role::Trivia) if right.text.starts_with(b"//") => Space::One,
        (Role::Trivia, _) | (_, Role::Trivia) => Space::Kept,
        (Role::Open(_), Role::Close(_)) => Space::None,
        (Role::Open(group), _) | (_, Role::Close(group)) if is_wide(group) => Space::One,
        (Role::Open(_), _) | (_, Role::Close(_)) => Space::None,
        _ if part.within == Shape => Space::None,
        (Role::Unclear, Role::Separator) if !is_delimiter(right) => Space::Kept,
        (_, Role::Separator) => Space::None,
        (Role::Separator, _) => Space::One,
        (Role::Unclear, _) | (_, Role::Unclear) => Space::Kept,
        (Role::Infix, _) | (_, Role::Infix) => Space::One,
        (Role::Joint | Role::Prefix, _) | (_, Role::Joint | Role::Postfix) => Space::None,
        (Role::Close(Cast), _) => Space::Kept,
        (Role::Keyword | Role::Close(Condition), _) | (_, Role::Keyword) => Space::One,
        (_, Role::Open(Block | Partitions | Set)) => Space::One,
        // A type's name in parentheses is a cast too.
        (Role::Close(Parentheses), Role::Open(Selection | Parentheses) | Role::Operand) => {
            Space::Kept
        }
        (Role::Operand, Role::Open(Parentheses)) if left.kind != Kind::Identifier => Space::Kept,
        (Role::Operand, Role::Open(_)) | (_, Role::Open(Selection)) => Space::None,
        (Role::Operand, Role::Operand) | (_, Role::Open(_)) => Space::Kept,
        _ => Space::One,
    }
}
