"""A constraint as an operator writes it: a rate, a sum of rates or a matrix, with its limit."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from demur.rules.policy.fields import (
    ClassName,
    ClassNames,
    ColumnName,
    Document,
    Matrix,
    Number,
    SegmentNames,
    Text,
    is_absent,
    listed,
    mistake,
)
from demur.tables.cells import fold

Guarantee = Literal["certified", "cross-validated", "estimated", "running"]
TESTED: tuple[Guarantee, ...] = ("certified", "cross-validated")
"""The guarantees under which a rule must pass a test on labelled rows before it is issued."""
LinearRate = Literal[
    "error", "indecision", "subset", "reject", "review", "confusion", "set_size", "workload"
]
RateName = Literal[LinearRate, "label_error"]
_ClassList = Annotated[list[ClassName], Field(max_length=1000, fail_fast=True)]


class _Selection(Document):
    """A rate, with the true classes that it is measured on and the labels that it counts."""

    rate: RateName | None
    of: ClassNames | None = Field(
        None,
        alias="class",
        exclude_if=is_absent,
        description="Measure the rate on rows of this true class, or of these classes pooled.",
    )
    said: ClassNames | None = Field(
        None,
        alias="as",
        exclude_if=is_absent,
        description="The labels that `confusion` or `label_error` counts.",
    )

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        """An absent `class` or `as` is checked too, and reported under its JSON name."""
        return {"class": None, "as": None} | given if isinstance(given, dict) else given

    @field_validator("of", "said")
    @classmethod
    def _suits_the_rate(cls, value: Any, info: ValidationInfo) -> Any:
        if "rate" not in info.data:
            return value
        rate = info.data["rate"]
        if value is None and rate == "confusion":
            raise mistake("`confusion` needs both `class` (the truth) and `as` (the label)")
        if value is not None and rate is None:
            raise mistake("goes with `rate`; in a sum, put it on each term")
        if value and info.field_name == "said" and rate not in ("confusion", "label_error"):
            raise mistake(f"only `confusion` and `label_error` take `as`, and this is `{rate}`")
        return value

    @property
    def counts_errors(self) -> bool:
        return self.rate in ("error", "confusion", "label_error")

    def rate_name(self) -> str:
        """Such as `error`, `error[crack]` or `confusion[crack,dent as ok]`."""
        said = f"as {','.join(listed(self.said))}" if self.said else ""
        scope = f"{','.join(listed(self.of))} {said}".strip()
        return f"{self.rate}[{scope}]" if scope else str(self.rate)


class Term(_Selection):
    """One rate of a weighted sum."""

    rate: LinearRate
    weight: Number = 1.0


class Constraint(_Selection):
    """A limit on one of `rate`, `terms` and `matrix`."""

    rate: RateName | None = Field(None, exclude_if=is_absent)
    terms: Annotated[list[Term], Field(min_length=1, max_length=1000, fail_fast=True)] | None = (
        Field(None, exclude_if=is_absent, description="A weighted sum of rates.")
    )
    matrix: Matrix | None = Field(
        None, exclude_if=is_absent, description="A loss for each of `options` and each true class."
    )
    max: Number = Field(description="The limit. Shares are written 0.05 for 5%.")
    name: Annotated[Text, Field(min_length=1, max_length=200)] | None = None
    guarantee: Guarantee | None = Field(None, description="Null follows the policy's guarantee.")
    per: ColumnName | None = Field(
        None, exclude_if=is_absent, description="A segment column. The limit holds for each value."
    )
    where: Annotated[dict[ColumnName, SegmentNames], Field(min_length=1, max_length=4)] | None = (
        Field(None, exclude_if=is_absent, description="By segment column, the values to limit.")
    )
    fixed: bool = Field(False, strict=True, description="`nearest` never loosens this limit.")
    also: _ClassList | None = Field(
        None,
        exclude_if=is_absent,
        description="Classes that count as they did while they were new. The line fills it in.",
    )
    without: _ClassList | None = Field(
        None, exclude_if=is_absent, description="Classes that the line is to keep out of `also`."
    )

    @field_validator("max")
    @classmethod
    def _in_range(cls, limit: float, info: ValidationInfo) -> float:
        rate = info.data.get("rate")
        if rate == "set_size" and limit < 1:
            raise mistake(f"an answer holds at least one class, so {limit:g} is too low: give 1+")
        if rate not in (None, "set_size") and not 0 <= limit <= 1:
            hint = f": for {limit:g}% write {limit / 100:g}" if 1 < limit <= 100 else ""
            raise mistake(f"`{rate}` is a share from 0 to 1, and {limit:g} was given{hint}")
        return limit

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if sum(form is not None for form in (self.rate, self.terms, self.matrix)) != 1:
            raise mistake("give exactly one of `rate`, `terms` and `matrix`")
        return self

    @property
    def is_share(self) -> bool:
        """Whether its rate lies from 0 to 1, and is shown as a percentage."""
        return self.rate not in (None, "set_size")

    @property
    def counts_new_classes(self) -> bool:
        """Whether it is on named classes, and a part of a new class can be one of its faults."""
        return any(each.of and each.counts_errors for each in self.terms or (self,))

    @property
    def tells_classes_apart(self) -> bool:
        """Whether it may charge some classes more, so that a less likely label could keep it."""
        return bool(self.of or self.said or self.rate is None)

    @property
    def gained(self) -> list[str]:
        """The classes of `also` that count."""
        left_out = set(map(fold, self.without or ()))
        also = self.also if self.counts_new_classes else None
        return [name for name in also or () if fold(name) not in left_out]

    @property
    def subject(self) -> str:
        """What is limited, whatever its name, its `max`, its guarantee and its spelling."""

        def names(given: str | list[str] | None) -> list[str]:
            return sorted(set(map(fold, listed(given))))

        terms = [
            json.dumps([each.rate, names(each.of), names(each.said), getattr(each, "weight", 1.0)])
            for each in self.terms or (self,)
        ]
        where = sorted((fold(name), names(each)) for name, each in (self.where or {}).items())
        return json.dumps([sorted(terms), self.matrix, names(self.per), where])

    def default_name(self) -> str:
        """Such as `error[crack]`, `error[supplier=B]` or `error per press`."""
        where = (f"[{name}={','.join(listed(each))}]" for name, each in (self.where or {}).items())
        return self._form_name() + "".join(where) + (f" per {self.per}" if self.per else "")

    def _form_name(self) -> str:
        if self.terms is None:
            return self.rate_name() if self.rate else "matrix"
        signed = (
            ("- " if term.weight < 0 else "+ ")
            + ("" if abs(term.weight) == 1 else f"{abs(term.weight):g}*")
            + term.rate_name()
            for term in self.terms
        )
        return " ".join(signed).removeprefix("+ ")
