"""The file of a found rule base, less its rules: the author's variables, and a likelihood that lines can drive."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program
from fuzzylang.diagnostics import Source, raise_errors
from fuzzylang.model.families import FAMILIES, NORMAL
from fuzzylang.model.parts import Model
from fuzzylang.rewrite.inlining import inlined
from fuzzylang.searching.options import SearchOptions
from fuzzylang.searching.subject import Subject
from fuzzylang.searching.writing import with_clamps
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, entries, remark, statements_of
from fuzzylang.syntax.parser import parse
from fuzzylang.syntax.quoting import quoted

_ABOUT_THE_COLUMN = ("FROM", "LEVELS", "CATEGORIES")
_SCALES = {"log": "natural logarithm", "logit": "log-odds", "probit": "probit"}


@dataclass(frozen=True)
class Frame:
    inputs: tuple[Entry, ...]  # With the author's priors and terms.
    output: tuple[Entry, ...]  # With the likelihood.
    recut: frozenset[str]  # The inputs whose terms are the search's own.
    scale: str = ""  # What the conclusions are, under a link.

    def filled(self, terms: Mapping[str, Sequence[str]], rules: Sequence[str]) -> list[Entry]:
        """With TERM lines for some inputs, and with rules, each given as text."""
        listed: list[Entry] = []
        for entry in self.inputs:
            name = entry.statement.name.text if isinstance(entry.statement, tree.Variable) else ""
            listed += [entry, *_parsed(terms.get(name, ()))]
        return [*listed, BLANK, *self.output, BLANK, *_parsed(rules)]


def _parsed(lines: Sequence[str]) -> list[Entry]:
    source = Source("<search>", "\n".join(lines))
    statements, errors = parse(source)
    raise_errors(errors)
    return entries(source, statements)


def frames_for(subject: Subject, options: SearchOptions) -> list[Frame]:
    """The first has the author's family. Beside a bounded measurement's there is also a normal, which needs no link."""
    recut = frozenset(
        variable.name
        for variable in subject.inputs
        if not variable.levels and (options.new_terms or not subject.has_own_words(variable.name))
    )
    inputs, written, span = tuple(_inputs(subject, recut)), subject.likelihood, subject.output.span
    if written is None:
        return [Frame(inputs, (_output(subject, keeps_range=True),), recut)]
    name = written.family.function if isinstance(written.family, tree.Call) else written.family
    family = FAMILIES[name.word] if isinstance(name, tree.Name) else NORMAL
    own = written.link.word if written.link else "identity"
    link = family.link if own == "identity" else own
    lines = [_output(subject, keeps_range=link == own), Entry(replace(written, link=tree.Name(span, link)))]
    if link == "identity":
        return [Frame(inputs, (lines[0], Entry(written)), recut)]
    scale = f"the {_SCALES[link]} of the {family.output} of {subject.output.name.text}"
    frames = [Frame(inputs, (remark(f"The rules give {scale}."), *lines), recut, scale)]
    if not (family.support.is_discrete or written.modifiers):
        note = remark(f"Under a normal likelihood, in place of the {family.name}, the lines are in the data's units.")
        normal = _parsed([f"LIKELIHOOD {quoted(subject.output.name.text)} ~ normal(?)"])
        frames.append(Frame(inputs, (note, _output(subject, keeps_range=own == "identity"), *normal), recut))
    return frames


def _inputs(subject: Subject, recut: frozenset[str]) -> Iterator[Entry]:
    keeps_terms = False
    for entry in inlined(subject.model):
        match entry.statement:
            case tree.Variable(is_output=is_output, name=name, options=options) as statement:
                keeps_terms = not is_output and name.text not in recut
                if not keeps_terms:
                    options = tuple(option for option in options if option.keyword not in ("TERMS", "STEP"))
                yield from [] if is_output else [replace(entry, statement=replace(statement, options=options))]
            case tree.Term() if keeps_terms:
                yield entry
            case tree.Prior():
                yield entry


def _output(subject: Subject, keeps_range: bool) -> Entry:
    """Without its terms, and all else that is about them. A range is lost with the scale that it was on."""
    kept = (*_ABOUT_THE_COLUMN, *(("IN", "CLAMP") if keeps_range else ()))
    return Entry(replace(subject.output, options=tuple(o for o in subject.output.options if o.keyword in kept)))


def stand_in_model(subject: Subject, frame: Frame, clamped: bool = True) -> Model:
    """A model that reads every input and every term of the author's."""
    clauses = []
    for variable in subject.inputs:
        terms = [] if variable.name in frame.recut else [term.name for term in variable.terms if not term.anonymous]
        clauses += [f"{quoted(variable.name)} {f'IS {quoted(term)}' if term else '> 0'}" for term in terms or [""]]
    classes = next((option.names for option in subject.output.options if option.keyword == "CATEGORIES"), ())
    conclusion = f"{quoted(subject.output.name.text)} IS {quoted(classes[0].text) if classes else 'normal(0, 1)'}"
    listed = frame.filled({}, [f"IF {' OR '.join(clauses)} THEN {conclusion}", f"OTHERWISE {conclusion}"])
    statements = statements_of(with_clamps(listed) if clamped else listed)
    return replace(check(Program(statements, list(subject.model.sources)), subject.model.name), warnings=())
