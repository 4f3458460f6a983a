"""The threads and child processes that a worker runs slow work on."""
