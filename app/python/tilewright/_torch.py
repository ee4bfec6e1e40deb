"""Calls on PyTorch's tensors: eager ones directly, and the rest through an operator."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import torch

from tilewright._launcher import ALIGNMENT, SIMULATOR, Launcher, Plan, view_of
from tilewright._worker import follow

# A stream's workspace starts with this many bytes that every call leaves zero. A call's own zeroed bytes end
# where these do, so that no kernel dirties another's.
_ZEROED_BYTES = 1 << 16
_LEAST_KEPT_BYTES = 1 << 20
_MOST_KEPT_BYTES = 128 << 20

Results: TypeAlias = torch.Tensor | tuple[torch.Tensor, ...]


class _Workspace(NamedTuple):
    capture: int
    room: int
    memory: torch.Tensor


_workspaces: dict[tuple[int, int, bool], _Workspace] = {}


def _kept_workspace(plan: Plan, like: torch.Tensor, stream: int) -> torch.Tensor:
    """A stream's calls run in turn, so they share one. A graph has its own, which each replay zeroes."""
    capture = plan.call.capture_of(stream)
    key = (plan.device, stream, capture != 0)
    kept = _workspaces.get(key)
    if kept is None or kept.capture != capture or kept.room < plan.workspace_bytes:
        room = max(plan.workspace_bytes, _LEAST_KEPT_BYTES)
        memory = like.new_empty(_ZEROED_BYTES + room, dtype=torch.uint8)
        memory[:_ZEROED_BYTES].zero_()
        kept = _workspaces[key] = _Workspace(capture, room, memory)
    return kept.memory


def _mixed(launcher: Launcher, given: Sequence[object]) -> TypeError:
    signature = launcher.signature
    names = [
        *(tensor.name for tensor in signature.inputs),
        *map(signature.out_name, range(len(signature.results))),
    ]
    name, x = next(pair for pair in zip(names, given, strict=False) if not isinstance(pair[1], torch.Tensor))
    return TypeError(f"{name} must be a torch.Tensor, as {names[0]} is, not {type(x).__name__}")


def enqueue(
    plan: Plan, addresses: Sequence[int], scalars: Sequence[float], out: torch.Tensor, keeps_workspace: bool
) -> None:
    """On the current stream of the device of `out`, which is one of the call's results."""
    if plan.device == SIMULATOR:
        follow(lambda job: plan.call.simulate(job, addresses, scalars))
        return
    stream = torch._C._cuda_getCurrentRawStream(plan.device)
    if not plan.workspace_bytes:
        plan.call.enqueue(addresses, scalars, 0, True, stream)
    elif keeps_workspace and plan.workspace_bytes < _MOST_KEPT_BYTES and plan.zeroed_bytes <= _ZEROED_BYTES:
        memory = _kept_workspace(plan, out, stream)
        plan.call.enqueue(
            addresses, scalars, memory.data_ptr() + _ZEROED_BYTES - plan.zeroed_bytes, True, stream
        )
    else:
        memory = out.new_empty(plan.workspace_bytes, dtype=torch.uint8)
        plan.call.enqueue(addresses, scalars, memory.data_ptr(), False, stream)


def launch(
    launcher: Launcher,
    tensors: Sequence[torch.Tensor],
    scalars: Sequence[float],
    outs: Sequence[torch.Tensor] = (),
    keeps_workspace: bool = True,
    settled: Sequence[str | None] | None = None,
) -> Sequence[torch.Tensor]:
    """`settled` describes, for good, each tensor whose shape, strides, type and device cannot change."""
    key: list[object] = []
    addresses = []
    try:
        for i, x in enumerate(tensors):
            addresses.append(address := x.data_ptr())
            if settled and settled[i]:
                key += (settled[i], address % ALIGNMENT)
            else:
                key += (x.shape, x.stride(), x.dtype, x.device, address % ALIGNMENT)
        for out in outs:
            key += (out.shape, out.stride(), out.dtype, out.device, out.data_ptr() % ALIGNMENT)
    except AttributeError:
        raise _mixed(launcher, [*tensors, *outs]) from None
    plan = launcher.plans.get(tuple(key))
    if plan is None:
        views = [view_of("", x) for x in tensors]
        plan = launcher.plan(tuple(key), views, [view_of("out", x) for x in outs])
    results = []
    for i, (place, old, shape, _, new_tensor) in enumerate(plan.results):
        if outs:
            torch.autograd.graph.increment_version(out := outs[i])
        else:
            assert new_tensor is not None
            out = new_tensor()
        if old is None:
            addresses.insert(place, out.data_ptr())
        elif out is not tensors[old]:
            addresses[place] = out.copy_(tensors[old].reshape(shape)).data_ptr()
        results.append(out)
    enqueue(plan, addresses, scalars, out, keeps_workspace)
    return results


def _operator(key: str, tensors: Sequence[torch.Tensor], scalars: Sequence[float]) -> Sequence[torch.Tensor]:
    """The graphs of torch.compile's "reduce-overhead" mode allow no memory to outlive a call."""
    return launch(Launcher.by_key(key), tensors, scalars, keeps_workspace=False)


def results_like(key: str, tensors: Sequence[torch.Tensor], scalars: Sequence[float]) -> list[torch.Tensor]:
    launcher = Launcher.by_key(key)
    signature = launcher.signature
    pairs = zip(signature.inputs, tensors, strict=True)
    geometry = signature.geometry([(each, launcher.packed.get(each.name, x).shape) for each, x in pairs])
    return [
        tensors[0].new_empty(signature.result_shape(result, geometry), dtype=getattr(torch, result.dtype))
        for result, _, _ in signature.results
    ]


def _refuse_backward(*_: object) -> None:
    raise RuntimeError("a Tilewright kernel has no backward pass; call it under torch.no_grad()")


# torch.library.custom_op would cost several times the host time of a launch.
library = torch.library.Library("tilewright_package", "DEF")
library.define("call(str key, Tensor[] tensors, float[] scalars) -> Tensor[]")
library.impl("call", _operator, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright_package::call", results_like, lib=library)
torch.library.register_autograd("tilewright_package::call", _refuse_backward, lib=library)


def is_traced() -> bool:
    """Whether something records PyTorch's operators, and would miss a launch that is not one."""
    return bool(
        torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() or torch._C._is_tracing()
    )


def run(
    launcher: Launcher,
    tensors: Sequence[torch.Tensor],
    scalars: Sequence[float],
    out: Results | None,
    settled: Sequence[str | None],
) -> Results:
    """Under autograd it goes through the operator too, so that a backward pass fails rather than misleads."""
    outs = () if out is None else launcher.signature.outs(out)
    if not is_traced() and not (torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)):
        results = launch(launcher, tensors, scalars, outs, True, settled)
        return results[0] if len(results) == 1 else tuple(results)
    if not all([isinstance(x, torch.Tensor) for x in tensors]):
        raise _mixed(launcher, tensors)
    results = torch.ops.tilewright_package.call.default(launcher.key, tensors, scalars)
    for i, given in enumerate(outs):
        if given.shape != results[i].shape or given.dtype != results[i].dtype:
            name = launcher.signature.out_name(i)
            raise ValueError(f"{name} must be {results[i].dtype}, with the shape {list(results[i].shape)}")
        given.copy_(results[i])
    results = outs or results
    return results[0] if len(results) == 1 else tuple(results)
