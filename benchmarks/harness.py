"""Time Steadfit and its peers in one run, and check that their answers agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

BUDGET = 1.0  # seconds of repeats for each contender
SETTLE = 0.15  # lets the last contender's BLAS threads stop spinning


@dataclass(frozen=True)
class Timed:
    """Returned by a contender that times itself, such as R without its start-up."""

    answer: Any
    seconds: float


@dataclass(frozen=True)
class Job:
    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]  # (our answer, a peer's answer)
    target: float | None = None  # the least ratio wanted over the fastest peer
    other_answer: tuple[str, ...] = ()  # peers that solve a nearby problem: they count, but need not agree
    shown_only: tuple[str, ...] = ()  # peers that are reported but are outside the target


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    """Agreement relative to the largest entry of the answer."""
    return lambda a, b: bool(np.abs(np.subtract(a, b)).max() <= tolerance * np.abs(a).max())


def best_time(run: Callable[[], Any]) -> Timed:
    """The best of up to 200 runs within the budget; at least three unless they are very slow.

    A method that draws random samples may fail now and then. It counts unless three runs in a row fail.
    """
    time.sleep(SETTLE)
    times: list[float] = []
    failures = 0
    while len(times) < 200 and sum(times) < (BUDGET if len(times) >= 3 else 4 * BUDGET):
        start = time.perf_counter()
        try:
            answer, failures = run(), 0
        except Exception:
            if (failures := failures + 1) < 3:
                continue
            if times:
                break
            raise
        times.append(time.perf_counter() - start)
        if isinstance(answer, Timed):
            return answer
    return Timed(answer, min(times))


def run_job(job: Job, every_peer: bool) -> bool:
    """Print one Markdown row. A peer whose answer differs still counts for time, and is marked."""
    ours = best_time(job.ours)
    seconds, cells, agreeing = {}, {}, []
    for name, peer in job.peers.items():
        try:
            result = best_time(peer)
        except Exception as error:
            cells[f"{name} fails ({type(error).__name__})"] = 0.0
            continue
        same = job.agree(ours.answer, result.answer)
        if name not in job.other_answer:
            agreeing.append(same)
        if name not in job.shown_only:
            seconds[name] = result.seconds
        cells[f"{name} {_format(result.seconds)}{'' if same else ' (differs)'}"] = result.seconds
    fastest = min(seconds.values(), default=np.nan)
    ratio = fastest / ours.seconds
    shown = [cell for cell, taken in cells.items() if every_peer or not taken > fastest]
    speed = f"{ratio:.2f}x" if seconds else "no peer finishes"
    goal = "" if job.target is None else f"{job.target:.3g}x{'' if ratio >= job.target else ' **missed**'}"
    print(f"| {job.name} | {_format(ours.seconds)} | {speed} | {goal} | {'; '.join(shown)} |", flush=True)
    return any(agreeing) or not agreeing


HEADER = "| Job | Steadfit | Ratio | Target | Fastest peer |\n|---|--:|--:|--:|---|"


def _format(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
