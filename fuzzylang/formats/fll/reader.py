"""Reads fuzzylite's .fll files."""

import math
from dataclasses import dataclass, field

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Source, Span, raise_errors, suggest
from fuzzylang.formats import rule_text, terms, vocabulary
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.formats.importer import note_every_rule_counts, note_tied_maxima
from fuzzylang.formats.system import (
    System,
    Variable,
    disabled_variable,
    halves,
    interval,
    lines,
    name_at,
    real,
    reals,
    words,
)
from fuzzylang.formats.vocabulary import FLL_ROLES, FLL_S_NORMS, FLL_T_NORMS, FUZZYLITE, translated

_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_OUTPUT_KEYS = ("aggregation", "accumulation", "defuzzifier", "default", "lock-previous", "lock-valid")
_KEYS = {
    "Engine": ("description",),
    "InputVariable": _VARIABLE_KEYS,
    "OutputVariable": _VARIABLE_KEYS + _OUTPUT_KEYS,
    "RuleBlock": ("description", "enabled", "conjunction", "disjunction", "implication", "activation", "rule"),
}


@dataclass
class _Block:
    kind: str
    name: Span
    settings: dict[str, Span] = field(default_factory=dict)  # Without those that are "none".
    items: list[Span] = field(default_factory=list)  # Its terms or rules.

    def is_on(self, key: str, default: bool = False) -> bool:
        if key in self.settings and self.settings[key].text.lower() not in ("true", "false"):
            raise refuse(f"{key} cannot be {self.settings[key].text}", self.settings[key], "write true or false")
        return self.settings[key].text.lower() == "true" if key in self.settings else default

    @property
    def description(self) -> str:
        return self.settings["description"].text if "description" in self.settings else ""


def read(source: Source) -> System:
    system = System(source)
    blocks = _blocks(system)
    system.description = " ".join(block.description for block in blocks if block.kind == "Engine")
    declared = [block for block in blocks if block.kind.endswith("Variable")]
    variables = [system.add_variable(name_at(block.name), block.kind == "OutputVariable") for block in declared]
    for variable, block in zip(variables, declared, strict=True):
        with system.collecting_errors():
            _variable(system, variable, block)
    for block in (block for block in blocks if block.kind == "RuleBlock"):
        with system.collecting_errors():
            _rule_block(system, block)
    raise_errors(system.errors)
    for variable, block in zip(variables, declared, strict=True):
        note_tied_maxima(system, variable)
        if variable.is_weighted:
            note_every_rule_counts(system, variable, block.settings.get("aggregation"))
    return system


def _blocks(system: System) -> list[_Block]:
    blocks: list[_Block] = []
    for line in lines(system.source, r"[^#\n]*"):
        with system.collecting_errors():
            key, value = halves(line, ":", "range: 0 10")
            allowed = _KEYS[blocks[-1].kind] if blocks else ()
            if key.text in _KEYS:
                blocks.append(_Block(key.text, value))
            elif key.text not in allowed:
                remedy = suggest(key.text, [*allowed, *_KEYS], "a line here can start with")
                raise refuse(f"{key.text or 'this line'} does not belong here", key, remedy)
            elif key.text in ("term", "rule"):
                blocks[-1].items.append(value)
            elif value.text not in ("", "none"):
                blocks[-1].settings[key.text] = value
    return blocks


def _variable(system: System, variable: Variable, block: _Block) -> None:
    settings = block.settings
    for line in block.items:
        with system.collecting_errors():
            parts = words(line)
            if len(parts) < 3:
                raise refuse("this is not a whole term", line, "it should read like: term: low Triangle 0 0 5")
            given = [parts[2].to(line)] if parts[1].text == "Function" else parts[2:]
            term = terms.fuzzylite_term(system, variable, name_at(parts[0]), parts[1], given, parts[1].to(line))
            system.add_term(variable, term)
    if not block.is_on("enabled", default=True):
        raise disabled_variable(settings["enabled"])
    variable.description, variable.clamp = block.description, block.is_on("lock-range")
    if variable.is_output:
        _output(variable, block)
    if "range" in settings:
        variable.range = interval(settings["range"], reals(settings["range"]), variable.is_weighted)
    terms.settle_edges(system, variable, FUZZYLITE)


def _output(variable: Variable, block: _Block) -> None:
    settings = block.settings
    if "defuzzifier" not in settings:
        raise refuse(f"{variable.name.text} has no defuzzifier", block.name, "add a line: defuzzifier: Centroid")
    method = (words(settings["defuzzifier"]) or [settings["defuzzifier"]])[0]
    variable.method = translated(method, vocabulary.FLL_METHODS, "defuzzifier")
    variable.default = real(settings["default"], finite=False) if "default" in settings else math.nan
    if block.is_on("lock-previous") or block.is_on("lock-valid"):
        variable.default = math.nan
    aggregation = settings.get("aggregation") or settings.get("accumulation")
    if variable.is_weighted:
        has_shapes = any(isinstance(term.value, FixedShape) for term in variable.terms)
        if has_shapes and "TakagiSugeno" in settings["defuzzifier"].text:
            message = "TakagiSugeno on shapes cannot be converted: fuzzylite takes their degrees for values"
            raise refuse(message, settings["defuzzifier"], "write Tsukamoto, or make the terms Constant")
        variable.aggregation = "sum"
    elif aggregation:
        variable.aggregation = translated(aggregation, FLL_S_NORMS, "operator")
    else:
        raise refuse(f"{variable.name.text} has no aggregation", block.name, "add a line: aggregation: Maximum")


def _rule_block(system: System, block: _Block) -> None:
    settings = dict(block.settings)
    if not block.is_on("enabled", default=True):
        system.note_disabled_rules(settings["enabled"])
        return
    activation = settings.get("activation")
    if activation and activation.text in FLL_T_NORMS:  # Before version 6, this was the word for the implication.
        settings.setdefault("implication", activation)
    elif activation and activation.text != "General":
        message = f"the activation {activation.text} cannot be converted"
        raise refuse(message, activation, "here every rule fires, which is General")
    norms = vocabulary.stated_norms(settings, FLL_ROLES)
    for line in block.items:
        with system.collecting_errors():
            system.rules += rule_text.rules(system, rule_text.parse(line, "statement"), None, norms, FUZZYLITE)
