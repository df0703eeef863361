"""Finding mistakes without sampling."""

from collections.abc import Iterable
from typing import Any

from fuzzylang.analysis.inspection import inspect
from fuzzylang.api.arguments import ModelOrPath, as_list, as_models, data_and_reading
from fuzzylang.api.monitor import announce
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Paragraph
from fuzzylang.diagnostics import FuzzylangError, count


def check(models: ModelOrPath | Iterable[ModelOrPath], data: Any = None) -> ResultWithErrors:
    """Every prior in full, and all that can be found wrong without sampling. Errors are returned, not raised."""
    loaded, errors = as_models(as_list(models))
    found = []
    for model in loaded:
        try:
            found.append(inspect(model, *data_and_reading(data)))
        except FuzzylangError as problem:
            errors += problem.diagnostics
    announce(*dict.fromkeys(line for each in found for line in each.usage))
    warnings = list(dict.fromkeys(warning for each in found for warning in each.warnings))
    blocks = [block for each in found for block in each.blocks()]
    blocks += [] if errors else [Paragraph(f"No errors, {count(len(warnings), 'warning')}.")]
    return ResultWithErrors(blocks, {"models": [each.json() for each in found]}, errors, warnings)
