"""Holds a call's shapes and strides to the problem's declarations."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilewright import _core
from tilewright.errors import RefusedError

Shape = Sequence[int]


class Declared(NamedTuple):
    name: str
    axes: str
    blocks: tuple[int, ...]  # How much of each axis one element stands for.
    dtype: str
    strided: bool
    packing: int  # 2 for a 4-bit type, whose array holds bytes; else 1.

    def divisors(self) -> list[int]:
        """By how much the array is shorter than each axis."""
        return [*self.blocks[:-1], self.blocks[-1] * self.packing] if self.axes else []

    def extents(self) -> list[str]:
        return [
            axis if by == 1 else f"{axis}/{by}" for axis, by in zip(self.axes, self.divisors(), strict=True)
        ]


class Written(NamedTuple):
    """C, or a further result."""

    tensor: Declared
    place: int  # Among the problem's tensors.
    old: int | None  # Its place among the inputs, if its formula reads it.


class Geometry(NamedTuple):
    sizes: dict[str, int]
    has_batch: bool
    rows: tuple[int, ...] | None  # The leading dimensions that stand for m.


class Signature:
    """Sizes may be symbolic, under torch.compile."""

    def __init__(self, launcher: _core.Launcher) -> None:
        self.tensors = [Declared(*tensor) for tensor in launcher.tensors()]
        self.scalars = launcher.scalars()
        self._fixed = launcher.fixed_sizes()
        is_read = dict(launcher.results())
        self.inputs = [tensor for i, tensor in enumerate(self.tensors) if is_read.get(i, True)]
        self.results = [
            Written(self.tensors[i], i, self.inputs.index(self.tensors[i]) if read else None)
            for i, read in is_read.items()
        ]

    def outs(self, out: object) -> Sequence[Any]:
        """An array for each result, from a call's `out`; none without one."""
        if out is None:
            return ()
        if len(self.results) == 1:
            return (out,)
        if not isinstance(out, tuple | list) or len(out) != len(self.results):
            raise TypeError(f"out must be a tuple of {', '.join(each.tensor.name for each in self.results)}")
        return out

    def out_name(self, index: int) -> str:
        return "out" if len(self.results) == 1 else f"out[{index}]"

    def check_type(self, tensor: Declared, dtype: str) -> None:
        if tensor.packing == 2 and dtype != "uint8" and not (dtype == tensor.dtype and dtype.endswith("_x2")):
            raise TypeError(f"{tensor.name} must be uint8, with two elements to a byte, not {dtype}")
        if tensor.packing == 1 and dtype != tensor.dtype:
            raise TypeError(f"{tensor.name} must be {tensor.dtype}, not {dtype}")

    def _dimensions(self, tensor: Declared, shape: Shape, has_batch: bool) -> list[range]:
        """For each axis, the dimensions that make it up. A leading m may be any number of them."""
        counts = [int(has_batch or axis != "b") for axis in tensor.axes]
        if tensor.axes.removeprefix("" if has_batch else "b").startswith("m"):
            counts[tensor.axes.index("m")] += len(shape) - sum(counts)
        is_one_value = not tensor.axes and math.prod(shape) == 1
        if not is_one_value and (sum(counts) != len(shape) or min(counts, default=0) < 0):
            raise RefusedError(
                f"{tensor.name} must have the shape [{', '.join(tensor.extents())}], not {list(shape)}"
            )
        return [range(sum(counts[:i]), sum(counts[: i + 1])) for i in range(len(counts))]

    def geometry(self, given: Sequence[tuple[Declared, Shape]]) -> Geometry:
        """The sizes that these tensors agree on. All may leave out a batch of 1."""
        has_batch = not any(
            "b" in tensor.axes and "m" not in tensor.axes and len(shape) < len(tensor.axes)
            for tensor, shape in given
        )
        known = {axis: (size, "the kernel is compiled for") for axis, size in self._fixed.items()}
        rows = None
        extents = []
        for tensor, shape in given:
            dimensions = self._dimensions(tensor, shape, has_batch)
            for axis, block, where in zip(tensor.axes, tensor.divisors(), dimensions, strict=True):
                extent = math.prod(shape[i] for i in where)
                extents.append((tensor, shape, axis, block, extent))
                if block == 1:
                    known.setdefault(axis, (extent, f"{tensor.name} has"))
                if axis == "m" and block == 1 and rows is None:
                    rows = tuple(shape[i] for i in where)
        for tensor, _, axis, block, extent in extents:
            if block == tensor.packing:
                known.setdefault(axis, (extent * block, f"{tensor.name} has"))
        for tensor, shape, axis, block, extent in extents:
            if axis in known and extent != (known[axis][0] + block - 1) // block:
                size, source = known[axis]
                raise RefusedError(
                    f"{tensor.name}[{', '.join(tensor.extents())}] has the shape {list(shape)}, "
                    f"but {source} {axis} = {size}"
                )
        return Geometry({"b": 1} | {axis: size for axis, (size, _) in known.items()}, has_batch, rows)

    def sizes_of(self, tensor: Declared, shape: Shape, geometry: Geometry) -> list[int]:
        """b, m, n and k. Where the geometry lacks one, it is the largest that suits this tensor."""
        dimensions = self._dimensions(tensor, shape, geometry.has_batch)
        own = {
            axis: block * math.prod(shape[i] for i in where)
            for axis, block, where in zip(tensor.axes, tensor.divisors(), dimensions, strict=True)
        }
        return [geometry.sizes.get(axis, own.get(axis, 1)) for axis in "bmnk"]

    def result_shape(self, result: Declared, geometry: Geometry) -> tuple[int, ...]:
        axes = result.axes.removeprefix("" if geometry.has_batch else "b")
        shape = tuple(geometry.sizes[axis] for axis in axes)
        return geometry.rows + shape[1:] if axes[0] == "m" and geometry.rows is not None else shape

    def strides(self, tensor: Declared, shape: Shape, strides: Shape, has_batch: bool) -> list[int]:
        """One for each declared axis, in elements."""
        found: list[int] = []
        dense = 1
        for where in reversed(self._dimensions(tensor, shape, has_batch)):
            moving = [i for i in where if shape[i] != 1] if 0 not in shape else []
            stride = strides[moving[-1]] if moving else dense
            folds = all(strides[i] == strides[j] * shape[j] for i, j in itertools.pairwise(moving))
            if not folds or stride < 0 or (stride != dense and not (tensor.strided and found)):
                need = "have evenly spaced rows and a last stride of 1" if tensor.strided else "be contiguous"
                raise RefusedError(f"{tensor.name} must {need}, but its strides are {list(strides)}")
            found.insert(0, stride * tensor.packing if found else stride)
            dense *= math.prod(shape[i] for i in where)
        return found
