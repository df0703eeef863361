"""Rule bases run in fuzzylite and in Octave's fuzzy-logic-toolkit, and held to the syntax that jFuzzyLogic takes."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from lark import Lark

needs_fuzzylite = pytest.mark.skipif(not shutil.which("fuzzylite"), reason="fuzzylite is not installed")
_OCTAVE = ["octave-cli", "--quiet", "--no-history", "--eval"]


def by_fuzzylite(path, x):
    rows = path.with_suffix(".fld")
    np.savetxt(rows, x)
    command = ["fuzzylite", "-i", path, "-of", "fld", "-d", rows, "-decimals", "9", "-dheader", "false"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return np.loadtxt(done.stdout.splitlines(), ndmin=2)[:, x.shape[1] :]


@cache
def _has_octave():
    loading = [*_OCTAVE, "pkg load fuzzy-logic-toolkit"]
    return shutil.which(_OCTAVE[0]) and not subprocess.run(loading, capture_output=True).returncode


def by_octave(path, x, points=501):
    if not _has_octave():
        pytest.skip("Octave's fuzzy-logic-toolkit is not installed")
    rows = "; ".join(" ".join(map(repr, row)) for row in x.tolist())
    script = f"pkg load fuzzy-logic-toolkit; printf('%.12g ', evalfis([{rows}], readfis('{path.name}'), {points})')"
    done = subprocess.run([*_OCTAVE, script], capture_output=True, text=True, cwd=path.parent)
    assert done.returncode == 0, done.stderr
    return np.array(done.stdout.split(), dtype=float).reshape(len(x), -1)


# As much of its syntax as an export uses. With the basic lexer, a keyword can never be a name.
_JFUZZYLOGIC = r"""
start: "function_block"i NAME (variables | input | output | block)* "end_function_block"i
variables: ("var_input"i | "var_output"i) (NAME ":" "real"i ";" range?)* "end_var"i
input: "fuzzify"i NAME term* "end_fuzzify"i
output: "defuzzify"i NAME (term | range | setting ";")* "end_defuzzify"i
setting: "method"i ":" method | "default"i ":=" (REAL | "nc"i)
method: "cog"i | "cogs"i | "cogf"i | "coa"i | "lm"i | "rm"i | "mm"i
range: "range"i ":=" "(" REAL ".." REAL ")" ";"
term: "term"i NAME ":=" (REAL | ("(" REAL "," REAL ")")+ | shape REAL+ | "function"i formula) ";"
shape: "trian"i | "trape"i | "gauss"i | "gauss2"i | "gbell"i | "sigm"i | "dsigm"i | "cosine"i | "singletons"i
formula: atom (("+" | "-" | "*" | "/" | "^") atom)*
atom: REAL | NAME | ("exp"i | "ln"i | "log"i | "sin"i | "cos"i | "tan"i | "abs"i)? "(" formula ")"
block: "ruleblock"i NAME ((operator | rule) ";")* "end_ruleblock"i
operator: "and"i ":" ("min"i | "prod"i | "bdif"i | "dmin"i | "nipmin"i | "hamacher"i)
        | "or"i ":" ("max"i | "asum"i | "bsum"i | "dmax"i | "nipmax"i | "einstein"i)
        | "act"i ":" ("min"i | "prod"i)
        | "accu"i ":" ("max"i | "bsum"i | "nsum"i | "probor"i | "sum"i)
rule: "rule"i REAL ":" "if"i condition "then"i NAME "is"i NAME ("," NAME "is"i NAME)* ("with"i REAL)?
condition: clause (("and"i | "or"i) clause)*
clause: NAME "is"i "not"i? NAME | "(" condition ")"
NAME: /[a-z][a-z0-9_]*/i
REAL: /[-+]?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?/i
%ignore /\s+/
"""


@cache
def jfuzzylogic_syntax():
    return Lark(_JFUZZYLOGIC, parser="lalr", lexer="basic")
