"""The grammars that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def grammar(name: str) -> str:
    """The text of a grammar. A wheel has the folder inside the package, and a clone has it beside."""
    folder = _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"
    return (folder / name).read_text(encoding="utf-8")
