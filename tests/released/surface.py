"""What a program or a script can lean on, outside HTTP: Python's names, flags and settings."""

import inspect
from enum import EnumType
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import demur
from demur import errors
from demur.cli.main import app
from demur.settings import Settings


def describe_surface():
    """JSON in which a later release may add members, and change or drop none."""
    public = {name: getattr(demur, name) for name in demur.__all__ if name != "__version__"}
    kinds = (errors.DemurError, *errors.DemurError.__subclasses__())
    return {
        "python": {name: describe(each) for name, each in public.items()},
        "errors": {kind.__name__: kind.code for kind in kinds},
        "commands": describe_command(typer.main.get_command(app)),
        "settings": {name: repr(field.default) for name, field in Settings.model_fields.items()},
    }


def describe(thing):
    if inspect.isfunction(thing):
        return describe_call(thing)
    if not inspect.isclass(thing):
        return "attribute"
    members = dict.fromkeys(inspect.get_annotations(thing)) | dict(vars(thing))
    names = {name: describe(each) for name, each in members.items() if not name.startswith("_")}
    if issubclass(thing, BaseModel):
        del names["model_config"]
    if thing is demur.Client:  # Users get a Model or a Rule from other calls.
        names["__init__"] = describe_call(thing.__init__)
    return names


def describe_call(function):
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind < each.VAR_KEYWORD]
    return {
        "required": [each.name for each in named if each.default is each.empty],
        "defaults": {each.name: repr(each.default) for each in named if each.default != each.empty},
        "places": {each.name: at for at, each in enumerate(named) if each.kind < each.KEYWORD_ONLY},
        "more": {"keywords": True} if len(named) < len(parameters) else {},
    }


def describe_command(command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each.param_type_name == "option"]
    return {
        "required": [each.opts[0] for each in command.params if each.required],
        "arguments": {str(at): describe_value(each) for at, each in enumerate(arguments)},
        "options": {
            flag: describe_value(each)
            for each in options
            for flag in (*each.opts, *each.secondary_opts)
        },
        "commands": {
            name: describe_command(each) for name, each in getattr(command, "commands", {}).items()
        },
    }


def describe_value(parameter):
    kind = parameter.type_descriptor.annotation
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    choices = kind if isinstance(kind, EnumType) else choices
    return {"default": str(parameter.default), "choices": dict.fromkeys(map(str, choices), True)}
