"""PyTorch as a peer. Usage: pytorch.py [--eager] [CASE...]

Runs those of its cases that are named, or all if none is. Its inputs, checksums and CSV are the C++ baseline's.
Times are medians by the clock that impel's side has: between two events for matrices, and otherwise the wall clock,
the wait included. Graphs are built outside the timing. `--eager` leaves out `torch.compile`.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, NoReturn


def leave_out() -> NoReturn:
    print("python3 has no PyTorch with CUDA, so that peer is left out", file=sys.stderr)
    sys.exit(0)


try:
    import torch
    from torch import Tensor
except ImportError:
    leave_out()

GPU = "cuda"
STEPS = 1000
WARM_UPS = 2
MATRIX_ITEMS = 1 << 28
COMPILES = "--eager" not in sys.argv


class Row(NamedTuple):
    impl: str
    micros: float
    checksum: int | str


def splitmix64(n: int) -> Tensor:
    """The hashes of 0 to n - 1, as the signed integers with the same bits."""
    z = torch.arange(n, device=GPU) + (0x9E3779B97F4A7C15 - 2**64)
    z = (z ^ shifted(z, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    z = (z ^ shifted(z, 27)) * (0x94D049BB133111EB - 2**64)
    return z ^ shifted(z, 31)


def shifted(z: Tensor, bits: int) -> Tensor:
    """`z >> bits`, as if unsigned."""
    return (z >> bits) & ((1 << (64 - bits)) - 1)


def bits(x: Tensor) -> Tensor:
    return x.view(torch.int32).long() & 0xFFFFFFFF


def checksum(out: Tensor) -> int:
    """Of floats, or of integers that are not negative."""
    out = bits(out.flatten()) if out.is_floating_point() else out
    return int((torch.arange(1, len(out) + 1, device=GPU) * out).sum()) % 2**64


def timed(work: Callable[[], Tensor], repeats: int) -> tuple[float, Tensor]:
    times = []
    for _ in range(WARM_UPS + repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times[WARM_UPS:]), result


def timed_by_events(work: Callable[[], Tensor]) -> tuple[float, Tensor]:
    """Takes 15 runs, or as few as 3 of work that is slow."""
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times: list[float] = []
    while len(times) < WARM_UPS + (15 if sum(times[WARM_UPS:]) < 30_000 else 3):
        torch.cuda.synchronize()
        start.record()
        result = work()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1e3)
    return statistics.median(times[WARM_UPS:]), result


def timed_in_graph(work: Callable[[int], Tensor]) -> tuple[float, Tensor]:
    """Times `work(STEPS)`."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        work(3)  # The libraries set themselves up on first use, which cannot be captured.
    with torch.cuda.graph(graph, stream=stream):
        result = work(STEPS)

    def replay() -> Tensor:
        graph.replay()
        return result

    return timed(replay, 11)


def small_integers(n: int) -> Tensor:
    return (splitmix64(n) & 255).int()


def scan(n: int) -> Iterator[Row]:
    x = small_integers(n)
    micros, sums = timed(lambda: x.cumsum(0, dtype=torch.int32), 201)
    yield Row("torch", micros, checksum(sums))


def reduce(n: int) -> Iterator[Row]:
    x = small_integers(n)
    micros, total = timed(lambda: x.sum(dtype=torch.int32), 201)
    yield Row("torch", micros, int(total))


def copy_if(n: int) -> Iterator[Row]:
    x = small_integers(n)
    micros, kept = timed(lambda: x[(x & 1).bool()], 201)
    yield Row("torch", micros, checksum(kept))


def loop(n: int) -> Iterator[Row]:
    x = shifted(splitmix64(n), 40).float() / 2**24

    def rounds(count: int) -> Tensor:
        for _ in range(count):
            x.div_(torch.linalg.vector_norm(x))
        return x

    micros, _ = timed_in_graph(rounds)
    yield Row("torch_graph", micros, f"{float(x.double().square().sum()):.3f}")


def laplacian(side: int) -> Tensor:
    """The 5-point Laplacian of a square grid with zeros around it, in CSR form."""
    offsets, columns, values = [0], [], []
    for vertex in range(side * side):
        row, column = divmod(vertex, side)
        for y, x in (row - 1, column), (row, column - 1), (row, column), (row, column + 1), (row + 1, column):
            if 0 <= y < side and 0 <= x < side:
                columns.append(y * side + x)
                values.append(4.0 if columns[-1] == vertex else -1.0)
        offsets.append(len(columns))
    indices = partial(torch.tensor, dtype=torch.int32, device=GPU)
    entries = torch.tensor(values, dtype=torch.float64, device=GPU)
    return torch.sparse_csr_tensor(indices(offsets), indices(columns), entries, (side * side, side * side))


def conjugate_gradient(n: int) -> Iterator[Row]:
    matrix, b = laplacian(round(n**0.5)), shifted(splitmix64(n), 11).double() / 2**53

    def solve(steps: int) -> Tensor:
        x, r, p, rr = torch.zeros_like(b), b.clone(), b, b.dot(b)
        for _ in range(steps):
            q = matrix.mv(p)
            alpha = rr / p.dot(q)
            x.addcmul_(p, alpha)
            r.addcmul_(q, alpha, value=-1)
            rr, old_rr = r.dot(r), rr
            p = r.addcmul(p, rr / old_rr)
        return x

    micros, x = timed_in_graph(solve)
    yield Row("torch_graph", micros, f"{float(x.sum()):.6f}")


@cache
def matrix_items() -> tuple[Tensor, Tensor]:
    """Fractions from 0 to 1, and whole numbers around zero, whose sums are exact."""
    z = splitmix64(MATRIX_ITEMS)
    remainders = (shifted(z, 1) % 21 * 2 + (z & 1)) % 21
    return shifted(z, 40).float() / 2**24, (remainders - 10).float()


def fractions(width: int, n: int) -> Tensor:
    return matrix_items()[0][:n].view(-1, width)


def whole_numbers(width: int, n: int) -> Tensor:
    return matrix_items()[1][:n].view(-1, width)


def exactly(work: Callable[[], Tensor]) -> Iterator[Row]:
    micros, result = timed_by_events(work)
    yield Row("torch", micros, checksum(result))


def row_sum(width: int, n: int) -> Iterator[Row]:
    return exactly(partial(whole_numbers(width, n).sum, 1))


def row_argmax(width: int, n: int) -> Iterator[Row]:
    return exactly(partial(fractions(width, n).argmax, 1))


def row_scan(width: int, n: int) -> Iterator[Row]:
    return exactly(partial(whole_numbers(width, n).cumsum, 1))


def column_sum(width: int, n: int) -> Iterator[Row]:
    return exactly(partial(whole_numbers(width, n).sum, 0))


def column_scan(width: int, n: int) -> Iterator[Row]:
    x = whole_numbers(width, n)
    # PyTorch gives each column one thread, which few columns cannot afford.
    return exactly(lambda: x.t().contiguous().cumsum(1).t().contiguous() if width <= 16 else x.cumsum(0))


def transpose(width: int, n: int) -> Iterator[Row]:
    return exactly(fractions(width, n).t().contiguous)


def row_top(width: int, n: int) -> Iterator[Row]:
    x, k = fractions(width, n), {256: 8, 4096: 32, 131072: 50}[width]
    micros, values = timed_by_events(lambda: x.topk(k, 1).values)
    yield Row("torch", micros, checksum(bits(values).sum(1)))


def eager_and_compiled(job: Callable[[Tensor], Tensor], x: Tensor) -> Iterator[Row]:
    """The last bits of the result follow the order of a sum, so the checksum is its dot product with the input."""
    for impl in ("torch", "torch_compile") if COMPILES else ("torch",):
        micros, y = timed_by_events(partial(job if impl == "torch" else torch.compile(job, dynamic=False), x))
        yield Row(impl, micros, f"{float((x * y).sum(dtype=torch.float64)):.9f}")


def softmax(width: int, n: int) -> Iterator[Row]:
    return eager_and_compiled(lambda x: x.softmax(1), fractions(width, n))


def layer_norm(width: int, n: int) -> Iterator[Row]:
    x = fractions(width, n)
    gains, biases = 1 + x[0], x[0].clone()
    return eager_and_compiled(lambda x: torch.nn.functional.layer_norm(x, [width], gains, biases), x)


WIDTHS = {
    row_sum: (3, 32, 100, 1000, 131072, 1 << 26),
    row_argmax: (32, 1000, 131072),
    row_scan: (32, 1000, 131072),
    row_top: (256, 4096, 131072),
    softmax: (64, 4096, 131072),
    layer_norm: (64, 4096, 131072),
    column_sum: (16, 1000, 16384),
    column_scan: (16, 1000, 16384),
    transpose: (16, 1000, 16384),
}

CASES: dict[str, tuple[Callable[[int], Iterator[Row]], int]] = {
    **{f"{body.__name__}_2p{log}": (body, 1 << log) for body in (scan, reduce, copy_if) for log in (16, 20, 22, 24)},
    **{f"{name}_{n}": (loop, n) for name in ("loop", "loop_checked") for n in (10_000, 1_000_000)},
    "conjugate_gradient": (conjugate_gradient, 10_000),
    **{
        f"{body.__name__}_{width}": (partial(body, width), MATRIX_ITEMS // width * width)
        for body, widths in WIDTHS.items()
        for width in widths
    },
}


def main(names: list[str]) -> None:
    if not torch.cuda.is_available():
        leave_out()
    warnings.filterwarnings("ignore", message="Sparse")
    print(f"PyTorch {torch.__version__.split('+')[0]}", file=sys.stderr)
    print("case,impl,n,median_us,checksum")
    for name, (body, n) in CASES.items():
        if name in names or not names:
            for row in body(n):
                print(f"{name},{row.impl},{n},{row.micros:.2f},{row.checksum}", flush=True)


if __name__ == "__main__":
    main([argument for argument in sys.argv[1:] if argument != "--eager"])
