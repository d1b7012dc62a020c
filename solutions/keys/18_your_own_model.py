"""The cases, known mistakes and other right answers of module 18's exercises."""

from course_utils.lessons.m18_your_own_model.harness import all_are_wide, mid_training, search, within_limit
from course_utils.teaching import Case, Hidden, Key

key = Key()
key.lab_report(
    {
        "a prediction with a reason": 1,
        "an audit of a model and a batch of your own": 3,
        "one change, with time and peak memory before and after, and its results checked": 3,
        "the findings explained, and a limit of the audit named": 3,
    }
)

# 1. Padding a trained network

pad = key.function("pad_channels", returns=["first", "bias", "second"])


def weights(draw, channels):
    return (
        draw.uniform(1, 2, channels, 2, 3, 3),
        draw.uniform(1, 2, channels),
        draw.uniform(1, 2, 3, channels, 3, 3),
    )


@pad.part("a few channels", points=3)
def _(draw):
    yield Case("five channels", *weights(draw, 5))


@pad.part("any number of channels", points=3)
def _(draw):
    yield Case("eight channels", *weights(draw, 8))
    yield Case("nine channels", *weights(draw, 9))


pad.mistake(
    "pads a multiple", "a multiple of 8 needs no new channels.", {"-len(bias) % 8": "8 - len(bias) % 8"}
)
pad.mistake(
    "adds the remainder",
    "you added the remainder. Add what is missing to the next multiple.",
    {"-len(bias) % 8": "len(bias) % 8"},
)
pad.mistake(
    "pads the outputs",
    "the channels are the second layer's inputs, which are its dimension 1.",
    {"second, (0, 0, 0, 0, 0, extra)": "second, (0, 0, 0, 0, 0, 0, 0, extra)"},
)
pad.also_right("""
    def pad_channels(first, bias, second):
        def grown(x, dim):
            shape = list(x.shape)
            shape[dim] = (shape[dim] + 7) // 8 * 8 - shape[dim]
            return torch.cat([x, torch.zeros(shape)], dim)

        return grown(first, 0), grown(bias, 0), grown(second, 1)
""")
pad.nearest("""
    def pad_channels(first, bias, second):
        channels = (len(bias) + 7) // 8 * 8
        torch.manual_seed(0)
        one, two = nn.Conv2d(first.shape[1], channels, 3), nn.Conv2d(channels, len(second), 3)
        return one.weight.data, one.bias.data, two.weight.data
""")

# 2. The headroom of the gradients

headroom = key.function("gradient_headroom", harness=mid_training, rtol=1e-3)


def layers(draw, low, high):
    return [draw.uniform(low, high, 3, 3) for _ in range(2)]


@headroom.part("each layer runs once", points=4)
def _(draw):
    yield Case("two layers", layers(draw, 0.1, 0.3), [0, 1], draw.uniform(0.1, 0.5, 2, 3))


@headroom.part("a layer runs twice", points=3)
def _(draw):
    yield Case("its later call is the worse", layers(draw, 0.1, 0.2), [0, 1, 0], draw.uniform(0.1, 0.5, 2, 3))
    yield Case(
        "its earlier call is the worse", layers(draw, 0.6, 0.9), [0, 1, 0], draw.uniform(0, 0.01, 2, 3)
    )


headroom.mistake(
    "calls backward",
    "backward() adds to each .grad. torch.autograd.grad does not.",
    {"torch.autograd.grad(loss(model(x)), list(model.parameters()))": "loss(model(x)).backward()"},
)
headroom.mistake(
    "no abs", "a gradient can be negative. Take the largest magnitude.", {"gradient.abs()": "gradient"}
)
headroom.mistake(
    "one call counts",
    "a layer that runs twice has two gradients. Keep the smaller headroom.",
    {"min(room, found.get(name, room))": "room"},
)
headroom.mistake("leaves hooks", "remove each layer's hook when you are done.", {"hook.remove()": "pass"})
headroom.also_right("""
    def gradient_headroom(model, x, loss):
        names = {layer: name for name, layer in model.named_modules() if type(layer) is nn.Linear}
        calls = []
        hooks = [layer.register_forward_hook(lambda m, _, y: calls.append((names[m], y))) for layer in names]
        value = loss(model(x))
        for hook in hooks:
            hook.remove()
        sizes = [float(g.abs().max()) for g in torch.autograd.grad(value, [y for _, y in calls])]
        return {
            name: 65504 / max(size for (each, _), size in zip(calls, sizes) if each == name)
            for name in names.values()
        }
""")
headroom.nearest("""
    def gradient_headroom(model, x, loss):
        layers = audit(model, x, loss=loss).layers
        return {name: layer.gradient_headroom for name, layer in layers.items() if layer.type == "Linear"}
""")

# 3. The fewest layers to keep in FP32

fewest = key.function("culprits", harness=search, judge=within_limit)


def model(label, count, bad, limit):
    return Case(label, count, Hidden(all_are_wide, [f"h.{i}" for i in bad]), limit)


@fewest.part("the right layers", points=3)
def _(draw):
    yield model("one culprit among 6 layers", 6, [draw.integer(0, 5)], 1000)
    yield model("two culprits among 7 layers", 7, [draw.integer(0, 2), draw.integer(4, 6)], 1000)
    yield model("no culprit", 5, [], 1000)


@fewest.part("few trials", points=4)
def _(draw):
    spread = [draw.integer(start, start + 39) for start in (0, 44, 88)]
    yield model("three culprits among 128 layers", 128, spread, 50)
    start = draw.integer(0, 125)
    yield model("three neighbours among 128 layers", 128, range(start, start + 3), 50)


fewest.mistake(
    "widens one at a time",
    "with two culprits, no single wide layer is enough. Leave layers out instead.",
    """
    def culprits(names, works):
        return [] if works([]) else [name for name in names if works([name])]
    """,
)
fewest.mistake(
    "leaves out one at a time",
    "the layers are right, but one trial for each is too many. Clear a group at a time.",
    """
    def culprits(names, works):
        return [name for name in names if not works([other for other in names if other != name])]
    """,
)
fewest.also_right("""
    def culprits(names, works):
        found, end = [], len(names)
        while not works(found):  # the shortest start of the list that works ends with a culprit
            low = 0
            while end - low > 1:
                middle = (low + end) // 2
                low, end = (low, middle) if works(found + names[:middle]) else (middle, end)
            end -= 1
            found.append(names[end])
        return found
""")
fewest.nearest("def culprits(names, works):\n    return [] if works([]) else names")
