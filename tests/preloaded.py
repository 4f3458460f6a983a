"""What `demur serve` imports before it is ready. See forks.py."""

import gc

import psycopg  # noqa: F401

import demur.api.server
import demur.service.startup  # noqa: F401
import tests.forks  # noqa: F401
from demur.cli.main import main  # noqa: F401

gc.freeze()  # A collection in a fork would copy every page that it walks.
