"""The C back end: a model's prediction and intervals for one row, in C99. The user's text is only in comments."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from importlib.resources import files
from textwrap import wrap

from fuzzylang.compiler.passes.centroids import scratch_size, with_centroids
from fuzzylang.diagnostics import FuzzylangError, error, number
from fuzzylang.graph.cse import cse
from fuzzylang.graph.expectation import Expectation, expectation, needs_expectation
from fuzzylang.graph.lowering import lower
from fuzzylang.graph.printing import Printer, indented
from fuzzylang.model import ir
from fuzzylang.model.functions import between
from fuzzylang.model.ir import DEFINED, Column, Constant, Defuzzify, Membership, Node, Parameter, Symbol
from fuzzylang.model.norms import hedged
from fuzzylang.model.parts import Model, Variable
from fuzzylang.model.shapes import SHAPES, STRAIGHT, knots
from fuzzylang.model.usage import for_prediction

# The C library has the rest under their own names.
PRIMITIVES = {
    "where": "({} ? {} : {})",
    "power": "pow({}, {})",
    "points": "points({}, {size}, (const double[]){{{rest}}})",
}
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINED = re.compile(r"static \w+ (\w+)\(|\} (\w+);\Z")


def comment(text: str) -> str:
    """Text as a C comment, escaped so that it cannot close or open one, form a trigraph or reverse the line."""
    text = " ".join(text.split())
    text = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in text[:200]) + (
        " ..." if len(text) > 200 else ""
    )
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
    return f"/* {spaced} */"


def literal(value: float) -> str:
    """A float as a C literal, in brackets if it is negative so that no two minus signs meet."""
    text = repr(value).replace("nan", "NAN").replace("inf", "INFINITY")
    return f"({text})" if text.startswith("-") else text


def leaf(node: Node) -> str:
    if isinstance(node, Column | Parameter):
        return f"{'x' if isinstance(node, Column) else 'theta'}[{node.index}]"
    assert isinstance(node, Constant | Symbol)
    return literal(node.value) if isinstance(node, Constant) else str(node.name)


def expression(node: Node) -> str:
    """A node as one C expression. It suits only a small graph, since shared subexpressions are repeated."""
    printer = Printer([node], PRIMITIVES, leaf)
    assignments, (code,) = printer.body()
    for name, value in reversed(assignments):
        code = re.sub(rf"\b{name}\b", f"({value})", code)
    return code


def _formulas() -> Iterator[str]:
    for name, function in DEFINED.items():
        assignments, (result,) = Printer([function.body], PRIMITIVES, leaf).body()
        head = f"static double {name}({', '.join(f'double {argument}' for argument in function.arguments)})"
        body = [*(f"const double {own} = {code};" for own, code in assignments), f"return {result};"]
        unused = [f"(void){each};" for each in function.arguments if each not in _mentioned(" ".join(body))]
        yield "\n".join([head, "{", *indented([*unused, *body]), "}"])


def runtime_for(source: str) -> list[str]:
    """The formulas and the parts of runtime.c that the source needs, and no others: an unused function is a warning."""
    text = files(__package__).joinpath("runtime.c").read_text(encoding="utf-8")
    wanted, chosen = _mentioned(source), []
    for part in reversed([*_formulas(), *text.strip().split("\n\n")[1:]]):
        defined = {name for found in _DEFINED.findall(part) for name in found if name}
        defined.update(re.findall(r"\b[A-Z][A-Z_]+\b", part) if "typedef enum" in part else ())
        if defined & wanted:
            chosen.append(part)
            wanted = (wanted | _mentioned(part)) - defined  # So runtime.c may do a formula in its own way.
    return chosen[::-1]


def _mentioned(source: str) -> set[str]:
    return set(re.findall(r"(?<![.>\w])[A-Za-z_]\w*", _COMMENT.sub(" ", source)))


_EFFECTS = {"product": "SCALES", "lukasiewicz": "LOWERS", "drastic": "JUMPS_AT_ONE", "nilpotent": "JUMPS"}
_PILES = {"max": "HIGHEST", "sum": "SUM", "lukasiewicz": "BOUNDED_SUM"}

Shapes = Sequence[tuple[str, Sequence[Node]]]


def defuzzifier(node: Defuzzify, name: str) -> str:
    """The C source of a function that defuzzifies from the node's operands, and gives NaN where nothing fires."""
    (low, high), size = node.range, len(node.activations)
    places = iter(range(size, len(node.operands)))
    shapes = [(kind, [Symbol(f"at[{next(places)}]") for _ in range(arguments)]) for kind, arguments in node.terms]
    body = ["Activation fired[] = {"]
    for k, activation in enumerate(node.activations):
        how = f".imply = t_{activation.implication}, .effect = {_EFFECTS.get(activation.implication, 'CLIPS')}"
        body.append(f"    {{.term = {activation.term}, {how}, .strength = at[{k}]}},")
    body += ["};", f"Aggregate set = {{{name}_degree, at, s_{node.aggregation}, fired, {size}}};"]
    if node.grid:
        body.append(f"return centroid_on_grid(&set, {low!r}, {high!r}, {node.grid});")
    else:
        body += _by_knots(node, shapes)
    lines = [
        comment(f"The terms of {node.label}."),
        f"static double {name}_degree(const double *at, int term, double x)",
        *["{", *indented(_degrees(node, shapes)), "}", ""],
        comment(f"{node.label}, from the strengths of its rules followed by the numbers of its terms."),
        f"static double {name}(const double *at)",
        *["{", *indented(body), "}"],
    ]
    return "\n".join(lines)


def _degrees(node: Defuzzify, shapes: Shapes) -> Iterator[str]:
    if node.step:
        yield f"const Cell cell = step_cell(x, {node.range[0]!r}, {node.range[1]!r}, {node.step!r});"
    yield "switch (term) {"
    for k, (kind, given) in enumerate(shapes):
        at, left, right = (Membership(kind, operands=(Symbol(x), *given)) for x in ("x", "cell.left", "cell.right"))
        degree = between(left, right, Symbol("cell.along")) if node.step else at
        degree = hedged(node.hedges[k] if node.hedges else (), degree)
        yield f"{f'case {k}' if k < len(shapes) - 1 else 'default'}: return {expression(degree)};"
    yield "}"


def _by_knots(node: Defuzzify, shapes: Shapes) -> Iterator[str]:
    (low, high), (laid, edges), method = node.range, scratch_size(node), node.method.upper()
    size = laid if node.route == "sweep" else edges
    yield f"double places[{size}];"
    yield f"Knots knots = {{places, 2, {size}}};"
    yield f"places[0] = {low!r}, places[1] = {high!r};"
    if node.step:
        steps = math.ceil((high - low) / node.step - 1e-9)
        yield f"for (int k = 1; k < {steps}; k++) insert(&knots, {low!r} + k * {node.step!r});"
    else:
        for k, (kind, given) in enumerate(shapes):
            yield from _knots(kind, given, k, is_upside_down=bool(node.hedges and node.hedges[k].count("not") % 2))
    if node.route == "sweep":
        cuts = 2 * len(node.activations) + 2
        yield from (f"double shares[{cuts}];", f"Knots cuts = {{shares, 2, {cuts}}};")
        yield f"return sweep(&set, {_PILES[node.aggregation]}, {method}, &knots, &cuts);"
        return
    straight = not node.hedges and (node.step or all(kind in STRAIGHT for kind, _ in shapes))
    precision = 1e-13 if straight else 3e-7 if method == "CENTROID" else 1e-11
    jumps, peaks = node.aggregation == "nilpotent", "OM" in method and node.aggregation != "max"
    yield f"return quadrature(&set, {method}, &knots, {precision}, {int(jumps)}, {int(peaks)});"


def _knots(kind: str, given: Sequence[Node], term: int, is_upside_down: bool) -> Iterator[str]:
    for each in knots(kind, given):
        if each.doublings:
            yield f"insert_around(&knots, {expression(each.centre)}, {expression(each.scale)}, {each.doublings});"
        else:
            yield f"insert(&knots, {expression(each.centre)});"
    if SHAPES[kind].has_summits:
        yield f"insert_summits(&knots, &set, {term}, {-1.0 if is_upside_down else 1.0});"


_FUNCTIONS = """static void sort_draws(double *values)
{{
    for (int gap = {PREFIX}_DRAWS / 2; gap > 0; gap /= 2)
        for (int i = gap; i < {PREFIX}_DRAWS; i++) {{
            const double value = values[i];
            int j = i;
            for (; j >= gap && values[j - gap] > value; j -= gap) values[j] = values[j - gap];
            values[j] = value;
        }}
}}

static double quantile_of_draws(const double *sorted, double share)
{{
    const double place = share * ({PREFIX}_DRAWS - 1);
    const int k = place < {PREFIX}_DRAWS - 1 ? (int)place : {PREFIX}_DRAWS - 2;
    return sorted[k] + (place - k) * (sorted[k + 1] - sorted[k]);
}}

{signature}
{{
    double values[{PREFIX}_OUTPUTS][{PREFIX}_DRAWS], y[{PREFIX}_OUTPUTS];
    int silent = 0;
    for (int k = 0; k < {PREFIX}_OUTPUTS; k++) mean[k] = low[k] = high[k] = NAN;
    if (!(0.0 < level && level < 1.0)) return {PREFIX}_BAD_INPUT;
    for (int d = 0; d < {PREFIX}_DRAWS; d++) {{
        const int status = {prefix}_expected(drawn_thetas[d], x, y);
        if (status != {PREFIX}_OK && status != {PREFIX}_NO_RULE_FIRED) return status;
        silent += status == {PREFIX}_NO_RULE_FIRED;
        for (int k = 0; k < {PREFIX}_OUTPUTS; k++) values[k][d] = y[k];
    }}
    for (int k = 0; k < {PREFIX}_OUTPUTS; k++) {{
        double sum = 0.0;
        for (int d = 0; d < {PREFIX}_DRAWS; d++) sum += values[k][d];
        if (isnan(sum)) continue;
        sort_draws(values[k]);
        mean[k] = sum / {PREFIX}_DRAWS;
        low[k] = quantile_of_draws(values[k], (1.0 - level) / 2.0);
        high[k] = quantile_of_draws(values[k], (1.0 + level) / 2.0);
    }}
    return 2 * silent > {PREFIX}_DRAWS ? {PREFIX}_NO_RULE_FIRED : {PREFIX}_OK;
}}"""


def _signature(prefix: str, name: str, model: Model) -> str:
    if name == "interval":
        return f"int {prefix}_interval(const double *x, double level, double *mean, double *low, double *high)"
    return f"int {prefix}_{name}({'const double *theta, ' if model.parameters else ''}const double *x, double *y)"


def _expected(model: Model, means: Expectation, prefix: str) -> Iterator[str]:
    """The functions that turn the outputs into expected values and, given draws, into intervals."""
    size, upper = len(means.model.inputs), prefix.upper()

    def named(node: Node) -> str:
        return f"y[{node.index - size}]" if isinstance(node, Column) and node.index >= size else leaf(node)

    assignments, results = Printer(means.nodes, PRIMITIVES, named).body()
    body = [
        *_checks(means.model, upper),
        f"if (status == {upper}_OK) status = {prefix}_predict({'theta, ' if model.parameters else ''}x, y);",
        f"else for (int k = 0; k < {upper}_OUTPUTS; k++) y[k] = NAN;",
        *(f"const double {name} = {code};" for name, code in assignments),
        *(f"const double mean{k} = {code};" for k, code in enumerate(results)),
        *(f"y[{k}] = mean{k};" for k in range(len(results))),
        "return status;",
    ]
    yield "\n".join([_signature(prefix, "expected", means.model), "{", *indented(body), "}"])
    if means.thetas is not None:
        rows = (f"    {{{', '.join(map(repr, row))}}}," for row in means.thetas.tolist())
        yield "\n".join(["static const double drawn_thetas[{}][{}] = {{".format(*means.thetas.shape), *rows, "};"])
        yield _FUNCTIONS.format(prefix=prefix, PREFIX=upper, signature=_signature(prefix, "interval", model))


def _declared(about: str, signature: str) -> Iterator[str]:
    yield from ("", "#ifdef __cplusplus", 'extern "C"', "#endif", comment(about), f"{signature};")


def _about_means(model: Model, means: Expectation, prefix: str) -> Iterator[str]:
    inputs, names = means.model.inputs, means.model.parameter_names
    yield from ("", f"#define {prefix.upper()}_EXPECTED_INPUTS {len(inputs)}")
    yield from (comment(f"x[{k}]: {_described(inputs[k])}") for k in range(len(model.inputs), len(inputs)))
    yield from (comment(f"theta[{k}]: {names[k]}") for k in range(len(model.parameters), len(names)))
    yield from (comment(f"mean[{k}]: {meaning}") for k, meaning in enumerate(means.meanings))
    about = "As predict, but it fills y with each mean, and also reads any x and theta that are listed just above."
    yield from _declared(about, _signature(prefix, "expected", means.model))
    if means.thetas is not None:
        yield from ("", f"#define {prefix.upper()}_DRAWS {len(means.thetas)}", *map(comment, wrap(means.verdict, 110)))
        about = "Each output's mean over the draws, and the central interval that holds `level` of them, such as 0.9."
        yield from _declared(about, _signature(prefix, "interval", model))


_STATUSES = {
    "OK": "",
    "NO_RULE_FIRED": "Some output took its default value.",
    "BAD_INPUT": "An input is not finite, or is outside its range. The outputs are NaN.",
    "BAD_PARAMETERS": "They are not finite, or do not make valid shapes. The outputs are NaN.",
}


def generate(model: Model, stem: str, means: Expectation | None = None) -> tuple[str, str]:
    """The text of stem.c and of stem.h."""
    if not stem.isprintable() or re.search(r"""["'\\?]""", stem):
        raise FuzzylangError(error(f"C cannot include a file called {stem}.h", None, "choose a plainer name"))
    means = means or (expectation(model) if any(map(needs_expectation, model.predicted)) else None)
    model = for_prediction(model)
    words = re.findall(r"[A-Za-z0-9]+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", stem)))
    prefix = "_".join(words if words and words[0][0].isalpha() else ["model", *words]).lower()
    functions: list[str] = []
    body = list(_body(model, prefix.upper(), functions))
    functions.append("\n".join([_signature(prefix, "predict", model), "{", *indented(body), "}"]))
    functions += _expected(model, means, prefix) if means else ()
    about = comment(f"{model.name}, generated by fuzzylang. It needs only the maths library; do not use -ffast-math.")
    top = f'{about}\n\n#include "{stem}.h"\n\n#include <math.h>'
    source = "\n\n".join([top, *runtime_for("\n".join(functions)), *functions])
    return f"{source}\n", "".join(f"{line}\n" for line in _header(model, prefix.upper(), means))


def _header(model: Model, prefix: str, means: Expectation | None) -> Iterator[str]:
    yield comment(f"{model.name}, generated by fuzzylang.")
    yield from ("", f"#ifndef {prefix}_MODEL_H", f"#define {prefix}_MODEL_H")
    for array, kind, variables in (("x", "INPUTS", model.inputs), ("y", "OUTPUTS", model.predicted)):
        yield from ("", f"#define {prefix}_{kind} {len(variables)}")
        yield from (comment(f"{array}[{k}]: {_described(variable)}") for k, variable in enumerate(variables))
    if model.parameters:
        yield from ("", f"#define {prefix}_PARAMETERS {len(model.parameters)}")
        yield from (comment(f"theta[{k}]: {name}") for k, name in enumerate(model.parameter_names))
    yield from ("", "enum {")
    yield from (f"    {prefix}_{name}, {meaning and comment(meaning)}".rstrip() for name, meaning in _STATUSES.items())
    yield "};"
    about = "Fills y and returns one of the values above. It uses no heap and keeps no state."
    yield from _declared(about, _signature(prefix.lower(), "predict", model))
    yield from _about_means(model, means, prefix.lower()) if means else ()
    yield from ("", "#endif")


def _described(variable: Variable) -> str:
    name = variable.name + (" (NAN if it is missing)" if variable.optional else "")
    if variable.levels:
        return f"{name}, where {', '.join(f'{k} is {level}' for k, level in enumerate(variable.levels))}"
    limits = ", from {} to {}".format(*map(number, variable.range)) if variable.range else ""
    return name + limits + (", clamped" if variable.clamp else "")


def _body(model: Model, prefix: str, functions: list[str]) -> Iterator[str]:
    """The lines of the C predict function. The defuzzifiers that it calls are appended to `functions`."""
    graph = cse(with_centroids(lower(model)))
    printer = Printer(graph.roots, PRIMITIVES, leaf)

    def definitions(nodes: Iterator[ir.Node]) -> Iterator[str]:
        for node in nodes:
            found = list(printer.assignments([node]))
            if isinstance(node, ir.Defuzzify):
                name = f"defuzzify{len(functions)}"
                functions.append(defuzzifier(node, name))
                found = [(node, f"{name}((const double[]){{{', '.join(map(printer.code, node.operands))}}})")]
            for _, code in found:
                yield f"const double {printer.name(node)} = {code}; {node.label and comment(node.label)}".rstrip()

    yield from _checks(model, prefix)
    yield from definitions(ir.walk(graph.violations))
    yield from (f"if ({printer.code(node)} > 0.0) status = {prefix}_BAD_PARAMETERS;" for node in graph.violations)
    yield f"if (status != {prefix}_OK) {{"
    yield from indented([f"for (int k = 0; k < {prefix}_OUTPUTS; k++) y[k] = NAN;", "return status;"])
    yield from ("}", "")
    yield from definitions(ir.walk(graph.roots, set(ir.walk(graph.violations))))
    for node in (node for node in graph.covered if node.operands):
        yield f"if ({printer.code(node)} == 0.0) status = {prefix}_NO_RULE_FIRED;"
    yield from (f"y[{k}] = {printer.code(node)};" for k, node in enumerate(graph.outputs))
    yield "return status;"


def _checks(model: Model, prefix: str) -> Iterator[str]:
    yield f"int status = {prefix}_OK;"
    for k, variable in enumerate(model.inputs):
        test = f"isfinite(x[{k}])"
        if variable.range and not variable.clamp:
            test = f"({variable.range[0]!r} <= x[{k}] && x[{k}] <= {variable.range[1]!r})"
        test = f"(isnan(x[{k}]) || {test})" if variable.optional else test
        yield f"if (!{test}) status = {prefix}_BAD_INPUT;"
    if not model.inputs:
        yield "(void)x;"
    if model.parameters:
        yield f"for (int k = 0; k < {prefix}_PARAMETERS; k++)"
        yield f"    if (!isfinite(theta[k])) status = {prefix}_BAD_PARAMETERS;"
