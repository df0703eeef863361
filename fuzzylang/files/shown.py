"""A number as a sheet's format shows it."""


class Shown(str):
    """The text that a CSV saved from the sheet would hold, such as 12% or 001, unrounded and with a sure point."""
