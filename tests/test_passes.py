"""Each pass of the compiler, alone."""

import numpy as np
import pytest

import fuzzylang
from fuzzylang.compiler.passes.centroids import with_centroids
from fuzzylang.compiler.passes.scheduling import Loop, Table, scheduled
from fuzzylang.graph.cse import cse
from fuzzylang.graph.lowering import lower
from fuzzylang.model import ir
from fuzzylang.model.usage import prune_unused

X = "INPUT x IN [0, 1] TERMS lo, hi\n"
RULES = "\nIF x IS lo THEN y IS lo\nIF x IS hi THEN y IS hi\n"


def graph_of(text):
    return cse(lower(prune_unused(fuzzylang.parse(text))))


def of_type(graph, kind):
    return [node for node in ir.walk(graph.roots) if isinstance(node, kind)]


def test_nodes_know_what_they_depend_on():
    x, p = ir.Column(0), ir.Parameter(0)
    nodes = [ir.Constant(2.0) + 1, x * 2, -p, x * p]
    assert [node.depends.name for node in nodes] == ["NOTHING", "DATA", "THETA", "BOTH"]


def test_equal_nodes_become_one():
    graph = graph_of("INPUT x\nOUTPUT y IN [0, 1]\ny = exp(2 * x) + exp(2 * x) + exp(3 * x)")
    assert [node.operator for node in ir.walk(graph.outputs) if node.operands] == ["*", "exp", "+", "*", "exp", "+"]


def test_work_on_parameters_alone_is_done_once_a_call():
    schedule = scheduled(graph_of("INPUT x\nOUTPUT y IN [0, 1]\ny = exp(normal(0, 1)) * x"))
    assert "exp" in [node.operator for node in schedule.once if node.operands]
    assert [[node.operator for node in stage.nodes] for stage in schedule.stages] == [["*"]]


@pytest.mark.parametrize(
    ("output", "shortcut", "route"),
    [
        ("TERMS lo, hi", "cut_trapezoids", "sweep"),
        ("TERMS lo, hi AS gaussians", "cut_gaussians", "tabulated"),
        ("TERMS lo, hi AS gaussians DEFUZZIFY bisector", "", "tabulated"),
        ("TERMS lo, hi AS gaussians DEFUZZIFY mom", "", "quadrature"),
        ("TERMS lo, hi AGGREGATE sum", "cut_sum", "sweep"),
        ("TERMS lo, hi DEFUZZIFY mom", "", "sweep"),
        ("TERMS lo, hi AGGREGATE probor", "", "quadrature"),
    ],
)
def test_the_choice_of_a_centroid(output, shortcut, route):
    (node,) = of_type(with_centroids(graph_of(f"{X}OUTPUT y IN [0, 1] {output}{RULES}")), ir.Defuzzify)
    assert (node.shortcut, node.route) == (shortcut, route)


def test_a_fixed_centroid_is_written_out_where_there_is_room():
    graph = graph_of(f"{X}OUTPUT y IN [0, 1]\nTERM lo = ramp(1, 0)\nTERM hi = ramp(0, 1){RULES}")
    assert [len(of_type(with_centroids(graph, most), ir.Defuzzify)) for most in (10, 100)] == [1, 0]


def test_a_long_formula_becomes_a_table_that_reuses_its_rows():
    short, long = (" + ".join(f"{k} * x" for k in np.arange(2, size)) for size in (10, 2000))
    short, long = (scheduled(graph_of(f"INPUT x\nOUTPUT y IN [0, 1]\ny = {formula}")) for formula in (short, long))
    assert [type(stage) for stage in (*short.stages, *long.stages)] == [Loop, Table]
    assert long.size <= 5
