"""Opening models and fits for a look, whatever mistakes some of them hold."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fuzzylang.api.arguments import as_list, as_path, as_seed, data_and_reading
from fuzzylang.api.comparisons import Contenders, is_fitted, opened
from fuzzylang.api.fits import Fitted, comparison_of
from fuzzylang.api.previews import Preview
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Verbatim
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Reader, gather, read_source
from fuzzylang.checking.paths import distinctly_named, model_files, require_rules
from fuzzylang.checking.tables import read_rule_table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting
from fuzzylang.diagnostics.settings import SettingError
from fuzzylang.fitting.cases import bind, tables_for
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.parts import Model
from fuzzylang.model.usage import essential, without_columns

Found = tuple[Model | Fit, list[Path]]  # With the files behind it.


class Previews(ResultWithErrors):
    """A `Preview` of each of the sound `models`, the `errors` of the rest, and the `files` that could change them."""

    def __init__(self, models: list[Preview], errors: list[Diagnostic], files: Iterable[Path]) -> None:
        super().__init__([Verbatim([model.name for model in models])], {}, errors)
        self.models, self.files = models, list(dict.fromkeys(files))
        for entry, fault in zip(self.errors, self._errors, strict=True):
            entry["text"] = str(fault)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"models": [model.to_dict() for model in self.models]}


def preview(models: Contenders, data: Any = None, *, seed: int = 0) -> Previews:
    """Models, folders, fits and rankings, ready to be asked about cases. Errors are returned, not raised.

    A model needs no data, and a fit keeps its own. A model whose data are faulty is given without them.
    """
    items, seed, errors, tried = as_list(models), as_seed(seed), list[Diagnostic](), list[Path]()
    if not items:
        raise SettingError("give at least one model")
    found = list(_opened(items, errors, tried))
    tried += (given := _data_files(data))
    named = distinctly_named([source.case.model if isinstance(source, Fit) else source for source, _ in found])
    previews, tables = [], dict[object, Any]()
    for (source, files), model in zip(found, named, strict=True):
        with collecting(errors):
            if isinstance(source, Fit):
                previews.append(Preview(source.with_model(model), seed, files, source.notes))
            elif model.outputs:
                is_own = data_and_reading(data)[0] is None
                tried += (data_files := [model.data.path] if model.data and is_own else given)
                previews.append(_of_model(model, data, seed, [*files, *data_files], tables, errors))
    if not (previews or errors):
        with collecting(errors):
            require_rules(named[0])
    return Previews(previews, errors, tried)


def _opened(items: list[Any], errors: list[Diagnostic], tried: list[Path]) -> Iterator[Found]:
    paths = []
    for item in items:
        if isinstance(item, Model):
            yield item, []
        elif isinstance(item, Fitted):
            yield from ((fit, []) for fit in comparison_of(item).ranking.models)
        elif is_fitted(item):
            tried.append(as_path(item))
            with collecting(errors):
                yield from ((fit, [as_path(item)]) for fit in opened(as_path(item))[0].models)
        else:
            paths.append(as_path(item))
    files, empty_folders = model_files(paths)
    errors += empty_folders
    for file in files:
        own = [file]
        with collecting(errors):
            read, read_rules = (partial(_noting, own, reader) for reader in (read_source, read_rule_table))
            yield check(gather(read_source(file), read, read_table=read_rules), file.stem), own
        tried += own
    tried += [path.parent if "*" in path.name else path for path in paths]


def _noting(files: list[Path], read: Reader, path: Path, named_at: Span | None) -> Source:
    """A file that cannot be read counts too, since it may yet be written."""
    files.append(path)
    return read(path, named_at)


def _data_files(data: Any) -> list[Path]:
    given = data_and_reading(data)[0]
    return [Path(part) for part in (given if isinstance(given, list) else [given]) if isinstance(part, str | Path)]


def _of_model(
    model: Model, data: Any, seed: int, files: list[Path], tables: dict[object, Any], errors: list[Diagnostic]
) -> Preview:
    """`tables` keeps the data, so that a folder of models reads it once."""
    given, reading = data_and_reading(data)
    has_data = given is not None or model.data is not None
    if has_data:
        key = model.data and (model.data.path, model.data.reading)
        try:
            tables[key] = tables.get(key) or tables_for([model], given, reading)[0]
            study = bind([model], tables[key])
        except FuzzylangError as problem:
            errors += problem.diagnostics
        else:
            return Preview(study.cases[0], seed, files, (*study.notes, *study.cases[0].model.warnings))
    return Preview(essential(without_columns(model)), seed, files, model.warnings, has_errors=has_data)
