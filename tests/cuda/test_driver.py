"""What reaches the driver, read as cuda.h lays it out."""

import ctypes
import struct
from types import SimpleNamespace

import pytest

from course_utils.cuda.launch import driver

pytest.importorskip("cuda.bindings")

CONFIG, ATTRIBUTE = struct.Struct("3I3IIPPI"), struct.Struct("i4xi")
PROGRAMMATIC_STREAM_SERIALIZATION = 6


def test_an_early_launch_passes_whole_addresses_and_returns_the_status(monkeypatch):
    seen = []

    @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)
    def launch(config, *rest):
        *sizes, attributes, count = CONFIG.unpack(ctypes.string_at(config, CONFIG.size))
        seen.append((sizes, count, ATTRIBUTE.unpack(ctypes.string_at(attributes, ATTRIBUTE.size)), rest))
        return 701

    untyped = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.cast(launch, ctypes.c_void_p).value)  # as a library's is
    monkeypatch.setattr(driver, "library", lambda: SimpleNamespace(cuLaunchKernelEx=untyped))
    function, stream, values = 2**46 + 8, 2**45 + 16, 2**44 + 24
    assert driver.launch_early(function, (128, 2, 3), (96, 4, 1), 232_448, stream, values) == 701
    sizes = [128, 2, 3, 96, 4, 1, 232_448, stream]
    assert seen == [(sizes, 1, (PROGRAMMATIC_STREAM_SERIALIZATION, 1), (function, values, None))]
