"""The calls of CUDA's driver that CuPy does not offer."""

import ctypes
import functools
import sys
from typing import Any

from .limits import Dim3


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def launch_early(function: int, grid: Dim3, block: Dim3, shared_bytes: int, stream: int, values: int) -> int:
    """A programmatic dependent launch. Returns the driver's status.

    cuda.bindings only lays out the settings. Its own first call looks up every function that it knows of,
    which fails for those newer than the driver, and memcheck reports each call that fails.
    """
    settings = _early_settings(grid, block, shared_bytes, stream)
    return library().cuLaunchKernelEx(*map(ctypes.c_void_p, (settings.getPtr(), function, values, None)))


@functools.lru_cache(maxsize=1024)
def _early_settings(grid: Dim3, block: Dim3, shared_bytes: int, stream: int) -> Any:
    from cuda.bindings import driver

    attribute, settings = driver.CUlaunchAttribute(), driver.CUlaunchConfig()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    settings.gridDimX, settings.gridDimY, settings.gridDimZ = grid
    settings.blockDimX, settings.blockDimY, settings.blockDimZ = block
    settings.sharedMemBytes, settings.hStream = shared_bytes, stream
    settings.attrs, settings.numAttrs = [attribute], 1
    return settings
