"""Builds the starter files of `init` for a spreadsheet: variables, illustrative rules, and an empty rule table."""

import io
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.data.groupings import strongest_grouping
from fuzzylang.data.table import Table, fold
from fuzzylang.diagnostics import FuzzylangError, Source, count, error, number
from fuzzylang.diagnostics.layout import printable
from fuzzylang.diagnostics.wording import rounded_outward
from fuzzylang.rewrite.defaults import Noise, governed_part, input_marks, noise_of, output_marks
from fuzzylang.rewrite.starts import Start, start_of
from fuzzylang.rewrite.survey import Survey, header_words, surveyed
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import Entry, formatted, printed
from fuzzylang.syntax.quoting import quoted

_GOES_ON = {"censored", "censor", "cens", "censoring", "running", "alive", "suspended", "survived"}
_ENDED = {"failed", "failure", "event", "died", "dead", "death", "observed", "status"}
_LIVES = {"life", "lifetime", "survival", "duration", "time", "hours", "days", "weeks", "months", "years", "cycles"}
_GROUPS = {"id", "subject", "patient", "machine", "unit", "batch", "lot", "site", "customer", "policy", "group"}
_MANY_WORDS = 12


def censoring_flag(inputs: Sequence[Survey], target: Survey) -> Survey | None:
    """A binary column that seems to mark which of the target's values are censored, or None."""
    if target.levels or target.is_binary or target.present.min() < 0:
        return None
    is_life = bool(_LIVES.intersection(header_words(target.header)))
    for column in (column for column in inputs if column.is_binary):
        words = set(header_words(column.header))
        if any(word.startswith("cens") for word in words & _GOES_ON) or (is_life and words & (_GOES_ON | _ENDED)):
            return column
    return None


def censoring_hint(flag: Survey | None, target: Survey) -> str:
    if flag:
        words = flag.levels or ("NO", "YES")
        by_header = words[bool(_GOES_ON.intersection(header_words(flag.header)))]
        by_word = [word for word in words if word.casefold() in _GOES_ON]
        by_word += [other for word, other in (words, words[::-1]) if word.casefold() in _ENDED]
        word = next(iter(by_word), by_header)
        return (
            f"If {flag.name} is {word} where the true {target.name} lies beyond the recorded one, as for a part that "
            f"still runs, end the likelihood with: RIGHT CENSORED WHEN {flag.name} IS {quoted(word)}"
        )
    values, counts = np.unique(target.present, return_counts=True)
    if len(values) >= 15 and counts[-1] >= max(5, 0.03 * counts.sum(), 4 * counts[-11:-1].mean()):
        top = number(values[-1], 15)
        return (
            f"{counts[-1]:,} rows have the highest {target.name}, {top}. If that is a limit and the true values lie "
            f"beyond it, add INPUT recorded FROM {quoted(target.header)}, and end the likelihood with: "
            f"RIGHT CENSORED WHEN recorded >= {top}"
        )
    return ""


def grouping_hint(table: Table, columns: Sequence[Survey], target: Survey) -> str:
    """A hint to add GROUPED BY, or "". Columns of a few words suit rules better, unless they name machines or such."""
    if target.unordered:
        return ""
    assert target.values is not None
    candidates = [
        k
        for k, column in enumerate(columns)
        if column is not target
        if column.values is None or len(column.levels) > _MANY_WORDS or _GROUPS & set(header_words(column.header))
    ]
    found = strongest_grouping(table, candidates, target.values)
    if not found:
        return ""
    return (
        f"Rows with the same {found.header} are alike in {target.name}. If they are repeated readings of one thing, "
        f"end the likelihood with: GROUPED BY {quoted(found.header)}"
    )


VARIABLES_FILE, RULES_FILE, TABLE_FILE = "variables.fbl", "starter.fbl", "rules.xlsx"
_WORDS = {2: ("LO", "HI"), 3: ("LO", "MED", "HI")}

Marks = dict[str, float]  # Where each of a variable's terms stands.


@dataclass(frozen=True)
class Starter:
    columns: list[Survey]
    target: Survey
    terms: dict[str, Marks]  # The marks of each variable, with the target last.
    files: dict[str, str]
    roles: dict[str, str]  # By header, of the columns that a start reads.
    ratios: dict[str, dict[str, float]]  # Actual over expected by the start, for each term of each input.


def starter(
    table: Table, target: str, data: tree.Data | None, with_table: bool, levels: Sequence[str], roles: dict[str, str]
) -> Starter:
    """`roles` is empty, or names the column that it "adjusts" and any "exposure" and "weights"."""
    place = table.find(target, None)
    columns = surveyed(table, place, levels)
    output = columns[place]
    if output.values is None:
        remedy = "the target must be a number, or a choice among a few words"
        raise FuzzylangError(
            error(f"{output.header} cannot be the target: {output.trouble}", table.place(place), remedy)
        )
    start = start_of(table, columns, output, roles) if roles else None
    given = {column.name: column for column in start.columns.values()} if start else {}
    columns = [given.get(column.name, column) for column in columns]
    inputs = [c for c in columns if c.values is not None and c is not output and c.name not in given]
    if not inputs:
        raise FuzzylangError(error(f"{table.name} has no other column that could be an input", table.name, "add one"))
    terms = {column.name: _input_terms(column) for column in inputs}
    misses = {column.name: start.ratios(_degrees(column, terms[column.name])) for column in inputs if start}
    terms[output.name] = dict.fromkeys(("rises", "falls", "changes"), 0.0) if start else _output_terms(output)
    flag = censoring_flag(inputs, output)
    hints = [censoring_hint(flag, output), grouping_hint(table, columns, output)]
    variables = [
        "# What the words mean. Every rule file here includes this one, so that only their rules differ.",
        "# Each word holds most fully near its mark after AT. The marks and the ranges were taken from the",
        "# data: change the marks to what you mean by the words, and the ranges to what is possible.",
        printed([Entry(data)]) if data else "",
        "",
        *(_input_line(column, terms[column.name]) for column in inputs),
        "",
        *(_adjusted_lines(output, start) if start else _output_lines(output, terms[output.name])),
        *(line for hint in hints if hint for line in ("", *_comment(hint))),
    ]
    causes = [column for column in inputs if column is not flag] or inputs
    rules = _changes(output, terms, misses) if start else _rules(causes, output, terms)
    files = {VARIABLES_FILE: variables, RULES_FILE: rules}
    if with_table:
        note = (
            "More rules, a row for each. A cell holds a word or a test such as > 4, and an empty one means any "
            "value. Once the table holds your own rules, remove those above."
        )
        files[RULES_FILE] += ["", *_comment(note), f'RULES "{TABLE_FILE}"']
    texts = {name: formatted(Source(name, "\n".join(lines))) for name, lines in files.items()}
    ratios = {name: dict(zip(terms[name], found.tolist(), strict=True)) for name, (found, _) in misses.items()}
    kinds = {column.header: role for role, column in start.columns.items()} if start else {}
    return Starter(columns, output, terms, texts, kinds, ratios)


def input_lines(table: Table) -> list[str]:
    """An INPUT declaration for each usable column, other than the last, which is taken as the target."""
    *columns, _ = surveyed(table, len(table.headers) - 1, ())
    return [_input_line(column, _input_terms(column)) for column in columns if column.values is not None]


def _named(marks: Sequence[float]) -> Marks:
    return dict(zip(_WORDS[len(marks)], marks, strict=True))


def _input_terms(column: Survey) -> Marks:
    if column.levels or column.is_binary:
        return {word: float(k) for k, word in enumerate(column.levels or ("NO", "YES"))}
    return _named(input_marks(column.present))


def _output_terms(column: Survey) -> Marks:
    return _input_terms(column) if column.has_classes else _named(output_marks(column))


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 98)]


def _exact(value: float) -> str:
    return number(value, 12 if float(number(value, 12)) == value else 17)


def _declared(keyword: str, column: Survey) -> str:
    source = "" if fold(column.name) == fold(column.header) else f" FROM {quoted(column.header)}"
    words = f" {'CATEGORIES' if column.unordered else 'LEVELS'} {', '.join(map(quoted, column.levels))}"
    return f"{keyword} {column.name}{source}{words if column.levels else ''}"


def _range_and_terms(values: Array, marks: Marks, family: str = "") -> str:
    held = np.append(values, list(marks.values()))
    low, high = map(_exact, rounded_outward(float(held.min()), float(held.max())))
    return f"IN [{low}, {high}] TERMS {', '.join(marks)}{family} AT {', '.join(map(_exact, marks.values()))}"


def _input_line(column: Survey, marks: Marks) -> str:
    if column.levels:
        return _declared("INPUT", column)
    if column.is_binary:
        return f"{_declared('INPUT', column)} IN [0, 1]\n    TERM NO  = singleton(0)\n    TERM YES = singleton(1)"
    return f"{_declared('INPUT', column)} {_range_and_terms(column.present, marks)}"


def _likelihood_lines(column: Survey, noise: Noise) -> list[str]:
    return ["", *_comment(noise.reason), f"LIKELIHOOD {column.name} ~ {noise.family}"]


def _adjusted_lines(output: Survey, start: Start) -> list[str]:
    def declared(column: Survey) -> str:
        least, most = column.present.min(), column.present.max()
        low, high = rounded_outward(float(least), float(most)) if least < most else sorted([least / 2, 2 * least or 1])
        # A start of 0 is of no use, nor a chance of 1.
        low, high = float(number(least / 2, 1)) if low <= 0 < least else low, most if most < 1 <= high else high
        return f"{_declared('INPUT', column)} IN [{_exact(low)}, {_exact(high)}]"

    adjusted = f"{_declared('OUTPUT', output)} ADJUSTS {start.formula}"
    return [*map(declared, start.columns.values()), "", adjusted, *_likelihood_lines(output, start.noise)]


def _output_lines(column: Survey, marks: Marks) -> list[str]:
    likelihood = _likelihood_lines(column, noise_of(column))
    if column.has_classes:
        return [_declared("OUTPUT", column), *likelihood]
    options = _range_and_terms(column.present, marks, " AS singletons")
    event = f'"{column.levels[1]}"' if column.levels else "a yes"
    meaning = f"the chance of {event}" if column.is_binary else "one value"
    usual = list(marks.values())[1] if len(marks) == 3 else sum(marks.values()) / 2
    return [
        *_comment(f"Each word is {meaning}, learned near its mark. DEFAULT is for a row where no rule applies."),
        f"{_declared('OUTPUT', column)} {options} DEFAULT {_exact(usual)}",
        *likelihood,
    ]


def _degrees(column: Survey, marks: Marks) -> Array:
    """Each row's degree in each term, as terms by rows."""
    assert column.values is not None
    return np.array([np.interp(column.values, list(marks.values()), unit) for unit in np.eye(len(marks))])


def _changes(output: Survey, terms: dict[str, Marks], misses: dict[str, tuple[Array, Array]]) -> list[str]:
    """A rule for the overall level, and one for the most surprising term of each of the most surprising inputs."""
    about = (
        "Illustrative rules, made by fuzzylang init, for where the start misses most. Copy this file once for each "
        "opinion, and say what you believe: RISES BY ABOUT 40%, FALLS BY 5% TO 30%. Changes stack."
    )
    lines = [*_comment(about), f'INCLUDE "{VARIABLES_FILE}"', "", f"ALWAYS {output.name} CHANGES"]
    for place, name in enumerate(sorted(misses, key=lambda name: -abs(misses[name][1]).max())[:3]):
        ratios, scores = misses[name]
        if abs(scores[k := int(abs(scores).argmax())]) > 3 or not place:
            rule = f"IF {name} IS {quoted(list(terms[name])[k])} THEN {output.name} CHANGES"
            lines.append(f"{rule}  # Actual is {number(ratios[k], 3)} times expected.")
    return lines


def _effects(column: Survey, marks: Marks, output: Survey) -> tuple[float, Array]:
    """How much of the target the input's terms explain, beyond chance, and the target's mean rank under each.

    Ranks keep a few huge values from deciding it.
    """
    assert column.values is not None and output.values is not None
    both = ~np.isnan(column.values + output.values)
    ordered = np.sort(output.present)
    ranks = sum(np.searchsorted(ordered, output.values[both], side) for side in ("left", "right")) - len(ordered)
    degrees = _degrees(column, marks)[:, both]
    sizes = degrees.sum(axis=1)
    means = degrees @ ranks / np.maximum(sizes, 1e-9)
    by_chance = (len(marks) - 1) * len(ordered) ** 2 / 3
    return float(sizes @ means**2 - by_chance), means


def _class_effects(column: Survey, marks: Marks, output: Survey) -> tuple[float, Array]:
    """Chi-squared between the input's terms and the target's words, beyond chance, and each term's commonest word."""
    assert column.values is not None and output.values is not None
    both = ~np.isnan(column.values + output.values)
    counts = _degrees(column, marks)[:, both] @ np.eye(len(output.levels))[output.values[both].astype(int)]
    expected = np.maximum(np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(both.sum(), 1), 1e-9)
    by_chance = (len(marks) - 1) * (len(output.levels) - 1)
    return float(np.sum((counts - expected) ** 2 / expected) - by_chance), counts.argmax(axis=1)


def _rules(inputs: Sequence[Survey], output: Survey, terms: dict[str, Marks]) -> list[str]:
    measure, part = _class_effects if output.unordered else _effects, governed_part(output)
    effects = {column.name: measure(column, terms[column.name], part) for column in inputs}
    chosen = max(inputs, key=lambda column: effects[column.name][0])
    steps, conclusions = effects[chosen.name][1], list(map(quoted, terms[output.name]))
    if output.has_classes and not output.unordered:  # From mean ranks back to grades.
        steps = np.quantile(output.present, np.clip((1 + steps / len(output.present)) / 2, 0, 1), method="nearest")
    elif not output.unordered:
        steps = np.rint((len(conclusions) - 1) * (steps - steps.min()) / (np.ptp(steps) or 1))
    rules = [
        f"R{k + 1}: IF {chosen.name} IS {quoted(term)} THEN {output.name} IS {conclusions[int(steps[k])]}"
        for k, term in enumerate(terms[chosen.name])
    ]
    # Only a hint, because search cannot drop a rule that decides which rows count.
    if gaps := int((np.isnan(np.asarray(chosen.values)) & ~np.isnan(np.asarray(output.values))).sum()):
        rules += ["", *_comment(f"To use the {count(gaps, 'row')} with no {chosen.name}, remove the # below.")]
        rules.append(f"# IF {chosen.name} IS MISSING THEN {output.name} IS {conclusions[(len(conclusions) - 1) // 2]}")
    return [
        *_comment(
            f"Illustrative rules, made by fuzzylang init: {chosen.name} is the input that says most about "
            f"{output.name}. Copy this file once for each opinion, and rewrite the rules."
        ),
        f'INCLUDE "{VARIABLES_FILE}"',
        "",
        *rules,
    ]


_ROWS = 500
_LONGEST_LIST = 255  # Excel's limit on the choices of a cell, commas included.


def empty_rule_table(terms: Mapping[str, Collection[str]]) -> bytes:
    """An XLSX file with a column for each variable, whose cells offer its terms and also take anything typed."""
    import openpyxl  # It is slow to import.
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Rules", "A2"
    for k, (name, words) in enumerate(terms.items(), 1):
        header = sheet.cell(1, k, name)
        header.font, letter = Font(bold=True), header.column_letter
        column = sheet.column_dimensions[letter]
        column.width, column.number_format = max(len(name) + 4, 14), "@"  # As text, or Excel makes a date of 1-2.
        choices = ",".join(words)
        if len(choices) <= _LONGEST_LIST and all(map(_can_be_offered, words)):
            menu = DataValidation("list", f'"{choices}"', allow_blank=True, showErrorMessage=False)
            menu.add(f"{letter}2:{letter}{_ROWS}")
            sheet.add_data_validation(menu)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _can_be_offered(word: str) -> bool:
    """Whether a word can go in an Excel drop-down list: a comma or quote breaks it, and a sign makes a formula."""
    return word.isprintable() and not set(word) & set(',"') and not word.startswith(("=", "+", "-", "@"))
