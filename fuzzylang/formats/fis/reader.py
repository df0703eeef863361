"""Reads MATLAB's .fis files, with the additions of Octave and fuzzylite."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import FuzzylangError, Source, Span, count, error, listing, raise_errors, warning
from fuzzylang.formats import terms, vocabulary
from fuzzylang.formats.formulas import matlab_items, matlab_number
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.formats.importer import merge_equal_values, note_tied_maxima, on_strength
from fuzzylang.formats.system import (
    Rule,
    System,
    Term,
    Variable,
    disabled_variable,
    halves,
    interval,
    lines,
    name_at,
    real,
    stripped,
    within,
    words,
)
from fuzzylang.formats.vocabulary import FIS_HEDGES, FIS_SHAPES, FUZZYLITE, MATLAB, OCTAVE, translated
from fuzzylang.syntax import tree
from fuzzylang.syntax.phrases import number_text
from fuzzylang.syntax.printer import number_node

# What each tool writes after Version=.
VERSIONS = {MATLAB: "2.0", FUZZYLITE: "6.0", OCTAVE: "1.0"}
_FUZZYLITE_KEYS = {"enabled", "lockrange", "lockvalueinrange", "lockprevious", "lockvalid", "default"}
_FUZZYLITE_SHAPE = re.compile(
    r":\s*'?(?:(?:ramp|rect|discrete|cosine|spike|concave|binary)mf|function)\b", re.IGNORECASE
)
FUZZYLITE_METHODS = ("nilpotent_minimum", "nilpotent_maximum", "normalized_sum")
_OCTAVE_METHODS = ("algebraic_product", "algebraic_sum", "centroid_integral")


def tool_of(version: str, methods: Collection[str], keys: Collection[str], terms: str, indices: str) -> str:
    """The tool that a file is for, judged by its version, methods, variables' keys, terms and rule indices."""
    if re.match(r"[4-9]\b", version) or _FUZZYLITE_KEYS.intersection(keys) or _FUZZYLITE_SHAPE.search(terms):
        return FUZZYLITE
    if any(method in FUZZYLITE_METHODS for method in methods) or re.search(r"(?<![0-9])0?\.99", indices):
        return FUZZYLITE
    if re.match(r"1\b", version) or any(method in _OCTAVE_METHODS for method in methods):
        return OCTAVE
    if any("_" in method for method in methods) or re.search(r"\.0*[1-9]", indices):  # Both of them have these.
        return OCTAVE if version else FUZZYLITE  # Octave reads no file without a version.
    return MATLAB


_CODE = r"(?:[^'#%\n]|'[^'\n]*'|')*"  # A comment starts outside quotes.
_HEADING = re.compile(r"\[\s*(system|rules|(?:input|output)\s*[0-9]{1,4})\s*\]", re.IGNORECASE)
_TERM = re.compile(r"'?(?P<name>.*?)'?\s*:\s*'?(?P<kind>\w+)'?\s*,\s*\[(?P<numbers>[^\]]*)\]")
_RULE = re.compile(r"(?P<places>[^()]+)\((?P<weight>.*)\)\s*:\s*(?P<join>\S+)")
_FISPRO = re.compile(r"^[ \t]*(Ninputs|Noutputs|Nrules|Nexceptions|NMFs)[ \t]*=", re.MULTILINE)
_NORMS = {
    "and": ("AndMethod", vocabulary.FIS_T_NORMS),
    "or": ("OrMethod", vocabulary.FIS_S_NORMS),
    "then": ("ImpMethod", vocabulary.FIS_T_NORMS),
}


@dataclass
class _Section:
    heading: Span
    settings: dict[str, Span] = field(default_factory=dict)
    lines: list[Span] = field(default_factory=list)

    def text(self, key: str) -> Span:
        """A setting, without its quotes."""
        if key.lower() not in self.settings:
            raise refuse(f"this section has no {key}", self.heading, f"add a line {key}=...")
        span = self.settings[key.lower()]
        quoted = len(span.text) > 1 and span.text[0] == span.text[-1] and span.text[0] in "'\""
        return Span(span.source, span.start + 1, span.end - 1) if quoted else span

    def has(self, key: str) -> bool:
        return key.lower() in self.settings and bool(self.text(key).text)

    def is_on(self, key: str, default: bool = False) -> bool:
        return self.text(key).text.lower() not in ("0", "false") if self.has(key) else default


def read(source: Source) -> System:
    if found := _FISPRO.search(source.text):
        message = f"{source.name} is a FisPro file, which is another format than MATLAB's .fis and cannot be converted"
        raise refuse(message, Span(source, *found.span(1)), "write its terms and rules in a .fbl file")
    system = System(source)
    sections = _sections(system)
    if "system" not in sections:
        raise FuzzylangError(error(f"{source.name} has no [System] section", source.name, "check that it is a .fis"))
    header, listed = sections["system"], []
    tool = _tool(sections)
    for kind in ("input", "output"):
        numbers = sorted(int(name[len(kind) :]) for name in sections if name.startswith(kind))
        _check_count(system, header, f"Num{kind.title()}s", len(numbers), kind)
        for k, stated in enumerate(numbers, 1):
            section = sections[f"{kind}{stated}"]
            if stated != k:
                raise refuse(f"there is no [{kind.title()}{k}] before this", section.heading, "number them from 1")
            listed.append((system.add_variable(name_at(section.text("Name")), kind == "output"), section))
    for variable, section in listed:
        with system.collecting_errors():
            _variable(system, variable, section, header, tool)
    norms: dict[str, str] = {}
    for role, (key, names) in _NORMS.items():
        with system.collecting_errors():
            norms |= {role: translated(header.text(key), names, "operator")} if header.has(key) else {}
    raise_errors(system.errors)  # Rules name terms by their places, which a bad line would shift.
    rules = sections["rules"].lines if "rules" in sections else []
    _check_count(system, header, "NumRules", len(rules), "rule")
    sizes = [len(variable.terms) for variable in system.variables]
    for line in rules:
        with system.collecting_errors():
            if statement := _rule(system, line, sizes, tool):
                rule = Rule(statement, norms)
                is_on_shape = tool != FUZZYLITE and not any(v.is_weighted for v in system.variables)
                system.rules += [rule] if is_on_shape else on_strength(system, rule, carried=tool == FUZZYLITE)
    for output in (variable for variable in system.variables if variable.is_weighted):
        merge_equal_values(system, output)
        if tool != FUZZYLITE and header.has("AggMethod") and header.text("AggMethod").text.lower() != "sum":
            _note_repeats(system, output, header.text("AggMethod"), tool)
    return system


def _tool(sections: dict[str, _Section]) -> str:
    header, variables = sections["system"], [section for name, section in sections.items() if "put" in name]
    rules = sections["rules"].lines if "rules" in sections else []
    return tool_of(
        header.text("Version").text if header.has("Version") else "",
        [header.text(key).text.lower() for key in header.settings if key.endswith("method")],
        [key for section in variables for key in section.settings],
        "\n".join(value.text for section in variables for value in section.settings.values()),
        " ".join(line.text.partition("(")[0] for line in rules),
    )


def _note_repeats(system: System, output: Variable, stated: Span, tool: str) -> None:
    names = [c.term.text for rule in system.rules for c in rule.conclusions if c.variable.text == output.name.text]
    if len(set(names)) < len(names):
        message = "in a Sugeno system MATLAB counts every rule, and Octave first aggregates the rules of each value"
        remedy = f"for the other reading, {'add' if tool == MATLAB else 'remove'} AGGREGATE in the result"
        system.note_once(f"{message}; this file is read as {tool}'s", stated, remedy)


def _sections(system: System) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    name = None
    for line in lines(system.source, _CODE):
        if heading := _HEADING.fullmatch(line.text):
            name = re.sub(r"\s*0*(?=[0-9])", "", heading[1].lower(), count=1)
            if name in sections:
                raise refuse("this section is given twice", line, "remove one, or number it anew")
            sections[name] = _Section(line)
        elif name is None or line.text.startswith("["):
            raise refuse("expected a section of a .fis file", line, "they are [System], [Input1], [Output1], [Rules]")
        elif name == "rules":
            sections[name].lines.append(line)
        else:
            with system.collecting_errors():
                key, value = halves(line, "=", "Range=[0 10]")
                if key.text.lower() in sections[name].settings:
                    raise refuse(f"{key.text} is given twice", key, "remove one")
                sections[name].settings[key.text.lower()] = value
    return sections


def _check_count(system: System, section: _Section, key: str, found: int, noun: str) -> None:
    """Warn if a stated count is wrong. It is no error, since files edited by hand often miscount and still work."""
    with system.collecting_errors():
        stated = real(section.text(key)) if section.has(key) else found
        if stated != found:
            remedy = "check that the file is whole" if stated > found else "all of them were read"
            message = f"{key} is {stated:g}, but the file has {count(found, noun)}"
            system.notes.append(warning(message, section.text(key), remedy))


def _variable(system: System, variable: Variable, section: _Section, header: _Section, tool: str) -> None:
    if not section.is_on("Enabled", default=True):
        raise disabled_variable(section.text("Enabled"))
    variable.clamp = section.is_on("LockRange") or section.is_on("LockValueInRange")
    numbers = sorted(int(key[2:]) for key in section.settings if re.fullmatch("mf[1-9][0-9]{0,5}", key))
    _check_count(system, section, "NumMFs", len(numbers), "term")
    for k, stated in enumerate(numbers, 1):
        with system.collecting_errors():
            line = section.settings[f"mf{stated}"]
            if stated != k:
                raise refuse(f"there is no MF{k} before this", line, "number the terms from 1")
            system.add_term(variable, _term(system, variable, line, tool))
    limits = section.text("Range")
    if variable.is_output:
        variable.method = translated(header.text("DefuzzMethod"), vocabulary.FIS_METHODS, "defuzzifier")
        variable.default = real(section.text("Default"), finite=False) if section.has("Default") else None
        if variable.is_weighted and tool != OCTAVE:  # The others count every rule, whatever AggMethod says.
            variable.aggregation = "sum"
        else:
            variable.aggregation = translated(header.text("AggMethod"), vocabulary.FIS_S_NORMS, "operator")
        if section.is_on("LockPrevious") or section.is_on("LockValid"):
            variable.default = float("nan")
    ends = [matlab_number(item, finite=False) for item in matlab_items(limits)]
    variable.range = interval(limits, ends, variable.is_weighted)
    if variable.is_output and variable.default is None:
        variable.default = sum(variable.range) / 2 if variable.range else float("nan")
    if variable.method in ("som", "lom") and variable.range and variable.range[0] < 0:
        message = f"MATLAB's {variable.method} goes by distance from zero, and Octave's and fuzzylite's by position"
        remedy = f"for the other reading, write DEFUZZIFY {variable.method}{'' if tool == MATLAB else '_abs'}"
        system.note_once(f"{message}; this file is read as {tool}'s", header.text("DefuzzMethod"), remedy)
        variable.method += "_abs" if tool == MATLAB else ""
    if tool == FUZZYLITE:
        note_tied_maxima(system, variable)
    terms.settle_edges(system, variable, FUZZYLITE)
    for term in variable.terms if tool == OCTAVE else ():
        terms.require_no_dip(term, variable.range, OCTAVE)


def _term(system: System, variable: Variable, line: Span, tool: str) -> Term:
    found = _TERM.fullmatch(line.text)
    if not found:
        type_2 = len(re.findall(r"\[", line.text)) > 1
        message = "a type-2 term cannot be converted" if type_2 else "this is not a term"
        raise refuse(message, line, "it should read like: MF1='low':'trimf',[0 0 5]")
    kind, given = within(line, found, "kind"), within(line, found, "numbers")
    own = name_at(within(line, found, "name"))
    name = vocabulary.known(kind, dict.fromkeys([*FIS_SHAPES, "binarymf", "constant", "linear", "function"]), "shape")
    if name == "function" or (name in ("constant", "linear") and not variable.is_output):
        return terms.fuzzylite_term(system, variable, own, kind, [given] if name == "function" else words(given), given)
    numbers = [matlab_number(item, finite=name in ("constant", "linear")) for item in matlab_items(given)]
    if name in ("constant", "linear"):
        return Term(own, terms.linear(system, numbers, given, name == "constant"), given)
    if tool == FUZZYLITE:
        return terms.fuzzylite_shape(own, name, FIS_SHAPES, numbers, given)
    size = len(FIS_SHAPES[name][1])
    if any(numbers[size:]):  # Old files pad every shape to four numbers with zeros.
        message = f"{name} takes {count(size, 'number')}, so the rest are passed over, as MATLAB does"
        system.notes.append(warning(message, given, "check that the shape is the one you meant"))
    if name in ("linsmf", "linzmf") and len(numbers) > 1 and numbers[0] == numbers[1]:  # A sudden step.
        degrees = (0.0, 1.0) if name == "linsmf" else (1.0, 0.0)
        return Term(
            own, terms.valid(FixedShape("points", (numbers[0], degrees[0], numbers[0], degrees[1])), given), given
        )
    return Term(own, terms.shape(name, FIS_SHAPES, numbers[:size], given), given)


def _rule(system: System, line: Span, sizes: list[int], tool: str) -> tree.Rule | None:
    found = _RULE.fullmatch(line.text)
    if not found:
        raise refuse("this is not a rule", line, "it should read like: 1 2, 3 (1) : 1")
    places, weight, join = (within(line, found, part) for part in ("places", "weight", "join"))
    if len(words(places)) != len(sizes):
        message = f"this rule has {count(len(words(places)), 'number')} for {count(len(sizes), 'variable')}"
        raise refuse(message, places, "write one for each input and each output, with 0 for none")
    if real(join) not in (1, 2):
        raise refuse("a rule ends in 1 for AND or 2 for OR", join, "write one of those")
    conditions: list[tree.Condition] = []
    consequents: list[tree.Clause] = []
    for variable, size, word in zip(system.variables, sizes, words(places), strict=True):
        if clause := _clause(system, variable, size, word, tool):
            (consequents if variable.is_output else conditions).append(clause)
        elif variable.is_weighted and tool == MATLAB:
            message = (
                "MATLAB counts a rule that names no term of a Sugeno output as giving it 0, and so does the result"
            )
            system.note_once(message, word, "Octave and fuzzylite leave it out; for that, remove the conclusions IS 0")
            name = tree.Name(word, variable.name.text)
            consequents.append(tree.Phrase(word, name, "value", (tree.Number(word, 0.0),)))
    if not consequents:
        system.notes.append(warning("this rule concludes nothing, so it is left out", line, "give it an output's term"))
        return None
    conditions = conditions or [replace(system.always(line), hedges=() if real(join) == 1 else ("not",))]
    joined = tree.Logic(line, "and" if real(join) == 1 else "or", tuple(conditions))
    share = matlab_number(weight := stripped(weight))
    factor = None if share == 1 else number_node(share, weight)
    return tree.Rule(line, None, False, joined if conditions[1:] else conditions[0], tuple(consequents), factor)


def _clause(system: System, variable: Variable, size: int, word: Span, tool: str) -> tree.Comparison | None:
    place, hundredths = divmod(round(min(abs(real(word)), 1e9) * 100), 100)
    negation = ("not",) if real(word) < 0 else ()
    if place == hundredths == 0:
        return None
    if (place, hundredths) == (0, 99) and tool == FUZZYLITE and not variable.is_output:
        return replace(system.always(word), hedges=negation)
    if not 1 <= place <= size:
        message = f"{variable.name.text} has {count(size, 'term')}, so there is no term {word.text.lstrip('-')}"
        raise refuse(message, word, f"write a number from 1 to {size}, or 0 to leave it out")
    if hundredths not in FIS_HEDGES[tool]:
        remedy = f"those of {tool} are {listing((f'.{k:02}' for k in sorted(FIS_HEDGES[tool]) if k), 'and') or 'none'}"
        raise refuse(f"the hedge in {word.text} cannot be converted", word, remedy)
    hedges = FIS_HEDGES[tool][hundredths]
    if variable.is_weighted and negation and tool == MATLAB:
        raise refuse("MATLAB has no NOT in a conclusion of a Sugeno system", word, "give it a term of its own")
    if variable.is_weighted and hundredths and tool == OCTAVE:  # The strength gets the inverse of the power.
        hedges = ({5: "very", 20: "somewhat"}.get(hundredths, f"power({number_text(10 / hundredths)})"),)
    if hundredths in (1, 30) or (variable.is_output and hundredths):
        message = f"Octave and fuzzylite differ on such a hedge, and this file is read as {tool}'s"
        other = FUZZYLITE if tool == OCTAVE else OCTAVE
        system.note_once(message, word, f"for the other reading, write Version={VERSIONS[other]} in [System]")
    name = tree.Name(word, variable.terms[place - 1].name.text)
    return tree.Comparison(word, tree.Name(word, variable.name.text), name, (*negation, *hedges))
