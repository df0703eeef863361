"""MATLAB's .fis, with the additions of Octave and fuzzylite."""

import re
from dataclasses import dataclass, field

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import FuzzylangError, Source, Span, count, error, raise_errors, warning
from fuzzylang.formats import scanning, terms, vocabulary
from fuzzylang.formats.geometry import FixedShape, complement
from fuzzylang.formats.scanning import halves, real, within, words
from fuzzylang.formats.system import Rule, System, Variable, disabled_variable, name_at
from fuzzylang.formats.vocabulary import FIS_SHAPES, translated
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import number_node

_CODE = r"(?:[^'#%\n]|'[^'\n]*'|')*"  # A comment starts outside quotes.
_HEADING = re.compile(r"\[\s*(system|rules|(?:input|output)\s*[0-9]{1,4})\s*\]", re.IGNORECASE)
_TERM = re.compile(r"'?(?P<name>.*?)'?\s*:\s*'?(?P<kind>\w+)'?\s*,\s*\[(?P<numbers>[^\]]*)\]")
_RULE = re.compile(r"(?P<places>[^()]+)\((?P<weight>[^()]*)\)\s*:\s*(?P<join>\S+)")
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
    system = System(source)
    sections = _sections(system)
    if "system" not in sections:
        raise FuzzylangError(error(f"{source.name} has no [System] section", source.name, "check that it is a .fis"))
    header, listed = sections["system"], []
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
            _variable(system, variable, section, header)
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
            if statement := _rule(system, line, sizes):
                system.rules.append(Rule(statement, norms))
    return system


def _sections(system: System) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    name = None
    for line in scanning.lines(system.source, _CODE):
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
    """Only a warning, because files that were edited by hand often miscount and still work."""
    with system.collecting_errors():
        stated = real(section.text(key)) if section.has(key) else found
        if stated != found:
            remedy = "check that the file is whole" if stated > found else "all of them were read"
            message = f"{key} is {stated:g}, but the file has {count(found, noun)}"
            system.notes.append(warning(message, section.text(key), remedy))


def _variable(system: System, variable: Variable, section: _Section, header: _Section) -> None:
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
            _term(system, variable, line)
    limits = section.text("Range")
    if variable.is_output:
        variable.method = translated(header.text("DefuzzMethod"), vocabulary.FIS_METHODS, "defuzzifier")
        variable.default = real(section.text("Default"), finite=False) if section.has("Default") else None
        if variable.method == "average":  # MATLAB counts every rule, whatever AggMethod says.
            variable.aggregation = "sum"
        else:
            variable.aggregation = translated(header.text("AggMethod"), vocabulary.FIS_S_NORMS, "operator")
        if section.is_on("LockPrevious") or section.is_on("LockValid"):
            variable.default = float("nan")
    variable.range = scanning.interval(limits, words(limits), variable.method == "average")
    if variable.is_output and not variable.range and variable.default is None:
        variable.default = float("nan")


def _term(system: System, variable: Variable, line: Span) -> None:
    found = _TERM.fullmatch(line.text)
    if not found:
        type_2 = len(re.findall(r"\[", line.text)) > 1
        message = "a type-2 term cannot be converted" if type_2 else "this is not a term"
        raise refuse(message, line, "it should read like: MF1='low':'trimf',[0 0 5]")
    kind, given = within(line, found, "kind"), within(line, found, "numbers")
    name = vocabulary.known(kind, dict.fromkeys([*FIS_SHAPES, "constant", "linear", "function"]), "shape")
    value: FixedShape | tree.Expression
    if name in FIS_SHAPES:
        numbers, size = [real(word, finite=False) for word in words(given)], len(FIS_SHAPES[name][1])
        if size and any(numbers[size:]):  # Old files pad every shape to four numbers with zeros.
            message = f"{name} takes {count(size, 'number')}, so the rest are passed over, as MATLAB does"
            system.notes.append(warning(message, given, "check that the shape is the one you meant"))
        value = terms.shape(name, FIS_SHAPES, numbers[: size or None], given)
    else:
        value = terms.fuzzylite_term(system, variable, kind, [given] if name == "function" else words(given), given)
    system.add_term(variable, name_at(within(line, found, "name")), value, given)


def _rule(system: System, line: Span, sizes: list[int]) -> tree.Rule | None:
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
    consequents = []
    for variable, size, word in zip(system.variables, sizes, words(places), strict=True):
        clause = _clause(system, variable, size, word)
        if clause and variable.is_output:
            consequents.append(clause)
        elif clause:
            conditions.append(clause)
    if not consequents:
        system.notes.append(warning("this rule concludes nothing, so it is left out", line, "give it an output's term"))
        return None
    conditions = conditions or [system.always(line)]
    joined = tree.Logic(line, "and" if real(join) == 1 else "or", tuple(conditions))
    factor = None if real(weight := scanning.stripped(weight)) == 1 else number_node(real(weight), weight)
    return tree.Rule(line, None, False, joined if conditions[1:] else conditions[0], tuple(consequents), factor)


def _clause(system: System, variable: Variable, size: int, word: Span) -> tree.Comparison | None:
    place, hundredths = divmod(round(min(abs(real(word)), 1e9) * 100), 100)
    if place == hundredths == 0:
        return None
    if hundredths == 99 and not variable.is_output:
        return system.always(word)
    if not 1 <= place <= size:
        message = f"{variable.name.text} has {count(size, 'term')}, so there is no term {word.text.lstrip('-')}"
        raise refuse(message, word, f"write a number from 1 to {size}, or 0 to leave it out")
    if hundredths not in vocabulary.FIS_HEDGES or (hundredths and variable.is_output):
        remedy = "only conditions can have hedges: .05 for somewhat, .2 for very, .4 for very very"
        raise refuse(f"the hedge in {word.text} cannot be converted", word, remedy)
    term, negated = variable.terms[place - 1], real(word) < 0
    name, hedges = term.name.text, vocabulary.FIS_HEDGES[hundredths]
    if negated and variable.is_output:
        opposite = complement(term.value) if isinstance(term.value, FixedShape) else None
        if not opposite:
            raise refuse(f"the conclusion NOT {name} cannot be converted", word, "give it a term of its own")
        same = next((other.name for other in variable.terms if other.value == opposite), None)
        name = (same or variable.add_term(tree.Name(word, f"not_{name}"), opposite, term.span)).text
    elif negated:
        hedges = ("not", *hedges)
    return tree.Comparison(word, tree.Name(word, variable.name.text), tree.Name(word, name), hedges)
