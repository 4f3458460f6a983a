"""Turns the fields of a class of options, such as `FitOptions`, into the flags of a command."""

from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_args

import typer

from demur.tables.options import Texts
from demur.tables.reading.options import ReadOptions
from demur.training.options import Percentages

TABLE_HELP = "A table with a header: CSV or TSV (plain or .gz), .parquet, .jsonl or a workbook."

_AS_TYPED: dict[object, object] = {Texts: list[str] | None, Percentages: str | None}
_PANELS = {ReadOptions: "Reading the table"}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with flags in place of each keyword-only parameter that is such a class."""
    parameters: list[Parameter] = []
    classes: dict[str, Any] = {}
    for name, own in signature(command).parameters.items():
        if is_dataclass(own.annotation):
            classes[name] = own.annotation
            parameters += [
                _flag(each, _PANELS.get(classes[name])) for each in fields(classes[name])
            ]
        else:
            parameters.append(own)

    @wraps(command)
    def gathering(**given: Any) -> None:
        for name, kind in classes.items():
            values = {each.name: given.pop(each.name) for each in fields(kind)}
            given[name] = kind(**{key: value for key, value in values.items() if value is not None})
        command(**given)

    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(gathering)["__signature__"] = signature(command).replace(parameters=parameters)
    return gathering


def _flag(field: Field[Any], panel: str | None) -> Parameter:
    kind, flag = get_args(field.type)
    option = typer.Option(
        "--" + (flag.name or field.name).replace("_", "-"),
        metavar=flag.metavar,
        help=flag.help,
        show_default=flag.default or True,
        rich_help_panel=panel,
    )
    annotation = Annotated[_AS_TYPED.get(kind, kind), option]  # type: ignore[valid-type]
    default = None if kind in _AS_TYPED else field.default
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
