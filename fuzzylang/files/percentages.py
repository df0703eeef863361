"""A number in a sheet's percent format."""

from typing import Self


class Percentage(str):
    """It is the text that a CSV saved from the sheet would hold, unrounded, and with no doubt about its point."""

    @classmethod
    def of(cls, fraction: float) -> Self:
        return cls(f"{100 * fraction:.15g}%")
