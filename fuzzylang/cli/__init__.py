"""The command line: read options, call the library, print. Heavy imports wait until a command runs.

This file imports next to nothing, so that Ctrl-C is in hand from the start.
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
