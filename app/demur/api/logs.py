"""The service's log: one JSON object a line, on stderr."""

from typing import Any


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`, which uvicorn calls in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "json": {
                "()": "pythonjsonlogger.json.JsonFormatter",
                "fmt": "%(levelname)s %(message)s %(name)s %(process)d",
                "rename_fields": {"levelname": "level", "message": "event", "name": "logger"},
                "timestamp": "at",
            }
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"demur": {"level": level.upper()}},
    }
