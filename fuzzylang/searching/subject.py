"""What a search is about: the one output of the user's file, and the inputs that new rules may read."""

from collections.abc import Sequence
from dataclasses import dataclass

from fuzzylang.checking.loading import Program, regather
from fuzzylang.checking.ownership import term_lines, term_names
from fuzzylang.checking.rules import written_clauses
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, warning
from fuzzylang.model import limits
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Variable, clauses
from fuzzylang.syntax import tree

_PLAIN_WORDS = (["lo", "hi"], ["lo", "med", "hi"])  # As `init` lists them.


@dataclass(frozen=True)
class Subject:
    model: Model  # If it has no rules, it has no outputs either.
    program: Program
    output: tree.Variable
    inputs: tuple[Variable, ...]
    notes: tuple[Diagnostic, ...]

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


def searchable_program(model: Model) -> Program:
    """The model's statements, if they have one output and no formula."""
    program = regather(model.sources)
    if len(outputs := _outputs(program)) != 1:
        message = f"search takes a model with one output, and {model.name} has {len(outputs)}"
        place = outputs[1].name.span if outputs else model.sources[0].name
        remedy = "search for each output in a file of its own" if outputs else "add one"
        raise FuzzylangError(error(message, place, remedy))
    for rule in model.rules[limits.SEARCHED_RULES :]:
        message = f"search starts from {limits.SEARCHED_RULES} rules at most"
        raise FuzzylangError(error(message, rule.span, "leave out some, or search from the variables alone"))
    for formula in program.of(tree.Formula):
        remedy = "remove it to start afresh"
        raise FuzzylangError(error("search alters rules, and this is a formula", formula.span, remedy))
    return program


def _outputs(program: Program) -> Sequence[tree.Variable]:
    return [statement for statement in program.of(tree.Variable) if statement.is_output]


def subject_of(model: Model, program: Program, table: Table) -> Subject:
    read = {clause.variable for rule in model.rules for clause in clauses(rule.condition)}
    declared = [variable for variable in model.inputs if not variable.is_grouping]
    absent = [v for v in declared if v.name not in read and not all(map(table.matches, references(v.column)))]
    # A mark of censoring is part of the outcome, and a rule that read it would be peeking.
    conditions = [m.condition for law in program.of(tree.Likelihood) for m in law.modifiers if m.condition]
    marks = {clause.variable.word for condition in conditions for clause in written_clauses(condition)}
    inputs = tuple(v for v in declared if v not in absent and (v.name in read or v.name.lower() not in marks))
    if not inputs:
        remedy = "declare one that has a column in the data, as in INPUT x IN [0, 10] TERMS LO, MED, HI"
        raise FuzzylangError(error(f"{model.name} has no input for a rule to read", model.sources[0].name, remedy))
    notes = (warning(f"{v.name} has no column, so no rule will use it", v.span, "add it to the data") for v in absent)
    return Subject(model, program, _outputs(program)[0], inputs, tuple(notes))
