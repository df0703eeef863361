"""Files that are easily misread. Each is read as it proves to be, or the error names the option that settles it."""

import os
import random
import tracemalloc

import numpy as np
import openpyxl
import pytest
from workbooks import book

import fuzzylang
from fuzzylang import FuzzylangError
from fuzzylang.data import delimited, sources, workbook
from fuzzylang.data.numbers import numbers
from fuzzylang.data.observations import select
from fuzzylang.data.sources import read_table
from fuzzylang.diagnostics.settings import spelt_as_flags
from fuzzylang.files.reading import decode
from fuzzylang.model.reading import ReadOptions
from fuzzylang.reporting.tables import csv_text

NAN = float("nan")


def lines(text):
    return text.replace(" / ", "\n") + "\n" if isinstance(text, str) else text


def column(path, name="v", **options):
    table = read_table(path, ReadOptions(**options))
    return numbers(table, table.find(name, None)).values


SITES = "site,u,v / a,14,310.5 / b,9,188.25 / c,22,472 / d,17,365.75 / e,11,240.5"
V = [310.5, 188.25, 472, 365.75, 240.5]
PAIRS = [["u", "v"], [12, 3.5], [18, 4.25], [25, 6.5]]
SHARES = {"B2": "0%", "B3": "0.000%", "B4": "0%"}
PROVED = {
    "three decimals among commas": ("k,v / a,1.200 / b,13.075", [1.2, 13.075]),
    "a version is no decimal comma": ("k,v / 1.2.3,1.200 / 2.0,13.075", [1.2, 13.075]),
    "its own cells prove a comma": ("k;v / a;950,5 / b;1.200", [950.5, 1200]),
    "its own cells prove a point": ("k;v / a;0.950 / b;1.200", [0.95, 1.2]),
    "two marks for thousands": ("k\tv / a\t1.200.000 / b\t1.200", [1200000, 1200]),
    "dollars": ('k,v / a,"$1,200" / b,"$14,020"', [1200, 14020]),
    "thousands among hundreds": ('k,v / a,950 / b,"1,200"', [950, 1200]),
    "one column with spaces for thousands": ("v / 1 200 / 14 020", [1200, 14020]),
    "a total in any column": ("k," + SITES.replace(" / ", " / x,") + " / ,Grand total:,73,1577", V),
    "a total by another name": (SITES + " / Company,73,1577", V),
    "a total with a ratio": (SITES + " / Total,0.046,1577", V),
    "a total of rounded figures": (SITES + " / Total,73,1577.01", V),
    "a total on top": (SITES.replace("v / ", "v / Total,73,1577 / "), V),
    "a total among figures": ("u,v / 1,5 / 2,7 / 3,9.5 / Total,21.5", [5, 7, 9.5]),
    "a total with thousands points": ("k;v / a;950,5 / b;1.200 / Summe;2.150,5", [950.5, 1200]),
    "several summaries": (SITES + " / Total,73,1577 / Mean,14.6,315.4 / Max,22,472 / SD,5.13,110.5", V),
    "a total above a note": (SITES + " / Firm,73,1577 / Source: the plant,,", [*V, NAN]),
    "subtotals": (
        "k,u,v / a,1,5 / b,2,7 / A total,3,12 / c,4,9 / C total,4,9 / d,5,2 / e,6,4 / D total,11,6 / Total,18,27",
        [5, 7, 9, 2, 4],
    ),
    "subtotals by year": (
        "year,k,v / 2023,m,5 / 2023,f,7 / 2023,all,12 / 2024,m,6 / 2024,f,9 / 2024,all,15",
        [5, 7, 6, 9],
    ),
    "a company called Total": (SITES.replace("c,", "Total,"), V),
    "and last in the alphabet": (SITES.replace("e,11", "Total,11"), V),
    "and above the real total": (SITES.replace("c,", "Total,") + " / Total,73,1577", V),
    "average as a level": ("k,v / poor,1 / good,5 / average,3 / average,4 / poor,2 / average,6", [1, 5, 3, 4, 2, 6]),
    "a sum by chance": ("k,u,v / a,1,10.5 / b,2,12.25 / ,4,15.5 / d,7,17", [10.5, 12.25, 15.5, 17]),
    "a replicated design": ("u,v / 10,1 / 20,2 / 30,3 / 10,1 / 20,2 / 30,3", [1, 2, 3, 1, 2, 3]),
    "one column with a gap": ("v / 1,5 / NA / 2,5 / 3,5", [1.5, NAN, 2.5, 3.5]),
    "a truth table": ("u,v / 0,0 / 0,1 / 1,0 / 1,1", [0, 1, 0, 1]),
    "a centre point": ("u,v / -1,-1 / -1,1 / 1,-1 / 1,1 / 0,0", [-1, 1, -1, 1, 0]),
    "summing formulas": (book([*PAIRS, ["=SUM(A2:A4)", "=B2+B3+B4"]], results=[55, 14.25]), [3.5, 4.25, 6.5]),
    "never calculated": (book([*PAIRS, [None, "=ROUND(AVERAGE(B$2:B4),1)"]]), [3.5, 4.25, 6.5]),
    "a gap filled by a formula": (book([*PAIRS, [30, "=AVERAGE(B2:B4)"]], results=[4.75]), [3.5, 4.25, 6.5, 4.75]),
    "formulas that give 0": (book([["u", "v"], [1, "=A2-1"], [3, "=A3-1"]], results=[0, 2]), [0, 2]),
    "units of thousands": (SITES.replace("v / ", "v / ,£000,£000 / "), V),
    "units of millions": (SITES.replace("v / ", 'v / ,"£000,000","£000,000" / '), V),
    "one unit": (SITES.replace("v / ", "v / name,,kg / "), V),
    "units in words": (SITES.replace("v / ", "v / ,Stück,Tage / "), V),
    "titles above the names": (",Staff,Output / " + SITES, V),
    "inch marks and a note of two lines": (
        'k,v,n / 12" pipe,1, / b,2,"dented, / but sound" / "6"" bend",3,',
        [1, 2, 3],
    ),
    "write.table": ('"u" "v" / "1" 0.5 12.1 / "2" 1.5 15.8', [12.1, 15.8]),
    "write.table with commas": ('"v","u" / "Mazda",0.5,12 / "Fiat",1.5,15', [0.5, 1.5]),
    "write.table of one column": ('"v" / "1" 12.1 / "2" 15.8', [12.1, 15.8]),
    "spaces between words, ending on a gap": ('"k" "g" "v" / "a" "x" 12.1 / "b" "y" NA', [12.1, NAN]),
    "spaces under a comment": ("# taken in the spring / u v / 1 2 / 3 4", [2, 4]),
    "a pandas series": (",v / 0,1.5 / 1,2.5", [1.5, 2.5]),
    "years among the names": ("k,v,2022,2023 / a,1,1.5,2.5 / b,3,2,7", [1, 3]),
    "an address of two lines": ('k,u,v / "1 Elm Way, Upton, Kent / Flat 2",1,2 / x,5,6', [2, 6]),
    "a small total": ("k,v / a,1 / b,2 / c,4 / Total,7", [1, 2, 4]),
    "a sign for the mean": (SITES + " / Ø,14.6,315.4", V),
    "round doses that add up": ("k,v / a,10 / b,20 / c,30 / d,60", [10, 20, 30, 60]),
    "a percent sign in front": ("k;v / a;%12 / b;%7,5", [12, 7.5]),
    "accounting": ('k,v / a," 1,250.50 " / b, -    / c, (87.75)', [1250.5, 0, -87.75]),
    "accounting in dollars": ('k,v / a, $  12.50  / b, $-    / c," $(1,234.00)"', [12.5, 0, -1234]),
    "a dash among plain numbers": ("k,v / a,1.5 / b,-", [1.5, NAN]),
    "merged down": (book([["v", "u"], [10, 1], [None, 2], [20, 4]], ["A2:A3"]), [10, 10, 20]),
    "percent formats": (book([["k", "v"], ["a", 0.07], ["b", 0.12345], ["c", "30%"]], formats=SHARES), [7, 12.345, 30]),
    "a percent sign that is only shown": (book([["k", "v"], ["a", 7]], formats={"B2": '0"%"'}), [7]),
}


@pytest.mark.parametrize("name", PROVED)
def test_what_the_file_proves_is_read(write, name):
    content, right = PROVED[name]
    np.testing.assert_allclose(column(write("d", lines(content))), right, rtol=1e-14)


OPEN = {
    "versions prove nothing": ("k;v / 2.1;1.200 / 2.4;12.075", "decimal", "comma", [1200, 12075]),
    "lists prove nothing": ("k\tv / 1,2\t1,200 / 3,4\t14,020", "decimal", "point", [1200, 14020]),
    "tabs": ("k\tv / a\t1.200 / b\t2.340", "decimal", "comma", [1200, 2340]),
    "padded beside unpadded": ("k,v / a,950 / b,1.200", "decimal", "comma", [950, 1200]),
    "a slip for the decimal mark": ("k;v / a;1,5 / b;1.125", "decimal", "comma", [1.5, 1125]),
    "text in a sheet": (book([["v"], ["1.200"], [950]]), "decimal", "comma", [1200, 950]),
    "one column that adds up": ("v / 3 / 5 / 9 / 4 / 21", "total_rows", "skip", [3, 5, 9, 4]),
    "or is data": ("v / 3 / 5 / 9 / 4 / 21", "total_rows", "keep", [3, 5, 9, 4, 21]),
    "a stale total": (SITES + " / Total,70,1500", "total_rows", "skip", V),
    "an unnamed average": (SITES + " / ,14.6,315.4", "total_rows", "skip", V),
    "unnamed subtotals": ("k,u,v / a,1,5 / b,2,7 / ,3,12 / c,4,9 / d,5,2 / ,9,11", "total_rows", "skip", [5, 7, 9, 2]),
    "subtotals by another name": (
        "k,v / a,10 / b,20 / N,30 / c,5 / d,7 / e,9 / S,21",
        "total_rows",
        "skip",
        [10, 20, 5, 7, 9],
    ),
    "a pivot table": (
        "k,v / N,30 / a,10 / b,20 / S,12 / c,5 / d,7 / Grand Total,42",
        "total_rows",
        "skip",
        [10, 20, 5, 7],
    ),
    "a sum with no label": ("k,v / a,10 / b,20 / c,35 / ,65", "total_rows", "skip", [10, 20, 35]),
    "a short sum in another language": (
        "k,v / a,310.5 / b,188.25 / c,472 / Toplam,970.75",
        "total_rows",
        "skip",
        V[:3],
    ),
    "an unnamed sum of rounded figures": (SITES + " / Company,73,1577.01", "total_rows", "skip", V),
    "an unnamed sum beside a ratio": (
        "k,u,v,r / a,14,310.5,22.2 / b,9,188.25,20.9 / c,22,472,21.5 / Company,45,970.75,21.6",
        "total_rows",
        "skip",
        V[:3],
    ),
    "a mean in another language": (SITES + " / Keskiarvo,15,315", "total_rows", "skip", V),
    "and of one column": ("k,v / a,41 / b,38 / c,45 / d,37 / Keskiarvo,40.25", "total_rows", "skip", [41, 38, 45, 37]),
    "a row below the summaries": (SITES + " / Mean,14.6,315.4 / SE,2.29,49.4", "total_rows", "skip", V),
    "tens beside thousands": ("k,v / a,95 / b,1.234 / c,2.345", "decimal", "comma", [95, 1234, 2345]),
    "a unit that is a number": (SITES.replace("v / ", "v / ,kg,1000 / "), "first_row", 3, V),
    "or an amount": (SITES.replace("v / ", "v / ,$1000,$1000 / "), "first_row", 3, V),
    "numbered columns": (SITES.replace("v / ", "v / name,(1),(2) / "), "first_row", 3, V),
    "a year under one name": ("k,v / ,2023 / a,6.1 / b,5.4", "first_row", 3, [6.1, 5.4]),
    "doses under titles": ("k,v,u,,w, / name,,1,2,1,2 / a,6,7,8,9,3 / b,5,4,2,7,1", "first_row", 3, [6, 5]),
    "a quote in the last line": ('k,v / a,1 / "b,2', "quotes", "ignore", [1, 2]),
    "unknown units": ("u,v / Stück,Tage / 1,2 / 3,4", "first_row", 3, [2, 4]),
    "years that may be names": ("u,v / 2023,2023 / 1,2 / 3,4", "first_row", 2, [2023, 2, 4]),
    "an unclosed quote": ('k,v / "long bend,1.5 / 12" pipe,6.5 / tee,2', "quotes", "ignore", [1.5, 6.5, 2]),
    "closed by an inch mark": ('v,k / 1,"bend / 2,12" / 3,tee', "quotes", "ignore", [1, 2, 3]),
    "or a cell of two lines": ('v,k / 1,"bend / 2,12" / 3,tee', "quotes", "trust", [1, 3]),
    "bare row names": ("u\tv / 1\t5\t6 / 2\t7\t8", "ragged", "names", [6, 8]),
    "a dash among losses": ("k,v / a,(5) / b,-", "dash", "zero", [-5, 0]),
    "or a missing one": ("k,v / a,(5) / b,-", "dash", "missing", [-5, NAN]),
    "some cells in percent": (
        book([["k", "v"], ["a", 0.07], ["b", 0.3]], formats={"B2": "0%"}),
        "percent",
        "fraction",
        [0.07, 0.3],
    ),
    "day or month": ("v / 07/02/2024 / 01/01/2024", "dates", "mdy", [2024.5, 2024]),
}


@pytest.mark.parametrize("name", OPEN)
def test_what_is_open_is_settled_by_an_option(write, name):
    content, option, value, right = OPEN[name]
    path = write("d", lines(content))
    with spelt_as_flags(), pytest.raises(FuzzylangError, match=f"--{option.replace('_', '-')}"):
        column(path)
    model = fuzzylang.load(write("m.fbl", f'DATA "d" {option.upper()} {value}\nINPUT v\nOUTPUT y\ny = v'))
    assert model.data.reading == ReadOptions(**{option: value})
    table = fuzzylang.read_data(path, **{option: value})
    np.testing.assert_allclose(numbers(table, table.find("v", None)).values, right, rtol=1e-14)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("k,u,v / a,<0.5,<0.1 / b,3,4 / c,5,6", '"<0.1" is a limit'),
        ("k,u,v / a,ND,ND / b,3,4 / c,5,6", '"ND" is not a number'),
        ("u,v / n/d,n/d / 3,4 / 5,6", '"n/d" is not a number'),
        ('"k","v" / "a",12,5 / "b",8,25', "row 2 has 3 fields"),
        ("k,v, / a,12,5 / b,8,25", "row 2 has 3 fields"),
        ("u,v / 1,2 / 3,4 / v,u / 5,6", "another header starts here"),
        (book([["u", "v"], [1, "=A2*2"], [3, "=A3*2"]], results=[0, 0]), "formula with no stored result"),
        (book([["u", "v"], [1, "=A2/2"]], formats={"B2": "0%"}, results=[0]), "formula with no stored result"),
        (book([*PAIRS, [30]], ["A5:B5"]), "merged across columns"),
    ],
    ids=range(9),
)
def test_what_no_option_can_settle_is_refused(write, content, complaint):
    with pytest.raises(FuzzylangError, match=complaint):
        column(write("d", lines(content)))


def test_two_rows_of_names_read_alike_in_a_sheet_and_its_csv(write):
    for first, second in ([2023, 2024], ["low", "high"], [10, 20]):
        rows = [["farm", "crop", None, "rain", None], [None, first, second, first, second]]
        rows += [["a", 6.1, 6.8, 540, 610], ["b", 5.4, 5.9, 495, 570], ["c", 7.2, 7.5, 620, 655]]
        text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
        for content in (text, book(rows, ["A1:A2", "B1:C1", "D1:E1"])):
            assert column(write("d", content), f"rain {second}").tolist() == [610, 570, 655]
            assert read_table(write("d", content)).headers[0] == "farm"


def test_dates_that_lost_their_format_are_told_of(write):
    table = read_table(write("d", lines("sale date,wage / 45365,45365 / 45475,41000")))
    assert "day numbers" in numbers(table, 0).notes[0].message and not numbers(table, 1).notes


def test_what_is_hidden_is_used_and_told_of(write):
    path = write("d", book(PAIRS, hidden=[3, "A"]))
    assert column(path).tolist() == [3.5, 4.25, 6.5]
    assert "row 3; column u" in read_table(path).notes[0].message
    assert not read_table(path, ReadOptions(hidden="keep")).notes
    assert column(path, hidden="skip").tolist() == [3.5, 6.5]
    assert read_table(path, ReadOptions(hidden="skip")).headers == ("", "v")


@pytest.mark.parametrize(
    ("declared", "last", "factor"),
    [
        ("", 0.9, 100),
        ("IN [0, 100]", 0.9, 100),
        ("IN [0, 1]", 0.9, 1),
        ("IN [0, 1] CLAMP", 1.2, 1),
        ("IN [0, 100] CLAMP", 1.2, 100),
        ("IN [0, 1] FROM v / 100", 0.9, 1),
        ("IN [0, 100] FROM v * 100", 0.9, 100),
    ],
)
def test_percentages_are_on_the_scale_that_fits(write, declared, last, factor):
    model = fuzzylang.parse(f"INPUT v {declared}\nOUTPUT y\ny = v")
    sheet = book([["k", "v"], ["a", 0.005], ["b", "25%"], ["c", last]], formats=SHARES)
    for content in (sheet, f"k,v\na,0.5%\nb,25%\nc,{last:.0%}\n"):
        selection = select([(read_table(write("d", content)), model.inputs)])
        np.testing.assert_allclose(selection.observations[0].values["v"], np.array([0.005, 0.25, last]) * factor)
        assert len(selection.notes) == 1 and "12% is" in selection.notes[0].message


@pytest.mark.parametrize("percent", [None, "fraction"])
def test_new_rows_keep_the_scale_of_a_saved_fit(write, tmp_path, percent):
    model = fuzzylang.parse(
        "INPUT v IN [0, 1]\nOUTPUT y\nPRIOR b ~ normal(0, 20)\ny = b * v\nLIKELIHOOD y ~ normal(0.01)"
    )
    data = fuzzylang.read_data(write("d.csv", "v,y\n10%,1\n50%,5\n90%,9\n"), percent=percent)
    fuzzylang.fit(model, data).save(tmp_path / "a.fit")
    predicted = fuzzylang.predict(tmp_path / "a.fit", write("new.csv", "v\n0.5%\n"))
    assert next(iter(predicted.columns.values())) == pytest.approx([0.05], abs=0.01)


def test_the_command_line_says_what_it_used_and_sends_no_control_characters(cli, write):
    write("m.fbl", 'INPUT u\nINPUT site CATEGORIES "\x1b[2J", b, c, d, e\nOUTPUT y IN [0, 500] FROM v\ny = u')
    write("d.csv", lines("Costs\x1b[2J / " + SITES.replace("a,", "\x1b[2J,").replace(",9,", ",,") + " / ,64,1577"))
    for command in ("eval", "check", "simulate"):
        done = cli(command, "m.fbl", "--data", "d.csv", "--total-rows", "skip")
        assert "\x1b" not in done.stdout + done.stderr
        left_out = "1 (missing values), 1 (titles, units or notes) and 1 (totals or averages)"
        assert f"Used 4 rows of d.csv; left out {left_out}.\n" in done.stderr


def test_what_we_write_we_read_back(write):
    words = ["+ve", "-ve", "=1", "@home", "None", 'a "b", c']
    table = read_table(write("d", csv_text([("+/-", words), ("v", [1.2, 950.0, -3.0, 1e-30, 1.125, 0.0])])))
    assert numbers(table, table.find("+/-", None), words).values.tolist() == list(range(6))
    assert numbers(table, 1).values.tolist() == [1.2, 950, -3, 1e-30, 1.125, 0]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
@pytest.mark.parametrize("statement", ["DATA", "INCLUDE", "RULES"])
def test_a_pipe_that_a_model_names_is_refused(write, tmp_path, statement):
    name = "p.fbl" if statement == "INCLUDE" else "p.csv"
    os.mkfifo(tmp_path / name)
    with pytest.raises(FuzzylangError, match="is a pipe"):
        fuzzylang.evaluate(write("m.fbl", f'{statement} "{name}"\nINPUT v\nOUTPUT y\ny = v'))


def test_too_many_cells_are_refused_before_they_are_kept(write, monkeypatch):
    monkeypatch.setattr(delimited, "MOST_CELLS", 200_000)
    monkeypatch.setattr(sources, "MOST_BYTES", 2**20)
    path = write("d", '"a\nb",b,c,d\n' + "10,20,30,40\n" * 60_000)
    decode(b"a", "")  # So that imports are not counted.
    tracemalloc.start()
    with pytest.raises(FuzzylangError, match="past the limit"):
        read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * path.stat().st_size  # The cells alone would take over 20 times the text.
    content = book([list(range(50))] * 50)
    monkeypatch.setattr(workbook, "MOST_CELLS", 2_499)
    monkeypatch.setattr(openpyxl, "load_workbook", None)
    with pytest.raises(FuzzylangError, match="past the limit"):
        read_table(write("d", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_short_texts_are_decoded(encoding):
    for text in ("a\tµg/l\nx\t96.66\n", "a,m²\n€,2\n", "a\tSüd\nx\t13\n", "# “é” is a word\n"):
        assert decode(text.encode(encoding), "d") == (text, None)


def written(rng, names, values):
    """The table as some program or person might save it, and the options that a reader may ask for."""
    comma, is_sheet = rng.random() < 0.5, rng.random() < 0.15
    places, groups, minus = rng.choice([2, 3]), rng.choice(["", "", ",", "\u202f", "'"]), rng.choice("-−(")

    def spelt(value):
        text = f"{abs(value):,.{places}f}".replace(",", groups)
        text = text.translate(str.maketrans(".,", ",.")) if comma else text
        return value if is_sheet else text if value >= 0 else f"({text})" if minus == "(" else minus + text

    rows = [[f"site {k}", *map(spelt, row)] for k, row in enumerate(values.tolist())]
    for label, summary in rng.sample([("Total", np.sum), ("Average", np.mean), ("Firm", np.sum)], rng.randrange(2)):
        rows.append([label, *map(spelt, summary(values, axis=0).tolist())])
    options = {"total_rows": "skip"} if rows[-1][0] == "Firm" else {}
    header, blank = ["site", *names], [""] * len(names)
    rows.insert(rng.randrange(1, len(rows)), rng.choice([header, ["", *blank]]))
    rows[:0] = [header, *rng.choice([[], [["", *["kg"] * len(names)]]])]
    rows[:0] = rng.choice([[], [["Größe, 2024", *blank], ["", *blank]]])
    if is_sheet:
        return book(rows), options
    separator, quote_all = rng.choice(",;\t|"), rng.random() < 0.3
    quoted = ([f'"{cell}"' if quote_all or separator in cell else cell for cell in row] for row in rows)
    text = rng.choice(["\n", "\r\n", "\r"]).join(map(separator.join, quoted))
    encodings = ["utf-8", "utf-8-sig", "utf-16"] + (["cp1252"] if minus != "−" and groups != "\u202f" else [])
    options |= {"decimal": "comma" if comma else "point"} if places == 3 else {}
    return text.encode(rng.choice(encodings)), options


def test_a_table_written_in_many_ways_is_never_misread(write):
    asked = 0
    for seed in range(250):
        rng, names = random.Random(seed), ["u", "v", "w"][: 2 + seed % 2]
        sizes = [[rng.choice([3, 300, 30_000]), rng.choice([-0.2, 0.4])] for _ in names]
        rows = range(rng.randint(5, 15))
        values = np.array([[round(size * rng.uniform(low, 1), 2) for size, low in sizes] for _ in rows])
        content, options = written(rng, names, values)
        path = write("d", content)
        try:
            found = [column(path, name) for name in names]
        except FuzzylangError as problem:
            assert any(f"{option}=" in str(problem) for option in options), seed
            found, asked = [column(path, name, **options) for name in names], asked + 1
        np.testing.assert_allclose(np.transpose(found), values, rtol=1e-14, err_msg=str(seed))
    assert asked
