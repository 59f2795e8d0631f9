"""Long computations as generators, so that the caller can stop between their blocks."""

from collections.abc import Generator, Iterator
from typing import TypeVar

from torch import Tensor

from ctn_gui.tensor.products import matmul

T = TypeVar("T")
# Yields the share that is done now and then, and returns its result.
Work = Generator[float, None, T]

# One CPU core takes some 50 ms for this many multiplications.
BLOCK_COST = 1 << 31


def blocks(length: int, cost_each: int, budget: int | None = None) -> Iterator[slice]:
    """Cut `length` items into runs that each cost at most `budget`, or into single items."""
    stride = max(1, (budget or BLOCK_COST) // max(1, cost_each))
    return (slice(start, min(length, start + stride)) for start in range(0, length, stride))


def stage(work: Work[T], start: float, end: float) -> Work[T]:
    """Run `work` as one part of a larger job, with its progress scaled to `start`..`end`."""
    while True:
        try:
            share = next(work)
        except StopIteration as done:
            return done.value
        yield start + (end - start) * share


def completed(work: Work[T]) -> T:
    """Run `work` to its end without a pause, and return its result."""
    while True:
        try:
            next(work)
        except StopIteration as done:
            return done.value


def product(left: Tensor, right: Tensor) -> Work[Tensor]:
    """Multiply two matrices block by block, and yield the progress in between."""
    (rows, inner), columns = left.shape, right.shape[1]
    if rows * inner * columns <= BLOCK_COST:
        yield 0.0
        return matmul(left, right)
    result = left.new_empty(rows, columns)
    for block in blocks(max(rows, columns), inner * min(rows, columns)):
        if rows >= columns:
            result[block] = matmul(left[block], right)
        else:
            result[:, block] = matmul(left, right[:, block])
        yield block.stop / max(rows, columns)
    return result
