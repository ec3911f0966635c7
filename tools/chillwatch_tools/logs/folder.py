"""Find each signal's files in a folder: one file per point, per period, or both."""

from fnmatch import fnmatchcase
from pathlib import Path

from chillwatch.core.errors import InputError, suggestion
from chillwatch.point_names import fold
from chillwatch.unit_names import split_unit
from chillwatch.views.wording import counted
from chillwatch_tools.logs.column_map import ColumnMap, Term
from chillwatch_tools.logs.header import find_header, matches, open_sheets
from chillwatch_tools.logs.layout import Layout

MAX_FILES = 2000
_EXTENSIONS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm")

Sources = dict[Path, dict[int, Term]]  # for each file, the terms that it holds, by their place


def log_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.iterdir()
        # Spreadsheets and macOS leave lock and metadata files beside the real ones.
        if path.suffix.lower() in _EXTENSIONS and not path.name.startswith((".", "~$"))
    )
    if not files:
        raise InputError(f"{folder}: no {', '.join(_EXTENSIONS)} files in this folder")
    if len(files) > MAX_FILES:
        raise InputError(f"{folder}: more than the limit of {MAX_FILES:,} files")
    return files


def find_sources(folder: Path, columns: ColumnMap, notes: list[str]) -> Sources:
    sources: Sources = {}
    known: list[str] = []
    unread: list[str] = []
    wanted = [columns.time.column, *(term.column for term in columns.terms)]
    files = log_files(folder)
    for path in files:
        known.append(path.stem)
        try:
            with open_sheets(path, columns.sheet, columns.encoding) as sheets:
                layout = Layout(find_header(path, sheets, wanted), columns.time)
                at = layout.point_column(wanted[1:])
        except InputError as error:  # fatal only if a signal is then left without a file
            unread.append(str(error))
            continue
        points = [] if at is None else layout.words[at]
        known += filter(None, points or layout.header.names)
        for place, term in enumerate(columns.terms):
            if column := _column_in(layout, points, term):
                sources.setdefault(path, {})[place] = term._replace(column=column)
    lost = [
        f"{folder}: no file {'matches' if source.file else 'has or is named after the column'} "
        f"{source.file or column!r}{suggestion(source.file or column, known)[:1000]}"
        for place, (_, column, source) in enumerate(columns.terms)
        if not any(place in held for held in sources.values())
    ]
    if lost:
        raise InputError("\n".join(lost + unread))
    notes += [f"left out {message}" for message in unread]
    if unused := len(files) - len(sources) - len(unread):
        notes.append(f"{folder}: left out {counted(unused, 'file')} with no mapped point")
    return sources


def _column_in(layout: Layout, points: list[str], term: Term) -> str | None:
    """Return the name of the signal's column, if this file holds the signal."""
    header, path = layout.header, layout.header.path
    if term.source.file:
        pattern = term.source.file.casefold()
        named = pattern in (path.name.casefold(), path.stem.casefold())
        return term.column if named or fnmatchcase(path.name.casefold(), pattern) else None
    if header.has(term.column) or matches(points, term.column):
        return term.column
    titles = [path.stem, *(cell for row in header.sheet.head[: header.row] for cell in row)]
    if fold(term.column) not in {fold(n) for t in titles for n in (t, split_unit(t)[0])}:
        return None
    if layout.value is None:
        raise InputError(
            f"{path}: cannot tell which column holds {term.column!r}; in the column map, write "
            f'{{ file = "{path.name}", column = "..." }}'
        )
    return header.names[layout.value]
