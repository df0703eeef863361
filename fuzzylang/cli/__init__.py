"""The command line: read options, call the library, print. Heavy imports wait until a command runs.

This file imports almost nothing, so that Ctrl-C is handled from the start.
"""

import os
import sys


def main() -> None:
    try:
        from fuzzylang.cli.interrupts import stopping_cleanly

        with stopping_cleanly():
            from fuzzylang.cli.commands import run

            run()
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr, flush=True)
        os._exit(130)
