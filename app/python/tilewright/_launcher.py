"""Plans calls of one set of schedules, and runs those whose arrays are not PyTorch's."""

import copy
import functools
import hashlib
import math
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from tilewright import _core
from tilewright._signature import Declared, Signature
from tilewright._worker import follow, runner_named
from tilewright.errors import RefusedError

Array = Any
SIMULATOR = -1
ALIGNMENT = 128  # More than any kernel asks of an address.
_MOST_PLANS = 16384


class View(NamedTuple):
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    dtype: str
    device: str
    owner: Array = None
    lease: object = None  # Keeps memory that came through DLPack alive.


class Packed(NamedTuple):
    """The tensor that a packed copy, an array of bytes, stands for."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    form: str


class PlannedResult(NamedTuple):
    place: int  # These two are as in Written.
    old: int | None
    shape: tuple[int, ...]
    dtype: str
    new_tensor: Callable[[], Array] | None  # Makes it, for PyTorch.


class Plan(NamedTuple):
    call: _core.PlannedCall
    device: int
    results: list[PlannedResult]
    workspace_bytes: int
    zeroed_bytes: int


def _is_tensor(array: Array) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def view_of(name: str, array: Array) -> View:
    if _is_tensor(array):
        dtype = str(array.dtype).removeprefix("torch.")
        return View(array.data_ptr(), tuple(array.shape), array.stride(), dtype, str(array.device), array)
    # NumPy's DLPack leaves out bfloat16 and the FP8 types.
    if "numpy" in sys.modules and isinstance(array, sys.modules["numpy"].ndarray):
        if any(stride % array.itemsize for stride in array.strides):
            raise RefusedError(f"the strides of {name} are not whole elements")
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return View(array.ctypes.data, array.shape, strides, str(array.dtype), "cpu", array)
    if not hasattr(array, "__dlpack__"):
        raise TypeError(
            f"{name} must be a tensor, or an array that supports DLPack, not {type(array).__name__}"
        )
    address, shape, strides, dtype, device, lease = _core.describe_array(array)
    return View(address, shape, strides, dtype, device, array, lease)


def _new_array(like: Array, shape: tuple[int, ...], dtype: str) -> Array:
    """An array of the same library, on the same device."""
    library = sys.modules[type(like).__module__.partition(".")[0]]
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
    if not hasattr(library, "empty"):
        raise TypeError(f"{type(like).__name__} belongs to no library that can make a new array; pass out=")
    # CuPy allocates on the current device, which its devices set while they are entered.
    if hasattr(getattr(like, "device", None), "__enter__"):
        with like.device:
            return library.empty(shape, dtype=dtype)
    place = {"device": like.device} if hasattr(like, "to_device") else {}
    return library.empty(shape, dtype=getattr(library, dtype, dtype), **place)


def _tensor_maker(like: Array, view: View) -> Callable[[], Array] | None:
    if not _is_tensor(like):
        return None
    torch = sys.modules["torch"]
    # This is the quickest of PyTorch's ways to allocate.
    return functools.partial(
        torch.empty_strided, view.shape, view.strides, dtype=getattr(torch, view.dtype), device=like.device
    )


class Launcher:
    """One for each set of schedules, for good: a CUDA graph may launch its kernels at any time."""

    _all: "dict[str, Launcher]" = {}  # noqa: RUF012
    _opening = threading.Lock()

    def __init__(self, key: str, schedules: Sequence[str]) -> None:
        self.key = key
        self.core = _core.open_launcher(runner_named("local"), schedules)
        self.signature = Signature(self.core)
        self.plans: dict[Hashable, Plan] = {}
        self.packed: dict[str, Packed] = {}  # The tensors that its calls get as copies.
        self._prepared = {SIMULATOR}

    @classmethod
    def of(cls, schedules: Sequence[str]) -> "Launcher":
        key = hashlib.sha256(repr(list(schedules)).encode()).hexdigest()[:32]
        with cls._opening:
            if key not in cls._all:
                cls._all[key] = cls(key, schedules)
        return cls._all[key]

    @classmethod
    def by_key(cls, key: str) -> "Launcher":
        return cls._all[key]

    def taking(self, packed: Mapping[str, Packed]) -> "Launcher":
        """The same kernels, for calls that get these packed copies too."""
        if not packed:
            return self
        other = copy.copy(self)
        other.plans, other.packed = {}, {**self.packed, **packed}
        other.key = f"{self.key.partition(' ')[0]} {sorted(other.packed.items())}"
        with self._opening:
            return self._all.setdefault(other.key, other)

    def as_declared(self, tensor: Declared, view: View) -> View:
        packed = self.packed.get(tensor.name)
        return (
            view._replace(shape=packed.shape, strides=packed.strides, dtype=packed.dtype) if packed else view
        )

    def pack(self, given: Sequence[tuple[Declared, View]]) -> dict[str, tuple[Array, Packed]]:
        """Checks the tensors of a `bind`, and copies those that the kernels read in another form."""
        given = [(tensor, self.as_declared(tensor, view)) for tensor, view in given]
        device = self.accept(given)
        geometry = self.signature.geometry([(tensor, view.shape) for tensor, view in given])
        copies = {}
        for tensor, view in given:
            strides = self.signature.strides(tensor, view.shape, view.strides, geometry.has_batch)
            sizes = self.signature.sizes_of(tensor, view.shape, geometry)
            wanted = self.core.packed_copy(self.signature.tensors.index(tensor), sizes, strides)
            if wanted is None or tensor.name in self.packed:
                continue
            if _is_tensor(view.owner):
                torch = sys.modules["torch"]
                array = view.owner.new_empty(wanted.bytes, dtype=torch.uint8)
                stream = 0 if device == SIMULATOR else torch._C._cuda_getCurrentRawStream(device)
            else:
                array, stream = _new_array(view.owner, (wanted.bytes,), "uint8"), 0
            self.core.pack(device, wanted, view.address, view_of(tensor.name, array).address, stream)
            copies[tensor.name] = array, Packed(view.shape, view.strides, view.dtype, wanted.form)
        return copies

    def accept(self, given: Sequence[tuple[Declared, View]]) -> int:
        """Checks types and devices, and gives the device, with the kernels loaded on it."""
        first, place = given[0][0].name, given[0][1].device
        for tensor, view in given:
            self.signature.check_type(tensor, view.dtype)
            if not view.device.startswith("cuda:") and (view.device != "cpu" or _core.has_gpu()):
                raise RefusedError(f"{tensor.name} is on {view.device}; it must be on a CUDA device")
            if view.device != place:
                raise RefusedError(f"{tensor.name} is on {view.device}, but {first} is on {place}")
        device = SIMULATOR if place == "cpu" else int(place.removeprefix("cuda:"))
        if device not in self._prepared:
            self.core.prepare(device)
            self._prepared.add(device)
        return device

    def plan(self, key: Hashable, inputs: Sequence[View], outs: Sequence[View]) -> Plan:
        """Works out a call, and keeps it under `key`, which must tell all but the views' addresses."""
        signature = self.signature
        given = [(each, self.as_declared(each, x)) for each, x in zip(signature.inputs, inputs, strict=True)]
        named = [each.tensor._replace(name=signature.out_name(i)) for i, each in enumerate(signature.results)]
        device = self.accept(given + list(zip(named, outs, strict=False)))
        geometry = signature.geometry([(tensor, view.shape) for tensor, view in given])
        results = []
        for i, (result, place, old) in enumerate(signature.results):
            shape = signature.result_shape(result, geometry)
            if outs and outs[i].shape != shape:
                raise RefusedError(
                    f"{named[i].name} must have the shape {list(shape)}, not {list(outs[i].shape)}"
                )
            dense = View(
                0, shape, tuple(math.prod(shape[j + 1 :]) for j in range(len(shape))), result.dtype, ""
            )
            given[place : place + (old is not None)] = [(named[i], outs[i] if outs else dense)]
            results.append(
                PlannedResult(place, old, shape, result.dtype, _tensor_maker(inputs[0].owner, dense))
            )
        strides = [
            signature.strides(each, view.shape, view.strides, geometry.has_batch) for each, view in given
        ]
        alignments = [math.gcd(view.address, ALIGNMENT) for _, view in given]
        sizes = [geometry.sizes[axis] for axis in "bmnk"]
        packed = [i for i, tensor in enumerate(signature.tensors) if tensor.name in self.packed]
        try:
            for i in packed:
                name, wanted = signature.tensors[i].name, self.core.packed_copy(i, sizes, strides[i])
                if wanted is None or wanted.form != self.packed[name].form:
                    raise RefusedError(
                        f"{name} was packed for other sizes, or by another version; "
                        "bind it again, to a kernel that has its sizes compiled in"
                    )
            call = self.core.plan(device, sizes, strides, alignments, packed)
        except RefusedError as error:
            shapes = ", ".join(f"{tensor.name} is {list(view.shape)}" for tensor, view in given)
            raise RefusedError(f"{error} ({shapes})", error.diagnostics) from None
        if call.is_last_resort and 0 not in results[0].shape:
            warnings.warn("no tuned kernel takes this call, so a slower, general one runs", stacklevel=4)
        if len(self.plans) >= _MOST_PLANS:
            self.plans.clear()
        plan = Plan(call, device, results, call.workspace_bytes, call.zeroed_bytes)
        self.plans[key] = plan
        return plan

    def run_arrays(self, arrays: Sequence[Array], scalars: Sequence[float], out: Array | None) -> Array:
        """Other libraries do not tell their streams, so this uses the default one, and waits."""
        inputs = [view_of(tensor.name, x) for tensor, x in zip(self.signature.inputs, arrays, strict=True)]
        outs = self.signature.outs(out)
        given = [view_of(self.signature.out_name(i), x) for i, x in enumerate(outs)]
        if not all(getattr(getattr(x, "flags", None), "writeable", True) for x in outs):
            raise RefusedError("out is read-only")
        key = tuple((view.address % ALIGNMENT, view[1:5]) for view in [*inputs, *given])
        plan = self.plans.get(key) or self.plan(key, inputs, given)
        outs = outs or [_new_array(arrays[0], result.shape, result.dtype) for result in plan.results]
        addresses = [view.address for view in inputs]
        for (place, old, shape, _, _), array in zip(plan.results, outs, strict=True):
            if old is not None and array is not arrays[old]:
                array[...] = arrays[old].reshape(shape)
            addresses[place : place + (old is not None)] = [view_of("out", array).address]
        if plan.device == SIMULATOR:
            follow(lambda job: plan.call.simulate(job, addresses, scalars))
        elif 0 not in plan.results[0].shape:
            room = _new_array(outs[0], (plan.workspace_bytes,), "uint8") if plan.workspace_bytes else outs[0]
            workspace = view_of("the workspace", room)
            plan.call.enqueue(addresses, scalars, workspace.address, False, 0)
            plan.call.wait_for(0)
        return outs[0] if len(outs) == 1 else tuple(outs)
