"""What a declared name stands for, with every `?` and family spelt out."""

from fuzzylang.checking.spelling import spelt, spelt_term
from fuzzylang.lsp.document import Declaration, Document
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Term
from fuzzylang.model.usage import term_expressions
from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import quoted


def hover_lines(document: Document, declaration: Declaration) -> list[str]:
    model, name = document.vocabulary, declaration.name.text
    written = " ".join(declaration.statement.span.text.split())
    if model is None:
        return [written]
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}
    if isinstance(declaration.statement, tree.Prior):
        return _priors(model, [name])
    if declaration.owner is None:
        return [written, *(f"    {_term(term)}" for term in variables[name].terms)]
    term = variables[declaration.owner.name.text].term(name)
    return [_term(term), *_priors(model, list(dict.fromkeys(references(*term_expressions([term])))))]


def _term(term: Term) -> str:
    return f"TERM {quoted(term.name)} = {spelt_term(term)}"


def _priors(model: Model, names: list[str]) -> list[str]:
    lines = [f"{parameter.name} ~ {parameter.prior}" for parameter in model.parameters if parameter.name in names]
    lines += [" < ".join(group) for group in model.sorted_groups if set(group) & set(names)]
    tied = (o for o in model.orderings if set(references(o.lesser, o.greater)) & set(names))
    return lines + [f"{spelt(ordering.lesser)} <= {spelt(ordering.greater)}" for ordering in tied]
