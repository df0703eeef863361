"""The results as .fbl files: the expert's own file, with other rules."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program
from fuzzylang.diagnostics import FuzzylangError, error, number
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.writing import require_writable, write_atomically
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.model.usage import essential, term_expressions
from fuzzylang.rewrite.freezing import needed_inputs
from fuzzylang.rewrite.inlining import data_statement, inlined
from fuzzylang.searching.candidates import Space
from fuzzylang.searching.changes import changes, fresh_labels, statement_of
from fuzzylang.searching.findings import Finalist
from fuzzylang.searching.journal import NAME, Journal
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, remark, statements_of
from fuzzylang.syntax.printer import printed


def model_text(model: Model, space: Space, found: Finalist, data: tuple[Path, Reading] | None, folder: Path) -> str:
    rest = [e for e in inlined(model) if not isinstance(e.statement, tree.Data | tree.ModelPrior)]
    weight = float(number(math.exp(found.log_prior), 4))
    heading = [
        remark(
            f"Found by fuzzylang search, from {Path(model.sources[0].name).name}. Its rules were fitted to the data."
        ),
        *([Entry(data_statement(*data, folder, space.span))] if data else []),
        remark(
            "the chance of these rules among all that could be tried",
            tree.ModelPrior(space.span, tree.Number(space.span, weight)),
        ),
    ]
    listed = [*heading, BLANK, *_with_rules(rest, space, found)]
    return printed(list(_without_idle_parts(listed, check(Program(statements_of(listed), list(model.sources)), ""))))


def _with_rules(listed: Sequence[Entry], space: Space, found: Finalist) -> Iterator[Entry]:
    made = changes(space, found.candidate)
    altered = {change.rule.span: change for change in made if change.rule}
    new = [change.new for change in made if change.new and not change.rule]
    added = [Entry(statement_of(space, *pair)) for pair in zip(new, fresh_labels(space, made), strict=True)]
    places = [k for k, entry in enumerate(listed) if isinstance(entry.statement, tree.Rule)]
    last_use = max(
        (k for k, e in enumerate(listed[: max(places, default=0)]) if isinstance(e.statement, tree.Use)), default=0
    )
    for k, entry in enumerate(listed):
        statement = entry.statement
        if not isinstance(statement, tree.Rule) or statement.span not in altered:
            yield entry
        elif sketch := altered[statement.span].new:
            changed = Entry(statement_of(space, sketch, statement.label.text if statement.label else None))
            if k > last_use:
                yield changed
            else:  # New rules take the operators of the last rule.
                added.append(changed)
        if places[-1:] == [k]:
            yield from added
    yield from [] if places else [BLANK, *added]


def _without_idle_parts(listed: Sequence[Entry], model: Model) -> Iterator[Entry]:
    """The entries, less the inputs that no rule reads and the priors that served only those."""
    needed = essential(model)
    names = needed_inputs(model) | {output.name for output in needed.outputs}
    terms = (term for v in (*model.inputs, *model.outputs) if v.name in names for term in v.terms)
    names.update(needed.parameter_names, references(*term_expressions(terms)))
    is_idle = False
    for entry in listed:
        statement = entry.statement
        if isinstance(statement, tree.Variable):
            is_idle = statement.name.text not in names
        if isinstance(statement, tree.Prior):
            kept = tuple(name for name in statement.names if name.text in names)
            if kept:
                yield entry if statement.ordered else replace(entry, statement=replace(statement, names=kept))
        elif not (is_idle and isinstance(statement, tree.Variable | tree.Term)):
            yield entry


def _journal_key(content: bytes) -> str:
    return f"wrote {hashlib.sha256(content).hexdigest()[:20]}"


def _results_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("best*.fbl") if re.fullmatch(r"best[0-9]+\.fbl", path.name))


def _is_ours(path: Path, journal: Journal) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and _journal_key(path.read_bytes()) in journal.records


def require_usable(folder: Path) -> None:
    """Refuse, even with `force`, a folder where the search could not write, or would replace one of its inputs."""
    for path in (folder / NAME, *_results_in(folder)):
        require_writable(path, folder_exists=False)


def require_replaceable(journal: Journal, force: bool) -> None:
    """Refuse to replace results that another search wrote, or that someone has edited."""
    for path in (path for path in _results_in(journal.path.parent) if not force and not _is_ours(path, journal)):
        message = f"{path} is not as this search left it"
        raise FuzzylangError(
            error(message, None, f"move it away, choose another {setting('out')}, or add {setting('force', True)}")
        )


def write_results(texts: dict[str, str], journal: Journal, force: bool) -> list[Path]:
    require_replaceable(journal, force)
    paths = [journal.path.parent / f"{name}.fbl" for name in texts]
    for path, text in zip(paths, texts.values(), strict=True):
        content = text.encode(errors="backslashreplace")
        journal.add(_journal_key(content), path.name)
        write_atomically(path, content)
    for stale in (p for p in _results_in(journal.path.parent) if p not in paths and _is_ours(p, journal)):
        stale.unlink()
    return paths
