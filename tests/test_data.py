import datetime
import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fuzzylang
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table
from fuzzylang.diagnostics.settings import spelt_as_flags
from fuzzylang.model.reading import ReadOptions

CLEAN = "flow_rate,cost,note\n1.5,1200.25,a\n-2,30,b\n0.25,4,c\n"
RIGHT = [[1.5, -2, 0.25], [1200.25, 30, 4]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def columns(data, names=("flow_rate", "cost"), **options):
    table = read_table(data, ReadOptions(**options))
    return [numbers(table, table.find(name, None)).values.tolist() for name in names]


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


ROWS = [["Flow Rate", "cost", "note"], [1.5, 1200.25, "#DIV/0!"], ["-2", 30, datetime.date(2020, 1, 1)], [0.25, 4]]
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in GERMAN.split()),
    "sep line": "sep=;\n" + GERMAN,
    "padded by a spreadsheet": GERMAN.replace("\n", ",,\n"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.replace(",a", ",é€").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Monthly report\nMade by, the plant\n,,\n\n" + CLEAN,
    "comments": "# a, b, c, d\n" + CLEAN + "# the end\n",
    "repeated header": CLEAN.replace("-2,", "\nSecond site,,\nflow_rate,cost,note\n-2,"),
    "units": CLEAN.replace("note\n", "note\n(l/s),[EUR],\n"),
    "bare units": CLEAN.replace("note\n", "note\nl/s,EUR,\n"),
    "details above a gap": "site,North,plant\n\n" + CLEAN,
    "trailing minus and wide digits": CLEAN.replace("-2", "2-").replace("30", "３０"),
    "total": "site,flow_rate,cost\na,1.5,1200.25\nb,-2,30\nc,0.25,4\nTotal,-0.25,1234.25\n",
    "padded headers": CLEAN.replace("flow_rate,cost", " Flow  Rate , COST "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index column": "\n".join(f"{k or ''},{line}" for k, line in enumerate(CLEAN.split())),
    "currency and accounting": CLEAN.replace("1200.25", "$1200.25").replace("-2", "(2)"),
    "unicode minus": CLEAN.replace("-", "−"),
    "line break in a cell": CLEAN.replace(",a\n", ',"one\ntwo"\n'),
    "faults in an unused column": CLEAN.replace(",a\n", ",#DIV/0!\n").replace(",b\n", ",25.461\n"),
    "workbook": workbook(data=ROWS),
    "workbook with titles": workbook(data=[["Report"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_the_result_equals_the_clean_files(write, name):
    assert columns(write("d", SAVED_AS[name])) == RIGHT


@pytest.mark.parametrize(
    ("content", "complaint", "option", "cost"),
    [
        ('flow_rate,cost\n"1,5",25.461\n', "could be 25.461 or 25461", {"decimal": "comma"}, [25461]),
        ('flow_rate,cost\n1,"1,200"\n', "could be 1200 or 1.2", {"decimal": "point"}, [1200]),
        ("flow_rate;cost\n1;1.200\n", "--decimal", {"decimal": "point"}, [1.2]),
        ("flow_rate,cost\n1,2\n1,2,5\n", "row 3 has 3 fields", {"ragged": "skip"}, [2]),
        ("flow_rate,cost\n1,2\n1,,5\n", "--ragged mend", {"ragged": "mend"}, [2, 5]),
        ("flow_rate,cost,z\n1,2,3\n1,5\n", "row 3 has 2 fields", {"ragged": "mend"}, [2, 5]),
        (workbook(one=ROWS, two=[["flow_rate", "cost"], [1, 7]]), "--sheet: one or two", {"sheet": "TWO"}, [7]),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(write, content, complaint, option, cost):
    with spelt_as_flags(), pytest.raises(fuzzylang.FuzzylangError) as caught:
        columns(write("d", content))
    assert complaint in " ".join(str(caught.value).split())
    assert columns(write("d", content), **option)[1] == cost


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (CLEAN.replace("30", "#DIV/0!"), r"spreadsheet's error.*\n.*row 3, column cost"),
        (CLEAN.replace("1.5", "about 1.5"), "row 2, column flow_rate"),
        (CLEAN.replace("30", "inf"), "is not a number"),
        (CLEAN.replace("30", "1_000"), "is not a number"),
        (CLEAN.replace("30", "yes"), "is not a number"),
        (CLEAN.replace("30", "1e999"), "too large"),
        (CLEAN.replace("30", "30%"), "has a unit"),
        (CLEAN.replace("30", '"3,5"'), "where the decimal mark is a point"),
        (CLEAN.replace("note", "cost"), "2 columns that could be cost"),
        (CLEAN.replace(",a\n", ',"a\n'), "quote in row 2 is never closed"),
        ("1,2\n3,4\n", "has no header"),
        ("flow_rate,cost\n", "has no rows"),
        ("", "is empty"),
        (b"PK\x03\x04 and no more", "not a readable XLSX"),
        (workbook(data=[["flow_rate", "cost"], [1, "=A2*2"]]), "formula with no stored result"),
    ],
    ids=range(15),
)
def test_faults_are_located(write, content, complaint):
    with pytest.raises(fuzzylang.FuzzylangError, match=complaint):
        columns(write("d", content))


def test_missing_marks_and_truth_values(write):
    marks = ["", "NA", "n/a", "#N/A", "NaN", "null", "?", "-", "."]
    text = "k,v\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate([*marks, "Yes", "no", "TRUE", "false"]))
    np.testing.assert_array_equal(columns(write("d", text), "v")[0], [np.nan] * len(marks) + [1, 0, 1, 0])


def test_a_lone_word_among_words_is_a_row_and_not_a_title(write):
    np.testing.assert_array_equal(columns(write("d", "site,cost\na,1\nb,\n# 3,2\n"), ["cost"]), [[1, np.nan, 2]])


def test_one_column(write):
    assert columns(write("d", "downtime\n1,5\n2,25\n"), ["downtime"]) == [[1.5, 2.25]]
    assert columns(write("d", "down time\n1.5\n2\n"), ["down_time"]) == [[1.5, 2]]


def test_levels(write):
    table = read_table(write("d", "k,state\n1,Not  Fire \n2,none\n3,\n4,FIRE\n"))
    np.testing.assert_array_equal(numbers(table, 1, ["none", "not fire", "fire"]).values, [1, 0, np.nan, 2])
    with pytest.raises(fuzzylang.FuzzylangError, match="not one of the variable's LEVELS"):
        numbers(table, 1, ["none", "fire"])


def test_frames_and_dicts():
    given = {"Flow Rate": [1.5, None, "0.25"], "cost": np.array([True, False, True])}
    for data in (given, pd.DataFrame(given), pd.DataFrame(given).convert_dtypes()):
        np.testing.assert_array_equal(columns(data), [[1.5, np.nan, 0.25], [1, 0, 1]])
    with pytest.raises(fuzzylang.FuzzylangError, match="has 1 row, but a has 2"):
        read_table({"a": [1, 2], "b": [1]})


def test_past_the_limit(write):
    with pytest.raises(fuzzylang.FuzzylangError, match="past the limit"):
        read_table(write("d", "a,b\n" + "1,2\n" * 10_000_300))


@settings(max_examples=800)
@given(st.integers(0, 2**32), st.binary(max_size=3))
def test_mutated_files_give_numbers_or_a_diagnostic(tmp_path, seed, noise):
    rng = random.Random(seed)
    content = rng.choice(list(SAVED_AS.values()))
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 1, 1, 20])] = rng.choice(
            [noise, b"", *(bytes([c]) for c in b',;.\n"\t -e0(%')]
        )
    (tmp_path / "d").write_bytes(content)
    try:
        table = read_table(tmp_path / "d", ReadOptions(ragged=rng.choice([None, "skip", "mend"])))
        assert all(len(numbers(table, k).values) == len(table.rows) for k in range(len(table.headers)))
    except fuzzylang.FuzzylangError as problem:
        assert problem.diagnostics[0].remedy
