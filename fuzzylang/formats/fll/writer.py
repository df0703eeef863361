"""Writes a fixed model as a fuzzylite .fll file."""

from collections.abc import Iterator

from fuzzylang.diagnostics import warning
from fuzzylang.formats import fuzzylite_text
from fuzzylang.formats.exporting import Export, identifier, method_of
from fuzzylang.formats.fuzzylite_text import plain
from fuzzylang.formats.vocabulary import FIRST_MAXIMUM, FLL_METHODS, FLL_ROLES, FLL_S_NORMS, their_name
from fuzzylang.model.parts import Is, Output, Variable

RESOLUTION = 1000


def write(export: Export) -> Iterator[str]:
    model = export.model
    fuzzylite_text.use_identifiers(export)
    yield f"Engine: {identifier(model.name)}"
    for variable in (*model.inputs, *model.outputs):
        yield f"{'Output' if isinstance(variable, Output) else 'Input'}Variable: {export.names[variable.name]}"
        yield from (f"  {line}" for line in _variable(export, variable))
    for k, (_, norms, rules) in enumerate(fuzzylite_text.blocks(export, by_output=False), 1):
        yield from (f"RuleBlock: rules{k}", "  enabled: true")
        for key, (role, names) in FLL_ROLES.items():
            yield f"  {key}: {their_name(norms[role], names) if role in norms else 'none'}"
        yield "  activation: General"
        yield from (f"  rule: {fuzzylite_text.rule_in_words(export, rule, str.lower, ' and ')}" for rule in rules)
    if any(output.is_fuzzy_set for output in model.outputs):
        message = f"fuzzylite defuzzifies on a grid, here of {RESOLUTION:,} points, where fuzzylang is exact"
        export.notes.append(warning(message, None, "for closer figures, raise the number after the defuzzifier"))


def _variable(export: Export, variable: Variable) -> Iterator[str]:
    yield "enabled: true"
    yield f"range: {' '.join(map(plain, variable.range)) if variable.range else '-inf inf'}"
    yield f"lock-range: {str(variable.clamp).lower()}"
    if isinstance(variable, Output):
        fuzzylite_text.require_summed_rules(export, variable)
        fuzzylite_text.require_no_grid(export, variable)
        if variable.defuzzifier == "mom":
            export.note(FIRST_MAXIMUM, variable.span, "this model takes them all; check the rows where rules tie")
        manner = RESOLUTION if variable.is_fuzzy_set else "Tsukamoto" if variable.is_tsukamoto else "TakagiSugeno"
        yield f"aggregation: {their_name(variable.aggregation, FLL_S_NORMS) if variable.is_fuzzy_set else 'none'}"
        yield f"defuzzifier: {method_of(export, variable, FLL_METHODS)} {manner}"
        yield f"default: {plain(variable.default) if isinstance(variable.default, float) else 'nan'}"
        yield "lock-previous: false"
    for term in variable.terms:
        definition = fuzzylite_text.fuzzylite_term(export, variable, term)
        yield f"term: {export.names[Is(variable.name, term.name)]} {definition}"
