"""GPT-2 and T5 from the Hugging Face Hub, or with random weights where the Hub is out of reach."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from .. import hardware, measure
from ..errors import InputError
from .text import prose

_LAYERS = {"openai-community/gpt2": 12, "distilbert/distilgpt2": 6}
# The same formula as GPT-2's own GELU, in one kernel where that takes eight. A baseline must not be slow.
_SETTINGS: dict[str, Any] = {"activation_function": "gelu_pytorch_tanh", "use_cache": False}
_T5: dict[str, Any] = {"d_ff": 1024, "num_layers": 8, "num_heads": 6, "feed_forward_proj": "gated-gelu"}
_PATIENCE_SECONDS = 4.0


@dataclass(frozen=True, repr=False)
class Pretrained:
    """A model on this machine's device, in FP32 and ready for inference. Untrained, it has no tokenizer."""

    name: str
    model: Any
    tokenizer: Any = None
    trouble: str = ""

    @property
    def trained(self) -> bool:
        return self.tokenizer is not None

    def tokens(self, count: int, length: int, split: str = "validation") -> torch.Tensor:
        """`count` passages of `length` tokens, evenly spread over the text. Untrained, they are random."""
        config = self.model.config
        longest = getattr(config, "n_positions", 512)
        if count < 1 or not 1 <= length <= longest:
            raise InputError(f"count must be at least 1, and length from 1 to {longest}.")
        text = " ".join(prose(split).split())
        if not self.trained:
            generator = torch.Generator().manual_seed(len(text))
            return torch.randint(config.vocab_size, (count, length), generator=generator).to(
                self.model.device
            )
        passages = torch.tensor(self.tokenizer(text, verbose=False).input_ids).unfold(0, length, length)
        if count > len(passages):
            raise InputError(f"The {split} text holds only {len(passages)} passages of {length} tokens.")
        return passages[:: len(passages) // count][:count].contiguous().to(self.model.device)

    def live_or_recorded(
        self, name: str, experiment: Callable[[], measure.Table], *, needs: str | tuple[str, ...] = ()
    ) -> measure.Table:
        """As `measure.live_or_recorded`, for an experiment that also needs the trained weights."""
        return (
            measure.live_or_recorded(name, experiment, needs=needs)
            if self.trained
            else measure.recorded(name)
        )

    def __repr__(self) -> str:
        size = f"{self.name}, {sum(p.numel() for p in self.model.parameters()) / 1e6:.0f} million parameters"
        if self.trained:
            return f"{size}, with its trained weights."
        return (
            f"{size}.\n"
            f"Speed and memory are measured here with RANDOM weights, because {self.trouble}.\n"
            "Accuracy is the trained model's, from recordings. Each names the machine that computed it."
        )


def load_gpt2(name: str) -> Pretrained:
    """The model called `name`, from the local cache or the Hub. Failing both, it has random weights."""
    if name not in _LAYERS:
        raise InputError(f"name is {name!r}. Choose from {', '.join(_LAYERS)}.")
    library = _transformers()
    config = library.GPT2Config(n_layer=_LAYERS[name], **_SETTINGS)
    gpt2 = _load(name, library.GPT2LMHeadModel, library.GPT2Tokenizer, config, **_SETTINGS)
    gpt2.model.loss_type = "ForCausalLM"  # the default, but it logs a warning if left to guess
    return gpt2


def load_t5_encoder() -> Pretrained:
    """The encoder of flan-t5-small, found as `load_gpt2` finds its model."""
    library = _transformers()
    config = library.T5Config(**_T5)
    verbosity = library.logging.get_verbosity()
    library.logging.set_verbosity_error()  # it would list the decoder's weights as unused
    try:
        whole = _load("google/flan-t5-small", library.T5EncoderModel, library.T5Tokenizer, config)
    finally:
        library.logging.set_verbosity(verbosity)
    return replace(whole, model=whole.model.encoder)


def _transformers() -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # about a progress bar that we turn off
            import transformers
    except ImportError:
        raise InputError("This model needs the transformers package. Run: pip install transformers") from None
    transformers.logging.disable_progress_bar()
    return transformers


def _load(name: str, model_class: Any, tokenizer_class: Any, config: Any, **settings: Any) -> Pretrained:
    device = hardware.detect().device

    def fetch(*, local_files_only: bool) -> Pretrained:
        model = model_class.from_pretrained(name, local_files_only=local_files_only, **settings)
        tokenizer = tokenizer_class.from_pretrained(name, local_files_only=local_files_only)
        if len(tokenizer) < model.config.vocab_size / 2:  # with its files missing, it loads as nearly empty
            raise OSError("the tokenizer's files are missing")
        return Pretrained(name, model.to(device).eval().requires_grad_(False), tokenizer)

    try:
        return fetch(local_files_only=True)
    except OSError:
        trouble = hub_trouble(name)
    if not trouble:
        print(f"Downloading {name}, at most half a GB. This happens once.")
        try:
            return fetch(local_files_only=False)
        except OSError as error:
            trouble = f"the download failed ({str(error).splitlines()[0]})"
    with torch.device(device):
        model = model_class(config)
    return Pretrained(name, model.eval().requires_grad_(False), trouble=trouble)


def hub_trouble(name: str) -> str:
    """Why the Hub cannot serve `name`, or "". A download would retry for minutes before it said so."""
    import huggingface_hub as hub

    verdict = [f"the Hugging Face Hub gave no answer in {_PATIENCE_SECONDS:g} s"]

    def ask() -> None:
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=2 * _PATIENCE_SECONDS)
            verdict.append("")
        except Exception:  # the types belong to whichever HTTP library this version of the client uses
            verdict.append("this machine has no access to the Hugging Face Hub")

    thread = threading.Thread(target=ask, daemon=True)  # looking up a host's name obeys no timeout
    thread.start()
    thread.join(_PATIENCE_SECONDS)
    return verdict[-1]
