"""A search's subject (the user's output and usable inputs) and options, and the writing of its result files."""

import hashlib
import math
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.context import term_lines, term_names
from fuzzylang.checking.loading import Program, gather, regather
from fuzzylang.checking.rules import written_clauses
from fuzzylang.comparison.number_format import percent
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, error, number, suggest, warning
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import setting
from fuzzylang.files.writing import require_writable, write_atomically
from fuzzylang.model import limits
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Variable, clauses
from fuzzylang.model.reading import ReadOptions
from fuzzylang.model.usage import prune_unused, term_expressions
from fuzzylang.rewrite.freezing import data_statement, needed_inputs
from fuzzylang.searching.journal import NAME, Journal
from fuzzylang.searching.stage import Finalist, FoundRule
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import BLANK, Entry, printed, remark, statements_of

_PLAIN_WORDS = (["lo", "hi"], ["lo", "med", "hi"])  # As `init` lists them.


@dataclass(frozen=True)
class Subject:
    model: Model  # If it has no rules, it has no outputs either.
    program: Program
    output: tree.Variable
    inputs: tuple[Variable, ...]
    notes: tuple[Diagnostic, ...]
    origin: str = ""  # The names of the files, if it is a pool of several.

    @property
    def likelihood(self) -> tree.Likelihood | None:
        return next(iter(self.program.of(tree.Likelihood)), None)

    @property
    def is_grouped(self) -> bool:
        return any(m.keyword == "GROUPED BY" for law in self.program.of(tree.Likelihood) for m in law.modifiers)

    @property
    def output_words(self) -> list[str]:
        return term_names(self.output, self._lines(self.output))

    def has_own_words(self, name: str) -> bool:
        """Whether the author has written terms for this variable, other than the plain list LO, MED, HI."""
        statement = next(variable for variable in self.program.of(tree.Variable) if variable.name.text == name)
        listed = [[word.word for word in option.names] for option in statement.options if option.keyword == "TERMS"]
        return bool(self._lines(statement)) or any(words not in _PLAIN_WORDS for words in listed)

    def _lines(self, variable: tree.Variable) -> list[tree.Term]:
        return term_lines(self.program.statements, self.program.sources[0])[variable.name.text]


def searchable_program(model: Model, is_pooled: bool = False) -> Program:
    """The model's statements. It raises an error unless they have one output, no formula and not too many rules."""
    program = regather(model.sources)
    for derived in (v for v in program.of(tree.Variable) if v.is_derived and not (is_pooled or adjusts(program))):
        remedy = "declare it as an INPUT with FROM, or search without it"
        raise FuzzylangError(
            error("search takes DERIVED only beside ADJUSTS, or among several models", derived.span, remedy)
        )
    if len(outputs := outputs_of(program)) != 1:
        message = f"search takes a model with one output, and {model.name} has {len(outputs)}"
        place = outputs[1].name.span if outputs else model.sources[0].name
        remedy = "search for each output in a file of its own" if outputs else "add one"
        raise FuzzylangError(error(message, place, remedy))
    for rule in model.rules[limits.SEARCHED_RULES :]:
        message = f"search starts from {limits.SEARCHED_RULES} rules at most"
        raise FuzzylangError(error(message, rule.span, "leave out some, or search from the variables alone"))
    for law in (law for _, law in model.scored if law.order):
        remedy = "search without it, and then add it to the rules that are found and compare them"
        raise FuzzylangError(error("search does not take CORRELATED ALONG", law.span, remedy))
    for formula in (formula for formula in program.of(tree.Formula) if formula.output.word == outputs[0].name.word):
        remedy = "remove it to start afresh"
        raise FuzzylangError(error("search alters rules, and this is a formula", formula.span, remedy))
    return program


def outputs_of(program: Program) -> Sequence[tree.Variable]:
    return [statement for statement in program.of(tree.Variable) if statement.is_output and not statement.is_derived]


def adjusts(program: Program) -> bool:
    return any(output.has_start for output in outputs_of(program))


def label_of(given: str, model: Model) -> str:
    labels = [rule.label for rule in model.rules if rule.label != "\0"]
    found = [given] if given in labels else [label for label in labels if label.casefold() == given.casefold()]
    if len(found) != 1:
        remedy = suggest(given, labels, "its rules are") or f"it has no rules, so leave out {setting('keep')}"
        raise FuzzylangError(error(f"{model.name} has no rule {given} to keep", None, remedy))
    return found[0]


def subject_of(model: Model, program: Program, table: Table) -> Subject:
    read = {clause.variable for rule in model.rules for clause in clauses(rule.condition)}
    declared = [variable for variable in model.inputs if not variable.is_key]
    absent = [v for v in declared if v.name not in read and not all(map(table.matches, references(v.column)))]
    # A mark of censoring is part of the outcome, and a rule that read it would be peeking.
    conditions = [m.condition for law in program.of(tree.Likelihood) for m in law.modifiers if m.condition]
    marks = {clause.variable.word for condition in conditions for clause in written_clauses(condition)}
    ends = (m for law in program.of(tree.Likelihood) for m in law.modifiers if m.keyword == "CENSORED BETWEEN")
    marks |= {end.word for m in ends for end in (m.name, m.value) if isinstance(end, tree.Name)}
    inputs = tuple(v for v in declared if v not in absent and (v.name in read or v.name.lower() not in marks))
    if not inputs:
        remedy = "declare one that has a column in the data, as in INPUT x IN [0, 10] TERMS LO, MED, HI"
        raise FuzzylangError(error(f"{model.name} has no input for a rule to read", model.sources[0].name, remedy))
    notes = (warning(f"{v.name} has no column, so no rule will use it", v.span, "add it to the data") for v in absent)
    return Subject(model, program, outputs_of(program)[0], inputs, tuple(notes))


_READ, _FITTED = "Reads: ", "Fitted: "


def model_text(subject: Subject, found: Finalist, data: tuple[Path, ReadOptions] | None, folder: Path) -> str:
    """A finalist as .fbl text, with a DATA path relative to `folder`, and a comment that describes each rule."""
    span, rules = subject.output.span, iter(found.rules)
    weight = tree.Number(span, float(number(math.exp(found.log_prior), 4)))
    origin = subject.origin or Path(subject.model.sources[0].name).name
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


def as_file(listed: Sequence[Entry]) -> Model:
    """The model that these entries would be once written. Unlike `checked`, it can be read again from its sources."""
    return check(gather(Source("<finalist>", printed(listed))), "finalist")


def checked(listed: Sequence[Entry], subject: Subject) -> Model:
    return prune_unused(_checked(listed, subject))


def _checked(listed: Sequence[Entry], subject: Subject) -> Model:
    return check(Program(statements_of(listed), list(subject.model.sources)), "finalist")


def tidied(listed: Sequence[Entry], subject: Subject, clamped: bool = True) -> list[Entry]:
    """A result's entries, without what it does not need, what its heading will say, or an earlier search's remarks."""
    kept, is_remark = [], False
    for entry in listed:
        text = "" if entry.statement else entry.comment.removeprefix("# ")
        is_remark = text.startswith((_READ, _FITTED)) or (is_remark and text.startswith("  "))
        if not (is_remark or isinstance(entry.statement, tree.Data | tree.ModelPrior)):
            kept.append(entry)
    model = _checked(kept, subject)
    sizes = references(*(e for output, law in model.scored for e in (output.start, *law.expressions)))
    kept = list(_without_idle_parts(kept, model))
    return with_clamps(kept, set(sizes)) if clamped else kept


def with_clamps(listed: Sequence[Entry], spared: Collection[str] = ()) -> list[Entry]:
    """The entries with CLAMP on each input that has a range, so that the model can predict beyond it.

    A start or an exposure must be `spared`, or a large one would be priced as a smaller.
    """
    result = []
    for entry in listed:
        if isinstance(variable := entry.statement, tree.Variable) and not variable.is_output:
            keywords = [option.keyword for option in variable.options]
            if "IN" in keywords and "CLAMP" not in keywords and variable.name.text not in spared:
                options = (*variable.options, tree.Option(variable.span, "CLAMP"))
                entry = replace(entry, statement=replace(variable, options=options))
        result.append(entry)
    return result


def _without_idle_parts(listed: Sequence[Entry], model: Model) -> Iterator[Entry]:
    """The entries, less the inputs that no rule reads and the priors that served only those."""
    needed = prune_unused(model)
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


DEFAULT_RULES, DEFAULT_CHAINS = 8, 8
WORD_CLAUSES, VALUE_CLAUSES = 3, 4  # The default limit in a rule that concludes a word, and in any other.


@dataclass(frozen=True)
class SearchOptions:
    max_rules: int | None = None  # By default DEFAULT_RULES, or as many as the expert wrote.
    max_clauses: int | None = None  # In one rule. The default allows as many as the expert's longest has.
    keep: tuple[str, ...] = ()  # The labels of rules that must stay.
    words: bool = False  # Whether rules may conclude only the output's words.
    new_terms: bool = False  # Whether the author's own terms may be replaced.
    seconds: float | None = None
    candidates: int | None = None  # Stop after screening so many.
    chains: int | None = None
    best: int = 5  # How many results to write.
    holdout: float | None = None  # The share of the rows to hide from the search and test on.
    test: Table | None = None  # Independent rows to test on instead.
    force: bool = False  # Whether another search's files may be replaced.
