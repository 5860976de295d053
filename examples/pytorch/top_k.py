"""impel's top-k of rows for PyTorch. As a script it checks that against `torch.topk`, and times both."""

import functools
import math
from collections.abc import Callable

import torch
from torch.utils import benchmark
from torch.utils.dlpack import to_dlpack

from impel_rows import Rows


@functools.cache
def rows_on(stream: torch.cuda.Stream | None) -> Rows:
    if stream is None:
        return Rows()
    with torch.cuda.device(stream.device):
        if stream.cuda_stream == 0:
            # The default stream belongs to the current context, which only a call of the runtime sets.
            stream.query()
        return Rows.on_stream(stream.cuda_stream)


def top_k(x: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As `torch.topk` of a contiguous float32 tensor, but ties go to the first, a NaN is least, and there is no gradient."""
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"a row of {x.shape[-1]} items has no {k} greatest")
    # PyTorch makes the outputs, since only it can do so inside its graphs.
    shape = (*x.shape[:-1], k)
    values, places = x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)
    rows = rows_on(torch.cuda.current_stream(x.device) if x.is_cuda else None)
    rows.top_k(to_dlpack(x.detach().resolve_neg()), max(x.shape[-1], 1), k, to_dlpack(values), to_dlpack(places))
    return values, places


def check(x: torch.Tensor, values: torch.Tensor, places: torch.Tensor) -> None:
    k = values.shape[-1]
    assert torch.equal(values, torch.topk(x, k).values)
    assert torch.equal(places, torch.sort(x, descending=True, stable=True).indices[..., :k])


def check_refusal(x: torch.Tensor, cause: str) -> None:
    try:
        top_k(x, 1)
    except ValueError as error:
        assert cause in str(error), error
    else:
        raise AssertionError(f"no error for {cause}")


def captured(work: Callable[[], tuple[torch.Tensor, ...]]) -> tuple[torch.cuda.CUDAGraph, tuple[torch.Tensor, ...]]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = work()
    return graph, outputs


def micros(work: Callable[[], object]) -> float:
    timer = benchmark.Timer("work()", globals={"work": work}, num_threads=torch.get_num_threads())
    return timer.blocked_autorange().median * 1e6


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    ties = torch.randint(9, (4, 5, 300)).float()
    for x, k in [(ties, 7), (ties, 0), (ties[1:3], 300), (ties[:1, 2, 9:], 1), (ties[:0], 2), (ties[..., :0], 0)]:
        check(x, *top_k(x, k))
    assert top_k(torch.tensor([math.nan, 1.0]), 2)[1].tolist() == [1, 0]
    check_refusal(ties.mT, "not contiguous")
    check_refusal(ties.half(), "holds f16")

    for height, width, k in [(256, 131072, 50), (65536, 256, 8), (4096, 4096, 32)]:
        x = torch.randn(height, width)
        ours, theirs = functools.partial(top_k, x, k), functools.partial(torch.topk, x, k)
        check(x, *ours())
        report = f"{x.device} | {k} of {height} x {width} | impel {micros(ours):.0f} us, PyTorch {micros(theirs):.0f} us"
        if x.is_cuda:
            (graph, outputs), (peer, _) = captured(ours), captured(theirs)
            for _ in range(3):
                x.normal_()
                graph.replay()
                check(x, *outputs)
            report += f" | in graphs {micros(graph.replay):.0f} and {micros(peer.replay):.0f} us"
        print(report)


if __name__ == "__main__":
    main()
