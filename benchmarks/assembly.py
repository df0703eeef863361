"""Whether a kernel's loops over rows became packed x86 instructions. The cache must be empty."""

import re

import fuzzylang
from fuzzylang.compiler.code import Code
from fuzzylang.compiler.program import resolve_priors
from fuzzylang.compiler.runtime.level_cuts import cut_trapezoids
from fuzzylang.graph.lowering import lower


def packed_instructions(path):
    evaluate = Code(lower(resolve_priors(fuzzylang.load(path)))).evaluate
    rules, cuts = (function.inspect_asm(function.signatures[0]) for function in (evaluate, cut_trapezoids.dispatcher))
    ir = evaluate.inspect_llvm(evaluate.signatures[0])
    return {
        "memberships": len(re.findall(r"cmp\w+pd", rules)) >= 6,
        "level cuts": bool(re.search(r"minpd", cuts)),
        "division": bool(re.search(r"divpd", cuts)),
        "sum of squares": "vector.reduce.fadd" in ir,
    }
