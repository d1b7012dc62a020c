"""Fresh numbers for module 18's computed checks."""

import math

from course_utils.teaching import Quiz

quiz = Quiz()
quiz.vary(
    1,
    lambda k, n, rows: (2 * rows * 5 * n * k, f"Linear({k}, {n})", f"ones({rows}, 5, {k})"),
    k=[10, 8, 30],
    n=[20, 16, 50],
    rows=[3, 2, 4],
)
quiz.vary(
    2,
    lambda peak: (2 ** math.floor(math.log2(65504 / peak)), f"pass is {peak}."),
    peak=[3, 0.3, 1.5, 6, 12, 20, 100],
)
quiz.vary(5, lambda mib: (1.5 * mib, f"take {mib} MiB"), mib=[16, 20, 40, 48, 100, 240])
