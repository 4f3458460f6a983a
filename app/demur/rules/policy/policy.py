"""A policy: what an operator asks for. Class names are checked later, against a model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from demur.errors import InvalidInput
from demur.model.scoring.scores import Criterion, Posterior
from demur.rules.policy.constraint import TESTED, Constraint, Guarantee
from demur.rules.policy.fields import (
    FAIL_FAST,
    ClassName,
    ClassNames,
    Cost,
    Document,
    Matrix,
    Share,
    Text,
    is_absent,
    mistake,
)

_BY_NAME = TypeAdapter(dict[Text, Share])
_IN_ORDER = TypeAdapter[list[float]](Annotated[list[Share], Field(fail_fast=True)])


def _priors(value: Any) -> dict[str, float] | list[float]:
    priors = (_IN_ORDER if isinstance(value, list) else _BY_NAME).validate_python(value)
    shares = priors if isinstance(priors, list) else list(priors.values())
    if abs(sum(shares) - 1) > 0.02:
        raise mistake(f"the shares must sum to 1, and these sum to {sum(shares):g}")
    if min(shares) < 1e-9:
        raise mistake("every share must be above 0; give a class that never comes 1e-6")
    return priors


Priors = Annotated[
    dict[str, float] | list[float],
    PlainValidator(_priors, json_schema_input_type=dict[str, Share] | list[Share]),
]


class ConfusionCost(Document):
    """What the label `as` costs on a row of `class`, in place of `costs.error`."""

    of: ClassNames = Field(alias="class")
    said: ClassNames = Field(alias="as")
    cost: Cost


class Costs(Document):
    """What each answer costs. A right label costs nothing."""

    error: Cost = Field(1.0, description="A label or subset that lacks the true class.")
    reject: Cost | None = Field(1.0, description="Null turns rejects and the novelty gate off.")
    extra_class: Cost = Field(0.5, description="Each class past the first, in a right subset.")
    confusions: list[ConfusionCost] = Field([], max_length=10_000, fail_fast=True)
    matrix: Matrix | None = Field(
        None, exclude_if=is_absent, description="Options by classes; replaces the other costs."
    )
    priced: bool | None = Field(
        None,
        strict=True,
        exclude_if=is_absent,
        description="Whether a label other than the likeliest may be given, where that costs "
        "least. By default, only where `error`, `confusions` or `matrix` prices it.",
    )

    @model_validator(mode="before")
    @classmethod
    def _noting_a_stated_error(cls, given: Any) -> Any:
        """A stored policy spells out every default, so a stated `error` of 1 needs the mark.

        Costs that were read back are told from stated ones by their `confusions` and
        `extra_class`, which are always there.
        """
        if not isinstance(given, dict) or {"confusions", "extra_class"} <= given.keys():
            return given
        return {"priced": True} | given if given.get("error") == 1 else given

    @property
    def prices_labels(self) -> bool:
        """Whether the user has said what a wrong label costs. The cost of a reject says nothing."""
        if self.priced is not None:
            return self.priced
        return self.error != 1 or bool(self.confusions) or self.matrix is not None

    @property
    def prices_only_confusions(self) -> bool:
        """Whether any other wrong label has just its default cost, and a reject costs no more."""
        is_default = self.priced is None and self.error == 1 and self.matrix is None
        return is_default and bool(self.confusions) and self.reject is not None and self.reject <= 1


class Policy(Document):
    """Constraints, the costs to minimise under them, and how firmly they must hold."""

    options: (
        Annotated[
            list[Annotated[list[ClassName], Field(min_length=1), FAIL_FAST]],
            Field(min_length=1, max_length=2048),
            FAIL_FAST,
        ]
        | None
    ) = Field(
        None,
        exclude_if=is_absent,
        description="The only answers allowed. The one that holds every class is the reject.",
    )
    class_order: Annotated[list[ClassName], Field(max_length=1000), FAIL_FAST] | None = Field(
        None,
        exclude_if=is_absent,
        description="That of a matrix's columns, and of `priors` in a list. The line fills in its "
        "model's, so that they keep their meaning on another.",
    )
    constraints: list[Constraint] = Field(fail_fast=True)
    costs: Costs = Costs()
    max_subset: int = Field(3, strict=True, ge=1, le=1_000_000, description="1 turns subsets off.")
    guarantee: Guarantee = "certified"
    confidence: float = Field(0.95, strict=True, ge=0.5, le=0.999999)
    posterior: Posterior = "blend"
    criterion: Criterion | None = Field(
        None, description="Answer with the likeliest label or a reject, by a threshold on this."
    )
    priors: Priors | None = Field(None, description="The class mix on the line, if not as trained.")
    novelty: Share = Field(0.005, description="The share of ordinary rows that may count as novel.")
    audit: Share = Field(0.02, description="The share of decisions drawn for inspection.")
    recheck: Share = Field(
        0.0, description="The share of inspected parts that a second inspector sees, blind."
    )
    retest: Literal["hold", "allow"] = Field(
        "hold",
        description="Whether a part whose earlier decision did not ship is held when its `ref` "
        "comes again; `allow` is for lines whose refs repeat.",
    )
    may_repeat: list[Text] = Field(
        [],
        max_length=5000,
        fail_fast=True,
        description="Columns whose value may rightly stay the same for many parts, such as a "
        "setting. Any other that does so is taken for a stuck gauge.",
    )
    on_alarm: Literal["warn", "hold"] = Field(
        "warn",
        description="While a limit's alarm is open: warn on each decision, or hold them all.",
    )
    learn: bool = Field(
        False, strict=True, description="Retrain on the outcomes, under running limits."
    )
    note: Annotated[Text, Field(max_length=2000)] | None = None

    @field_validator("constraints")
    @classmethod
    def _named(cls, constraints: list[Constraint]) -> list[Constraint]:
        taken: set[str] = set()
        for name in (constraint.name for constraint in constraints if constraint.name):
            if name in taken:
                raise mistake(f"two constraints are named {name!r}: give each its own `name`")
            taken.add(name)
        copies: dict[str, int] = {}
        named = []
        for constraint in constraints:
            if constraint.name is None:
                name = stem = constraint.default_name()[:190]
                while name in taken:
                    copies[stem] = copies.get(stem, 1) + 1
                    name = f"{stem}#{copies[stem]}"
                taken.add(name)
                constraint = constraint.model_copy(update={"name": name})
            named.append(constraint)
        return named

    @field_validator("criterion")
    @classmethod
    def _can_reject(cls, criterion: Criterion | None, info: ValidationInfo) -> Criterion | None:
        if criterion and info.data.get("options"):
            raise mistake("a criterion answers with a label or a reject: leave `options` out")
        if criterion and "costs" in info.data and info.data["costs"].reject is None:
            raise mistake("a criterion decides what to reject: give `costs.reject` a value")
        return criterion

    @property
    def by_position(self) -> list[Any]:
        """Its matrices and its list of priors, which tell the classes by their place."""
        found = [self.costs.matrix, *(each.matrix for each in self.constraints), self.priors]
        return [each for each in found if isinstance(each, list)]

    def as_asked(self) -> Self:
        """Without what the line fills in, so that two can be compared across models."""
        constraints = [each.model_copy(update={"also": None}) for each in self.constraints]
        return self.model_copy(update={"constraints": constraints, "class_order": None})

    def guarantee_of(self, constraint: Constraint) -> Guarantee:
        return constraint.guarantee or self.guarantee

    def is_certified(self, constraint: Constraint) -> bool:
        return self.guarantee_of(constraint) == "certified"

    def is_tested(self, constraint: Constraint) -> bool:
        """Whether a rule must pass a test of this limit before it is issued."""
        return self.guarantee_of(constraint) in TESTED

    def is_running(self, constraint: Constraint) -> bool:
        return self.guarantee_of(constraint) == "running"

    def with_maxima(self, maxima: Mapping[int, float]) -> Self:
        """With another `max` on the constraints at some places. The values are not checked."""
        constraints = [
            each.model_copy(update={"max": maxima[index]}) if index in maxima else each
            for index, each in enumerate(self.constraints)
        ]
        return self.model_copy(update={"constraints": constraints})

    def with_limit(self, index: int, value: float) -> Self:
        """This policy with another `max` on the constraint at `index`."""
        if not 0 <= index < len(self.constraints):
            raise InvalidInput(
                f"There is no constraint {index}: the policy has {len(self.constraints)}, "
                "counted from 0.",
                field="vary",
            )
        try:
            Constraint.model_validate(self.constraints[index].model_dump() | {"max": value})
        except ValidationError as error:
            raise InvalidInput(f"values: {error.errors()[0]['msg']}", field="values") from None
        return self.with_maxima({index: float(value)})
