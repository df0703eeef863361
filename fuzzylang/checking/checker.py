"""The checker's entry point: the order in which a program is checked, and checks that span several statements."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError

from fuzzylang.checking.clauses import Vocabulary, missing_faults
from fuzzylang.checking.context import COMPUTED, DERIVED, Context, PastLimit, find, own_terms, refuse, with_own_term
from fuzzylang.checking.expectations import expectations, without_ranges
from fuzzylang.checking.likelihoods import check_domain, check_governed, check_start, default_likelihood, likelihood
from fuzzylang.checking.lints import lints, terms_of_no_width
from fuzzylang.checking.loading import Program, regather, with_settings
from fuzzylang.checking.modifiers import modified, require_built_combination
from fuzzylang.checking.restriction import restricted
from fuzzylang.checking.rules import crisp_condition, rules
from fuzzylang.checking.values import Slot, declare_priors, value
from fuzzylang.checking.variables import variable, with_last_resort
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Span, collecting, error, suggest, warning
from fuzzylang.diagnostics.wording import closest
from fuzzylang.model import limits
from fuzzylang.model.expressions import Apply, references
from fuzzylang.model.intervals import bounds, output_bounds
from fuzzylang.model.parts import Condition, Model, Output, Rule, Variable, clauses
from fuzzylang.model.usage import ancestors, evaluation_order, expressions_of
from fuzzylang.syntax import tree


def check(program: Program, name: str, as_fitted: bool = False) -> Model:
    """The checked model, which may have no rules or outputs. Raises a FuzzylangError with every mistake.

    `as_fitted` lets a term of no width stand, since a saved fit keeps the meaning that it was made with.
    """
    context = Context(errors=list(program.errors), incomplete=program.incomplete)
    for broken in program.of(tree.Broken):
        if not {"IF", "THEN", "IS"} & {word.upper() for word in broken.words}:
            context.unparsed_words.update(word.casefold() for word in broken.words)
        context.incomplete |= any(closest(word, ["include"]) for word in broken.words[:1] if len(word) > 5)
    with suppress(PastLimit), collecting(context.errors):
        model = _model(context, program, name)
        if not (context.errors or as_fitted):
            context.errors += terms_of_no_width(model)
        if not context.errors:
            return model
    position = {source: k for k, source in enumerate(program.sources)}

    def place(diagnostic: Diagnostic) -> tuple[int, int]:
        span = diagnostic.place
        return (position[span.source], span.start) if isinstance(span, Span) else (-1, 0)

    raise FuzzylangError(*sorted(context.errors, key=place))


def as_written(model: Model) -> Model:
    """A pruned or fitted model with all its parts again, and without what its data settled."""
    return replace(check(regather(model.sources), model.name, as_fitted=True), weight=model.weight)


def _model(context: Context, program: Program, name: str) -> Model:
    declarations = _declarations(context, program)
    # Inputs come first, because an output's terms may read them.
    declarations.sort(key=lambda declaration: declaration[0].is_output)
    variables = {statement.name.text: variable(context, statement, terms) for statement, terms in declarations}
    vocabulary = Vocabulary(context, variables)
    checked_rules = rules(context, program.statements, vocabulary)
    conditions = _censoring_conditions(vocabulary, program)
    expected = tuple(expectations(vocabulary, program.of(tree.Expect)))
    variables = vocabulary.completed()
    inputs = {name: made for name, made in variables.items() if not isinstance(made, Output)}
    outputs = {name: made for name, made in variables.items() if isinstance(made, Output)}
    for statement, _ in declarations:
        output = outputs.get(statement.name.text)
        if output and output.range is None and all(option.keyword != "DEFAULT" for option in statement.options):
            with collecting(context.errors):
                outputs[output.name] = with_last_resort(output, checked_rules)
    _add_formulas(context, program, outputs, checked_rules)
    _add_likelihoods(context, program, outputs, inputs, conditions)
    explained = {consequent.variable for rule in checked_rules for consequent in rule.consequents}
    explained.update(name for name, output in outputs.items() if output.formula is not None)
    declared = {name for name, output in outputs.items() if not output.is_derived}
    if declared and declared.isdisjoint(explained):  # It is a file of declarations, for others to include.
        explained, checked_rules = set(), []
    model = Model(
        name=name,
        inputs=tuple(inputs.values()),
        outputs=tuple(output for output in outputs.values() if output.name in explained),
        rules=tuple(checked_rules),
        parameters=tuple(context.parameters.values()),
        sorted_groups=tuple(context.sorted_groups),
        orderings=(),
        sources=tuple(program.sources),
        expectations=expected if explained else (),
    )
    model = with_settings(context, program, model)
    if context.errors:  # The later checks would only repeat these errors.
        return model
    idle = [output for output in outputs.values() if output.name not in explained]
    _check_outputs(context, model, idle)
    context.errors += () if context.errors else without_ranges(model)
    context.errors += missing_faults(model)
    model = restricted(model)
    remedy = "it is left out of the predictions and the evidence; add a rule for it if that is wrong"
    notes = [
        warning(f"nothing explains the {context.declared[output.name][0]} {output.name}", output.span, remedy)
        for output in idle
    ]
    return replace(model, warnings=(*notes, *lints(model)) if model.outputs else ())


def _censoring_conditions(vocabulary: Vocabulary, program: Program) -> dict[tree.Modifier, Condition]:
    """The checked condition of each CENSORED WHEN. Like rules, these may add terms, so they are checked together."""
    found, fact = {}, "a row is censored or it is not"
    for statement in program.of(tree.Likelihood):
        for modifier, condition in ((m, m.condition) for m in statement.modifiers if m.condition):
            with collecting(vocabulary.context.errors):
                found[modifier] = crisp_condition(vocabulary, condition, statement.output.text, "censoring", fact)
    return found


def _declarations(context: Context, program: Program) -> list[tuple[tree.Variable, list[tree.Term]]]:
    """Declare every name, and give each TERM to its variable."""
    found: list[tuple[tree.Variable, list[tree.Term]]] = []
    terms: list[tree.Term] | None = None
    names = [name for prior in program.of(tree.Prior) for name in prior.names]
    context.names = {name.word: name.span for name in (*names, *(v.name for v in program.of(tree.Variable)))}
    for statement in program.statements:
        with collecting(context.errors):
            if isinstance(statement, tree.Prior):
                declare_priors(context, statement)
            elif isinstance(statement, tree.Variable):
                context.count_towards_limit("variables", limits.VARIABLES, statement.span)
                if statement.keyword == "OUTPUT":
                    context.count_towards_limit("outputs", limits.OUTPUTS, statement.span)
                terms = []
                context.declare(statement.name, DERIVED if statement.is_derived else statement.keyword.lower())
                found.append((statement, terms))
            elif isinstance(statement, tree.Broken) and closest(
                "".join(statement.words[:1]), ["input", "output", "derived"]
            ):
                terms = []
            elif isinstance(statement, tree.Term) and statement.owner:
                continue
            elif isinstance(statement, tree.Term) and terms is not None:
                terms.append(statement)
            elif isinstance(statement, tree.Term):
                context.unparsed_words.add(statement.name.text.casefold())
                remedy = "put it below the INPUT or OUTPUT that it describes"
                raise refuse("this TERM has no variable above it", statement.name.span, remedy)
    lines = {statement.name.text: terms for statement, terms in found}
    for own in own_terms(program.statements, program.sources[0]):
        assert own.owner
        with collecting(context.errors):
            name = find(own.owner, lines)
            if name is None:
                remedy = suggest(own.owner.text, lines, "the variables are") or "INCLUDE the file that declares it"
                problem = context.unknown(own.owner, f"there is no variable {own.owner.text}", remedy)
                context.unparsed_words.add(own.name.text.casefold())
                raise problem
            lines[name][:] = with_own_term(lines[name], own, program.sources[0])
    return found


def _output(context: Context, name: tree.Name, outputs: dict[str, Output]) -> Output:
    found = find(name, outputs)
    if found:
        return outputs[found]
    other = find(name, context.declared)
    if other:
        remedy = "to compute an input from columns, use FROM on its INPUT line"
        raise refuse(f"{other} is not an output", name.span, suggest(other, outputs, "the outputs are") or remedy)
    remedy = suggest(name.text, outputs, "the outputs are") or f"declare it with OUTPUT {name.span.text}"
    raise context.unknown(name, f"there is no output {name.text}", remedy)


def _add_formulas(context: Context, program: Program, outputs: dict[str, Output], made: Sequence[Rule]) -> None:
    ruled = {consequent.variable: rule for rule in reversed(made) for consequent in rule.consequents}
    for statement in program.of(tree.Formula):
        with collecting(context.errors):
            output = _output(context, statement.output, outputs)
            if output.name in ruled:
                rule = ruled[output.name].span.seen_from(statement.span)
                message = f"{output.name} has both a formula and a rule, on {rule}"
                raise refuse(message, statement.output.span, "put them in two files and compare those")
            if output.unordered:
                message = f"{output.name} has CATEGORIES, which a formula cannot give"
                raise refuse(message, statement.output.span, "write rules that conclude them")
            if output.formula is not None:
                raise refuse(f"{output.name} already has a formula", statement.output.span, "remove one")
            if output.is_adjusted:
                message = f"{output.name} ADJUSTS a start, so it cannot have a formula too"
                raise refuse(message, statement.output.span, "put the formula after ADJUSTS, or remove that")
            slot = Slot("a formula", f"{output.name}.coefficient", reads=("parameter", "input", *COMPUTED))
            outputs[output.name] = replace(output, formula=value(context, statement.value, slot), start=None)


def _add_likelihoods(
    context: Context,
    program: Program,
    outputs: dict[str, Output],
    inputs: dict[str, Variable],
    conditions: Mapping[tree.Modifier, Condition],
) -> None:
    stated: dict[str, Span] = {}
    for statement in program.of(tree.Likelihood):
        with collecting(context.errors):
            output = _output(context, statement.output, outputs)
            if output.name in stated:
                message = f"{output.name} already has a likelihood, on {stated[output.name].seen_from(statement.span)}"
                raise refuse(message, statement.output.span, "remove one")
            if output.is_derived:
                message = f"{output.name} is derived, so it has no column and no likelihood"
                raise refuse(message, statement.output.span, "if it is observed, declare it as an OUTPUT")
            stated[output.name] = statement.span
            law = modified(context, statement, output, likelihood(context, statement, output), inputs, conditions)
            ends = tuple(inputs[name].column for name in reversed(law.ends))
            output = replace(output, column=Apply("either", ends)) if ends else output
            outputs[output.name] = replace(output, likelihood=law, has_odds=law.scale == "logit")
    for name, output in outputs.items():
        if name not in stated and not output.is_derived:
            with collecting(context.errors):
                outputs[name] = replace(output, likelihood=default_likelihood(context, output))


def _check_outputs(context: Context, model: Model, idle: Sequence[Variable]) -> None:
    with collecting(context.errors):
        require_built_combination(model)
    empty = {output.name for output in idle}
    without_rules = empty | {o.name for o in model.outputs if o.formula is not None and not o.is_derived}
    for rule in model.rules:
        for name in without_rules.intersection(clause.variable for clause in clauses(rule.condition)):
            message = f"this rule reads the {context.declared[name][0]} {name}, on which no rule concludes"
            context.errors.append(error(message, rule.span, f"write rules for {name}, or make it an INPUT"))
    for output in model.outputs:
        for name in empty.intersection(references(*expressions_of(output))):
            reader = output.name if output.formula is None else f"the formula of {output.name}"
            message = f"{reader} reads the {context.declared[name][0]} {name}, which nothing explains"
            context.errors.append(error(message, output.span, f"write rules for {name}, or make it an INPUT"))
    for expected in (expected for expected in model.expectations if expected.subject in empty):
        message = f"this expectation is of {expected.subject}, which nothing explains"
        context.errors.append(error(message, expected.span, "write rules for it, or remove this"))
    for _, law in model.scored:
        for name in empty.intersection(references(*law.expressions)):
            message = f"this likelihood reads the output {name}, which nothing explains"
            context.errors.append(error(message, law.span, f"write rules for {name}, or make it an INPUT"))
    try:
        order = evaluation_order(model)
    except CycleError as problem:
        circle = problem.args[1]
        output = next(output for output in model.outputs if output.name == circle[1])
        readers = (r.span for r, _ in model.rules_for(output) for c in clauses(r.condition) if c.variable == circle[0])
        message = f"{output.name} depends on itself: {' -> '.join(circle[1:] + circle[1:2])}"
        raise refuse(
            message, next(readers, output.span), "an output can only read outputs that do not read it"
        ) from None
    for output in order:
        context.bounds[output.name] = output_bounds(output, context.bounds)
        with collecting(context.errors):
            if output.likelihood and output.start is not None:
                for name in ancestors(model, references(output.start)).intersection(context.named("output")):
                    message = f"the start of {output.name} depends on the output {name}"
                    raise refuse(message, output.span, "work it out from inputs and priors alone")
                check_start(output, output.likelihood, bounds(output.start, context.bounds))
            elif output.likelihood:
                check_domain(output, output.likelihood, context.bounds[output.name])
    for _, law in model.scored:
        with collecting(context.errors):
            check_governed(law, context.bounds, [output.name for output in model.outputs])
