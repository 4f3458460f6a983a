"""Progress bars, on standard error if that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from demur.cli.terminal import tell


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """One bar, which is given the share that is done, and is gone at the end."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda share: None
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def stage_bars(long_stage: str, verb: str) -> Iterator[Callable[[str, float], None]]:
    """A bar for each stage. A log gets a line as each starts, or for each tenth of a long one."""
    console = Console(stderr=True, highlight=False)
    columns = [TextColumn("{task.description:12}"), BarColumn(), TimeElapsedColumn()]
    bars = Progress(*columns, TaskProgressColumn(), console=console)
    tasks: dict[str, TaskID] = {}

    def report(stage: str, share: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=1.0)
            if not console.is_terminal and stage != long_stage:
                tell(f"Fitting the {stage}")
        is_further = int(10 * share) > int(10 * bars.tasks[tasks[stage]].completed)
        if not console.is_terminal and stage == long_stage and is_further:
            tell(f"{verb} {share:.0%} of the {stage}")
        bars.update(tasks[stage], completed=share)

    if console.is_terminal:
        with bars:
            yield report
    else:
        yield report
