"""The routes, one module a resource. Each is thin, over `demur.service`."""
