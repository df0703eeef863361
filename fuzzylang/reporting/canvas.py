"""What the plots share: their style, their panels and their SVG. None touches pyplot's global state."""

import functools
import io
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fuzzylang.diagnostics.layout import printable

F = TypeVar("F", bound=Callable[..., Any])

COLOURS = ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9")  # Told apart by the colour-blind.
GREY = "#777777"
MOST_DOTS = 600
SWAYED = " (a few draws decide some means)"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A $ in a name is a dollar.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
}


def styled(function: F) -> F:
    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            return function(*arguments)

    return cast(F, run)


class Plot(Figure):
    """A figure that a notebook shows even where pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return svg(self, "notebook")


@styled
def svg(figure: Figure, salt: str) -> str:
    """The figure as SVG text, the same on every run. `salt` keeps the ids of figures on one page apart."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def shortened(text: str, most: int = 30) -> str:
    return printable(text if len(text) <= most else f"...{text[3 - most :]}")


def panel_grid(number: int, across: int, width: float, height: float, bottom: float = 0.5) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of `number` panels. Margins are fixed, as Matplotlib's own layout would double the time."""
    across, down = min(across, number), math.ceil(number / across)
    figure = Plot((width * across, height * down))
    left, bottom, top = (0.75, bottom, 0.28) if height > 1.5 else (0.2, 0.3, 0.28)
    panels = []
    for k in range(number):
        x, y = k % across * width + left, (down - 1 - k // across) * height + bottom
        box = (
            x / width / across,
            y / height / down,
            (1 - (left + 0.15) / width) / across,
            (1 - (bottom + top) / height) / down,
        )
        panels.append(figure.add_axes(box))
        panels[-1].locator_params(nbins=4 if height > 1.5 else 3)
    return figure, panels


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def dashes(k: int) -> str:
    """The line style of the k-th series, which tells lines apart once the colours have been used up."""
    return ("-", "--", ":", "-.")[k // len(COLOURS) % 4]


def legend(axes: Axes, handles: list[Any], names: list[str], title: str | None = None) -> None:
    """Add a legend. The names are passed explicitly, since Matplotlib skips a label that starts with an underscore."""
    shown = [shortened(name, 24) for name in names[:12]]
    axes.legend(
        handles[:12],
        shown,
        title=title and shortened(title),
        fontsize=7,
        title_fontsize=7,
        framealpha=0.7,
        edgecolor="none",
        ncols=1 + (len(shown) > 6),
    )


def name_ticks(axes: Axes, names: list[str], room: int = 40) -> None:
    """Label the x axis with names, slanted if they have more letters than `room`."""
    shown = [shortened(name, 14) for name in names]
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(shown) * (1 + max(map(len, shown))) > room
    axes.set_xticks(range(len(shown)), shown, fontsize=7 if is_crowded else 8, **(slant if is_crowded else {}))
