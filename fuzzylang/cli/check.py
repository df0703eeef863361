import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Data, Json, Models, Reader


def check(models: Models, read: Reader, data: Data = None, json: Json = False) -> None:
    """Find mistakes without sampling, and print every prior.

    Example: fuzzylang check models/h_true.fbl
    """
    result = fuzzylang.check(models, read(data))
    if json:
        console.show_json(result)
    else:
        console.show(result.output)
    console.tell(*result.messages)
    result.raise_errors()
