"""Module 18: a model in the middle of its training, and a search whose trials are counted."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ...checks.harnesses import linear


def mid_training(
    answer: Any, weights: list[torch.Tensor], order: list[int], x: torch.Tensor
) -> dict[str, Any]:
    """The layers run in this `order`, each followed by a tanh. A layer that runs twice has its first name."""
    layers = [linear(weight) for weight in weights]
    model = nn.Sequential(*(part for i in order for part in (layers[i], nn.Tanh())))
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    headroom = answer(model, x, lambda y: (y - 2).square().sum())
    kept = all(p.grad is not None and bool((p.grad == 1).all()) for p in model.parameters())
    hooks = [{**m._forward_hooks, **m._forward_pre_hooks, **m._backward_hooks} for m in model.modules()]
    return {
        "the headroom": headroom,
        "each .grad, afterwards,": "as it was" if kept else "changed",
        "the number of hooks left": sum(map(len, hooks)),
    }


def all_are_wide(culprits: list[str], wide: list[str]) -> bool:
    return set(culprits) <= set(wide)


def search(answer: Any, count: int, works: Callable[[list[str]], bool], limit: int) -> dict[str, Any]:
    trials = []

    def counted(wide: Any) -> bool:
        trials.append(1)
        return works(list(wide))

    return {"layers": sorted(answer([f"h.{i}" for i in range(count)], counted)), "trials": len(trials)}


def within_limit(result: dict[str, Any], count: int, works: Any, limit: int) -> dict[str, Any]:
    trials = f"at most {limit}" if result["trials"] <= limit else f"more than {limit}"
    return {"the list of culprits": result["layers"], "the number of trials": trials}
