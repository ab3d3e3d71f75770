"""The library's option tables, as help texts."""

import textwrap

from talweg._core import OptionTable, option_tables

TABLES = {table.name: table for table in option_tables()}
HEADING = "\n\nOptions\n-------\n"


def _as_text(table: OptionTable) -> str:
    title = f"method={table.name}" if table.is_method else table.name
    paragraphs = [textwrap.fill(f"{title}: {table.summary}", 88)]
    paragraphs += [
        textwrap.fill(
            f"{option.name}={option.default}: {option.meaning}. It takes {option.allowed}.",
            88,
            initial_indent="  ",
            subsequent_indent="      ",
        )
        for option in table.options
    ]
    return "\n".join(paragraphs)


def describe_options(*names: str) -> str:
    """The options of the methods named, with their defaults and meanings, as text to print."""
    if unknown := [name for name in names if name not in TABLES]:
        raise ValueError(f"talweg: there is no table {unknown[0]!r}, but only {', '.join(TABLES)}")
    return "\n\n".join(_as_text(TABLES[name]) for name in names or TABLES)


def add_options_to_help(documented: object, *names: str) -> None:
    """Appends those tables to a docstring."""
    documented.__doc__ = f"{documented.__doc__ or ''}{HEADING}{describe_options(*names)}"
