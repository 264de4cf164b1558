//! `saccade lsp`: the language server.
//!
//! It keeps only the text of the open documents. Each request reads the program afresh, which is quick enough.

mod completion;
mod describe;
mod diagnostics;
mod documents;
mod hints;
mod names;
mod navigation;
mod repair;
mod view;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as notice, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::*;
use serde::Deserialize;
use serde_json::Value;

use self::documents::{Documents, path_of};
use self::hints::Hints;
use crate::error::{self, Error, Result};
use crate::{formatting, threads};

/// The client's `initializationOptions`, which add to the command line's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
}

/// A refusal's text is shown to the user.
type Answer<T> = std::result::Result<T, String>;

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::User(format!("cannot talk to the editor: {cause}"))
}

pub fn serve(mut settings: Settings) -> Result<()> {
    let (connection, io) = Connection::stdio();
    let capabilities = serde_json::to_value(capabilities()).expect("they are plain data");
    let start: InitializeParams =
        serde_json::from_value(connection.initialize(capabilities).map_err(broken)?)
            .map_err(broken)?;
    let roots: Vec<_> = start
        .workspace_folders
        .iter()
        .flatten()
        .filter_map(|folder| path_of(&folder.uri))
        .collect();
    // Neovim sends an empty table as an array.
    if let Some(options) = start.initialization_options.filter(Value::is_object) {
        let more: Settings = serde_json::from_value(options).map_err(broken)?;
        let root = roots.first().cloned().unwrap_or_default();
        settings.defines.extend(more.defines);
        settings
            .include_folders
            .extend(more.include_folders.iter().map(|folder| root.join(folder)));
    }
    let documents = Documents::new(settings, roots)?;
    let sender = connection.sender.clone();
    let hints = Hints::start(move |message| drop(sender.send(message)));
    threads::enter(move || {
        Server {
            connection,
            documents,
            hints,
        }
        .run()
    })?;
    io.join().map_err(broken)
}

fn capabilities() -> ServerCapabilities {
    let characters =
        |list: &[&str]| Some(list.iter().map(|&character| character.to_owned()).collect());
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions {
            trigger_characters: characters(&["."]),
            ..Default::default()
        }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters(&["(", ","]),
            ..Default::default()
        }),
        inlay_hint_provider: Some(OneOf::Left(true)),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..Default::default()
    }
}

struct Server {
    connection: Connection,
    documents: Documents,
    hints: Hints,
}

impl Server {
    fn run(mut self) -> Result<()> {
        loop {
            // Messages that are waiting come first, so that text which has changed again is never checked.
            if self.connection.receiver.is_empty()
                && let Some(uri) = self.documents.next_unchecked()
            {
                self.publish(uri);
                continue;
            }
            match self
                .connection
                .receiver
                .recv()
                .map_err(|_| broken("it closed the connection"))?
            {
                Message::Request(request)
                    if self.connection.handle_shutdown(&request).map_err(broken)? =>
                {
                    return Ok(());
                }
                Message::Request(request) => self.request(request),
                Message::Notification(note) if note.method == notice::Exit::METHOD => {
                    return Err(broken("`exit` came before `shutdown`"));
                }
                Message::Notification(note) => self
                    .notification(note)
                    .unwrap_or_else(|failure| error::show(&failure)),
                Message::Response(_) => {}
            }
        }
    }

    fn send(&self, message: impl Into<Message>) {
        // The loop ends when it next reads from a client that has gone.
        let _ = self.connection.sender.send(message.into());
    }

    fn publish(&self, uri: Uri) {
        let Ok(document) = self.documents.get(&uri) else {
            return;
        };
        let diagnostics = guarded(|| diagnostics::of(&self.documents, document))
            .unwrap_or_else(|message| vec![Diagnostic::new_simple(Range::default(), message)]);
        let parameters = PublishDiagnosticsParams {
            uri,
            diagnostics,
            version: Some(document.version),
        };
        self.send(Notification::new(
            notice::PublishDiagnostics::METHOD.into(),
            parameters,
        ));
    }

    fn notification(&mut self, Notification { method, params }: Notification) -> Result<()> {
        match method.as_str() {
            notice::DidOpenTextDocument::METHOD => {
                let DidOpenTextDocumentParams {
                    text_document: item,
                } = serde_json::from_value(params).map_err(broken)?;
                self.documents.set(item.uri, item.version, item.text)
            }
            notice::DidChangeTextDocument::METHOD => {
                let mut change: DidChangeTextDocumentParams =
                    serde_json::from_value(params).map_err(broken)?;
                let Some(last) = change.content_changes.pop() else {
                    return Ok(());
                };
                self.documents.set(
                    change.text_document.uri,
                    change.text_document.version,
                    last.text,
                )
            }
            notice::DidCloseTextDocument::METHOD => {
                let closed: DidCloseTextDocumentParams =
                    serde_json::from_value(params).map_err(broken)?;
                let parameters = PublishDiagnosticsParams::new(
                    closed.text_document.uri.clone(),
                    Vec::new(),
                    None,
                );
                self.send(Notification::new(
                    notice::PublishDiagnostics::METHOD.into(),
                    parameters,
                ));
                self.documents.close(&closed.text_document.uri)
            }
            notice::DidSaveTextDocument::METHOD | notice::DidChangeWatchedFiles::METHOD => {
                self.documents.recheck_all();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn request(&self, request: Request) {
        let documents = &self.documents;
        let response = match request.method.as_str() {
            request::HoverRequest::METHOD => answer::<request::HoverRequest>(request, |asked| {
                describe::hover(documents, &asked.text_document_position_params)
            }),
            request::SignatureHelpRequest::METHOD => {
                answer::<request::SignatureHelpRequest>(request, |asked| {
                    describe::signatures(documents, &asked.text_document_position_params)
                })
            }
            request::GotoDefinition::METHOD => {
                answer::<request::GotoDefinition>(request, |asked| {
                    Ok(
                        navigation::definitions(documents, &asked.text_document_position_params)?
                            .map(Into::into),
                    )
                })
            }
            request::References::METHOD => answer::<request::References>(request, |asked| {
                navigation::references(
                    documents,
                    &asked.text_document_position,
                    asked.context.include_declaration,
                )
            }),
            request::Rename::METHOD => answer::<request::Rename>(request, |asked| {
                navigation::rename(documents, &asked.text_document_position, &asked.new_name)
                    .map(Some)
            }),
            request::Completion::METHOD => answer::<request::Completion>(request, |asked| {
                Ok(completion::complete(documents, &asked.text_document_position)?.map(Into::into))
            }),
            request::Formatting::METHOD => answer::<request::Formatting>(request, |asked| {
                format(documents, &asked.text_document.uri)
            }),
            request::InlayHintRequest::METHOD => {
                let id = request.id.clone();
                let ask = |asked| self.hints.ask(id, documents, asked).map(|()| None);
                // Another thread answers, unless it could not be asked.
                match answer::<request::InlayHintRequest>(request, ask) {
                    failure if failure.error.is_some() => failure,
                    _ => return,
                }
            }
            other => Response::new_err(
                request.id,
                ErrorCode::MethodNotFound as i32,
                format!("no method `{other}`"),
            ),
        };
        self.send(response);
    }
}

fn answer<R: request::Request>(
    request: Request,
    work: impl FnOnce(R::Params) -> Answer<R::Result>,
) -> Response {
    match serde_json::from_value(request.params).map(|asked| guarded(|| work(asked))) {
        Ok(Ok(result)) => Response::new_ok(request.id, result),
        Ok(Err(message)) => Response::new_err(request.id, ErrorCode::RequestFailed as i32, message),
        Err(cause) => Response::new_err(
            request.id,
            ErrorCode::InvalidParams as i32,
            cause.to_string(),
        ),
    }
}

/// A fault of ours on one text must not end the session.
fn guarded<T>(work: impl FnOnce() -> Answer<T>) -> Answer<T> {
    let fault = |_| Err(Error::Internal("the compiler panicked".into()).to_string());
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(fault)
}

fn format(documents: &Documents, uri: &Uri) -> Answer<Option<Vec<TextEdit>>> {
    let document = documents.get(uri)?;
    let options = documents.options(&document.path);
    let formatted = formatting::format(
        &options.source,
        document.text.as_bytes(),
        &options.include_folders,
    );
    let formatted = formatted.map_err(|refusal| {
        format!(
            "cannot format line {}: {}",
            document.lines().position(refusal.place.start).line + 1,
            refusal.message
        )
    })?;
    let edit = TextEdit::new(
        document.lines().range(0..document.text.len()),
        String::from_utf8_lossy(&formatted).into(),
    );
    Ok(Some(if edit.new_text == document.text {
        Vec::new()
    } else {
        vec![edit]
    }))
}
