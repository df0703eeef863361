"""Whether a kernel's loops over rows became packed x86 instructions. The cache must be empty."""

import re

import fuzzylang
from fuzzylang.compiler.kernel import Program


def packed_instructions(path):
    evaluate = Program(fuzzylang.load(path)).function("evaluate")
    from fuzzylang.compiler.runtime.level_cuts import cut_trapezoids

    rules, cuts = (function.inspect_asm(function.signatures[0]) for function in (evaluate, cut_trapezoids))
    ir = evaluate.inspect_llvm(evaluate.signatures[0])
    return {
        "memberships": len(re.findall(r"cmp\w+pd", rules)) >= 6,
        "level cuts": bool(re.search(r"minpd", cuts)),
        "division": bool(re.search(r"divpd", rules)),
        "sum of squares": "vector.reduce.fadd" in ir,
    }
