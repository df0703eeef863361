"""Finds the model files among the paths that a user names, and loads or formats them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import gather, read_source
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, collecting, error
from fuzzylang.files.reading import expanded
from fuzzylang.model.parts import Model
from fuzzylang.syntax.parser import Memo
from fuzzylang.syntax.printer import formatted


def load(path: Path) -> Model:
    return check(gather(read_source(path)), path.stem)


def tidied(source: Source) -> str:
    """The text in the canonical layout. Raises FuzzylangError if the model has errors."""
    memo = Memo()
    check(gather(source, memo=memo), "")
    return formatted(source, memo)


def model_files(paths: Iterable[Path]) -> tuple[list[Path], list[Diagnostic]]:
    """The distinct model files among the paths, with folders expanded, and an error for each that gives none."""
    files: dict[str, Path] = {}
    errors: list[Diagnostic] = []
    for path in paths:
        found = _expanded(path)
        if not found:
            errors.append(error(f"there are no .fbl files in {path}", None, "name the model files, or their folder"))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values()), errors


def load_each(paths: Iterable[Path]) -> tuple[list[Model], list[Diagnostic]]:
    """The models that pass the checker, and the errors of all the others."""
    files, errors = model_files(paths)
    models: list[Model] = []
    for file in files:
        with collecting(errors):
            models.append(load(file))
    return distinctly_named(models), errors


def shared_parts(paths: Sequence[Path]) -> list[Path]:
    """The files that were found only by expanding a folder, and that a valid model among the paths includes."""
    files, _ = model_files(paths)
    named = {os.path.realpath(file) for path in paths if not os.path.isdir(path) for file in _expanded(path)}
    included = {os.path.realpath(source.name) for model in load_each(files)[0] for source in model.sources[1:]}
    return [file for file in files if os.path.realpath(file) in included - named]


def _expanded(path: Path) -> list[Path]:
    if os.path.isdir(path):
        return sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".fbl")
    matches = expanded(path)
    if matches == [path]:
        return [] if "*" in str(path) and not os.path.exists(path) else matches
    return [file for match in matches for file in _expanded(match)]


def distinctly_named(models: Sequence[Model]) -> list[Model]:
    """The models, with those that share a name renamed by their folders or, failing that, by a number."""
    folders = [Path(os.path.abspath(model.sources[0].name)).parent.parts[1:] for model in models]
    names = []
    for model, own in zip(models, folders, strict=True):
        others = {folder for other, folder in zip(models, folders, strict=True) if other.name == model.name} - {own}
        depth = next((n for n in range(1, len(own) + 1) if all(o[-n:] != own[-n:] for o in others)), len(own))
        names.append("/".join([*own[len(own) - depth :], model.name]) if others else model.name)
    totals, seen = Counter(names), Counter[str]()
    renamed = []
    for model, name in zip(models, names, strict=True):
        seen[name] += 1
        renamed.append(replace(model, name=name if totals[name] == 1 else f"{name} #{seen[name]}"))
    return renamed


def require_rules(model: Model) -> Model:
    if not model.outputs:
        remedy = "add a rule such as IF x IS HI THEN y IS HI, or a formula such as y = a + b * x"
        raise FuzzylangError(error(f"{model.name} has no rules and no formula", model.sources[0].name, remedy))
    return model
