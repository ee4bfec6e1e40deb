"""Puts kernels in the place of a model's linear layers."""

import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import torch
from torch import nn

from tilewright._launcher import ALIGNMENT, Launcher, Plan, view_of
from tilewright._torch import enqueue, is_traced, launch, library, results_like
from tilewright.errors import RefusedError
from tilewright.kernel import Kernel

_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}

# A kernel's arguments, each as the tensors whose rows it holds.
Stacks: TypeAlias = Sequence[Sequence[torch.Tensor]]


class Product(NamedTuple):
    """Sites with the same product share a kernel."""

    n: int
    k: int
    dtype: torch.dtype
    has_bias: bool
    device: torch.device
    weight_axes: str = "n, k"
    gate: str = ""  # The activation of a gated pair, as a formula names it.
    experts: int = 0
    rows_per_token: int = 1

    def problem(self) -> str:
        # The weights are not declared constant, since a kernel could then keep a packed copy of them.
        weights = f"[{'b, ' * bool(self.experts)}{self.weight_axes}]"
        further = [*[f"U{weights}"] * bool(self.gate), *["bias[n]"] * self.has_bias]
        text = "".join(
            f"tensor {each} {_TYPES[self.dtype]}\n"
            for each in ["A[m, k]", f"B{weights}", "C[m, n]", *further]
        )
        if self.experts:
            text += "tensor ends[b] i32\ngroup m by ends\n"
        formula = f"{self.gate}(A @ B) * (A @ U)" if self.gate else "A @ B" + " + bias" * self.has_bias
        return f"{text}compute C = {formula}\n"

    def sizes(self) -> dict[str, int]:
        return {"n": self.n, "k": self.k} | ({"b": self.experts} if self.experts else {})

    def weight_shape(self) -> tuple[int, ...]:
        sizes = self.sizes()
        return tuple([sizes[axis] for axis in ["b"] * bool(self.experts) + self.weight_axes.split(", ")])

    def obstacle(self) -> str:
        """Why no kernel can stand in for it, if none can."""
        if self.dtype not in _TYPES:
            return f"the weights are {self.dtype}"
        if self.dtype == torch.float32 and torch.get_float32_matmul_precision() != "highest":
            return "PyTorch may use TF32 here, and a kernel would not"
        return "" if card_of(self.device) else f"the weights are on {self.device}, where nothing can be timed"


def card_of(device: torch.device) -> str:
    return str(torch.cuda.get_device_name(device)) if device.type == "cuda" else ""


def product_of(layer: nn.Linear) -> Product:
    n, k = layer.weight.shape
    return Product(n, k, layer.weight.dtype, layer.bias is not None, layer.weight.device)


def _stacked(parts: Sequence[torch.Tensor]) -> torch.Tensor | None:
    """The one tensor whose rows these are, if they still lie so in memory."""
    first = parts[0]
    if len(parts) == 1:
        return first if first.is_contiguous() else None
    end, rows = first.data_ptr(), 0
    for part in parts:
        if part.data_ptr() != end or not part.is_contiguous() or part.dtype != first.dtype:
            return None
        end += part.nbytes
        rows += part.shape[0]
    storage = first.untyped_storage()
    fits = end <= storage.data_ptr() + storage.nbytes()
    return first.as_strided((rows, *first.shape[1:]), first.stride()) if fits else None


def _plan(launcher: Launcher, key: Hashable, stacks: Stacks) -> Plan | None:
    tensors = [_stacked(parts) for parts in stacks]
    if any(tensor is None or tensor.data_ptr() % 16 for tensor in tensors):
        return None
    try:
        return launcher.plan(key, [view_of("", tensor) for tensor in tensors], [])
    except (RefusedError, TypeError):  # A weight has another shape, type or device by now.
        return None


def _project(launcher: Launcher, stacks: Stacks, eager: bool) -> torch.Tensor | None:
    """None if the tensors do not suit the kernel. A way of lying that suits it is checked only once."""
    key: list[object] = []
    addresses = []
    for parts in stacks:
        addresses.append(first := parts[0].data_ptr())
        key.append(first % ALIGNMENT)
        for part in parts:
            key += (part.data_ptr() - first, part.shape, part.stride(), part.dtype, part.device)
    plan = launcher.plans.get(tuple(key)) or _plan(launcher, tuple(key), stacks)
    if plan is None:
        return None
    place, _, _, _, new_tensor = plan.results[0]
    assert new_tensor is not None
    addresses.insert(place, (out := new_tensor()).data_ptr())
    enqueue(plan, addresses, (), out, eager)
    return out


def _linear(
    key: str, x: torch.Tensor, weights: Sequence[torch.Tensor], biases: Sequence[torch.Tensor]
) -> torch.Tensor:
    """For torch.compile, where addresses are known only when the graph runs."""
    result = _project(Launcher.by_key(key), [[x], weights, biases] if biases else [[x], weights], eager=False)
    if result is not None:
        return result
    pairs = zip(weights, biases or [None] * len(weights), strict=True)
    return torch.cat([nn.functional.linear(x, weight, bias) for weight, bias in pairs], -1)


def _linear_like(
    key: str, x: torch.Tensor, weights: Sequence[torch.Tensor], biases: Sequence[torch.Tensor]
) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], sum(weight.shape[0] for weight in weights)))


library.define("linear(str key, Tensor x, Tensor[] weights, Tensor[] biases) -> Tensor")
library.impl("linear", _linear, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright_package::linear", _linear_like, lib=library)


def _run_aligned(key: str, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    """For torch.compile. A is copied if it lies awkwardly; a site has seen to the others."""
    x = tensors[0]
    if not x.is_contiguous() or x.data_ptr() % 16:
        x = x.clone(memory_format=torch.contiguous_format)
    return launch(Launcher.by_key(key), [x, *tensors[1:]], (), keeps_workspace=False)[0]


library.define("product(str key, Tensor[] tensors) -> Tensor")
library.impl("product", _run_aligned, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tilewright_package::product", lambda key, tensors: results_like(key, tensors, ())[0], lib=library
)


class Site:
    """One GEMM of a model, and the kernel that stands in for it at some numbers of rows."""

    def __init__(self, name: str, product: Product) -> None:
        self.name = name
        self.product = product
        self._kernel: Kernel | None = None
        self._rows: list[tuple[int, int]] = []

    def swap(self, kernel: Kernel, rows: Sequence[range]) -> None:
        self._kernel, self._rows = kernel, [(span[0], span[-1]) for span in rows]

    def undo(self) -> None:
        self._kernel = None

    def serves(self, rows: int) -> bool:
        return self._kernel is not None and any([first <= rows <= last for first, last in self._rows])

    def takes(self, x: torch.Tensor) -> bool:
        """Asked first, so that other sizes reach PyTorch's own path with little delay."""
        product = self.product
        if type(x) is not torch.Tensor or x.is_nested or not self.serves(x.numel() // product.k):
            return False
        return (
            x.dim() > 0
            and x.shape[-1] == product.k
            and x.dtype == product.dtype
            and x.device == product.device
            and not torch.is_autocast_enabled()
        )

    def run(self, x: torch.Tensor, *stacks: Sequence[torch.Tensor]) -> torch.Tensor | None:
        """For an x that it takes. None where PyTorch's own path is to run."""
        assert self._kernel is not None
        launcher = self._kernel._launcher
        if torch.is_grad_enabled() and any(
            [part.requires_grad for parts in ([x], *stacks) for part in parts]
        ):
            return None
        if not is_traced():
            return _project(launcher, ([x], *stacks), eager=True)
        weights = [part for parts in stacks for part in parts if part.is_floating_point()]
        if any([part.dtype != x.dtype or part.device != x.device for part in weights]):
            return None
        return self._trace(launcher.key, x, stacks)

    def _trace(self, key: str, x: torch.Tensor, stacks: Stacks) -> torch.Tensor | None:
        tensors = [tensor for (tensor,) in stacks]
        if tensors[0].shape != self.product.weight_shape() or not all([t.is_contiguous() for t in tensors]):
            return None
        return torch.ops.tilewright_package.product.default(key, [x, *tensors])


class TunedLinear(nn.Linear):
    """What a swapped layer's class becomes. Its parameters, hooks and place in the model stay."""

    site: "LinearSite"
    position: int

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        result = self.site.output_of(self.position, input)
        return nn.functional.linear(input, self.weight, self.bias) if result is None else result


class _Pass:
    """One call of the siblings' parent: the outputs that have been computed, but not asked for yet."""

    def __init__(self) -> None:
        self.input: torch.Tensor | None = None
        self.version = 0
        self.outputs: dict[int, torch.Tensor] = {}


def _thread() -> int:
    return 0 if torch.compiler.is_compiling() else threading.get_ident()


def _version_of(x: torch.Tensor) -> int:
    return 0 if torch.compiler.is_compiling() or x.is_inference() else int(x._version)


class LinearSite(Site):
    """A linear layer, or siblings with their weights stacked."""

    def __init__(self, name: str, layers: Sequence[nn.Linear], parent: nn.Module | None = None) -> None:
        self._layers = list(layers)
        self._parent = parent
        self._widths = [len(layer.weight) for layer in layers]
        super().__init__(name, product_of(layers[0])._replace(n=sum(self._widths)))
        self._hooks: list[torch.utils.hooks.RemovableHandle] = []
        self._passes: dict[int, _Pass] = {}
        self._shares_input = True

    def _parameters(self) -> list[list[nn.Parameter]]:
        names = ("weight", "bias") if self.product.has_bias else ("weight",)
        return [[getattr(layer, name) for layer in self._layers] for name in names]

    def swap(self, kernel: Kernel, rows: Sequence[range]) -> None:
        if self._parent is not None:
            with torch.inference_mode(False), torch.no_grad():
                for parts in self._parameters():
                    for part, own in zip(parts, torch.cat(parts).split(self._widths), strict=True):
                        part.data = own
            self._hooks = [
                self._parent.register_forward_pre_hook(self._begin_pass),
                self._parent.register_forward_hook(self._end_pass, always_call=True),
            ]
        super().swap(kernel, rows)
        for position, layer in enumerate(self._layers):
            layer.__class__ = TunedLinear
            layer.site, layer.position = self, position

    def undo(self) -> None:
        if self._kernel is None:
            return
        super().undo()
        for layer in self._layers:
            layer.__class__ = nn.Linear
            del layer.site, layer.position
        for hook in self._hooks:
            hook.remove()
        with torch.inference_mode(False), torch.no_grad():
            for parts in self._parameters() if self._parent is not None else []:
                for part in parts:
                    part.data = part.data.clone()

    def _begin_pass(self, *_: object) -> None:
        self._passes[_thread()] = _Pass()

    def _end_pass(self, *_: object) -> None:
        ended = self._passes.pop(_thread(), None)
        if ended is not None and ended.outputs:
            self._shares_input = False

    def _compute(self, x: torch.Tensor) -> torch.Tensor | None:
        if not self.takes(x):
            return None
        weights = [layer.weight for layer in self._layers]
        if self.product.has_bias:
            return self.run(x, weights, [layer.bias for layer in self._layers])
        return self.run(x, weights)

    def _trace(self, key: str, x: torch.Tensor, stacks: Stacks) -> torch.Tensor | None:
        biases = stacks[1] if self.product.has_bias else []
        return torch.ops.tilewright_package.linear.default(key, x, stacks[0], biases)

    def output_of(self, position: int, x: torch.Tensor) -> torch.Tensor | None:
        """The first sibling to be called computes for all. If that is ever wasted, they stop sharing."""
        if self._parent is None:
            return self._compute(x)
        current = self._passes.get(_thread())
        if current is None or not self._shares_input:
            return None
        if current.outputs:
            if current.input is x and current.version == _version_of(x) and position in current.outputs:
                return current.outputs.pop(position)
            self._shares_input = False
            return None
        result = self._compute(x)
        if result is None:
            return None
        current.input, current.version = x, _version_of(x)
        current.outputs = dict(enumerate(result.split_with_sizes(self._widths, -1)))
        return current.outputs.pop(position)
