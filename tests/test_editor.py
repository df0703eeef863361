"""The language server over real standard input and output, and the highlighting."""

import json
import re
import subprocess
import sys

import pytest
from conftest import ROOT
from lark import Lark

from fuzzylang.diagnostics import Source
from fuzzylang.syntax.parser import parse

SHARED = """PRIOR usual ~ normal(5, 1) IN [0, 10]
INPUT "air 🌡" IN [0, 10]
    TERM cool = triangle(0, usual, 10)
    TERM "very hot" = ramp(?, 10)
INPUT grade LEVELS poor, good
OUTPUT loss IN [0, 100] TERMS LO, MED, HI
"""
RULES = 'INCLUDE "shared é.fbl"\r\nif "air 🌡" is cool and grade is good then loss is MED\r\n'
HEDGES = ["NOT", "VERY", "SOMEWHAT", "EXTREMELY", "INDEED", "SELDOM"]
AFTER_IS = [*HEDGES, "ABOUT", "BETWEEN", "ONE OF", "MISSING"]


class Editor:
    def __init__(self):
        command = [sys.executable, "-m", "fuzzylang", "lsp"]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.faults, self.texts = {}, {}
        self.ask("initialize", capabilities={}, processId=None)
        self.tell("initialized")

    def send(self, message):
        content = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(content), content))
        self.server.stdin.flush()

    def tell(self, method, **params):
        self.send({"method": method, "params": params})

    def ask(self, method, **params):
        self.send({"id": 1, "method": method, "params": params or None})
        while True:
            headers = b"".join(iter(lambda: self.server.stdout.readline() or b"\r\n", b"\r\n"))
            message = json.loads(self.server.stdout.read(int(re.search(rb"Length: (\d+)", headers)[1])))
            if "id" in message:
                return message["result"]
            self.faults[message["params"]["uri"]] = message["params"]["diagnostics"]

    def edit(self, path, text):
        """The file's faults."""
        about = {"uri": path.as_uri(), "version": 1}
        if path in self.texts:
            self.tell("textDocument/didChange", textDocument=about, contentChanges=[{"text": text}])
        else:
            self.tell("textDocument/didOpen", textDocument=about | {"languageId": "fuzzylang", "text": text})
        self.texts[path] = text
        self.at("hover", path, "")  # Its answer comes after the faults.
        return self.faults[path.as_uri()]

    def at(self, method, path, before):
        """With the cursor just after the last occurrence of some text."""
        lines = self.texts[path][: self.texts[path].rindex(before) + len(before)].split("\n")
        position = {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}
        return self.ask(f"textDocument/{method}", textDocument={"uri": path.as_uri()}, position=position)

    def exit(self):
        self.send({"method": "exit"})
        self.server.communicate(timeout=20)
        return self.server.returncode


@pytest.fixture(scope="module")
def editor():
    pytest.importorskip("pygls")
    running = Editor()
    yield running
    running.ask("shutdown")
    assert running.exit() == 0


def test_an_exit_with_no_shutdown_is_a_failure():
    pytest.importorskip("pygls")
    assert Editor().exit() == 1


@pytest.fixture
def rules(write, tmp_path):
    write("shared é.fbl", SHARED)
    return tmp_path / "rules.fbl"


def test_faults_follow_the_typing(editor, rules):
    assert editor.edit(rules, RULES) == []
    (fault,) = editor.edit(rules, "\n" + RULES.replace("cool", "col"))
    assert fault["range"] == {"start": {"line": 2, "character": 15}, "end": {"line": 2, "character": 18}}
    assert (fault["severity"], fault["message"].splitlines()[1][:18]) == (1, "did you mean cool?")
    (repeat,) = editor.edit(rules, RULES + RULES.splitlines()[1])
    assert (repeat["severity"], repeat["range"]["start"]["line"]) == (2, 2)


def test_an_unsaved_mistake_in_an_included_file(editor, rules):
    editor.edit(rules, RULES)
    editor.edit(rules.with_name("shared é.fbl"), SHARED.replace("ramp", "rump"))
    (fault,) = editor.faults[rules.as_uri()]
    assert (fault["range"]["start"]["line"], fault["message"][:21]) == (0, "shared é.fbl, line 4:")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("IF ", ['"air 🌡"', "grade", "loss"]),
        ('R1: IF "air 🌡" IS NOT "ve', ["cool", '"very hot"', *AFTER_IS]),
        ("IF (GRADE is ", ["poor", "good", *AFTER_IS]),
        ("IF grade IS poor THEN  # why\n    ", ["loss"]),
        ("IF grade IS poor THEN loss IS M", ["LO", "MED", "HI", *HEDGES]),
        ("IF grade ", ["IS"]),
        ("IF grade IS ONE OF (poor, ", ["poor", "good"]),
        ("IF grade IS ABOUT good ", ["WITHIN", "AND", "OR", "THEN"]),
        ("IF grade IS BETWEEN poor AND good ", ["AND", "OR", "THEN"]),
        ("IF grade IS BETWEEN poor AND good AND ", ['"air 🌡"', "grade", "loss"]),
        ("IF grade >= good AND grade ", ["IS"]),
        ("last: OTHERWISE ", ["loss"]),
        ("ELSE loss IS ", ["LO", "MED", "HI", *HEDGES]),
        ("TERM mild OF ", ['"air 🌡"', "grade", "loss"]),
        ("# IF grade IS ", []),
    ],
)
def test_completion(editor, rules, typed, offered):
    editor.edit(rules, RULES + typed)
    assert [item["label"] for item in editor.at("completion", rules, typed)] == offered


def test_hover_and_definition_while_a_rule_is_half_typed(editor, rules):
    editor.edit(rules, RULES + "IF grade")
    shown = [editor.at("hover", rules, place)["contents"]["value"].splitlines()[1:-1] for place in ("is co", "is ME")]
    assert shown == [
        ["TERM cool = triangle(0, usual, 10)", "usual ~ normal(5, 1) IN [0, 10]"],
        ["TERM MED = triangle(0, loss.MED.peak, 100)", "loss.MED.peak ~ uniform(0, 100)"],
    ]
    found = [editor.at("definition", rules, place) for place in ("is co", "then lo", "INCLUDE")]
    assert {place["uri"] for place in found} == {rules.with_name("shared é.fbl").as_uri()}
    assert [tuple(place["range"]["start"].values()) for place in found] == [(2, 9), (5, 7), (0, 0)]


def test_formatting(editor, rules):
    request = {"textDocument": {"uri": rules.as_uri()}, "options": {"tabSize": 4, "insertSpaces": True}}
    editor.edit(rules, RULES)
    (edit,) = editor.ask("textDocument/formatting", **request)
    assert edit["newText"].splitlines()[1] == 'IF "air 🌡" IS cool AND grade IS good THEN loss IS MED'
    editor.edit(rules, RULES + "IF")
    assert editor.ask("textDocument/formatting", **request) == []


def test_no_prefix_of_a_file_trips_the_server(editor, rules):
    text = SHARED + RULES.partition("\n")[2] + "loss = 1 + (usual"
    for end in range(0, len(text), 3):
        editor.edit(rules, text[:end])
        assert isinstance(editor.at("completion", rules, ""), list)


def test_remembered_statements_take_their_new_places():
    text, memo = (ROOT / "models/h3.fbl").read_text() + 'DATA "a" SHEET b\ny = -2 * max(x, 1)', {}
    parse(Source("file", text), memo)
    edited = Source("file", "# A new line.\n" + text.replace("R2:", "   R22:"))
    assert parse(edited, memo) == parse(edited)


def test_the_highlighter_has_the_grammars_keywords():
    grammar = Lark((ROOT / "grammars/fbl.lark").read_text(encoding="utf-8"), parser="lalr", regex=True)
    patterns = (terminal.pattern.to_regexp() for terminal in grammar.terminals)
    keywords = {word for pattern in patterns for word in re.findall(r"\(\?i:([a-z]+)\)", pattern)}
    folder = ROOT / "grammars/vscode"
    manifest = json.loads((folder / "package.json").read_text())["contributes"]["grammars"][0]
    highlighter = json.loads((folder / manifest["path"]).read_text(encoding="utf-8"))
    listed = (re.search(r"\\b\(([a-z|]+)\)", rule["match"]) for rule in highlighter["patterns"])
    assert {word for found in listed if found for word in found[1].split("|")} == keywords
    assert (len(keywords) > 30, highlighter["scopeName"]) == (True, manifest["scopeName"])


def test_phrases_own_terms_and_tables_in_the_editor(editor, rules):
    (rules.parent / "table.csv").write_text("grade,loss\npoor,HI\ngod,LO\n")
    text = RULES + "TERM best OF grade = ramp(0, 1)\nIF grade IS ONE OF (poor, best) THEN loss IS LO\n"
    (fault,) = editor.edit(rules, text + 'RULES "table.csv"')
    assert fault["message"].startswith("table.csv, cell A3: grade has no term god")
    assert fault["range"]["start"]["line"] == 4
    assert "TERM best = ramp(0, 1)" in str(editor.at("hover", rules, "poor, be"))
