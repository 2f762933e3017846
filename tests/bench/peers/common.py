"""What every Python program of the yardstick shares: data, selection, timing and output.

The workloads and the output format are defined in ../README.md.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

THREADS = len(os.sched_getaffinity(0))
TRAIN_STEPS, TRAIN_RATE = 2000, 0.01
ADAM_STEPS, ADAM_RATE, BETA1, BETA2, EPSILON = 200, 0.001, 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Problem:
    """A workload's model (by name), starting point and data."""

    model: str
    params: list[np.ndarray]
    data: list[np.ndarray]


def _mixed(z: np.ndarray, shift: int) -> np.ndarray:
    return z ^ np.right_shift(z, np.uint64(shift))


def u(stream: int, *shape: int) -> np.ndarray:
    z = np.arange(np.prod(shape), dtype=np.uint64) + np.uint64((stream << 32) + 0x9E3779B97F4A7C15)
    z = _mixed(z, 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = _mixed(z, 27) * np.uint64(0x94D049BB133111EB)
    return (np.right_shift(_mixed(z, 31), np.uint64(11)) * 2.0**-53).reshape(shape)


def _scalars(*values: float) -> list[np.ndarray]:
    return [np.array(v, dtype=np.float64) for v in values]


def _houses() -> list[np.ndarray]:
    beside = Path(__file__).resolve().parent / "../../../examples/housing/data/boston_house_prices.csv"
    table = np.loadtxt(os.environ.get("YARDSTICK_HOUSES", beside), delimiter=",", skiprows=2)
    return [table[:, 5].copy(), table[:, 13].copy()]


def _line_rows(n: int) -> list[np.ndarray]:
    x = 3.5 + 5 * u(1, n)
    return [x, 9 * x - 35 + 10 * (u(2, n) - 0.5)]


def _curve(n: int) -> Problem:
    start = _scalars(97, 0.009, 100, 65, 20, 70, 178, 16.5)
    return Problem("curve", start, [np.linspace(1, 250, n), 100 * u(3, n)])


def _logistic() -> Problem:
    """X comes transposed, as [32, rows]: column-major."""
    xt = np.ascontiguousarray(2 * u(4, 100_000, 32).T - 1)
    y = (u(5, 100_000) < 0.5).astype(np.float64)
    return Problem("logistic", [u(6, 32) - 0.5, *_scalars(0.1)], [xt, y])


def _layers(*sizes: int) -> list[np.ndarray]:
    """[w0, b0, w1, b1, ...]"""
    params = []
    for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        params += [(2 * u(10 + layer, fan_in, fan_out) - 1) / np.sqrt(fan_in), np.zeros(fan_out)]
    return [p.astype(np.float32) for p in params]


def _mlp(rows: int) -> Problem:
    data = [2 * u(7, rows, 13) - 1, 2 * u(8, rows, 1) - 1]
    return Problem("mlp", _layers(13, 64, 64, 1), [d.astype(np.float32) for d in data])


def _wide() -> Problem:
    data: list[np.ndarray] = [u(7, 128, 784).astype(np.float32), (10 * u(8, 128)).astype(np.int64)]
    return Problem("wide", _layers(784, 256, 10), data)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "line": lambda: Problem("line", _scalars(23, 90), _houses()),
    "line-train": lambda: Problem("line", _scalars(0, 0), _houses()),
    "line-1m": lambda: Problem("line", _scalars(23, 90), _line_rows(1_000_000)),
    "curve-250": lambda: _curve(250),
    "curve-100k": lambda: _curve(100_000),
    "logistic": _logistic,
    "mlp-32": lambda: _mlp(32),
    "mlp-506": lambda: _mlp(506),
    "mlp-wide": _wide,
    "scalars-eager": lambda: Problem("scalars", _scalars(*u(9, 1000)), []),
    "scalars-replay": lambda: Problem("scalars", _scalars(*u(9, 1000)), []),
    "tiny-eager": lambda: Problem("tiny", _scalars(1.5, 0.7), []),
}


def _noise(stream: int, *shape: int) -> np.ndarray:
    return (u(stream, *shape) - 0.5).astype(np.float32)


def _whole(stream: int, below: int, *shape: int) -> np.ndarray:
    return (below * u(stream, *shape)).astype(np.int64)


def _network(name: str, shapes: list[tuple[int, ...]], *data: np.ndarray) -> Problem:
    return Problem(name, [np.float32(0.2) * _noise(20 + i, *shape) for i, shape in enumerate(shapes)], list(data))


def _gpt() -> Problem:
    norm: list[tuple[int, ...]] = [(64,), (64,)]
    block = [*norm, *[(64, 64), (64,)] * 4, *norm, (64, 256), (256,), (256, 64), (64,)]
    shapes = [(65, 64), (64, 64), *block, *block, *norm, (64, 65), (65,)]
    return _network("gpt", shapes, _whole(1, 65, 8, 64), _whole(2, 65, 8, 64))


def _cnn() -> Problem:
    shapes: list[tuple[int, ...]] = [(16, 1, 3, 3), (16,), (32, 16, 3, 3), (32,), (1568, 10), (10,)]
    return _network("cnn", shapes, _noise(1, 64, 1, 28, 28), _whole(2, 10, 64))


def _process() -> Problem:
    x = 10 * (u(1, 500) - 0.5)
    return Problem("process", _scalars(1, 1.5, 0.3), [np.subtract.outer(x, x) ** 2, np.sin(x) + u(2, 500) - 0.5])


NETWORKS: dict[str, Callable[[], Problem]] = {
    "cnn": _cnn,
    "gpt": _gpt,
    "lstm": lambda: _network("lstm", [(32, 256), (64, 256), (256,)], _noise(1, 16, 50, 32), _noise(2, 16, 50, 64)),
    "process": _process,
    "ode": lambda: Problem("ode", _scalars(1.5, 0.4), []),
}


def selected(without: Iterable[str] = ()) -> list[str]:
    """The workloads that the arguments name (all if none), less those that the peer cannot do."""
    names = sys.argv[1:] or list(PROBLEMS)
    if unknown := set(names) - set(PROBLEMS):
        sys.exit(f"unknown workload: {', '.join(sorted(unknown))}")
    return [name for name in names if name not in without]


def run_us(call: Callable[[], object], count: int = 1) -> float:
    start = time.perf_counter_ns()
    for _ in range(count):
        call()
    return (time.perf_counter_ns() - start) / 1000


def time_us(
    call: Callable[[], object], reset: Callable[[], object] = lambda: None, count: int = 0
) -> float:
    """Microseconds per call: the median of 7 batches of at least 30 ms, after one to warm up.

    An untimed reset() comes before every `count` calls; by default, about a millisecond's worth.
    """
    if not count:
        count = 1
        while run_us(call, count) < 1000:
            count *= 2
    batches = []
    for _ in range(8):
        us, calls = 0.0, 0
        while us < 30_000:
            reset()
            us += run_us(call, count)
            calls += count
        batches.append(us / calls)
    return statistics.median(batches[1:])


def norm(grads: Iterable[object]) -> float:
    return float(np.sqrt(sum(np.square(np.asarray(g), dtype=np.float64).sum() for g in grads)))


def report(
    workload: str, peer: str, us: float, setup_us: float, loss: float, grad_norm: float
) -> None:
    row = {"workload": workload, "peer": peer, "threads": THREADS, "us": round(us, 4)}
    row |= {"setup_us": round(setup_us), "loss": loss, "grad_norm": grad_norm}
    print(json.dumps(row), flush=True)
