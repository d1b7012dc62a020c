"""Students copy the lessons' code into their own work. Here it meets models that the lessons do not have."""

import ast
import copy
from functools import partial

import nbformat
import pytest
import torch
import transformers
from torch import nn

from course_utils import catalog, gemm, measure, numerics


def copied(module, **given):
    """The functions and classes that a module defines."""
    [path] = catalog.CHECKOUT.glob(f"notebooks/{module}_*.ipynb")
    names = {"torch": torch, "nn": nn, "F": nn.functional, "copy": copy, "partial": partial, "device": "cpu"}
    names |= dict(gemm=gemm, measure=measure, numerics=numerics, **given)
    for cell in nbformat.read(path, 4).cells:
        if cell.cell_type == "code" and not cell.source.startswith("%%"):
            for node in ast.parse(cell.source).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    try:
                        exec(ast.unparse(node), names)
                    except NameError:  # a default argument from the lesson's own data
                        continue
    return names


def t5():
    config = transformers.T5Config(vocab_size=64, d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=2)
    return transformers.T5EncoderModel(config).eval()


def close(got, wanted):
    return (got - wanted).norm() < 0.05 * wanted.norm()


@pytest.mark.parametrize(("module", "name"), [("07", "quantized"), ("14", "swapped")])
@torch.no_grad()
def test_t5_with_its_bias_free_layers_is_quantized(module, name):
    model, tokens = t5(), torch.arange(24).view(2, 12)
    small = copied(module)[name](model, dim=1)
    assert not any(isinstance(layer, nn.Linear) for layer in small.modules())
    assert close(small(tokens)[0], model(tokens)[0])


def test_swapping_nothing_is_an_error():
    with pytest.raises(ValueError, match="no linear layer"):
        copied("14")["swapped"](nn.Sequential(nn.ReLU()), dim=1)


@pytest.mark.parametrize(
    ("width", "before"), [(11_008, None), (100, None), (256, nn.SiLU()), (256, nn.RMSNorm(256))]
)
@torch.no_grad()
def test_the_fused_layer_takes_any_width_and_any_operation_in_front(width, before):
    layer, x = nn.Linear(width, 16), torch.randn(3, width)
    wanted = layer(before(x) if before else x)
    fused = copied("14", just_quantize="never launched")["FusedLinear"](layer, before).half().float()
    assert close(fused(x if before else x.half()), wanted)


def test_t5_runs_with_one_layer_in_fp32():
    model, tokens = t5(), torch.arange(12)[None]
    wanted, mlp = model(tokens)[0], model.encoder.block[0].layer[1].DenseReluDense
    mlp.wo = copied("12")["InFP32"](mlp.wo)
    assert torch.equal(model(tokens)[0], wanted)


def test_trace_follows_layers_that_return_tuples():
    names = copied("12")
    names["trace"].__globals__["autocast"] = partial(torch.autocast, "cpu", torch.bfloat16)
    assert "encoder.block.0.layer.0.SelfAttention" in names["trace"](t5(), torch.arange(12)[None])["name"]


def test_padding_keeps_the_loss_of_a_head_that_has_a_bias():
    config = transformers.DistilBertConfig(vocab_size=61, dim=32, n_layers=1, n_heads=2, hidden_dim=64)
    model, tokens = transformers.DistilBertForMaskedLM(config).eval(), torch.arange(24).view(2, 12)
    nn.init.normal_(model.vocab_projector.bias)
    got = copied("18")["padded"](model)(tokens, labels=tokens)
    assert got.logits.shape[-1] == 64 and torch.allclose(got.loss, model(tokens, labels=tokens).loss)


@pytest.mark.parametrize("attention", ["plain_attention", "fused_attention"])
@torch.no_grad()
def test_the_ladders_model_is_gpt2(attention):
    config = transformers.GPT2Config(vocab_size=50, n_embd=128, n_layer=2, n_head=2, n_positions=16)
    theirs, names = transformers.GPT2LMHeadModel(config).eval(), copied("19")
    for parameter in theirs.parameters():
        parameter.normal_(std=0.3)
    ours = names["GPT"](50, 128, 2, 16)
    renamed = {"wte": "embed", "wpe": "position", "ln_f": "head.norm", "h.": "blocks.", "ln_": "norm"}
    renamed |= {"attn.c_attn": "qkv", "attn.c_proj": "project", "mlp.c_fc": "up", "mlp.c_proj": "down"}
    state = {}
    for key, value in theirs.transformer.named_parameters():
        value = value.t() if ".c_" in key else value
        for old, new in renamed.items():
            key = key.replace(old, new)
        state[key] = value
    ours.load_state_dict(state)
    ours.attention, tokens = names[attention], torch.randint(50, (2, 16))
    assert torch.allclose(ours(tokens[:, :-1], tokens[:, 1:]), theirs(tokens, labels=tokens).loss, rtol=1e-4)
