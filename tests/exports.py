"""Exported models, built and made callable as f(theta by name, x) -> rows by outputs."""

import ctypes
import importlib.util
import shutil
import subprocess

import numpy as np

from fuzzylang.compiler.backends import c_source
from fuzzylang.compiler.backends import python as python_source
from fuzzylang.model.usage import for_prediction

HAS_GCC = bool(shutil.which("gcc"))
STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow", "-Wconversion"]


def built(source, *options):
    library = source.with_suffix(".so")
    done = subprocess.run([*STRICT, *options, "-shared", "-fPIC", source, "-o", library, "-lm"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return ctypes.CDLL(str(library))


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def in_c(model, folder, stem="learned"):
    for text, extension in zip(c_source.generate(model, stem), "ch", strict=True):
        (folder / f"{stem}.{extension}").write_text(text, encoding="utf-8")
    function, names = built(folder / f"{stem}.c", "-O1")[f"{stem}_predict"], for_prediction(model).parameter_names

    def predict(theta, x):
        vector, out = np.array([theta[name] for name in names]), np.empty((len(x), len(model.outputs)))
        for row, target in zip(np.ascontiguousarray(x), out, strict=True):
            assert function(*[pointer(vector)] * bool(names), pointer(row), pointer(target)) in (0, 1)
        return out

    return predict


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def in_python(model, folder):
    (folder / "exported.py").write_text(python_source.generate(model), encoding="utf-8")
    module = imported(folder / "exported.py")
    return lambda theta, x: module.predict(x, [theta[name] for name in module.PARAMETERS]).reshape(len(x), -1)
