"""Calls on PyTorch's tensors, and `optimize`, on the simulator."""

import copy
import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import pytest
from schedules import small

import tilewright
from tilewright import Kernel, Measurement
from tilewright.models import faster_ranges

pytest.importorskip("torch")
import torch


def integers(*shape: int) -> torch.Tensor:
    return torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(sum(shape))).float()


def test_a_call_takes_parameters_and_out() -> None:
    weight, x, out = torch.nn.Parameter(integers(24, 16)), integers(2, 3, 16), torch.empty(2, 3, 24)
    layer = Kernel([small()]).bind(B=weight)
    assert torch.equal(layer(x), x @ weight.T)
    assert layer(x, out=out) is out
    assert torch.equal(out, x @ weight.T)
    with pytest.raises(TypeError, match="A must be float32, not bfloat16"):
        layer(x.bfloat16())
    with pytest.raises(ValueError, match="A is on meta"):
        layer(x.to("meta"))
    with pytest.raises(TypeError, match=r"out must be a torch\.Tensor"):
        layer(x, out=out.numpy())


def test_a_backward_pass_fails() -> None:
    result = Kernel([small()])(integers(3, 16).requires_grad_(), integers(24, 16))
    with pytest.raises(RuntimeError, match="has no backward pass"):
        result.sum().backward()


def test_compiling_needs_no_graph_break() -> None:
    weight = integers(24, 16)
    layer = Kernel([small("alpha * (A @ B)", "scalar alpha = 1")]).bind(B=weight)
    compiled = torch.compile(lambda x: layer(x + 1, 2.0).relu(), fullgraph=True, backend="aot_eager")
    for rows in (3, 5, 6):
        x = integers(2, rows, 16)
        assert torch.equal(compiled(x), (2 * (x + 1) @ weight.T).relu())


def test_a_stream_keeps_one_workspace_and_a_graph_gets_its_own(monkeypatch: pytest.MonkeyPatch) -> None:
    call = mock.Mock()
    kernel, x, weight = Kernel([small()]), integers(3, 16), integers(24, 16)

    kernel(x, weight)
    plans = kernel._launcher.plans

    def workspace_of(stream: int, capture: int, zeroed: int) -> int:
        changes = {"call": call, "device": 0, "workspace_bytes": 4096, "zeroed_bytes": zeroed}
        on_gpu = {key: plan._replace(**changes) for key, plan in plans.items()}  # type: ignore[arg-type]
        monkeypatch.setattr(kernel._launcher, "plans", on_gpu)
        call.capture_of.return_value = capture
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: stream, raising=False)
        kernel(x, weight)
        _, _, address, is_zeroed, used_stream = call.enqueue.call_args.args
        assert is_zeroed and used_stream == stream and ctypes.string_at(address, zeroed) == bytes(zeroed)
        return int(address) + zeroed

    eager = workspace_of(7, 0, 256)
    assert workspace_of(7, 0, 1024) == eager, "all zeroed bytes end at one place"
    graph = workspace_of(7, 1, 256)
    assert workspace_of(7, 1, 0) == graph
    assert len({eager, graph, workspace_of(8, 0, 256), workspace_of(7, 2, 256)}) == 4
    assert workspace_of(7, 0, 0) == eager


def test_only_sizes_between_two_wins_are_swapped() -> None:
    speedups = {1: 1.2, 8: 1.1, 9: 1.005, 16: 1.3, 17: None, 32: 1.1, 64: 1.1}
    points = [Measurement({"m": m}, {}, gain is not None, 1, 1, gain, 1, "") for m, gain in speedups.items()]
    assert faster_ranges(points) == [range(1, 9), range(16, 17), range(32, 65)]


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (torch.nn.Linear(64, n) for n in (64, 32, 32))
        self.o_proj = torch.nn.Linear(64, 64, bias=False)
        for parameter in self.parameters():
            parameter.data = integers(*parameter.shape).bfloat16()
        self.k_proj.weight.data.neg_()

    def forward(self, x: torch.Tensor, memory: torch.Tensor | None = None) -> torch.Tensor:
        memory = x if memory is None else memory
        mixed = self.q_proj(x) + torch.cat([self.k_proj(memory), self.v_proj(memory)], -1)
        return self.o_proj(mixed.clamp(-2, 2))


@pytest.fixture
def launches(pretended_gpu: None, monkeypatch: pytest.MonkeyPatch) -> Iterator[list[int]]:
    """The n of each kernel that a swapped layer runs."""
    from tilewright import _layers, _torch

    widths: list[int] = []
    real = _torch.enqueue

    def enqueue(*arguments: object) -> None:
        real(*arguments)  # type: ignore[arg-type]
        widths.extend(out.shape[-1] for out in arguments if isinstance(out, torch.Tensor))

    monkeypatch.setattr(_layers, "card_of", lambda device: "H100")
    for module in (_layers, _torch):
        monkeypatch.setattr(module, "enqueue", enqueue)
    with torch.no_grad():
        yield widths


def test_an_optimized_model_computes_the_same(launches: list[int], monkeypatch: pytest.MonkeyPatch) -> None:
    model = torch.nn.Sequential(Block(), Block())
    original = copy.deepcopy(model)
    report = tilewright.optimize(model, range(1, 9), seconds=8)
    assert [(len(layer.names), layer.n, layer.tokens) for layer in report.layers] == [
        (2, 128, [range(1, 9)]),
        (2, 64, [range(1, 9)]),
    ]
    assert "x cuBLAS at 1..8 tokens" in repr(report)

    def kernels_run(
        subject: torch.nn.Module, *inputs: torch.Tensor, like: torch.nn.Module = original
    ) -> list[int]:
        launches.clear()
        assert torch.equal(subject(*inputs), like(*inputs))
        return list(launches)

    x = integers(2, 3, 64).bfloat16() / 2
    assert kernels_run(model, x) == [128, 64, 128, 64]
    assert kernels_run(torch.compile(model, fullgraph=True, backend="aot_eager"), x) == [128, 64, 128, 64]
    assert kernels_run(model, integers(9, 64).bfloat16()) == []
    with torch.enable_grad():
        assert kernels_run(model, x) == []
    with torch.inference_mode():
        assert kernels_run(model, x + 0) == [128, 64, 128, 64]

    storages = {p.untyped_storage().data_ptr(): p.untyped_storage().nbytes() for p in model.parameters()}
    assert sum(storages.values()) == sum(p.nbytes for p in original.parameters())
    original[0].v_proj.weight.neg_()
    model.load_state_dict(original.state_dict())
    assert kernels_run(model, x) == [128, 64, 128, 64]
    assert kernels_run(copy.deepcopy(model), x) == [64, 64]
    assert kernels_run(copy.deepcopy(model).float(), x.float(), like=copy.deepcopy(original).float()) == []

    # With another input for k and v, one stacked product is wasted, and no later one.
    assert kernels_run(model[0], x, -x, like=original[0]) == [128, 64]
    assert kernels_run(model[0], x, -x, like=original[0]) == [64]

    report.undo()
    assert repr(model) == repr(original)
    assert kernels_run(model, x) == []

    monkeypatch.setenv("PRETEND_DEATH", "1")
    tilewright.optimize(model, range(1, 9), seconds=8)
    assert kernels_run(model, x) == [128, 64, 128, 64], "the second run measures nothing"


def test_one_number_of_tokens_will_do(launches: list[int]) -> None:
    model = Block().o_proj
    assert tilewright.optimize(model, tokens=1, seconds=2).layers[0].tokens == [range(1, 2)]
    x = integers(1, 1, 64).bfloat16()
    assert torch.equal(model(x), x @ model.weight.T)
    assert launches == [64]


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w.T,
        lambda w: w[:48],
        lambda w: torch.cat([w, w]),
        lambda w: torch.cat([w[0, :1], w.flatten()])[1:].view(64, 64),
    ],
    ids=["transposed", "cut", "grown", "misaligned"],
)
def test_a_weight_that_changes_its_form_goes_back_to_pytorch(
    launches: list[int], change: Callable[[torch.Tensor], torch.Tensor]
) -> None:
    layer, x = Block().o_proj, integers(1, 64).bfloat16()
    tilewright.optimize(layer, tokens=1, seconds=2)
    layer(x)
    layer.weight.data = change(layer.weight.data)
    assert torch.equal(layer(x), x @ layer.weight.T)
    assert launches == [64]


def test_without_a_gpu_nothing_is_swapped() -> None:
    model = torch.nn.Sequential(Block(), torch.nn.Linear(4, 4).double())
    before = repr(model)
    remarks = [layer.remark for layer in tilewright.optimize(model).layers]
    assert remarks[0] == "left alone: the weights are on cpu, where nothing can be timed"
    assert remarks[-1] == "left alone: the weights are torch.float64"
    assert repr(model) == before


def test_a_llama_generates_and_saves_as_before(launches: list[int], tmp_path: Path) -> None:
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.LlamaConfig(num_hidden_layers=1, vocab_size=64, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    tokens = torch.tensor([[3, 4], [5, 6]])
    expected = model(tokens).logits
    tilewright.optimize(model, range(1, 5), seconds=6)
    torch.testing.assert_close(model(tokens).logits, expected, rtol=0, atol=0.01)
    assert launches == [128, 64, 64, 64, 64], "the gate and its up projection give one result"
    assert model.generate(tokens, max_new_tokens=2, min_new_tokens=2).shape == (2, 4)
    model.save_pretrained(tmp_path / "saved")
    assert torch.equal(type(model).from_pretrained(tmp_path / "saved")(tokens).logits, expected)


class Mlp(torch.nn.Module):
    def __init__(self, activation: Callable[[torch.Tensor], torch.Tensor], gain: float | None = None) -> None:
        super().__init__()
        self.gate_proj, self.up_proj = (torch.nn.Linear(64, 128, bias=False) for _ in range(2))
        self.down_proj = torch.nn.Linear(128, 64, bias=False)
        self.activation, self.gain = activation, gain

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = self.up_proj(x) * self.activation(self.gate_proj(x))
        return self.down_proj(inner if self.gain is None else inner * self.gain)


@pytest.mark.parametrize(
    ("mlp", "name"),
    [
        (Mlp(torch.nn.SiLU()), "silu(gate_proj)*up_proj"),
        (Mlp(torch.nn.GELU("tanh")), "gelu(gate_proj)*up_proj"),
        (Mlp(torch.nn.functional.gelu), "gelu_erf(gate_proj)*up_proj"),
        (Mlp(torch.nn.ReLU6()), "gate_proj+up_proj"),
        (Mlp(torch.nn.PReLU(init=0)), "gate_proj+up_proj"),
        (Mlp(torch.nn.SiLU(), gain=2), "gate_proj+up_proj"),
    ],
)
def test_an_mlp_is_fused_only_if_it_does_nothing_else(mlp: Mlp, name: str) -> None:
    assert [layer.names for layer in tilewright.optimize(mlp).layers] == [[name], ["down_proj"]]


def test_a_fused_mlp_gives_way_to_hooks_and_to_undo(launches: list[int]) -> None:
    model, x = Mlp(torch.nn.SiLU()).bfloat16(), torch.randn(2, 2, 64).bfloat16()
    expected = model(x)
    report = tilewright.optimize(model, range(1, 5), seconds=4)
    for subject in (model, copy.deepcopy(model), torch.compile(model, fullgraph=True, backend="aot_eager")):
        launches.clear()
        torch.testing.assert_close(subject(x), expected, rtol=0, atol=0.005)
        assert launches == [128, 64]
    hook = model.up_proj.register_forward_hook(lambda *_: torch.zeros(2, 2, 128).bfloat16())
    assert not model(x).any()
    hook.remove()
    report.undo()
    assert torch.equal(model(x), expected) and "forward" not in vars(model)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_pruned_mlp_goes_back_to_pytorch(launches: list[int], compiled: bool) -> None:
    model, x = Mlp(torch.nn.SiLU()).bfloat16(), torch.randn(2, 64).bfloat16()
    report = tilewright.optimize(model, range(1, 5), seconds=4)
    for layer in (model.gate_proj, model.up_proj):
        layer.weight.data = layer.weight.data[:96]
    model.down_proj.weight.data = model.down_proj.weight.data[:, :96].contiguous()
    found = (torch.compile(model, fullgraph=True, backend="aot_eager") if compiled else model)(x)
    assert launches == []
    report.undo()
    assert torch.equal(found, model(x))


def check_family(config: object, launches: list[int], seconds: float) -> tilewright.Report:
    import transformers

    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    tokens = torch.tensor([[3, 4], [5, 6]])
    expected = model(tokens).logits
    report = tilewright.optimize(model, range(1, 5), seconds=seconds)
    assert float((model(tokens).logits - expected).norm() / expected.norm()) < 0.02
    swapped = list(launches)
    launches.clear()
    torch.compile(model, backend="aot_eager")(tokens)
    assert set(launches) == set(swapped)
    launches[:] = swapped
    report.undo()
    assert torch.equal(model(tokens).logits, expected) and launches == swapped
    return report


def test_gpt2_s_layers_have_their_weights_transposed(launches: list[int]) -> None:
    transformers = pytest.importorskip("transformers")
    check_family(
        transformers.GPT2Config(n_layer=1, n_embd=64, n_head=2, n_inner=128, vocab_size=72), launches, 8
    )
    assert launches == [192, 64, 128, 64, 72]


def test_experts_become_two_grouped_products(launches: list[int]) -> None:
    transformers = pytest.importorskip("transformers", minversion="5")
    sizes = {
        "hidden_size": 64,
        "moe_intermediate_size": 48,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
    }
    config = transformers.Qwen3MoeConfig(
        num_hidden_layers=1,
        vocab_size=72,
        num_experts=5,
        num_experts_per_tok=2,
        initializer_range=0.2,
        **sizes,
    )
    report = check_family(config, launches, 8)
    assert launches == [128, 64, 96, 64, 72]
    assert [layer.tokens for layer in report.layers if "experts" in layer.names[0]] == [[range(1, 5)]] * 2
