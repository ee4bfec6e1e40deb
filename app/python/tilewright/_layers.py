"""Finds a model's linear layers, and puts kernels in their place."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from tilewright._launcher import Launcher
from tilewright._torch import is_traced, launch, library
from tilewright.kernel import Kernel

# Children of one module that usually get the same input. Whether they do is seen when the model runs.
_SIBLINGS = (
    ("q_proj", "k_proj", "v_proj"),
    ("query", "key", "value"),
    ("wq", "wk", "wv"),
    ("q_a_proj", "kv_a_proj_with_mqa"),
    ("gate_proj", "up_proj"),
    ("w1", "w3"),
)
_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}


class Product(NamedTuple):
    """Sites with the same product share a kernel."""

    n: int
    k: int
    dtype: torch.dtype
    has_bias: bool
    device: torch.device

    def problem(self) -> str:
        # The weights are not declared constant, since a kernel could then keep a repacked copy of them.
        tensors = ["A[m, k]", "B[n, k]", "C[m, n]", *["bias[n]"] * self.has_bias]
        declarations = "".join(f"tensor {tensor} {_TYPES[self.dtype]}\n" for tensor in tensors)
        return f"{declarations}compute C = A @ B{' + bias' * self.has_bias}\n"

    def obstacle(self) -> str:
        """Why no kernel can stand in for it, if none can."""
        if self.dtype not in _TYPES:
            return f"the weights are {self.dtype}"
        if self.dtype == torch.float32 and torch.get_float32_matmul_precision() != "highest":
            return "PyTorch may use TF32 here, and a kernel would not"
        return "" if card_of(self.device) else f"the weights are on {self.device}, where nothing can be timed"


def card_of(device: torch.device) -> str:
    return str(torch.cuda.get_device_name(device)) if device.type == "cuda" else ""


def _product_of(layer: nn.Linear) -> Product:
    n, k = layer.weight.shape
    return Product(n, k, layer.weight.dtype, layer.bias is not None, layer.weight.device)


def _stacked(parts: Sequence[torch.Tensor]) -> torch.Tensor | None:
    """The one tensor whose rows these are, if they still lie so in memory."""
    first = parts[0]
    end, rows = first.data_ptr(), 0
    for part in parts:
        if part.data_ptr() != end or not part.is_contiguous():
            return None
        end += part.nbytes
        rows += len(part)
    if len(parts) == 1:
        return first
    storage = first.untyped_storage()
    fits = end <= storage.data_ptr() + storage.nbytes()
    return first.as_strided((rows, *first.shape[1:]), first.stride()) if fits else None


def _project(
    launcher: Launcher,
    x: torch.Tensor,
    weights: Sequence[torch.Tensor],
    biases: Sequence[torch.Tensor],
    eager: bool,
) -> torch.Tensor | None:
    tensors = [x]
    for parts in (weights, biases) if biases else (weights,):
        stacked = _stacked(parts)
        if stacked is None or stacked.data_ptr() % 16:
            return None
        tensors.append(stacked)
    if not x.is_contiguous() or x.data_ptr() % 16:
        return None
    return launch(launcher, tensors, (), keeps_workspace=eager)[0]


def _linear(
    key: str, x: torch.Tensor, weights: Sequence[torch.Tensor], biases: Sequence[torch.Tensor]
) -> torch.Tensor:
    """For torch.compile, where addresses are known only when the graph runs."""
    result = _project(Launcher.by_key(key), x, weights, biases, eager=False)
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


class TunedLinear(nn.Linear):
    """What a swapped layer's class becomes. Its parameters, hooks and place in the model stay."""

    site: "Site"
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


class Site:
    """One GEMM of a model: a linear layer, or siblings with their weights stacked."""

    def __init__(self, name: str, layers: Sequence[nn.Linear], parent: nn.Module | None = None) -> None:
        self.name = name
        self._layers = list(layers)
        self._parent = parent
        self._widths = [len(layer.weight) for layer in layers]
        self.product = _product_of(layers[0])._replace(n=sum(self._widths))
        self._kernel: Kernel | None = None
        self._tokens: list[tuple[int, int]] = []
        self._hooks: list[torch.utils.hooks.RemovableHandle] = []
        self._passes: dict[int, _Pass] = {}
        self._shares_input = True

    def _parameters(self) -> list[list[nn.Parameter]]:
        names = ("weight", "bias") if self.product.has_bias else ("weight",)
        return [[getattr(layer, name) for layer in self._layers] for name in names]

    def swap(self, kernel: Kernel, tokens: Sequence[range]) -> None:
        if self._parent is not None:
            with torch.inference_mode(False), torch.no_grad():
                for parts in self._parameters():
                    for part, rows in zip(parts, torch.cat(parts).split(self._widths), strict=True):
                        part.data = rows
            self._hooks = [
                self._parent.register_forward_pre_hook(self._begin_pass),
                self._parent.register_forward_hook(self._end_pass, always_call=True),
            ]
        self._kernel, self._tokens = kernel, [(span[0], span[-1]) for span in tokens]
        for position, layer in enumerate(self._layers):
            layer.__class__ = TunedLinear
            layer.site, layer.position = self, position

    def undo(self) -> None:
        if self._kernel is None:
            return
        self._kernel = None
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
        """None where PyTorch's own path is to run."""
        _, k, dtype, has_bias, device = self.product
        if (
            type(x) is not torch.Tensor
            or x.is_nested
            or x.dim() == 0
            or x.shape[-1] != k
            or self._kernel is None
        ):
            return None
        tokens = x.numel() // k
        if not any([first <= tokens <= last for first, last in self._tokens]) or torch.is_autocast_enabled():
            return None
        weights = [layer.weight for layer in self._layers]
        biases = [layer.bias for layer in self._layers] if has_bias else []
        trains = torch.is_grad_enabled()
        for tensor in [x, *weights, *biases]:
            if tensor.dtype != dtype or tensor.device != device or (trains and tensor.requires_grad):
                return None
        if is_traced():
            return torch.ops.tilewright_package.linear.default(self._kernel._launcher.key, x, weights, biases)
        return _project(self._kernel._launcher, x, weights, biases, eager=True)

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


def _is_plain(module: object) -> bool:
    """Subclasses, quantised weights and patched `forward`s compute something else."""
    return (
        type(module) is nn.Linear
        and "forward" not in vars(module)
        and type(module.weight) is nn.Parameter
        and module.weight.numel() > 0
    )


def find_sites(model: nn.Module, stack: bool) -> list[Site]:
    """It first undoes an earlier `optimize`."""
    for module in model.modules():
        if isinstance(module, TunedLinear):
            module.site.undo()
    sites = []
    taken: set[int] = set()
    for path, module in model.named_modules():
        if _is_plain(module) and id(module) not in taken:
            sites.append(Site(path or type(module).__name__, [module]))
            taken.add(id(module))
        for names in _SIBLINGS if stack else ():
            layers = [getattr(module, name, None) for name in names]
            if not all(map(_is_plain, layers)) or len(set(map(id, layers)) - taken) < len(layers):
                continue
            if len({_product_of(layer)._replace(n=0) for layer in layers}) == 1:
                sites.append(Site(f"{path}.{'+'.join(names)}".lstrip("."), layers, module))
                taken.update(map(id, layers))
    return sites
