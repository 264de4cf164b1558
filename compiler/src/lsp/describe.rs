//! Hovers and signature help.

use itertools::Itertools;
use lsp_types::{
    Documentation, Hover, HoverContents, MarkupContent, MarkupKind, ParameterInformation,
    ParameterLabel, SignatureHelp, SignatureInformation, TextDocumentPositionParams,
};
use saccade_check::Definitions;
use saccade_check::declare::{Function, Symbol, describe_type};
use saccade_check::tree::Meaning;
use saccade_elaborate::{Manner, Roots};
use saccade_format::tokens::{Kind, Token};
use saccade_syntax::ast::{self, Item};
use saccade_syntax::{Sources, Span};

use super::completion::Library;
use super::documents::Documents;
use super::names::{Occurrence, Target, contains};
use super::view::{Subject, View};
use super::{Answer, repair};

/// An operator has hundreds of instances where nothing tells the operands' types.
const MOST_INSTANCES: usize = 8;

/// A line of SaC, and the comment above it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Description {
    pub code: String,
    /// Where a function's parameters lie in the code, in bytes.
    parameters: Vec<[usize; 2]>,
    pub comment: String,
}

impl Description {
    fn plain(code: String, comment: String) -> Self {
        Self {
            code,
            parameters: Vec::new(),
            comment,
        }
    }

    pub fn of(symbol: Symbol, definitions: &Definitions, sources: &Sources) -> Self {
        let written =
            |span: Span| Self::plain(sources.text(span).to_owned(), comment_above(sources, span));
        match symbol {
            Symbol::Function(id) => Self::of_function(definitions.function(id), sources),
            Symbol::Constant(id) => written(definitions.constant(id).syntax.span),
            Symbol::Object(id) => written(definitions.objects[id.index()].syntax.span),
            Symbol::Type(id) | Symbol::Struct(id) => {
                let own = &definitions.types[id.index()];
                let mut items = definitions
                    .modules
                    .iter()
                    .flat_map(|module| &module.file.items);
                let item = items.find_map(|item| match item {
                    Item::Struct(ast::Struct { span, .. })
                    | Item::Typedef(ast::Typedef { span, .. }) => {
                        contains(*span, own.span).then_some(*span)
                    }
                    _ => None,
                });
                item.map_or_else(|| Self::plain(own.name.to_owned(), String::new()), written)
            }
        }
    }

    fn of_function(function: &Function, sources: &Sources) -> Self {
        let signature = &function.syntax.signature;
        let value = |own: &ast::Parameter| {
            format!(
                "{} {}{}",
                describe_type(&own.ty),
                if own.reference { "&" } else { "" },
                own.name.text
            )
        };
        let mut all = signature.parameters.iter().map(value).collect_vec();
        for own in &signature.function_parameters {
            all.insert(
                own.position,
                sources
                    .text(own.declaration.span)
                    .split_whitespace()
                    .join(" "),
            );
        }
        all.extend(signature.parameter_dots.map(|_| "...".to_owned()));
        let mut code = function
            .describe()
            .split_inclusive('(')
            .next()
            .unwrap_or_default()
            .to_owned();
        let mut parameters = Vec::new();
        for (at, parameter) in all.iter().enumerate() {
            code += if at == 0 { "" } else { ", " };
            parameters.push([code.len(), code.len() + parameter.len()]);
            code += parameter;
        }
        Self {
            code: code + ")",
            parameters,
            comment: comment_above(sources, function.syntax.span),
        }
    }

    fn markdown(&self) -> String {
        format!("```sac\n{}\n```\n{}", self.code, self.comment)
            .trim_end()
            .to_owned()
    }
}

/// The comment that ends on the line above, without its marks.
fn comment_above(sources: &Sources, span: Span) -> String {
    let before = &sources.file_text(span.file)[..span.start as usize];
    let before = before
        .rsplit_once('\n')
        .map_or("", |(lines, _)| lines)
        .trim_end_matches([' ', '\t', '\r']);
    let lines = match before
        .strip_suffix("*/")
        .and_then(|open| open.rsplit_once("/*"))
    {
        Some((_, block)) => block
            .lines()
            .map(|line| line.trim().trim_matches('*'))
            .collect_vec(),
        None => {
            let marked = before
                .rsplit('\n')
                .map_while(|line| line.trim().strip_prefix("//"));
            marked
                .map(|line| line.trim_start_matches(['/', '!']))
                .collect_vec()
                .into_iter()
                .rev()
                .collect()
        }
    };
    lines
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .join("\n")
        .trim()
        .to_owned()
}

pub fn markdown(value: String) -> MarkupContent {
    MarkupContent {
        kind: MarkupKind::Markdown,
        value,
    }
}

pub fn hover(documents: &Documents, place: &TextDocumentPositionParams) -> Answer<Option<Hover>> {
    let (subject, offset) = Subject::at(documents, place)?;
    let hover = subject.view(Some(offset), |view| {
        let here = view.occurrence_at(offset)?;
        let (definitions, sources) = (view.definitions, view.places.sources);
        let describe = |&target: &Target| match target {
            Target::Variable(item) => Some(Description::plain(
                variable(view, &here, item)?,
                String::new(),
            )),
            Target::Symbol(symbol) => Some(Description::of(symbol, definitions, sources)),
            Target::Field(..) => {
                let (_, field) = view.fields().find(|(field, _)| *field == target)?;
                Some(Description::plain(
                    format!("{} {}", describe_type(&field.ty), here.name),
                    String::new(),
                ))
            }
            Target::Module(_) => Some(Description::plain(
                format!("module {};", here.name),
                comment_above(sources, view.declaration(target)?),
            )),
        };
        let mut parts = here
            .targets
            .iter()
            .filter_map(describe)
            .unique()
            .take(MOST_INSTANCES);
        let text = parts.by_ref().map(|part| part.markdown()).join("\n\n");
        let range = Some(view.places.location(here.span).range);
        (!text.is_empty()).then(|| Hover {
            contents: HoverContents::Markup(markdown(text)),
            range,
        })
    });
    Ok(hover?.flatten())
}

/// A line for each type that the variable has here: a function may be compiled for several.
fn variable(view: &View, here: &Occurrence, item: Span) -> Option<String> {
    let (mut elements, mut assignment) = (Vec::new(), None);
    for (routine, mention) in view
        .mentions()
        .filter(|(_, mention)| mention.span == here.span)
    {
        if let Meaning::Variable(slot, assigned) = mention.meaning {
            elements.push(
                view.definitions
                    .type_name(routine.variables[slot.index()].elem),
            );
            assignment = Some(assigned);
        }
    }
    let Some((Item::Function(function), _)) = view.item_around(item) else {
        return Some(format!("{} {}", elements.first()?, here.name));
    };
    let signature = &function.signature;
    if let Some(own) = signature
        .function_parameters
        .iter()
        .find(|own| own.declaration.signature.name.text == here.name)
    {
        return Some(view.places.sources.text(own.declaration.span).to_owned());
    }
    let assignment = assignment.unwrap_or(here.span);
    let parameter = signature
        .parameters
        .iter()
        .find(|own| own.name.span == assignment);
    let mut types = match parameter {
        Some(own) if own.name.span == here.span => Vec::new(),
        _ => evaluated_types(view, here, assignment),
    };
    if types.is_empty() {
        types.extend(parameter.map(|own| describe_type(&own.ty)));
    }
    if types.is_empty() {
        let mut unshaped = elements
            .iter()
            .unique()
            .map(|element| format!("{element}[*] {}  // its shape is not known", here.name));
        return Some(unshaped.join("\n")).filter(|text| !text.is_empty());
    }
    Some(
        types
            .iter()
            .take(MOST_INSTANCES)
            .map(|ty| format!("{ty} {}", here.name))
            .join("\n"),
    )
}

/// Shapes show only as the program is evaluated, where a variable is read. An assignment takes its first reader's.
fn evaluated_types(view: &View, here: &Occurrence, assignment: Span) -> Vec<String> {
    let subject = view.places.subject;
    let manner = Manner {
        roots: Roots::MainOrExports,
        notes_variables: true,
        ..Manner::default()
    };
    let text = repair::blanked(subject.text, view.blanked);
    let evaluated = subject.compile(&text, |request, sources| {
        saccade_elaborate::check_as(manner, request, sources)
    });
    let Some(program) = evaluated
        .ok()
        .and_then(|(_, checked)| checked.ok()?.program)
    else {
        return Vec::new();
    };
    let readers = view
        .mentions()
        .filter_map(|(_, mention)| match mention.meaning {
            Meaning::Variable(_, assigned) if assigned == assignment => Some(mention.span),
            _ => None,
        });
    let types_at = |span: Span| {
        let wanted = view.places.sources.locate(span);
        let is_here = |site| {
            program.site(site).is_some_and(|place| {
                (&*place.file, place.line as usize, place.column as usize)
                    == (wanted.file, wanted.line, wanted.column)
                    && place.length == span.end - span.start
            })
        };
        program
            .array_types
            .iter()
            .filter(|(site, _)| is_here(*site))
            .map(|(_, ty)| ty.to_string())
            .unique()
            .collect_vec()
    };
    [here.span]
        .into_iter()
        .chain(readers.sorted())
        .map(types_at)
        .find(|types| !types.is_empty())
        .unwrap_or_default()
}

/// The token that names the innermost call around an offset, and how many of its arguments come before.
fn call_around(code: &[Token], offset: usize) -> Option<(usize, u32)> {
    let (mut depth, mut commas) = (0, 0);
    for (at, token) in code
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, token)| token.start < offset)
    {
        match token.kind {
            kind if kind.closes() => depth += 1,
            kind if kind.closer().is_some() && depth > 0 => depth -= 1,
            Kind::OpenParen if at > 0 && code[at - 1].kind == Kind::Identifier => {
                return Some((at - 1, commas));
            }
            kind if kind.closer().is_some() => commas = 0,
            Kind::Comma if depth == 0 => commas += 1,
            Kind::Semicolon if depth == 0 => return None,
            _ => {}
        }
    }
    None
}

pub fn signatures(
    documents: &Documents,
    place: &TextDocumentPositionParams,
) -> Answer<Option<SignatureHelp>> {
    let (subject, offset) = Subject::at(documents, place)?;
    let code = repair::code(subject.text);
    let Some((at, argument)) = call_around(&code, offset) else {
        return Ok(None);
    };
    let name = &subject.text[code[at].range()];
    let qualifier =
        (at > 1 && code[at - 1].kind == Kind::Colons).then(|| &subject.text[code[at - 2].range()]);
    let visible = subject.view(Some(offset), |view| {
        let symbols = view
            .lookup(qualifier, name)
            .into_iter()
            .filter(|symbol| matches!(symbol, Symbol::Function(_)));
        let is_known = qualifier.is_none_or(|module| view.module(module).is_some());
        symbols
            .filter(|_| is_known)
            .map(|symbol| Description::of(symbol, view.definitions, view.places.sources))
            .collect_vec()
    })?;
    let all = visible
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| Library::get().instances(qualifier, name));
    let active = all
        .iter()
        .position(|own| own.parameters.len() > argument as usize)
        .unwrap_or(0);
    let information = |own: Description| {
        let units = |end: usize| own.code[..end].encode_utf16().count() as u32;
        let parameter = |ends: &[usize; 2]| ParameterInformation {
            label: ParameterLabel::LabelOffsets(ends.map(units)),
            documentation: None,
        };
        SignatureInformation {
            parameters: Some(own.parameters.iter().map(parameter).collect()),
            documentation: Some(Documentation::MarkupContent(markdown(own.comment))),
            label: own.code,
            active_parameter: None,
        }
    };
    let signatures = all.into_iter().map(information).collect_vec();
    let help = SignatureHelp {
        signatures,
        active_signature: Some(active as u32),
        active_parameter: Some(argument),
    };
    Ok((!help.signatures.is_empty()).then_some(help))
}
