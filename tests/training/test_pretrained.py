"""Loading GPT-2 when the Hub is of no use, and what module 14's recordings must show."""

import http.server
import re
import threading

import pytest
import torch

from course_utils import catalog, measure, training
from course_utils.errors import InputError
from course_utils.training import pretrained

NAME = "distilbert/distilgpt2"


@pytest.fixture
def useless_hub(request, monkeypatch, tmp_path):
    """An empty cache, and a local Hub that refuses every request or leaves it waiting."""
    hub = pytest.importorskip("huggingface_hub")
    finished = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if request.param == "silent":
                finished.wait(30)
            self.send_error(403)

        def log_message(self, *args):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(hub, "hf_hub_url", lambda *_: f"http://127.0.0.1:{server.server_port}/config.json")
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setitem(pretrained._LAYERS, NAME, 1)
    if request.param == "silent":
        monkeypatch.setattr(pretrained, "_PATIENCE_SECONDS", 0.3)
    yield
    finished.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("useless_hub", "reason"),
    [("refusing", "has no access"), ("silent", "gave no answer")],
    indirect=["useless_hub"],
)
def test_with_no_hub_the_weights_are_random_and_accuracy_is_recorded(useless_hub, reason):
    gpt2 = training.load_gpt2(NAME)
    assert not gpt2.trained and "RANDOM weights" in repr(gpt2) and reason in repr(gpt2)
    assert "Error" not in repr(gpt2)
    assert gpt2.model(gpt2.tokens(2, 3)).logits.shape == (2, 3, 50257)
    table = gpt2.live_or_recorded("14-blocks", lambda: pytest.fail("random weights were scored"))
    assert (table.source.how, table.source.device) == ("recorded", "cpu")


def test_the_trained_model_reads_the_text():
    pytest.importorskip("transformers")
    gpt2 = training.load_gpt2(NAME)
    if not gpt2.trained:
        pytest.skip(gpt2.trouble)
    tokens = gpt2.tokens(2, 32)
    assert not torch.equal(tokens, gpt2.tokens(2, 32, "train"))
    logits = gpt2.model(tokens).logits[:, :-1]
    assert torch.nn.functional.cross_entropy(logits.mT, tokens[:, 1:]) < 7  # a blind guess scores 10.8
    with pytest.raises(InputError, match="holds only"):
        gpt2.tokens(10_000, 256)
    with pytest.raises(InputError, match="from 1 to 1024"):
        gpt2.tokens(1, 2000)


def test_an_unknown_model_is_refused():
    with pytest.raises(InputError, match="openai-community/gpt2"):
        training.load_gpt2("gpt3")


def test_the_recorded_accuracy_bears_out_the_lesson():
    _, per_tensor, per_token = measure.recorded("14-blocks")["rise %"]
    unsmoothed, all_in_weight, smoothed, centred = measure.recorded("14-head")["rise %"]
    _, fused = measure.recorded("14-fused-accuracy")["rise %"]
    assert min(per_tensor, unsmoothed, all_in_weight) > 20
    assert per_token < 2 and max(smoothed, centred, fused) < 3


def test_the_text_holds_what_module_14_asks_for_on_a_gpu():
    lesson = (catalog.CHECKOUT / "notebooks/14_real_model.ipynb").read_text(encoding="utf-8")
    passages = int(re.search(r'gpt2\\", (\d+)\)\\n', lesson)[1])
    gpt2 = training.load_gpt2(NAME)  # it has GPT-2's tokenizer
    if not gpt2.trained:
        pytest.skip(gpt2.trouble)
    assert passages > 4 and gpt2.tokens(passages, 256).shape == (passages, 256)


@pytest.mark.parametrize("useless_hub", ["refusing"], indirect=True)
def test_with_no_hub_t5_is_random_and_its_recordings_bear_out_module_18(useless_hub):
    t5 = training.load_t5_encoder()
    assert not t5.trained and t5.model(t5.tokens(2, 3))[0].shape == (2, 3, 512)
    cures = t5.live_or_recorded("18-t5-cures", lambda: pytest.fail("random weights were scored"))
    assert cures["not finite"] == [1, 1, 0, 0, 0]
    _, _, widened, bf16, half = cures["median error %"]
    assert bf16 > 3 * widened and half > 10 * widened
    [overflow] = [row for row in measure.recorded("18-t5-peaks").rows if row["peak"] > 65_504]
    assert overflow["block"] == 6 and "block.6" not in measure.recorded("18-t5-first")["layers"][0]
