"""The set-up of the search over values: its space of rule bases, its likelihoods, and the frames of its files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array, Values
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Program
from fuzzylang.diagnostics import FuzzylangError, Source, error, raise_errors
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.graph.evaluation import censoring, degree_of, known_values
from fuzzylang.graph.likelihoods import rough_outputs
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.families import FAMILIES, NORMAL
from fuzzylang.model.parts import Is, Model, Variable
from fuzzylang.rewrite.freezing import inlined
from fuzzylang.searching.subject import DEFAULT_RULES, VALUE_CLAUSES, SearchOptions, Subject, with_clamps
from fuzzylang.searching.values.candidates import Edges, Runs, Scale, Space, Subsets, marks_for
from fuzzylang.searching.values.scoring import Noise
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import parse
from fuzzylang.syntax.printer import BLANK, Entry, entries, remark, statements_of
from fuzzylang.syntax.quoting import quoted


@dataclass(frozen=True, eq=False)
class ValueContext:
    """Everything that a task of the search over values needs, so that it can run on any machine."""

    space: Space
    columns: Array  # Inputs by rows.
    noises: tuple[Noise, ...]
    seed: int


def value_context(
    subject: Subject, bound_models: Sequence[BoundModel], recut: frozenset[str], options: SearchOptions, seed: int
) -> ValueContext:
    """Build the context from a stand-in model for each likelihood."""
    space, columns = space_of(subject, bound_models[0], recut, options)
    return ValueContext(
        replace(space, likelihoods=len(bound_models)), columns, tuple(map(noise_of, bound_models)), seed
    )


def space_of(subject: Subject, bound: BoundModel, recut: frozenset[str], options: SearchOptions) -> tuple[Space, Array]:
    """The space, and its inputs by rows. Learned terms are held at their prior medians."""
    model, scales, inputs = bound.model, list[Scale](), list[Variable]()
    values = known_values(model, prior_medians(model), bound.observations.values)
    for variable in (v for v in model.inputs if any(v.name == usable.name for usable in subject.inputs)):
        if own := list(_scales(model, variable, len(inputs), values, variable.name in recut)):
            scales += own
            inputs.append(variable)
    if not inputs:
        remedy = "give it more rows, or an input whose values differ"
        raise FuzzylangError(error("no input varies enough for a rule to read", bound.observations.source, remedy))
    ((output, _),) = model.scored
    space = Space(
        inputs=tuple(variable.name for variable in inputs),
        scales=tuple(scales),
        numeric=() if output.unordered else tuple(k for k, variable in enumerate(inputs) if not variable.unordered),
        classes=len(output.levels) if output.unordered else 0,
        likelihoods=1,
        max_rules=options.max_rules or DEFAULT_RULES,
        max_clauses=options.max_clauses or VALUE_CLAUSES,
    )
    return space, np.array([values[name] for name in space.inputs])


def _scales(
    model: Model, variable: Variable, place: int, values: Mapping[str, Values], is_recut: bool
) -> Iterator[Scale]:
    x = np.asarray(values[variable.name])
    if not np.ptp(x) > 0:  # Nor is an input with empty cells searched.
        return
    if variable.unordered:
        present, codes = np.unique(x.astype(int), return_inverse=True)
        yield Subsets(place, tuple(variable.levels[k] for k in present), codes)
        return
    names = [term.name for term in variable.terms if not term.anonymous]
    degrees = {name: degree_of(model, Is(variable.name, name), values) for name in names}
    # In the order of the rows where they hold, which makes neighbours of terms however they were listed.
    ordered = sorted((n for n in names if np.ptp(degrees[n])), key=lambda n: degrees[n] @ x / degrees[n].sum())
    if ordered:
        yield Runs(place, tuple(ordered), np.array([degrees[name] for name in ordered], dtype=float))
    if not (ordered and (variable.levels or len(np.unique(x)) == 2)):
        edges = Edges(place, x, marks_for(x), is_crisp=not is_recut)
        yield from [edges] if edges.words else []


def noise_of(bound: BoundModel) -> Noise:
    model = bound.model
    ((output, law),) = model.scored
    named, rough = set(references(*law.expressions)), rough_outputs(model, bound.columns, bound.observed, 0.5)[0]
    deviation = float(rough.std()) or max(abs(float(rough[0])), 1.0)
    place = 1 - math.floor(math.log10(deviation))
    values = known_values(model, {}, bound.observations.values)
    return Noise(
        law,
        tuple(parameter for parameter in model.parameters if parameter.name in named),
        bound.observations.values[output.name],
        censoring(model, law, bound.observations.values),
        {name: column for name, column in values.items() if name in named},
        round(float(rough.mean()), place),
        round(deviation, place),
    )


_ABOUT_THE_COLUMN = ("FROM", "LEVELS", "CATEGORIES")
_SCALES = {"log": "natural logarithm", "logit": "log-odds", "probit": "probit"}


@dataclass(frozen=True)
class Frame:
    inputs: tuple[Entry, ...]  # With the author's priors and terms.
    output: tuple[Entry, ...]  # With the likelihood.
    recut: frozenset[str]  # The inputs whose terms are the search's own.
    scale: str = ""  # What the conclusions are, under a link.

    def filled(self, terms: Mapping[str, Sequence[str]], rules: Sequence[str]) -> list[Entry]:
        """A whole file's entries: this frame with TERM lines for some inputs and with rules, each given as text."""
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
    """A frame for each likelihood to try: the author's, and for a bounded measurement also a normal with no link."""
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
    is_input = False
    for entry in without_terms(inlined(subject.model), recut):
        statement = entry.statement
        is_input = not statement.is_output if isinstance(statement, tree.Variable) else is_input
        if isinstance(statement, tree.Prior) or (is_input and isinstance(statement, tree.Variable | tree.Term)):
            yield entry


def without_terms(listed: Sequence[Entry], recut: frozenset[str]) -> Iterator[Entry]:
    """The entries, without the terms of the inputs that get the search's own."""
    is_recut = False
    for entry in listed:
        if isinstance(statement := entry.statement, tree.Variable) and (is_recut := statement.name.text in recut):
            options = tuple(option for option in statement.options if option.keyword not in ("TERMS", "STEP"))
            yield replace(entry, statement=replace(statement, options=options))
        elif not (is_recut and isinstance(statement, tree.Term)):
            yield entry


def _output(subject: Subject, keeps_range: bool) -> Entry:
    """The output's declaration without its terms or their options. Its range is kept only if its scale is unchanged."""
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
    rules = [f"IF {' OR '.join(clauses)} THEN {conclusion}", f"OTHERWISE {conclusion}"]
    if subject.output.has_start:
        rules = [f"IF {' OR '.join(clauses)} THEN {quoted(subject.output.name.text)} RISES BY 0%"]
    listed = [e for e in frame.filled({}, rules) if not isinstance(e.statement, tree.Data | tree.ModelPrior)]
    statements = statements_of(with_clamps(listed) if clamped else listed)
    return replace(check(Program(statements, list(subject.model.sources)), subject.model.name), warnings=())
