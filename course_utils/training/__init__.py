"""A small transformer and its text, GPT-2 and T5, and `watch`, which finds numerical trouble in any model.

The training step itself is written in the notebooks.
"""

from .findings import Finding, Report
from .model import Transformer
from .pretrained import load_gpt2, load_t5_encoder
from .text import VOCABULARY, batches
from .watching import watch

__all__ = [
    "VOCABULARY",
    "Finding",
    "Report",
    "Transformer",
    "batches",
    "load_gpt2",
    "load_t5_encoder",
    "watch",
]
