"""Long files are split by array operations, and read as they would be row by row. Data are simulated."""

import pickle
import random
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest

from fuzzylang import FuzzylangError
from fuzzylang.data import delimited, sources
from fuzzylang.data.columns import PackedCells, factorised
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table

ODD_LINES = ["", ",,", "# a note", "North", "North,,", "a,b,c", "1,2", "1,2,3,4", "1,2,3,", "Total,9,9", "NA,NA,NA"]
ODD_CELLS = ["", "NA", "#N/A", " 7", "-1.5", '"1,200"', '"say ""no"""', "5%", "é", '2" pipe', '"a\nb"', "x" * 40]


def messy(rng):
    firsts = rng.choice([["east", "west", '"south"'], ["1", "2.25", "30"]])
    rows = [[rng.choice(firsts), f"{rng.gauss(0, 9):.2f}", str(rng.randrange(10**12))] for _ in range(2100)]
    for cell in rng.sample(ODD_CELLS, rng.randrange(3)):
        rng.choice(rows)[rng.randrange(3)] = cell
    if rng.random() < 0.3:
        rows.append(["Total", f"{sum(float(row[1]) for row in rows if row[1][-1:].isdigit()):.2f}", ""])
    lines = list(map(",".join, rows))
    for line in rng.sample(ODD_LINES, rng.randrange(3)):
        lines.insert(rng.choice([rng.randrange(2100), len(lines)]), line)
    head = rng.choice([["a,b,c"], ["Report,,", "", "a,b,c"], ["a,b,c", ",(kg),(m)"], ['"a","b","c"'], ["b,c"]])
    return "\n".join(head + lines).replace(",", rng.choice(",,;\t")) + rng.choice(["", "\n", "\n\n"])


def all_that_is_read(path):
    try:
        table = read_table(path)
    except FuzzylangError as problem:
        return str(problem), False
    found = [table.headers, list(table.rows), list(map(list, table.columns)), table.notes, table.usage(0)]
    for k in range(len(table.headers)):
        try:
            found.append(numbers(table, k).values.tobytes())
        except FuzzylangError as problem:
            found.append(str(problem))
    return found, isinstance(table.columns[0], PackedCells)


def test_a_long_file_reads_as_it_does_row_by_row(write):
    in_bulk = 0
    for seed in range(120):
        path = write("d.csv", messy(random.Random(seed)))
        found, is_packed = all_that_is_read(path)
        with patch.object(delimited, "_in_bulk", return_value=None):
            assert found == all_that_is_read(path)[0], seed
        in_bulk += is_packed
    assert in_bulk > 40


def test_distinct_cells_come_in_order_of_appearance(write):
    rng = np.random.default_rng(0)
    cells = [f"{k}{'7' * (k % 20)}" for k in rng.integers(0, 3000, 70_000)]
    table = pickle.loads(pickle.dumps(read_table(write("d.csv", "a,b\n" + "".join(f"{c},1\n" for c in cells)))))
    distinct, codes = factorised(table.columns[0])
    assert distinct == list(dict.fromkeys(cells)) and [distinct[k] for k in codes] == cells


def test_too_many_rows_are_refused_before_the_file_is_read(write, monkeypatch):
    monkeypatch.setattr(sources, "MOST_LINES", 1_000_000)
    path = write("d.csv", "a,b\n" + "10000,20000\n" * 1_000_001)
    tracemalloc.start()
    with pytest.raises(FuzzylangError, match="past the limit"):
        read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


def test_only_the_columns_that_are_needed_are_unpacked(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"a": np.arange(999.0), "b": np.arange(999.0)}), path := tmp_path / "d.parquet")
    content, start = bytearray(path.read_bytes()), parquet.read_metadata(path).row_group(0).column(1).data_page_offset
    content[start : start + 40] = bytes(40)
    path.write_bytes(content)
    table = read_table(path)
    assert numbers(table, 0).values.sum() == 999 * 499
    with pytest.raises(FuzzylangError, match="is damaged"):
        numbers(table, 1)


@pytest.mark.parametrize(("module", "maker"), [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")])
def test_frames_of_each_library(module, maker):
    columns = {"n": [1, None, 3], "word": ["b", "a", None], "flag": [True, False, None]}
    table = read_table(getattr(pytest.importorskip(module), maker)(columns))
    found = [numbers(table, 0).values, numbers(table, 1, ("a", "b")).values, numbers(table, 2).values]
    np.testing.assert_array_equal(found, [[1, np.nan, 3], [1, 0, np.nan], [1, 0, np.nan]])
