"""demur in one process, with no service or database: fit, save, load, solve and decide."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from demur.arrays import Floats
from demur.deciding.batch import Batch
from demur.deciding.decisions import decide_batch
from demur.deciding.reading import read_parts
from demur.deciding.tables import TableDecider
from demur.errors import DemurError
from demur.messages import CommandOption
from demur.model import model as models
from demur.model.bundle.storage import load_bundle, save_bundle
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Result, raise_if_refused
from demur.rules.rule import rule as rules
from demur.rules.running.wording import offline_notices
from demur.rules.solver import forecast_policy, solve_policy
from demur.tables.reading.narrow_floats import widen_any
from demur.tables.reading.notices import Notices
from demur.tables.schema.context import read_context
from demur.tables.writing import flat_columns
from demur.training.dispatch import fit_data
from demur.training.options import FitOptions, PictureOptions, Resample

Table = pd.DataFrame | Path | str

# A repeated flag is one list here.
_PLURALS = {
    "feature": "features",
    "category": "categories",
    "number": "numbers",
    "segment": "segments",
}


@contextmanager
def as_arguments(*arguments: str) -> Iterator[None]:
    """Name an error's options as keyword arguments, and advise only these."""

    def spelling(option: CommandOption) -> str | None:
        name = _PLURALS.get(option.name, option.name)
        value = "" if option.value is None else repr(option.value)
        return f"`{name}={value}`" if name in arguments else None

    try:
        yield
    except DemurError as error:
        error.spell_options(spelling)
        raise


class Model:
    """A fitted model, from `fit` or `load`. Nothing changes it."""

    def __init__(self, fitted: models.Model) -> None:
        self._fitted = fitted

    @property
    def id(self) -> str:
        return self._fitted.id

    @property
    def classes(self) -> tuple[str, ...]:
        return self._fitted.classes

    @property
    def features(self) -> tuple[str, ...]:
        return self._fitted.schema.names

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the fit noticed in the table, and what it did about it."""
        return tuple(self._fitted.card["warnings"])

    @property
    def caveats(self) -> tuple[str, ...]:
        """The warnings that may void a certificate, and that only you can judge."""
        return self._fitted.evidence.caveats

    def describe(self) -> dict[str, Any]:
        """What `GET /model` would answer."""
        return self._fitted.describe()

    def save(self, path: Path | str) -> None:
        """Write the bundle, for `demur serve` or `load`."""
        save_bundle(self._fitted, path)

    def solve(self, policy: Policy | Mapping[str, Any], *, seconds: float = 10.0) -> "Rule":
        """The rule that a PUT of this policy would serve. Raises `PolicyRefused` if none would."""
        solution = raise_if_refused(
            solve_policy(self._fitted.evidence, parse_policy(policy), seconds)
        )
        return Rule(solution.policy, solution.result, self._fitted, solution.rule)

    def forecast(self, policy: Policy | Mapping[str, Any], *, seconds: float = 10.0) -> Result:
        """An estimate from the tune rows. Explore with this, since it spends no confidence."""
        output = forecast_policy(self._fitted.evidence, parse_policy(policy), seconds)
        return raise_if_refused(output).result

    def __repr__(self) -> str:
        return (
            f"<demur.Model {self.id}: {len(self.features)} features, {len(self.classes)} classes>"
        )


@dataclass(frozen=True, eq=False)
class Rule:
    """A solved policy. Its decisions are the service's, with no audit drawn and nothing logged.

    It keeps no account, so it warns whenever it decides under a running limit.
    """

    policy: Policy = field(repr=False)
    result: Result
    _model: models.Model = field(repr=False)
    _rule: rules.Rule = field(repr=False)

    @as_arguments()
    def decide(self, table: Table) -> pd.DataFrame:
        """The columns that `demur predict` writes. A DataFrame's index is kept."""
        model, rows = self._model, []
        notices = Notices()
        chunks = list(read_parts(table, model, notices=notices))
        for notice in (*offline_notices(self.result), *notices.messages()):
            warnings.warn(notice, stacklevel=3)
        decider = TableDecider(model, self._rule, chunks[0], self.policy)
        with threadpool_limits(1, user_api="blas"):  # As in a server.
            for chunk in chunks:
                rows += decider.decide(chunk)
        columns = flat_columns(decider.layout, rows)
        decisions = pd.DataFrame({name: values for name, _, values in columns})
        if isinstance(table, pd.DataFrame):
            return decisions.drop(columns="row").set_axis(table.index)
        return decisions.set_index("row")

    def decide_one(
        self,
        features: Mapping[str, Any] | Sequence[Any] | pd.Series | Floats,
        context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Values by name or in the model's order, with None for a missing one."""
        for notice in offline_notices(self.result):
            warnings.warn(notice, stacklevel=2)
        cells = pd.Series(widen_any(features), dtype=object)
        cells = cells.where(cells.notna(), None)
        is_named = isinstance(features, Mapping | pd.Series)
        row = {str(name): cell for name, cell in cells.items()} if is_named else cells.tolist()
        if context is not None:
            context = read_context(widen_any(context))
        row, context = self._model.schema.with_segments(row, context)
        batch = Batch.encode(self._model.schema, [row], [context])
        with threadpool_limits(1, user_api="blas"):
            [decision] = decide_batch(self._model, self._rule, batch).documents()
        return {"context": context, **decision} if context else decision


@as_arguments(
    "target",
    "certify",
    *(each.name for kind in (FitOptions, PictureOptions) for each in fields(kind)),
)
def fit(
    table: Table,
    target: str | None = None,
    *,
    ignore: str | Sequence[str] = (),
    features: str | Sequence[str] = (),
    categories: str | Sequence[str] = (),
    numbers: str | Sequence[str] = (),
    missing: str | float | Sequence[str | float] = (),
    keep_case: bool = False,
    split: Sequence[float] | None = None,
    folds: int | None = None,
    certify: Table | None = None,
    group: str | None = None,
    time: str | None = None,
    segments: str | Sequence[str] = (),
    deduplicate: bool = False,
    scores: bool = False,
    keep_rows: bool = False,
    members: int = FitOptions.members,
    resample: Resample = "none",
    reject_cost: float | None = None,
    seed: int = 0,
    device: str = "auto",
    image: str | None = None,
    encoder: Path | str = PictureOptions.encoder,
    image_size: int = PictureOptions.image_size,
    good: str | None = None,
) -> Model:
    """What `demur fit` does, with the same options. Read the model's `warnings`."""
    given = locals()
    options = FitOptions(**{each.name: given[each.name] for each in fields(FitOptions)})
    pictures = PictureOptions(image, str(encoder), image_size, good)
    return Model(fit_data(table, target, options, pictures, certify=certify))


def load(path: Path | str) -> Model:
    """The model in a bundle. This needs no PyTorch."""
    return Model(load_bundle(path))
