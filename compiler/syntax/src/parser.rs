//! Runs the generated parser, and resumes after an error where that cannot cause false ones.

use crate::ast::File;
use crate::lexer::{Kind, Token};
use crate::scanner::{Scan, scan};
use crate::text::Text;
use crate::tree::{self, Builder, ParseError};
use crate::unexpected::Unexpected;
use crate::{Diagnostic, Modules, Sources};

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports)]
    grammar
);

const MAX_ERRORS: usize = 10;

pub fn parse(
    text: &Text,
    sources: &mut Sources,
    modules: &mut dyn Modules,
) -> Result<File, Vec<Diagnostic>> {
    let Scan {
        mut tokens,
        mut functions,
        brackets_match,
        own,
    } = scan(text, sources, modules)?;
    let mut errors = Vec::new();
    let mut start = 0;
    while errors.len() < MAX_ERRORS {
        let mut builder = Builder::new(text);
        let mut unread = tokens[start..].iter();
        let input = unread
            .by_ref()
            .map(|&token| Ok((token.start, token, token.end)));
        let result = grammar::EntriesParser::new().parse(&mut builder, input);
        let mut position = (tokens.len() - unread.len()).saturating_sub(1);
        let expected = match result {
            Ok(entries) if errors.is_empty() => {
                return tree::file(builder, entries, own).map_err(|error| vec![error]);
            }
            Ok(_) => break,
            Err(ParseError::User { error }) => {
                errors.push(error);
                None
            }
            Err(ParseError::UnrecognizedToken { expected, .. }) => Some(expected),
            Err(ParseError::UnrecognizedEof { expected, .. }) => {
                position = tokens.len();
                Some(expected)
            }
            Err(ParseError::InvalidToken { .. } | ParseError::ExtraToken { .. }) => {
                unreachable!("the lexer is ours, and any number of items may follow")
            }
        };
        let mut lacks_semicolon = false;
        if let Some(expected) = expected {
            let unexpected = Unexpected {
                text,
                sources,
                tokens: &tokens,
                position,
                expected,
            };
            lacks_semicolon = unexpected.lacks_semicolon();
            errors.push(unexpected.diagnose());
        }
        // An error outside a function may have hidden a type or an operator from the rest.
        let function = functions
            .iter()
            .position(|function| function.contains(&position));
        let Some(function) = function.filter(|_| brackets_match) else {
            break;
        };
        if lacks_semicolon {
            let end = tokens[position - 1].end;
            tokens.insert(position, Token::new(Kind::Semicolon, end..end));
            functions[function].end += 1;
            functions[function + 1..]
                .iter_mut()
                .for_each(|later| *later = later.start + 1..later.end + 1);
            start = functions[function].start;
        } else {
            start = functions[function].end;
        }
    }
    Err(errors)
}
