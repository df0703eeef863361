"""DATA and MODEL PRIOR."""

from dataclasses import replace
from typing import Any

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.loading import Program, S, beside
from fuzzylang.checking.values import constant
from fuzzylang.diagnostics import collecting, error, listing, suggest
from fuzzylang.model import limits
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import CHOICES, ROW_NUMBERS, DataFile, Reading
from fuzzylang.syntax import tree


def with_settings(context: Context, program: Program, model: Model) -> Model:
    with collecting(context.errors):
        if data := _only(context, program, tree.Data, "DATA"):
            model = replace(model, data=DataFile(beside(data.path), data.path.span, _reading(data)))
    if prior := _only(context, program, tree.ModelPrior, "MODEL PRIOR"):
        model = replace(model, weight=_weight(context, prior.weight))
        if model.weight <= 0:
            raise refuse("a model's prior weight must be above 0", prior.weight.span, "the default is 1")
    return model


def _weight(context: Context, node: tree.Expression) -> float:
    """It may be smaller than any other number in a model, because a search can charge that much."""
    if isinstance(node, tree.Number) and limits.LEAST_WEIGHT <= node.value < 1:
        return node.value
    return constant(context, node, "MODEL PRIOR")


def _only(context: Context, program: Program, kind: type[S], keyword: str) -> S | None:
    """The one statement of this kind. A file's own overrides that of a file which it includes."""
    found = program.of(kind)
    found = [statement for statement in found if statement.span.source == program.sources[0]] or found
    for repeat in found[1:]:
        message = f"{keyword} is already given, on {found[0].span.seen_from(repeat.span)}"
        context.errors.append(error(message, repeat.span, "remove one"))
    return found[0] if found else None


def _reading(statement: tree.Data) -> Reading:
    given: dict[str, Any] = {}
    for key, value in statement.options:
        known = [name.upper() for name in vars(Reading())]
        if key.text.upper() not in known:
            raise refuse(f"{key.text} is not an option of DATA", key.span, suggest(key.text, known, "the options are"))
        if key.word in given:
            raise refuse(f"{key.text} is given twice", key.span, "remove one")
        text = value.text if isinstance(value, tree.Name) else value.span.text
        if key.word in ROW_NUMBERS and not (text.isascii() and text.isdigit() and len(text) < 9):
            raise refuse(f"{key.text.upper()} takes the number of a row", value.span, "the first row is 1")
        if key.word in CHOICES and text.lower() not in CHOICES[key.word]:
            raise refuse(
                f"{key.text.upper()} cannot be {text}", value.span, f"write {listing(CHOICES[key.word], 'or')}"
            )
        given[key.word] = int(text) if key.word in ROW_NUMBERS else text.lower() if key.word in CHOICES else text
    return Reading(**given)
