"""The handlers of the Language Server Protocol, served over standard input and output."""

import gc
import os
from bisect import bisect_right
from functools import lru_cache
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from threading import Event

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from fuzzylang.checking.loading import read_source
from fuzzylang.diagnostics import Source, Span
from fuzzylang.lsp.completion import completions
from fuzzylang.lsp.document import Document, hover_lines
from fuzzylang.syntax.parser import Memo
from fuzzylang.syntax.printer import formatted

_KINDS = {
    "variable": types.CompletionItemKind.Variable,
    "term": types.CompletionItemKind.EnumMember,
    "prior": types.CompletionItemKind.Constant,
    "function": types.CompletionItemKind.Function,
    "keyword": types.CompletionItemKind.Keyword,
}
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}

# Whole texts are sent, because pygls's own patching also takes a form feed for a line's end.
server = LanguageServer("fuzzylang", version("fuzzylang"), text_document_sync_kind=types.TextDocumentSyncKind.Full)
_open: dict[str, Document] = {}  # By URI.
_shutdown_requested = Event()


def serve() -> int:
    """Run until the editor leaves. The exit code is 0 only if it asked for a shutdown first, as the protocol says."""
    gc.freeze()  # Else every few keys the collector goes through all that pygls has imported.
    server.start_io()  # This swallows the SystemExit that carries pygls's own exit code.
    return 0 if _shutdown_requested.is_set() else 1


@lru_cache(maxsize=8)
def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n")[:-1])]


def _range(span: Span) -> types.Range:
    def position(offset: int) -> types.Position:
        line = bisect_right(starts, offset) - 1
        return types.Position(line, server.workspace.position_codec.client_num_units(text[starts[line] : offset]))

    text, starts = span.source.text, _line_starts(span.source.text)
    return types.Range(position(span.start), position(span.end))


def _offset(document: Document, position: types.Position) -> int:
    text, starts = document.source.text, _line_starts(document.source.text)
    offset, units = starts[position.line] if position.line < len(starts) else len(text), position.character
    while units > 0 and text[offset : offset + 1] not in ("", "\n"):
        offset, units = offset + 1, units - server.workspace.position_codec.client_num_units(text[offset])
    return offset


def _read(path: Path, named_at: Span | None) -> Source:
    """A file's text: the editor's copy, saved or not, if it is open, and otherwise the one on disk."""
    for document in _open.values():
        if os.path.realpath(document.source.name) == os.path.realpath(path):
            return Source(str(path), document.source.text)
    return read_source(path, named_at)


def _publish(uri: str, document: Document) -> None:
    _open[uri] = document
    found = [
        types.Diagnostic(
            _range(span),
            "\n".join(filter(None, (fault.message, fault.remedy))),
            _SEVERITIES[fault.severity],
            source="fuzzylang",
        )
        for span, fault in document.diagnostics
    ]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found))


def _refresh_others(changed: str) -> None:
    """Recheck every other open file that includes any file, since the change may have affected it."""
    for uri, document in list(_open.items()):
        if uri != changed and (len(document.program.sources) > 1 or document.program.incomplete):
            _publish(uri, Document(document.source, _read, document.memo))


@server.feature(types.SHUTDOWN)
def shutdown(params: None) -> None:
    _shutdown_requested.set()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    text = server.workspace.get_text_document(uri).source.replace("\r\n", "\n").replace("\r", "\n")
    memo = _open[uri].memo if uri in _open else Memo()
    _publish(uri, Document(Source(uris.to_fs_path(uri) or "untitled", text), _read, memo))
    _refresh_others(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    _open.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))
    _refresh_others(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[" "]))
def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
    document = _open.get(params.text_document.uri)
    if not document:
        return []
    span, choices = completions(document, _offset(document, params.position))
    if params.context and params.context.trigger_character:  # Unasked, only names are worth a pop-up.
        choices = [choice for choice in choices if choice.kind in ("variable", "term")]
    return [
        types.CompletionItem(
            choice.text,
            kind=_KINDS[choice.kind],
            detail=choice.detail or None,
            sort_text=f"{k:04}",
            filter_text=choice.text if span.text.startswith('"') else choice.text.strip('"'),
            text_edit=types.TextEdit(_range(span), choice.text),
        )
        for k, choice in enumerate(choices)
    ]


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    document = _open.get(params.text_document.uri)
    found = document and document.named_at(_offset(document, params.position))
    if not (document and found):
        return None
    text = "\n".join(hover_lines(document, found[1]))
    fence = "`" * (3 + text.count("`"))  # So that no name can close it.
    return types.Hover(
        types.MarkupContent(types.MarkupKind.Markdown, f"{fence}fuzzylang\n{text}\n{fence}"), _range(found[0])
    )


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    document = _open.get(params.text_document.uri)
    if not document:
        return None
    offset = _offset(document, params.position)
    path, found = document.included_at(offset), document.named_at(offset)
    span = Span(Source(str(path), ""), 0, 0) if path and os.path.isfile(path) else found[1].name.span if found else None
    if span is None:
        return None
    uri = (
        params.text_document.uri if span.source == document.source else Path(os.path.abspath(span.source.name)).as_uri()
    )
    return types.Location(uri, _range(span))


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    document = _open.get(params.text_document.uri)
    if not document or any(fault.severity == "error" for _, fault in document.diagnostics):
        return []
    source = document.source
    text = formatted(source, document.memo)
    return [types.TextEdit(_range(Span(source, 0, len(source.text))), text)] if text != source.text else []
