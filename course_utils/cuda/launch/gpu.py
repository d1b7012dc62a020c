"""Loads a compiled kernel with CuPy and launches it on PyTorch's current stream. PyTorch owns all memory."""

import ctypes
import functools
import os
import struct
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch

from ... import hardware
from ..compile.compiler import Build, capability_of, entry_text
from ..errors import RESTART, LaunchError, ToolkitError, fatal_fault
from .driver import launch_early
from .isolated import Job, run_isolated
from .limits import Configuration, Dim3
from .simulation import Arguments

_SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024


class Launcher(threading.local):
    """One kernel on one device. Each Python thread gets its own buffer for the arguments."""

    def __init__(self, compiled: Build, layouts: Sequence[str], device: int) -> None:
        self._name, self._device = compiled.name, device
        self._prints = "vprintf" in entry_text(compiled.ptx, compiled.entry)
        self._shared_allowed = _SHARED_BYTES_WITHOUT_OPT_IN - compiled.resources.shared_bytes
        self._driver = _cupy().cuda.driver
        with torch.cuda.device(device), self._explained():
            _cupy().cuda.runtime.setDevice(device)  # a new thread has no context until it asks for one
            self._function = _load(compiled, device)

        # The driver takes an array of pointers, one to each argument. Each starts at a multiple of 8 bytes.
        slots = [f"{layout}{-struct.calcsize('=' + layout) % 8}x" for layout in layouts]
        *offsets, size = accumulate((struct.calcsize("=" + slot) for slot in slots), initial=0)
        self._pack_into = struct.Struct("=" + "".join(slots)).pack_into
        self._values = (ctypes.c_uint64 * (size // 8))()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_uint64 * len(slots))(*(first + offset for offset in offsets))
        self._address = ctypes.addressof(self._pointers) if slots else 0

    def __call__(self, launch: Configuration, values: Sequence[Any], early: bool = False) -> None:
        grid, block, shared_bytes = launch
        self._pack_into(self._values, 0, *values)
        usual = shared_bytes <= self._shared_allowed and not self._prints
        if usual and torch._C._cuda_getDevice() == self._device:  # type: ignore[attr-defined]
            try:
                return self._launch(grid, block, shared_bytes, early)
            except self._driver.CUDADriverError as error:
                raise self._explain(error) from None

        with torch.cuda.device(self._device), self._explained():
            if shared_bytes > self._shared_allowed:
                _opt_in(self._function, self._device)
                self._shared_allowed = shared_bytes
            if self._prints:
                with _device_output_shown():
                    self._launch(grid, block, shared_bytes, early)
            else:
                self._launch(grid, block, shared_bytes, early)

    def wait(self) -> None:
        """Wait for the kernel, so that a fault is reported here and not by some later call."""
        with self._explained():
            torch.cuda.current_stream(self._device).synchronize()

    def _launch(self, grid: Dim3, block: Dim3, shared_bytes: int, early: bool) -> None:
        # torch.cuda.current_stream() gives the same stream, but takes as long as the launch itself.
        stream = torch._C._cuda_getCurrentRawStream(self._device)  # type: ignore[attr-defined]
        if not early:
            self._driver.launchKernel(self._function, *grid, *block, shared_bytes, stream, self._address, 0)
        elif status := launch_early(self._function, grid, block, shared_bytes, stream, self._address):
            raise self._driver.CUDADriverError(status)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LaunchError:
            raise
        except RuntimeError as error:
            raise self._explain(error) from None

    def _explain(self, error: RuntimeError) -> LaunchError:
        if fault := fatal_fault(error):
            return LaunchError(
                f"{self._name}, or a kernel before it, faulted on the GPU: {fault}.\n{RESTART}"
            )
        hint = "\nNVRTC is newer than the driver: update the driver." if "PTX_VERSION" in str(error) else ""
        return LaunchError(f"The GPU refused {self._name}: {str(error).splitlines()[0]}{hint}")


@functools.cache
def _cupy() -> Any:
    try:
        import cupy
    except (ImportError, TypeError) as error:  # TypeError comes from a conda environment that is not active
        major = str(torch.version.cuda).split(".")[0]
        raise ToolkitError(
            f"Launching on the GPU needs CuPy, which cannot be imported ({str(error).strip()[:100]}).\n"
            f"Run: pip install cupy-cuda{major}x   With conda, activate the environment first."
        ) from None
    return cupy


def launch_in_child(
    compiled: Build,
    device: int,
    launch: Configuration,
    args: Sequence[Any],
    arguments: Arguments,
    timeout: float,
) -> None:
    """Run the kernel in another process, on `arguments`, and copy what it may have written into `args`."""
    job = Job.of(image_for(compiled, device), compiled.entry, device, launch, arguments)
    job = run_isolated(compiled.name, job, timeout)
    for parameter, tensor, place in zip(compiled.parameters, args, job.arguments):
        if isinstance(place, tuple) and not parameter.is_const and tensor.numel():
            data = job.regions[place[0]][1][place[1] :][: tensor.nbytes].copy()
            tensor.data.copy_(torch.from_numpy(data).view(tensor.dtype).view(tensor.shape))


def image_for(compiled: Build, device: int) -> bytes:
    """What the driver should load: machine code for the card's own generation, and PTX for a later one."""
    machine = hardware.detect()
    real = int("{}{}".format(*torch.cuda.get_device_capability(device)))
    offered, built = capability_of(machine.arch) if machine.rehearsing else real, capability_of(compiled.arch)
    if built > offered or (compiled.arch.endswith("a") and built != real):
        raise LaunchError(
            f"{compiled.name} is built for {compiled.arch}, and {machine.label} is sm_{offered}."
        )
    return compiled.cubin if built == real else compiled.ptx.encode() + b"\0"


@functools.cache
def _load(compiled: Build, device: int) -> int:
    """The driver's handle for the kernel. It stays loaded, since a CUDA graph may outlive its Kernel."""
    driver = _cupy().cuda.driver
    return driver.moduleGetFunction(driver.moduleLoadData(image_for(compiled, device)), compiled.entry)


def _opt_in(function: int, device: int) -> None:
    """Allow the kernel all the shared memory that the card has. Launches are checked before they get here."""
    driver = _cupy().cuda.driver
    static = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
    limit = torch.cuda.get_device_properties(device).shared_memory_per_block_optin  # type: ignore[attr-defined]
    driver.funcSetAttribute(function, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit - static)


@contextmanager
def _device_output_shown() -> Iterator[None]:
    """A kernel's printf goes to the process's own stdout, which a notebook does not show: pass it on."""
    flush_c_streams = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush
    sys.stdout.flush()
    flush_c_streams(None)
    with tempfile.TemporaryFile() as captured:
        original = os.dup(1)
        os.dup2(captured.fileno(), 1)
        try:
            yield
            torch.cuda.synchronize()
        finally:
            flush_c_streams(None)
            os.dup2(original, 1)
            os.close(original)
            captured.seek(0)
            print(captured.read().decode(errors="replace"), end="")
