"""C that runs a model's prediction at each of some draws, and gives the mean and an interval."""

from collections.abc import Iterator

from fuzzylang.arrays import Array
from fuzzylang.compiler.backends.c.text import comment
from fuzzylang.compiler.backends.draws import Draws

_INVERSE_LINKS = {
    "identity": "{}",
    "log": "exp({})",
    "logit": "1.0 / (1.0 + exp(-{}))",
    "probit": "0.5 * erfc(-{} * sqrt(0.5))",
}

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
        const int status = {prefix}_predict(drawn_thetas[d], x, y);
        if (status != {PREFIX}_OK && status != {PREFIX}_NO_RULE_FIRED) return status;
        silent += status == {PREFIX}_NO_RULE_FIRED;
{assignments}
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


def _signature(prefix: str) -> str:
    return f"int {prefix}_interval(const double *x, double level, double *mean, double *low, double *high)"


def _table(name: str, values: Array) -> str:
    rows = (f"    {{{', '.join(map(repr, row))}}}," for row in values.tolist())
    return "\n".join([f"static const double {name}[{len(values)}][{values.shape[1]}] = {{", *rows, "};"])


def definitions(draws: Draws, prefix: str) -> list[str]:
    tables, factor = [_table("drawn_thetas", draws.thetas)], ""
    if (draws.factors != 1).any():
        tables.append(_table("drawn_factors", draws.factors))
        factor = "drawn_factors[d][{}] * "
    assignments = "\n".join(
        f"        values[{k}][d] = {factor.format(k)}{_INVERSE_LINKS[link].format(f'y[{k}]')};"
        for k, link in enumerate(draws.links)
    )
    text = _FUNCTIONS.format(
        prefix=prefix, PREFIX=prefix.upper(), signature=_signature(prefix), assignments=assignments
    )
    return [*tables, text]


def declarations(draws: Draws, prefix: str) -> Iterator[str]:
    yield from ("", f"#define {prefix.upper()}_DRAWS {len(draws.thetas)}")
    yield from (comment(f"mean[{k}]: {meaning}") for k, meaning in enumerate(draws.meanings))
    yield from ("", "#ifdef __cplusplus", 'extern "C"', "#endif")
    yield comment(
        "Each output's mean over the draws, and the central interval that holds `level` of them, such as 0.9."
    )
    yield f"{_signature(prefix)};"
