"""Prints statements and comments in the canonical .fbl layout, with neighbours of a kind aligned in columns."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fuzzylang.diagnostics import Source, Span, raise_errors
from fuzzylang.diagnostics.layout import display_width, printable
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import Memo, parse
from fuzzylang.syntax.phrases import condition, condition_cells, expression, pieces
from fuzzylang.syntax.quoting import quoted
from fuzzylang.syntax.statements import OPTIONS, comments


@dataclass(frozen=True)
class Entry:
    statement: tree.Statement | None = None
    comment: str = ""  # With its #. Beside the statement, or on a line of its own.


BLANK = Entry()


def remark(text: str, beside: tree.Statement | None = None) -> Entry:
    """An entry for a comment, kept to one line whatever the text holds."""
    return Entry(beside, f"# {printable(text)}".rstrip())


def comment_alone(entry: Entry) -> list[Entry]:
    """What is left of an entry without its statement: its comment, if it has one."""
    return [Entry(None, entry.comment)] if entry.comment else []


def entries(source: Source, statements: Sequence[tree.Statement]) -> list[Entry]:
    """The statements with their comments and blank lines. A comment from the middle of a statement goes above it."""
    result: list[Entry] = []
    waiting, done = deque(comments(source)), 0

    def reach(span: Span) -> None:
        nonlocal done
        if result and source.text.count("\n", done, span.start) > 1:
            result.append(BLANK)
        done = span.end

    def comments_before(position: int) -> None:
        while waiting and waiting[0].start < position:
            reach(waiting[0])
            result.append(Entry(None, _trimmed(waiting.popleft())))

    for statement in statements:
        comments_before(statement.span.start)
        reach(statement.span)
        while waiting and waiting[0].start < done:
            result.append(Entry(None, _trimmed(waiting.popleft())))
        beside = bool(waiting) and source.text.find("\n", done, waiting[0].start) < 0
        result.append(Entry(statement, _trimmed(waiting.popleft()) if beside else ""))
    comments_before(len(source.text))
    return result


def _trimmed(comment: Span) -> str:
    return comment.text.rstrip(" \t")  # Under a wrong code page, any other space may be a letter.


def statements_of(listed: Sequence[Entry]) -> list[tree.Statement]:
    return [entry.statement for entry in listed if entry.statement]


def number_node(value: float, span: Span) -> tree.Expression:
    """A number as the parser would make it: a negative number is a sign and a number."""
    size = tree.Number(span, abs(value))
    return tree.Operation(span, "neg", (size,)) if value < 0 else size


def call_node(function: str, arguments: Sequence[tree.Expression], span: Span) -> tree.Call:
    """A call as the parser would make it: the arguments of `points` are paired."""
    if function == "points":
        arguments = [tree.Pair(span, x, degree) for x, degree in zip(arguments[::2], arguments[1::2], strict=True)]
    return tree.Call(span, tree.Name(span, function), tuple(arguments))


WIDTH = 110
_INDENT = "    "


def formatted(source: Source, memo: Memo | None = None) -> str:
    """The text in the canonical layout. Raises FuzzylangError if it does not parse."""
    statements, errors = parse(source, memo)
    raise_errors(errors)
    return printed(entries(source, statements))


def printed(listed: Sequence[Entry]) -> str:
    lines: list[str] = []
    for run in _runs(listed):
        if run != [BLANK]:
            lines += _run_lines(run)
        elif lines and lines[-1]:
            lines.append("")
    return "".join(f"{line}\n" for line in (lines if not lines or lines[-1] else lines[:-1]))


def as_written(statement: tree.Statement) -> str:
    """The statement's text as its author wrote it. A row of a rule table is spelt out as a rule."""
    return _texts([statement])[0] if statement.span.source.is_table else statement.span.text


def _runs(listed: Sequence[Entry]) -> Iterator[list[Entry]]:
    """The entries in runs that are aligned together: statements of one kind and their comments, up to a blank."""
    run: list[Entry] = []
    above: list[Entry] = []
    for entry in (*listed, BLANK):
        if entry.statement:
            if run and _kind(run[-1].statement) != _kind(entry.statement):
                yield run
                run = []
            run, above = run + above if above else run, []
            run.append(entry)
        elif entry.comment:
            above.append(entry)
        else:
            yield from filter(None, (run, above, [BLANK]))
            run, above = [], []


def _kind(statement: tree.Statement | None) -> tuple[type, str]:
    return type(statement), _indent(statement)


def _indent(statement: tree.Statement | None) -> str:
    return _INDENT if isinstance(statement, tree.Term) and not statement.owner else ""


def _owner(term: tree.Term) -> str:
    return f"OF {quoted(term.owner.text)}" if term.owner else ""


def _run_lines(run: Sequence[Entry]) -> Iterator[str]:
    statements = [entry.statement for entry in run if entry.statement]
    texts = _texts(statements)
    indent = _indent(statements[0]) if statements else ""
    beside = [entry.comment for entry in run if entry.statement]
    ends = [text.rpartition("\n")[2] for text in texts]
    column = max((display_width(end) for end, comment in zip(ends, beside, strict=True) if comment), default=0)
    rest = zip(texts, ends, strict=True)
    for entry in run:
        if not entry.statement:
            yield indent + entry.comment
            continue
        text, end = next(rest)
        yield text + (" " * (column - display_width(end) + 2) + entry.comment if entry.comment else "")


def _texts(statements: Sequence[tree.Statement]) -> list[str]:
    if rules := [s for s in statements if isinstance(s, tree.Rule)]:
        return _rules(rules)
    if variables := [s for s in statements if isinstance(s, tree.Variable)]:
        rows = [_variable(variable) for variable in variables]
        aligned = _aligned(rows)
        return aligned if _fits(aligned) else [" ".join(filter(None, row)) for row in rows]
    if terms := [s for s in statements if isinstance(s, tree.Term)]:
        heads = _aligned([[f"{_indent(term)}TERM {quoted(term.name.text)}", _owner(term), "="] for term in terms])
        depth = 1 if terms[0].owner else 2
        return [_wrapped(head, pieces(term.value), depth) for head, term in zip(heads, terms, strict=True)]
    return [_plain(statement) for statement in statements]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Each cell padded to the widest in its column that has something after it."""
    last = [max((k for k, cell in enumerate(row) if cell), default=0) for row in rows]
    widths = [
        max((display_width(cell) for cell, end in zip(column, last, strict=True) if k < end), default=0)
        for k, column in enumerate(zip_longest(*rows, fillvalue=""))
    ]
    return [
        "".join(cell + " " * (widths[k] + 1 - display_width(cell)) for k, cell in enumerate(row[:end]) if widths[k])
        + row[end]
        for row, end in zip(rows, last, strict=True)
    ]


def _fits(lines: Sequence[str]) -> bool:
    return all(display_width(line) <= WIDTH for line in lines)


def _wrapped(head: str, parts: Sequence[str], depth: int = 1) -> str:
    lines = [f"{head} {parts[0]}"]
    for part in parts[1:]:
        if _fits([f"{lines[-1]} {part}"]):
            lines[-1] += f" {part}"
        else:
            lines.append(_INDENT * depth + part)
    return "\n".join(lines)


def _variable(statement: tree.Variable) -> list[str]:
    options = sorted(statement.options, key=lambda option: OPTIONS.index(option.keyword))
    columns = [
        " ".join(_option(o) for o in options if o.keyword in group)
        for group in (OPTIONS[:1], OPTIONS[1:-1], OPTIONS[-1:])
    ]
    return [statement.keyword, quoted(statement.name.text), *columns]


def _option(option: tree.Option) -> str:
    if option.names:
        family = f" AS {_word(option.value)}" if option.value else ""
        marks = f" AT {', '.join(map(expression, option.marks))}" if option.marks else ""
        return f"{option.keyword} {_names(option.names)}{family}{marks}"
    if option.value is None:
        return option.keyword
    return f"{option.keyword} {(_word if option.keyword in ('AGGREGATE', 'DEFUZZIFY') else expression)(option.value)}"


def _names(names: Sequence[tree.Name], separator: str = ", ") -> str:
    return separator.join(quoted(name.text) for name in names)


def _word(node: tree.Expression | tree.Range) -> str:
    """An expression in which a bare name is a keyword, such as a family or an operator, and so is in lower case."""
    return quoted(node.word) if isinstance(node, tree.Name) else expression(node)


def modifier_text(modifier: tree.Modifier) -> str:
    parts = [modifier.keyword, *([quoted(modifier.name.text)] if modifier.name else [])]
    parts += ["WHEN", condition(modifier.condition)] if modifier.condition else []
    before_value = {"GROUPED BY": ["SPREAD"], "CORRELATED ALONG": ["BY"], "CENSORED BETWEEN": ["AND"]}
    parts += [*before_value.get(modifier.keyword, []), expression(modifier.value)] if modifier.value else []
    return " ".join(parts)


def _rules(rules: Sequence[tree.Rule]) -> list[str]:
    openings = [[f"{quoted(r.label.text)}:" if r.label else "", "MAYBE" if r.maybe else "", "IF"] for r in rules]
    heads = _aligned(openings)
    thens = [[f"{'AND' if k else 'THEN'} {condition(c)}" for k, c in enumerate(rule.consequents)] for rule in rules]
    weights = [f"WITH {expression(rule.weight)}" if rule.weight else "" for rule in rules]
    conditions: dict[int, list[str]] = {}
    texts = []
    for k, (rule, head) in enumerate(zip(rules, heads, strict=True)):
        rest = [*(part for pair in zip(thens[k], rule.consequents, strict=True) for part in _broken(*pair))]
        rest += filter(None, [weights[k]])
        if isinstance(rule.condition, tree.Otherwise):
            rest[0] = rest[0].removeprefix("THEN ")
            texts.append(_wrapped(head.removesuffix("IF") + rule.condition.word, rest))
            continue
        cells = conditions[k] = condition_cells(rule.condition)
        parts = [cells[0], *(f"{word} {cell}" for word, cell in zip(cells[1::2], cells[2::2], strict=True))]
        line = " ".join([head, *parts, *rest])
        texts.append(line if _fits([line]) else f"{_wrapped(head, parts)}\n{_wrapped(_INDENT[1:], rest)}")
    short = [k for k in conditions if "\n" not in texts[k]]
    # Columns for every clause if there is room, or else just for THEN.
    for middles in (_aligned([conditions[k] for k in short]), [" ".join(conditions[k]) for k in short]):
        lines = _aligned([[heads[k], m, " ".join(thens[k]), weights[k]] for k, m in zip(short, middles, strict=True)])
        if _fits(lines):
            aligned = dict(zip(short, lines, strict=True))
            return [aligned.get(k, text) for k, text in enumerate(texts)]
    return texts


def _broken(text: str, conclusion: tree.Conclusion) -> list[str]:
    """The text of a conclusion, cut before each summand of its line."""
    line = conclusion.values[0] if isinstance(conclusion, tree.Phrase) else None
    summands = pieces(line)[1:] if isinstance(line, tree.Operation) else []
    return [text.removesuffix("".join(f" {summand}" for summand in summands)), *summands]


def _plain(statement: tree.Statement) -> str:
    match statement:
        case tree.ModelPrior():
            return f"MODEL PRIOR {expression(statement.weight)}"
        case tree.Data():
            options = (f" {quoted(key.text.upper())} {expression(value)}" for key, value in statement.options)
            return f'DATA "{statement.path.text}"{"".join(options)}'
        case tree.Include():
            return f'INCLUDE "{statement.path.text}"'
        case tree.RuleTable():
            return f'RULES "{statement.path.text}"'
        case tree.Prior():
            names = _names(statement.names, " < " if statement.ordered else ", ")
            return f"PRIOR {names} ~ {_word(statement.distribution)}"
        case tree.Formula():
            return _wrapped(f"{quoted(statement.output.text)} =", pieces(statement.value))
        case tree.Likelihood():
            link = f" LINK {_word(statement.link)}" if statement.link else ""
            head = f"LIKELIHOOD {quoted(statement.output.text)} ~ {_word(statement.family)}{link}"
            return _wrapped(head, list(map(modifier_text, statement.modifiers))) if statement.modifiers else head
        case tree.Expect():
            when = f" WHEN {condition(statement.condition)}" if statement.condition else ""
            return f"EXPECT {condition(statement.claim)}{when}"
        case tree.Use():
            return f"USE {_word(statement.operator)} FOR {statement.role.upper()}"
    return statement.span.text
