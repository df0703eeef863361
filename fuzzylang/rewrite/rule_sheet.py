"""An empty rule table, as an Excel workbook."""

import io
from collections.abc import Collection, Mapping

_ROWS = 500
_LONGEST_LIST = 255  # Excel's limit on the choices of a cell, commas included.


def empty_rule_table(terms: Mapping[str, Collection[str]]) -> bytes:
    """A column for each variable, whose cells offer its terms and also take anything typed."""
    import openpyxl  # It is slow to import.
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Rules", "A2"
    for k, (name, words) in enumerate(terms.items(), 1):
        header = sheet.cell(1, k, name)
        header.font, letter = Font(bold=True), header.column_letter
        column = sheet.column_dimensions[letter]
        column.width, column.number_format = max(len(name) + 4, 14), "@"  # As text, or Excel makes a date of 1-2.
        choices = ",".join(words)
        if len(choices) <= _LONGEST_LIST and all(map(_can_be_offered, words)):
            menu = DataValidation("list", f'"{choices}"', allow_blank=True, showErrorMessage=False)
            menu.add(f"{letter}2:{letter}{_ROWS}")
            sheet.add_data_validation(menu)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _can_be_offered(word: str) -> bool:
    """A comma or a quote would break the list, and a leading sign would make a formula."""
    return word.isprintable() and not set(word) & set(',"') and not word.startswith(("=", "+", "-", "@"))
