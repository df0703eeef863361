"""Saving, reading and joining fits. A file is a zip of JSON and plain arrays, with models and data, and no pickle.

docs/analyses.md describes the format. Every later release must go on reading every version.
"""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.checking.paths import distinctly_named
from fuzzylang.comparison.ranking import Ranking, rank
from fuzzylang.comparison.schema import require_sound_fits, require_sound_manifest
from fuzzylang.data.labels import UNRECORDED
from fuzzylang.data.observations import Dropped, Observations
from fuzzylang.data.table import ROWS_APART, StackedRow
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, error, warning
from fuzzylang.diagnostics.settings import by_front_end, respelt
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.reading import MANIFEST, ZIP_MARK, is_saved_fit, read_bytes, refuse_journal
from fuzzylang.fitting.binding import Study, bound_to, needed_variables, require_fairness
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.families import ORDINAL
from fuzzylang.model.parts import Model
from fuzzylang.syntax.parser import dates_as_arithmetic
from fuzzylang.syntax.quoting import quoted

VERSION = 4
_KIND = "fuzzylang fit"
_MOST_BYTES = 2**30
_FIGURES = ("log_evidence", "log_evidence_error", "information")
_PLAIN = ("seed", "calls", "status", "reason")


@dataclass(frozen=True)
class Origin:
    """The command and the library versions that made a ranking."""

    command: str
    versions: dict[str, str]


def is_saved(path: Path) -> bool:
    return path.suffix.lower() == ".fit" or is_saved_fit(path)


def packed(ranking: Ranking, origin: Origin, is_fit: bool) -> bytes:
    """The file's content. `is_fit` says that it was saved from a fit, not from a ranking of one."""
    content, study = io.BytesIO(), ranking.study
    with zipfile.ZipFile(content, "w") as archive:

        def put(name: str, data: bytes) -> str:
            # Undated, so equal fits give equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
            return name

        def array(values: Values) -> str:
            buffer = io.BytesIO()
            np.save(buffer, values, allow_pickle=False)
            return put(f"{len(archive.namelist())}.npy", buffer.getvalue())

        def entry(fit: Fit) -> dict[str, Any]:
            model, seen = fit.model, fit.bound.observations
            return {
                "name": model.name,
                "weight": model.weight,
                "sources": [vars(source) for source in model.sources],
                "data": seen.source,
                "rows": array(seen.rows.astype(int)),
                "stacked": {row // ROWS_APART: row.file for row in seen.rows if isinstance(row, StackedRow)},
                "values": {name: array(values) for name, values in seen.values.items()},
                "percent": dict(seen.percent),
                "groups": dict(seen.groups or {}),
                **{key: repr(float(getattr(fit, key))) for key in _FIGURES},  # As text, since they may be infinite.
                **{key: getattr(fit, key) for key in _PLAIN},
                "best": {name: repr(value) for name, value in fit.best.items()},
                "samples": {name: array(values) for name, values in fit.samples.items()},
                "weights": array(fit.weights),
                "warnings": _notes(fit.notes),
                "asides": [note.message for note in fit.notes if note.is_aside],
            }

        manifest = {
            "kind": _KIND,
            "format": VERSION,
            **vars(origin),
            "holds": "fit" if is_fit else "ranking",
            "files": study.files,
            "dropped": [vars(dropped) for dropped in study.dropped],
            "warnings": _notes(study.notes),
            "caveat": study.caveat,
            "models": [entry(fit) for fit in ranking.models],
            "baselines": [entry(fit) for fit in ranking.baselines],
        }
        manifest = json.loads(json.dumps(manifest, allow_nan=False))  # As a reader will see it.
        put(MANIFEST, json.dumps(manifest | {"checksum": _checksum(manifest, archive)}, indent=1).encode())
    return content.getvalue()


def _checksum(manifest: dict[str, Any], archive: zipfile.ZipFile) -> str:
    """A SHA-256 of the manifest's values and every array. The zip's CRCs will not do, as any zip editor renews them."""
    digest = hashlib.sha256(json.dumps({k: v for k, v in manifest.items() if k != "checksum"}).encode())
    for name in sorted(name for name in archive.namelist() if name.endswith(".npy")):
        digest.update(name.encode() + hashlib.sha256(archive.read(name)).digest())
    return digest.hexdigest()


def _notes(diagnostics: Sequence[Diagnostic]) -> list[list[str]]:
    return [[note.message, str(note.place or ""), note.remedy] for note in diagnostics]


def _read_notes(entries: Sequence[Sequence[object]]) -> tuple[Diagnostic, ...]:
    notes = (warning(*map(str, entry)) for entry in entries)
    return tuple(replace(note, remedy=respelt(note.remedy, "time_limit", "precision")) for note in notes)


def joined(rankings: Sequence[tuple[str, Ranking]]) -> Ranking:
    """One ranking of all the models in several rankings of the same rows. Each comes with a name for messages."""
    (first_name, first), *others = rankings
    if not others:
        return first
    for name, ranking in others:
        if not np.array_equal(ranking.models[0].bound.observations.rows, first.models[0].bound.observations.rows):
            message = f"{name} and {first_name} were fitted to different rows"
            remedy = f"fit the models together, with {by_front_end('compare --save', 'fuzzylang.compare')}"
            raise FuzzylangError(error(message, None, remedy))
    fits = [fit for _, ranking in rankings for fit in ranking.models]
    require_fairness([fit.bound for fit in fits])
    named = distinctly_named([fit.model for fit in fits])
    # The baselines and the caveat go with the model that leads.
    with_baselines = [ranking for _, ranking in rankings if ranking.baselines] or [ranking for _, ranking in rankings]
    best = max(with_baselines, key=lambda ranking: ranking.models[0].log_evidence)
    renamed = [fit.with_model(model) for fit, model in zip(fits, named, strict=True)]
    return rank(renamed, replace(first.study, caveat=best.study.caveat), best.baselines)


def read_saved(path: Path) -> tuple[Ranking, Origin, bool]:
    """The ranking in a file, its origin, and whether it was saved from a single fit."""
    content = read_bytes(path, _MOST_BYTES)
    if not content.startswith(ZIP_MARK):
        _refuse_text(path, content)
    with _reporting_damage(path):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(entry.file_size for entry in archive.infolist()) > 2 * _MOST_BYTES:
            raise ValueError("it is too large")
        if archive.getinfo(MANIFEST).file_size > _MOST_BYTES // 4:
            raise ValueError("its manifest is too large")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["kind"] != _KIND or type(manifest["format"]) is not int or manifest["format"] < 1:
            raise ValueError("it is of another kind")
    if manifest["format"] > VERSION:
        message = f"{path} is in format {manifest['format']}, and this fuzzylang reads formats up to {VERSION}"
        raise FuzzylangError(error(message, str(path), "upgrade fuzzylang"))
    with _reporting_damage(path):
        if (manifest["format"] >= 3 or "checksum" in manifest) and manifest["checksum"] != _checksum(manifest, archive):
            raise ValueError("it has been changed since it was saved")
        require_sound_manifest(manifest := _migrated(manifest))
        for entry in manifest["models"] if manifest["format"] < 4 else ():
            _state_old_defaults(entry)
        models, baselines = ([_fit(archive, entry) for entry in manifest[key]] for key in ("models", "baselines"))
        if "checksum" not in manifest:
            require_sound_fits(models, baselines)
        dropped = tuple(Dropped(tuple(entry["rows"]), entry["reason"]) for entry in manifest["dropped"])
        notes = _read_notes(manifest["warnings"])
        files, caveat = tuple((a, b) for a, b in manifest["files"]), str(manifest.get("caveat", ""))
        study = Study(tuple(fit.bound for fit in models), dropped, notes, files, caveat=caveat)
        origin = Origin(manifest["command"], manifest["versions"])
        is_fit = manifest["holds"] == "fit"
        return rank(models, study, baselines), origin, is_fit and len(models) == 1


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest of an older format, as the present one would have it.

    Format 1 did not say what it holds, and also had each sample's place in the unit cube, which is passed over.
    Format 3 added the checksum. Before format 4, a fit kept no labels of groups, and 2024-03-01 was arithmetic.
    """
    if manifest["format"] == VERSION:
        return manifest

    def source(old: dict[str, str]) -> dict[str, str]:
        return old | {"text": dates_as_arithmetic(Source(**old))}

    def entry(old: dict[str, Any]) -> dict[str, Any]:
        sources = list(map(source, old["sources"]))
        return {"stacked": {}, "percent": {}} | old | {"groups": dict(UNRECORDED), "sources": sources}

    holds = "fit" if manifest["command"].startswith("fuzzylang fit ") else "ranking"
    return {"holds": holds} | manifest | {key: list(map(entry, manifest[key])) for key in ("models", "baselines")}


def _state_old_defaults(entry: dict[str, Any]) -> None:
    """Before format 4, three or more LEVELS were scored as normal by default. The model's text now says so."""
    for output, law in _model(entry).scored:
        if law.family is ORDINAL and not law.stated and output.name in entry["values"]:
            entry["sources"][0]["text"] += f"\nLIKELIHOOD {quoted(output.name)} ~ normal(?)\n"


def _refuse_text(path: Path, content: bytes) -> None:
    refuse_journal(path, "a saved fit")
    if re.search(rb"(?im)^\s*(INPUT|OUTPUT|INCLUDE)\s", content[:100_000]):
        making = by_front_end(f"{command('fit', path)} --save FILE", "fuzzylang.fit(model).save(path)")
        remedy = f"make one with {making}" if path.suffix.lower() == ".fbl" else "give it a name that ends in .fbl"
        raise FuzzylangError(error(f"{path} is a model, not a saved fit", str(path), remedy))


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as problem:  # Damage can surface as almost any error of zipfile, json or NumPy.
        why = problem.diagnostics[0].message if isinstance(problem, FuzzylangError) else str(problem)
        why = f"it lacks {why}" if isinstance(problem, KeyError) and " " not in why else why
        message = f"{path} is not a saved fit, or is damaged ({why[:200] or 'it ends too soon'})"
        remedy = f"make it again with {by_front_end('--save', 'save()')}"
        raise FuzzylangError(error(message, str(path), remedy)) from None


def _model(entry: dict[str, Any]) -> Model:
    return check(regather([Source(**source) for source in entry["sources"]]), entry["name"], as_fitted=True)


def _fit(archive: zipfile.ZipFile, entry: dict[str, Any]) -> Fit:
    def array(name: str, kind: type = float) -> Values:
        values = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        if values.ndim != 1:
            raise ValueError(f"{name} is not a vector")
        return values.astype(kind, casting="safe")

    model = _model(entry)
    rows = array(entry["rows"], int)
    if files := {int(k): name for k, name in entry["stacked"].items()}:
        rows = np.fromiter((StackedRow.of(n, files[n // ROWS_APART]) for n in rows.tolist()), dtype=object)
    seen = Observations(entry["data"], rows, {name: array(at) for name, at in entry["values"].items()})
    seen = replace(seen, percent=entry["percent"], groups=entry["groups"] or None)
    bound = bound_to(replace(model, weight=float(entry["weight"])), seen)
    names = bound.model.parameter_names
    if not set(names) == entry["samples"].keys() == entry["best"].keys():
        raise ValueError("its samples do not match its model")
    samples, weights = {name: array(entry["samples"][name]) for name in names}, array(entry["weights"])
    seen.stacked(needed_variables(bound.model))  # Compiled code trusts these shapes.
    if any(values.shape != weights.shape for values in samples.values()):
        raise ValueError("its samples do not match its weights")
    plain: dict[str, Any] = {key: float(entry[key]) for key in _FIGURES} | {key: entry[key] for key in _PLAIN}
    return Fit(
        **plain,
        best={name: float(entry["best"][name]) for name in names},
        samples=samples,
        weights=weights,
        bound=bound,
        notes=tuple(n.aside() if n.message in entry.get("asides", ()) else n for n in _read_notes(entry["warnings"])),
    )
