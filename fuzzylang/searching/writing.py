"""The results as .fbl files, and the care that keeps them from replacing anything else."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program
from fuzzylang.comparison.figures import percent
from fuzzylang.diagnostics import FuzzylangError, error, number
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.writing import require_writable, write_atomically
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.model.usage import essential, term_expressions
from fuzzylang.rewrite.freezing import needed_inputs
from fuzzylang.rewrite.inlining import data_statement
from fuzzylang.searching.journal import NAME, Journal
from fuzzylang.searching.stage import Finalist, FoundRule
from fuzzylang.searching.subject import Subject
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, remark, statements_of
from fuzzylang.syntax.printer import printed

_READ, _FITTED = "Reads: ", "Fitted: "


def model_text(subject: Subject, found: Finalist, data: tuple[Path, Reading] | None, folder: Path) -> str:
    """With a DATA line that leads from `folder`, and each rule under its reading."""
    span, rules = subject.output.span, iter(found.rules)
    weight = tree.Number(span, float(number(math.exp(found.log_prior), 4)))
    origin = Path(subject.model.sources[0].name).name
    listed = [
        remark(f"Found by fuzzylang search, from {origin}. Its rules were fitted to the data."),
        *([Entry(data_statement(*data, folder, span))] if data else []),
        remark("the chance of these rules among all that could be tried", tree.ModelPrior(span, weight)),
        BLANK,
    ]
    for entry in found.entries:
        if isinstance(entry.statement, tree.Rule):
            listed += _remarks(next(rules), entry.statement)
        listed.append(entry)
    return printed(listed)


def _remarks(rule: FoundRule, statement: tree.Rule) -> list[Entry]:
    chance = "" if math.isnan(rule.probability) else f" Probability {percent(rule.probability)}."
    texts = [f"{_READ}{rule.reading}.{chance}"]
    if isinstance(statement.consequents[0], tree.Phrase):
        texts.append(f"{_FITTED}{rule.text}")
    return [BLANK, *(remark(line) for text in texts for line in paragraph(text, "", "  "))]


def checked(listed: Sequence[Entry], subject: Subject) -> Model:
    return essential(_checked(listed, subject))


def _checked(listed: Sequence[Entry], subject: Subject) -> Model:
    return check(Program(statements_of(listed), list(subject.model.sources)), "finalist")


def tidied(listed: Sequence[Entry], subject: Subject) -> list[Entry]:
    """A result's entries, without what it does not need, what its heading will say, or an earlier search's remarks."""
    kept, is_remark = [], False
    for entry in listed:
        text = "" if entry.statement else entry.comment.removeprefix("# ")
        is_remark = text.startswith((_READ, _FITTED)) or (is_remark and text.startswith("  "))
        if not (is_remark or isinstance(entry.statement, tree.Data | tree.ModelPrior)):
            kept.append(entry)
    return with_clamps(list(_without_idle_parts(kept, _checked(kept, subject))))


def with_clamps(listed: Sequence[Entry]) -> list[Entry]:
    """With CLAMP on each input that has a range, so that the model can predict beyond it."""
    result = []
    for entry in listed:
        if isinstance(variable := entry.statement, tree.Variable) and not variable.is_output:
            keywords = [option.keyword for option in variable.options]
            if "IN" in keywords and "CLAMP" not in keywords:
                options = (*variable.options, tree.Option(variable.span, "CLAMP"))
                entry = replace(entry, statement=replace(variable, options=options))
        result.append(entry)
    return result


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
