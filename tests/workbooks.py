"""Small XLSX files, as a spreadsheet program would save them."""

import io
import re
import zipfile

import openpyxl


def book(rows, merged=(), formats=None, hidden=(), results=None):
    """`results` are stored for the formulas, in order, as a program that had calculated them would."""
    made, content = openpyxl.Workbook(), io.BytesIO()
    sheet = made.active
    for row in rows:
        sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    for cell, shown in (formats or {}).items():
        sheet[cell].number_format = shown
    for line in hidden:
        (sheet.row_dimensions if isinstance(line, int) else sheet.column_dimensions)[line].hidden = True
    made.save(content)
    if results is None:
        return content.getvalue()
    source, copy, stored = zipfile.ZipFile(content), io.BytesIO(), iter(results)
    with zipfile.ZipFile(copy, "w") as archive:
        for part in source.namelist():
            text = re.sub("</f><v ?(/>|></v>)", lambda _: f"</f><v>{next(stored)}</v>", source.read(part).decode())
            archive.writestr(part, text)
    return copy.getvalue()
