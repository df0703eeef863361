"""Files in Windows' code pages. The detector is made to guess wrong too, since nothing may depend on it."""

import pytest

import fuzzylang
from fuzzylang import FuzzylangError
from fuzzylang.data.sources import read_table
from fuzzylang.files import reading

WORDS = {
    "cp1252": ["état", "élevé", "très bas", "Köln"],
    "cp1250": ["wysokość", "średni", "Łódź", "Győr"],
    "cp1251": ["цена", "новый", "старый", "ржавый"],
    "gbk": ["状态", "新", "旧", "锈"],
    "cp932": ["状態", "ア", "チ", "あ"],
}
GROUPED = "OUTPUT y\ny = 10\nLIKELIHOOD y ~ normal(1) GROUPED BY g SPREAD 4"


@pytest.fixture(params=["as detected", "wrong"])
def detector(request, monkeypatch):
    detect = reading.detect

    def wrong(content):  # Windows-1256 takes any bytes.
        return detect(content) if detect(content).startswith(("ascii", "utf")) else "cp1256"

    if request.param == "wrong":
        monkeypatch.setattr(reading, "detect", wrong)
        monkeypatch.setattr("fuzzylang.api.models.detect", wrong)


@pytest.mark.parametrize("encoding", WORDS)
def test_names_and_words_are_found_in_data_and_rule_tables(write, detector, encoding):
    header, *words = WORDS[encoding]
    write("rules.csv", f"{header},y\n{words[0]},1\n{words[1]},2\n{words[2]},3\n".encode(encoding))
    listed = ", ".join(f'"{word}"' for word in words)
    model = write("m.fbl", f'INPUT "{header}" CATEGORIES {listed}\nOUTPUT y IN [0, 9]\nRULES "rules.csv"')
    data = write(
        "d.csv",
        "".join(f"{cell},{k}\n" for k, cell in zip("k123", [header, *words[::-1]], strict=True)).encode(encoding),
    )
    assert fuzzylang.evaluate(model, data).columns["y"] == [3, 2, 1]


def test_pounds_are_read(write, detector):
    data = write("d.csv", 'x,k\n"£1,200",1\n£950,2\n'.encode("cp1252"))
    assert fuzzylang.evaluate(fuzzylang.parse("INPUT x\nOUTPUT y\ny = x"), data).columns["y"] == [1200, 950]


def test_distinct_bytes_stay_distinct_words(write, monkeypatch):
    """In Windows-1252, the first and the last look like one word in two cases."""
    monkeypatch.setattr(
        reading, "detect", lambda content: "utf-8" if content.isascii() or b"INPUT" in content else "cp1252"
    )
    data = write("d.csv", ("g,y\n" + "新,1\n旧,2\n锈,3\n" * 3).encode("gbk"))
    for read in (
        lambda: fuzzylang.init(data, "y", out=None),
        lambda: fuzzylang.fit(fuzzylang.parse(GROUPED), data),
        lambda: fuzzylang.evaluate(fuzzylang.parse('INPUT g LEVELS "Ðâ", "¾É"\nOUTPUT z\nz = g'), data),
    ):
        with pytest.raises(FuzzylangError, match=r"could be the same (label|word)(?s:.*)encoding="):
            read()


def test_a_group_is_the_same_in_files_of_two_encodings(write, detector):
    texts = ["g,y\nKöln,4\nKöln,5\nMalmö,15\n", "g,y\nKöln,6\nMalmö,14\nMalmö,16\n"]

    def evidence(*kinds):
        files = [write(f"{k}.csv", text.encode(kind)) for k, (text, kind) in enumerate(zip(texts, kinds, strict=True))]
        return fuzzylang.fit(fuzzylang.parse(GROUPED), files).log_evidence

    clean = evidence("utf-8", "utf-8")
    assert [evidence("cp1252", "utf-8"), evidence("utf-8", "cp1252")] == pytest.approx([clean, clean])


def test_init_names_the_encoding(write, tmp_path):
    data = write("d.csv", ("состояние,потери\n" + "новый,1.5\nстарый,12.5\nржавый,30.5\n" * 4).encode("cp1251"))
    made = fuzzylang.init(data, "потери", out=tmp_path)
    assert "read as cp1251" in str(made)
    assert 'DATA "d.csv" ENCODING cp1251' in (tmp_path / "variables.fbl").read_text(encoding="utf-8")


def test_a_name_that_is_not_found_points_to_the_encoding(write, cli):
    write("d.csv", "цена,k\n1,2\n".encode("cp866"))
    write("m.fbl", "INPUT цена\nOUTPUT y\ny = цена")
    assert "--encoding" in cli("eval", "m.fbl", "--data", "d.csv", status=1).stderr
    assert "1,1" in cli("eval", "m.fbl", "--data", "d.csv", "--encoding", "cp866").stdout


@pytest.mark.parametrize("encoding", [*WORDS, "cp866", "utf-8", "utf-8-sig", "utf-16"])
def test_fmt_writes_back_the_bytes_that_it_read(write, detector, encoding):
    comment = "# " + " ".join(WORDS.get(encoding, ["Модель", "дома"]))
    path = write("m.fbl", f"{comment}\r\nINPUT x IN [0,1]\r\nOUTPUT y\r\ny=x\r\n".encode(encoding))
    fuzzylang.fmt(path).raise_errors()
    assert path.read_bytes() == f"{comment}\r\nINPUT  x IN [0, 1]\r\nOUTPUT y\r\ny = x\r\n".encode(encoding)


def test_a_few_western_letters_are_read_as_western(write):
    assert list(read_table(write("d.csv", "name,x\nKöln,1\naño,2\n".encode("cp1252"))).columns[0]) == ["Köln", "año"]
