"""What a service can be told, by option or by `DEMUR_*` variable."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from demur.errors import InvalidInput

_PREFIX = "DEMUR_"


class Settings(BaseSettings):
    """Every setting, with its default. docs/settings.md says what each does."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    model: Path | None = None
    constraints: Path | None = None
    db: str = "sqlite:///demur.db"
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    workers: int = Field(default=1, ge=1)
    no_auth: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    idempotency_hours: float = Field(default=24.0, ge=24, le=24 * 366)
    audit_hours: float = Field(default=24.0, ge=0, le=24 * 366)
    audit_parts: int = Field(default=10_000, ge=1, le=10_000_000)
    claim_seconds: float = Field(default=120.0, gt=0, le=24 * 3600)
    train: bool = True
    keep_images: Literal["held", "all", "none"] = "held"
    cache: Path | None = None

    max_body_bytes: int = Field(default=32 * 2**20, ge=1)
    max_image_bytes: int = Field(default=20 * 2**20, ge=1)
    max_image_pixels: int = Field(default=50_000_000, ge=1, le=80_000_000)
    max_ignored_bytes: int = Field(default=64 * 2**10, ge=1)
    max_batch_rows: int = Field(default=10_000, ge=1)
    max_constraints: int = Field(default=256, ge=1)
    # PostgreSQL cannot index more than about 2,700 bytes, and a character takes up to four.
    max_ref_length: int = Field(default=200, ge=1, le=600)
    max_queued_rows: int = Field(default=50_000, ge=1)
    max_queued_solves: int = Field(default=32, ge=1)
    max_open_requests: int = Field(default=4096, ge=1)
    max_open_bytes: int = Field(default=128 * 2**20, ge=1)
    max_waiting_polls: int = Field(default=1000, ge=1)
    request_seconds: float = Field(default=30.0, gt=0, le=3600)
    solve_seconds: float = Field(default=10.0, gt=0)
    db_seconds: float = Field(default=10.0, gt=0, le=3600)

    @classmethod
    def load(cls, **options: Any) -> Self:
        """The environment's settings, overridden by those `options` that are not None."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise InvalidInput(
                f"The setting {name} ({_PREFIX}{name.upper()}) cannot be {fault['input']!r}: "
                f"{fault['msg']}.",
                field=name,
            ) from None

    def environment(self) -> dict[str, str]:
        """The variables from which a worker process reads these same settings."""
        values = self.model_dump(exclude_none=True)
        return {_PREFIX + name.upper(): str(value) for name, value in values.items()}
