"""What `demur serve` imports and builds before it has read any setting. See forks.py."""

import gc

import psycopg  # noqa: F401

import demur.api.server
import demur.service.startup  # noqa: F401
import tests.forks  # noqa: F401
from demur.api.app import describe_api
from demur.cli.main import main  # noqa: F401

describe_api()  # FastAPI finishes its routes when they are first used.
gc.freeze()  # A collection in a fork would copy every page that it walks.
