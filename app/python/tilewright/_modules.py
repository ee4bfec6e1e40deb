"""Sites that take over a whole module's `forward`: GPT-2's Conv1D, a gated MLP, a mixture of experts."""

from collections.abc import Sequence

import torch
from torch import nn

from tilewright._layers import Product, Site, product_of
from tilewright.kernel import Kernel


class ModuleSite(Site):
    """The module's class, parameters and hooks stay."""

    def __init__(self, name: str, product: Product, module: nn.Module) -> None:
        super().__init__(name, product)
        self._module = module

    def forward(self, *arguments: object, **named: object) -> torch.Tensor:
        result = None if named else self._compute(*arguments)
        return type(self._module).forward(self._module, *arguments, **named) if result is None else result

    def _compute(self, *arguments: torch.Tensor) -> torch.Tensor | None:
        """None where the module's own `forward` is to run."""
        raise NotImplementedError

    def swap(self, kernel: Kernel, rows: Sequence[range]) -> None:
        super().swap(kernel, rows)
        self._module.forward = self.forward

    def undo(self) -> None:
        super().undo()
        if vars(self._module).get("forward") == self.forward:
            del self._module.forward


class Conv1DSite(ModuleSite):
    """A linear layer whose weight is [k, n]."""

    def __init__(self, name: str, module: nn.Module) -> None:
        (k, n), weight = module.weight.shape, module.weight
        super().__init__(name, Product(n, k, weight.dtype, True, weight.device, weight_axes="k, n"), module)

    def _compute(self, *arguments: torch.Tensor) -> torch.Tensor | None:
        x, module = arguments[0], self._module
        return self.run(x, [module.weight], [module.bias]) if self.takes(x) else None


def is_observed(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__)


class GatedSite(ModuleSite):
    """`down(activation(gate(x)) * up(x))`, with all inside the brackets as one kernel."""

    def __init__(self, name: str, module: nn.Module, children: Sequence[str], gate: str) -> None:
        """`children` names gate, up and down, and the activation if that is a module."""
        super().__init__(name, product_of(getattr(module, children[0]))._replace(gate=gate), module)
        self._down = children[2]
        self._fused = {child: getattr(module, child) for child in children if child != self._down}

    def _compute(self, *arguments: torch.Tensor) -> torch.Tensor | None:
        if not self.takes(arguments[0]):
            return None
        # An adapter or a hook that was added since must see its layer run.
        for name, child in self._fused.items():
            if getattr(self._module, name) is not child or is_observed(child):
                return None
        gate, up, *_ = self._fused.values()
        inner = self.run(arguments[0], [gate.weight], [up.weight])
        return None if inner is None else getattr(self._module, self._down)(inner)


def _experts_product(weights: torch.Tensor, chosen: int) -> Product:
    experts, n, k = weights.shape
    return Product(n, k, weights.dtype, False, weights.device, experts=experts, rows_per_token=chosen)


class ExpertsSite(ModuleSite):
    """The first of the two products of transformers' experts. It runs the second, `down`, too."""

    def __init__(self, name: str, module: nn.Module, chosen: int) -> None:
        super().__init__(f"{name}.gate_up_proj", _experts_product(module.gate_up_proj, chosen), module)
        self.down = _DownSite(f"{name}.down_proj", _experts_product(module.down_proj, chosen), self)

    def undo(self) -> None:
        super().undo()
        Site.undo(self.down)

    def _compute(self, *arguments: torch.Tensor) -> torch.Tensor | None:
        x, choices, shares = arguments
        module, (tokens, chosen) = self._module, choices.shape
        if (
            not (self.serves(tokens * chosen) or self.down.serves(tokens * chosen))
            or torch.is_autocast_enabled()
        ):
            return None
        trains = torch.is_grad_enabled()
        for tensor in (x, module.gate_up_proj, module.down_proj):
            if tensor.dtype != self.product.dtype or (trains and tensor.requires_grad):
                return None
        experts, order = choices.flatten().sort()
        numbers = torch.arange(self.product.experts, dtype=experts.dtype, device=x.device)
        ends = torch.searchsorted(experts, numbers, right=True, out_int32=True)

        def grouped(site: Site, rows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
            result = site.run(rows, [weights], [ends]) if site.takes(rows) else None
            return torch._grouped_mm(rows, weights.mT, ends) if result is None else result

        inner = module._apply_gate(grouped(self, x[order // chosen], module.gate_up_proj))
        outputs = grouped(self.down, inner, module.down_proj)
        # A token's choice may be an expert that lies on another GPU. No product writes such a row.
        by_token = torch.empty_like(outputs).index_copy_(0, order, outputs).view(tokens, chosen, -1)
        weighted = torch.where((choices < self.product.experts)[..., None], by_token * shares[..., None], 0)
        return weighted.sum(1).to(x.dtype)


class _DownSite(Site):
    def __init__(self, name: str, product: Product, first: ExpertsSite) -> None:
        super().__init__(name, product)
        self._first = first

    def swap(self, kernel: Kernel, rows: Sequence[range]) -> None:
        super().swap(kernel, rows)
        self._first._module.forward = self._first.forward
