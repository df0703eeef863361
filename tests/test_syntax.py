import random
import re
import unicodedata

import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.expressions import evaluate

import fuzzylang
from fuzzylang.diagnostics import Source
from fuzzylang.model.parts import Hedge, Is, Join
from fuzzylang.syntax.quoting import quoted
from fuzzylang.syntax.statements import split

VARIABLES = "INPUT a IN [0, 1] TERMS LO, HI\nINPUT b IN [0, 1] TERMS LO, HI\nOUTPUT y IN [0, 1] TERMS LO, HI\n"


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("y = (1 +\n2)\nz = 3", 2),
        ("y = 1 +\n\n# why\n2", 1),
        ("y = 1\n  - 2", 1),
        ("PRIOR a,\nb ~ normal(0, 1)", 1),
        ("IF a IS x AND\nb IS y THEN\nc IS z\nWITH 0.5", 1),
        ("IF a IS x\nor b IS y\nthen c IS z", 1),
        ("USE min FOR AND\nIF a IS x THEN c IS z", 2),
        ("IF a IS x THEN c IS minor\norder = 2", 2),
        ('INPUT "a # (" # (\nINPUT b', 2),
    ],
)
def test_where_statements_end(text, statements):
    assert len(list(split(Source("", text)))) == statements


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3", 7),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("8 / 4 / 2", 1),
        ("8 / 4 * 2", 4),
        ("1 - 2 - 3", -4),
    ],
)
def test_precedence_folded_and_evaluated(text, value):
    assert fuzzylang.parse(f"OUTPUT y\ny = {text}").outputs[0].formula == value
    unfolded = fuzzylang.parse(f"INPUT x\nOUTPUT y\ny = {text.replace('2', 'x')}").outputs[0].formula
    assert evaluate(unfolded, {"x": 2.0}) == value


def test_and_binds_tighter_than_or_and_hedges_apply_from_the_right():
    (rule,) = fuzzylang.parse(VARIABLES + "if a is lo or b is not very HI and a is hi then y is lo").rules
    hedged = Hedge("not", Hedge("very", Is("b", "HI")))
    assert rule.condition == Join("or", "max", (Is("a", "LO"), Join("and", "min", (hedged, Is("a", "HI")))))


def test_few_words_are_reserved():
    model = fuzzylang.parse(
        """INPUT order IN [0, 1] TERMS NORMAL, IN, island
        INPUT level FROM input IN [0, 1] TERMS terms, data
        OUTPUT output
        OUTPUT use IN [0, 1] TERMS LO, HI
        output = order + level
        term: IF order IS IN OR level IS data AND order IS island THEN use IS LO"""
    )
    assert [output.name for output in model.outputs] == ["output", "use"]
    assert model.rules[0].label == "term"


def test_names_in_any_script_and_either_normal_form():
    model = fuzzylang.parse('INPUT तापमान\nINPUT de\u0301bit\nOUTPUT "cost (€)"\n"cost (€)" = तापमान * débit')
    assert [variable.name for variable in model.inputs] == ["तापमान", "débit"]


@given(st.text(st.characters(exclude_categories=("Cc", "Cs", "M")), min_size=1).filter(str.strip))
def test_any_quoted_name_reads_back(name):
    (output,) = fuzzylang.parse(f"OUTPUT {quoted(name)}\n{quoted(name)} = 1").outputs
    assert output.name == unicodedata.normalize("NFC", name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_from_notepad_and_word(write, encoding):
    text = "INPUT\t“flow rate”\u00a0IN [−5, –1]\r\nOUTPUT y\r\ny = “flow rate” − 1e−1\r\n"
    model = fuzzylang.load(write("m.fbl", text.encode(encoding)))
    assert model.inputs[0].range == (-5, -1)
    assert evaluate(model.outputs[0].formula, {"flow rate": 1.0}) == 0.9


EXAMPLES = [path.read_text() for path in sorted([*ROOT.glob("models/**/*.fbl"), *ROOT.glob("tests/wrong/*.fbl")])]
PIECES = sorted({piece for text in EXAMPLES for piece in re.findall(r"\w+|\W", re.sub("#.*", "", text))})
PIECES += ["1e999", "1e-320", "\0", "“", "points", "LEVELS", "STEP", "CLAMP", "AGGREGATE", "DEFUZZIFY", "MAYBE", "VERY"]


def is_model_or_diagnostic(text):
    try:
        return isinstance(fuzzylang.parse(text), fuzzylang.Model)
    except fuzzylang.FuzzylangError as problem:
        return bool(problem.diagnostics) and str(problem).startswith("error: ")


@settings(max_examples=1500)
@given(st.integers(0, 2**32))
def test_mutated_programs(seed):
    rng = random.Random(seed)
    pieces = re.findall(r"\w+|\W", re.sub("#.*", "", rng.choice(EXAMPLES)))
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        pieces[at : at + rng.randint(0, 2)] = rng.choices(PIECES + pieces, k=rng.randint(0, 2))
    assert is_model_or_diagnostic("".join(pieces))


@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES)).map(" ".join)))
def test_generated_text(text):
    assert is_model_or_diagnostic(text)
