from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fuzzylang
from fuzzylang.cli.console import console
from fuzzylang.cli.options import Force, Reader


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or XLSX file.", show_default=False)],
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.", show_default=False)],
    read: Reader,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the files.")] = Path(),
    table: Annotated[bool, Option("--table", help="Also write an empty rule table for Excel.")] = False,
    levels: Annotated[str | None, Option(metavar="A,B,C", help="The target's grades, from low to high.")] = None,
    force: Force = False,
) -> None:
    """Write starter model files for a spreadsheet.

    Example: fuzzylang init claims.xlsx --target cost
    """
    console.present(fuzzylang.init(read(data), target, out=out, force=force, table=table, levels=levels or ()))
