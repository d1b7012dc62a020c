"""What module 18 says of a GPU's results."""

import math

from ...claims import Claim, ratio

TOTAL = "total MiB"

CLAIMS = [
    ratio("18-padding", "padding leaves the loss as it was", "came", "padded", 0.999, 1.001, column="loss"),
    ratio("18-padding", "and speeds the head up", "came", "padded", 1.05, column="head's forward ms"),
    Claim(
        "18-scales",
        "the audit's range of scales is safe, and a wall stands above it",
        lambda t: all(x < 2 for x in t.where(safe=True)["error %"]) and not math.isfinite(t["error %"][-1]),
    ),
    Claim(
        "18-camera",
        "only the raw counts in FP16 give no finite loss",
        lambda t: t.where(**{"loss is finite": False})["name"] == ["FP16"],
    ),
    ratio("18-inference", "autocast takes more memory than FP32", "no_grad", "FP32", 1.2, column=TOTAL),
    ratio("18-inference", "FP16 weights take half", "FP32", "FP16 weights", 1.9, 2.1, column=TOTAL),
]
