import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import CsvOutput, Data, OneModel, Reader, Set, assignments


def evaluate(model: OneModel, output: CsvOutput, read: Reader, data: Data = None, given: Set = None) -> None:
    """Print a fixed model's outputs as CSV.

    Example: fuzzylang eval models/glm1.fbl --set a0=45 --set a1=0.2
    """
    console.present_csv(fuzzylang.evaluate(model, read(data), set=assignments(given, "--set")), *output)
