"""Finds the places in a model where a kernel can stand in."""

import functools
import operator
from collections.abc import Callable

import torch
from torch import fx, nn

from tilewright._layers import LinearSite, Site, TunedLinear, product_of
from tilewright._modules import Conv1DSite, ExpertsSite, GatedSite, is_observed

_GATED_PAIRS = (("gate_proj", "up_proj"), ("w1", "w3"))
# Children of one module that usually get the same input. Whether they do is seen when the model runs.
_SIBLINGS = (
    ("q_proj", "k_proj", "v_proj"),
    ("query", "key", "value"),
    ("wq", "wk", "wv"),
    ("q_a_proj", "kv_a_proj_with_mqa"),
    *_GATED_PAIRS,
)
_ACTIVATIONS = {
    "silu": nn.functional.silu,
    "gelu": functools.partial(nn.functional.gelu, approximate="tanh"),
    "gelu_erf": nn.functional.gelu,
    "relu": nn.functional.relu,
}


def _are_plain(module: nn.Module, *names: str) -> bool:
    """Quantised weights and patched `forward`s compute something else."""
    parameters = [getattr(module, name, None) for name in names]
    return "forward" not in vars(module) and all(
        type(x) is nn.Parameter and x.numel() > 0 for x in parameters
    )


def _is_linear(module: object) -> bool:
    """So may a subclass."""
    return type(module) is nn.Linear and _are_plain(module, "weight")


def _is_conv1d(module: nn.Module) -> bool:
    name = f"{type(module).__module__}.{type(module).__name__}"
    return name == "transformers.pytorch_utils.Conv1D" and _are_plain(module, "weight", "bias")


def _activation_named(function: Callable[[torch.Tensor], torch.Tensor]) -> str:
    """By what it computes, also far from zero, where some are clipped."""
    x = torch.cat([torch.linspace(-8, 8, 257), torch.tensor([-1e4, -50, 50, 1e4])]).double()
    y = function(x.clone())
    return next((name for name, known in _ACTIVATIONS.items() if torch.allclose(y, known(x), 1e-6, 1e-7)), "")


class _ChildTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def _gated_site(path: str, module: nn.Module, gate: str, up: str) -> GatedSite | None:
    """Only if the module's `forward` does nothing but `down(activation(gate(x)) * up(x))`."""
    try:
        x, *calls, product, down, output = _ChildTracer().trace(module).nodes
        layers = {node.target: node for node in calls if node.op == "call_module" and node.args == (x,)}
        gated, lifted = layers[gate], layers[up]
        (activation,) = set(calls) - {gated, lifted}
        is_mlp = (
            product.target in (operator.mul, torch.mul)
            and set(product.args) == {activation, lifted}
            and (activation.args, down.op, down.args, output.args)
            == ((gated,), "call_module", (product,), (down,))
            and not (gated.kwargs or lifted.kwargs or product.kwargs or down.kwargs)
        )
        children = [gate, up, down.target, *[activation.target] * (activation.op == "call_module")]
        function = getattr(module, activation.target) if activation.op == "call_module" else activation.target
        is_fixed = not isinstance(function, nn.Module) or not (function.state_dict() or is_observed(function))
        name = (
            _activation_named(functools.partial(function, **activation.kwargs)) if is_mlp and is_fixed else ""
        )
    except Exception:  # The user's code may raise anything when it is traced.
        return None
    if not name or "." in down.target or "forward" in vars(module) or getattr(module, gate).bias is not None:
        return None
    return GatedSite(f"{path}.{name}({gate})*{up}".lstrip("."), module, children, name)


def _experts_site(path: str, module: nn.Module) -> ExpertsSite | None:
    """transformers marks experts whose `forward` may be replaced, and says how their weights lie."""
    chosen = getattr(getattr(module, "config", None), "num_experts_per_tok", None)
    if not hasattr(module, "_apply_gate") or not isinstance(chosen, int) or not hasattr(torch, "_grouped_mm"):
        return None
    is_usual = not any(
        getattr(module, flag, False) for flag in ("has_bias", "is_transposed", "has_post_expert_norm")
    )
    if (
        not is_usual
        or not hasattr(module, "is_transposed")
        or not _are_plain(module, "gate_up_proj", "down_proj")
    ):
        return None
    # Where only one of the two kernels is faster, PyTorch's grouped product does the other.
    return ExpertsSite(path, module, chosen) if module.down_proj.dtype == torch.bfloat16 else None


def find_sites(model: nn.Module, stack: bool) -> list[Site]:
    """It first undoes an earlier `optimize`."""
    for module in model.modules():
        if isinstance(module, TunedLinear):
            module.site.undo()
        elif isinstance(site := getattr(vars(module).get("forward"), "__self__", None), Site):
            site.undo()
    sites: list[Site] = []
    taken: set[int] = set()
    for path, module in model.named_modules():
        name = path or type(module).__name__
        if _is_linear(module) and id(module) not in taken:
            sites.append(LinearSite(name, [module]))
            taken.add(id(module))
        elif _is_conv1d(module):
            sites.append(Conv1DSite(name, module))
        elif experts := _experts_site(name, module):
            sites += [experts, experts.down]
        for names in _SIBLINGS:
            layers = [getattr(module, each, None) for each in names]
            if not all(map(_is_linear, layers)) or len(set(map(id, layers)) - taken) < len(layers):
                continue
            products = {product_of(layer) for layer in layers}
            if names in _GATED_PAIRS and len(products) == 1 and (gated := _gated_site(path, module, *names)):
                sites.append(gated)
            elif stack and len({product._replace(n=0) for product in products}) == 1:
                sites.append(LinearSite(f"{path}.{'+'.join(names)}".lstrip("."), layers, module))
            else:
                continue
            taken.update(map(id, layers))
    return sites
