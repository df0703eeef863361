"""What a result must look like in a journal of format 1, whose lines have no checksum.

Compiled code trusts these numbers as indices and sizes. The kinds of task here are all that format 1 ever held.
"""

from typing import Any, get_args

from fuzzylang.sampling.interface import Status
from fuzzylang.searching.words.candidates import CandidateRule, is_allowed
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.tasks import LOG_LIKELIHOOD


def is_sound(context: SearchContext, name: Any, record: Any) -> bool:
    """Whether the task of this name could have given this result."""
    match name, record:
        case ("screen", _, _, batch), {"found": list(found)}:
            return len(found) == len(batch) and all(_is_point(context, e) and _has(e, "evidence") for e in found)
        case ("explore", *_), {"found": list(found)}:
            return all(_is_point(context, e) and _are_rules(context, e.get("rules")) for e in found)
        case ("weigh", _, _, test_rows), {"status": status} if status in get_args(Status):
            sizes, scores = (["error", "squared_error"], ["log_score"]) if test_rows else (["error"], [])
            is_whole = record.keys() == {"status", "evidence", *sizes, *scores}
            return is_whole and _has(record, "evidence", *sizes, *scores) and all(record[key] >= 0 for key in sizes)
    return False


def _has(entry: dict[str, Any], *numbers: str) -> bool:
    return all(isinstance(entry.get(key), float) for key in numbers)


def _is_point(context: SearchContext, entry: Any) -> bool:
    match entry:
        case {"u": list(u)} if len(u) == len(context.bound.model.parameters):
            return _has(entry, LOG_LIKELIHOOD) and all(isinstance(x, float) and 0 <= x <= 1 for x in u)
    return False


def _are_rules(context: SearchContext, rules: Any) -> bool:
    space = context.space

    def is_rule(rule: Any) -> bool:
        match rule:
            case [term, bool(), [_, *_] as features]:
                known = len(space.literals) + (len(space.whole_rules) if len(features) == 1 else 0)
                return _is_index(term, len(space.conclusions)) and all(_is_index(k, known) for k in features)
        return False

    if not (isinstance(rules, list) and all(map(is_rule, rules))):
        return False
    return is_allowed(space, tuple(CandidateRule(term, is_or, tuple(features)) for term, is_or, features in rules))


def _is_index(value: Any, size: int) -> bool:
    return type(value) is int and 0 <= value < size
