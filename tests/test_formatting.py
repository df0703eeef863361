"""fmt keeps the meaning and the comments, and a second pass changes nothing."""

import dataclasses

from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzylang.diagnostics import Source
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import parse
from fuzzylang.syntax.printer import formatted
from fuzzylang.syntax.statements import comments

NAMES = st.sampled_from(
    ["x", "in", "data", "Été", '"and"', '"a # b"', "“curly one”", '"a ""b"" “c”"', "水温", "n" * 40]
)
GAPS = st.sampled_from([" ", "  ", "\t", " "])
BREAKS = st.sampled_from([" ", " ", " ", "\n  ", ' # inner "note\n'])


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


def grown(inner):
    return st.one_of(
        joined(inner, " ", st.sampled_from("+-*/^−×"), BREAKS, inner),
        joined("-", inner),
        joined("(", inner, ")"),
        joined("MAX(", inner, ",", inner, ")"),
    )


VALUES = st.recursive(NAMES | st.sampled_from(["1", "2.50", "1e−3", ".5", "?"]), grown, max_leaves=10)
CLAUSES = joined(NAMES, " is ", st.sampled_from(["", "not ", "Very not "]), NAMES)
CONDITIONS = st.recursive(
    CLAUSES,
    lambda inner: (
        joined(inner, BREAKS, st.sampled_from(["and ", "Or "]), inner)
        | joined(st.sampled_from(["(", "not ("]), inner, ")")
    ),
    max_leaves=6,
)
STATEMENTS = st.one_of(
    joined(st.sampled_from(["", "R1: ", "maybe ", '"a b" :Maybe ']), "if ", CONDITIONS, BREAKS, "then y is ", NAMES),
    joined("if ", CLAUSES, " then y is a and z is b", BREAKS, "with ", VALUES),
    joined(
        st.sampled_from(["input ", "Output "]),
        NAMES,
        GAPS,
        st.sampled_from(["", "terms a,b as Gaussians in [0,1]", "clamp"]),
    ),
    joined("output y defuzzify MOM default ", VALUES, " levels a , b from ", NAMES),
    joined("term ", NAMES, "=Triangle(", VALUES, ", normal(0,1) in [-1,1], ", VALUES, ")"),
    joined("term t = points(", st.integers(1, 30).map(lambda n: ",".join(["(1.25,0.5)"] * n)), ")"),
    joined(NAMES, GAPS, "= ", VALUES),
    joined("prior a<", NAMES, " ~Uniform(0,", VALUES, ")"),
    st.sampled_from(["use Prod for and", "likelihood y~Bernoulli link LOGIT", 'data "a.csv" sheet "b c" header_row 2']),
    st.sampled_from(["include “a b.fbl”", "model prior 1/3", "", "# alone", "#"]),
)
FILES = st.lists(joined(GAPS, STATEMENTS, st.sampled_from(["", "", " #beside  ", "\n\n"])), max_size=7).map("\n".join)
ANY_CASE = {"function", "operator", "family", "link", "distribution"}


def meaning(node, key=""):
    if isinstance(node, tree.Name):
        return node.word if key in ANY_CASE else node.text
    if isinstance(node, tree.Option) and node.keyword in ("TERMS", "DEFUZZIFY"):
        return node.keyword, meaning(node.value, "family"), meaning(node.names)
    if isinstance(node, tree.Data):
        return node.path.text, [(key.word, meaning(value)) for key, value in node.options]
    if isinstance(node, tree.Node):
        fields = (field.name for field in dataclasses.fields(node) if field.name != "span")
        return type(node), [meaning(getattr(node, name), name) for name in fields]
    if isinstance(node, tuple | list):
        parts = [meaning(part) for part in node]
        return sorted(parts, key=str) if key == "options" else parts
    return node


@settings(max_examples=200)
@given(FILES)
def test_formatting_keeps_everything(text):
    before = Source("before", text)
    after = Source("after", formatted(before))
    assert formatted(after) == after.text
    assert meaning(parse(after)[0]) == meaning(parse(before)[0])
    assert [c.text for c in comments(after)] == [c.text.rstrip() for c in comments(before)]


UNTIDY = """input x in [0,10] terms lo,hi # cause


output "y y" in [0,1]
  # why
term a=0
term most=1.0
if x is lo and x is not hi then "y y" is a with .5
r2: maybe if x is hi or x is lo then "y y" is most"""
TIDY = """INPUT x IN [0, 10] TERMS lo, hi  # cause

OUTPUT "y y" IN [0, 1]
    # why
    TERM a    = 0
    TERM most = 1.0
          IF x IS lo AND x IS NOT hi THEN "y y" IS a WITH .5
r2: MAYBE IF x IS hi OR  x IS lo     THEN "y y" IS most
"""


def test_the_command(cli, write):
    untidy, misspelt = write("a.fbl", UNTIDY.replace("\n", "\r\n")), write("b.fbl", UNTIDY.replace("is a", "is aa"))
    assert cli("fmt", "--check", "a.fbl", status=1).stdout == "Would format a.fbl\n"
    assert untidy.read_text() == UNTIDY
    assert "no term aa" in cli("fmt", ".", status=1).stderr
    assert (untidy.read_bytes().decode(), misspelt.read_text()) == (
        TIDY.replace("\n", "\r\n"),
        UNTIDY.replace("is a", "is aa"),
    )
    cli("fmt", "--check", "a.fbl")


def test_the_examples_are_formatted():
    texts = {str(path): path.read_text(encoding="utf-8") for path in (ROOT / "models").rglob("*.fbl")}
    assert [name for name, text in texts.items() if formatted(Source(name, text)) != text] == []
