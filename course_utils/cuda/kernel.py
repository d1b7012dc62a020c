"""`Kernel`: one compiled CUDA function."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import hardware
from ..errors import InputError, InputTypeError
from .compile import compiler
from .compile.compiler import Resources
from .doctor.diagnosis import diagnose
from .doctor.report import Report
from .doctor.tolerances import Asked
from .estimates.estimate import Estimate, estimate
from .launch import limits
from .launch.arguments import CPU, Binder
from .launch.isolated import Job
from .launch.limits import Configuration, Occupancy
from .launch.simulation import simulate, simulator_arguments

if TYPE_CHECKING:
    from .launch.gpu import Launcher

Size = int | Sequence[int]

_MAX_LAUNCHES_REMEMBERED = 1024


class Kernel:
    """The `__global__` function called `name` in `source`, compiled for `arch`.

    `name` may be a template's instance, such as "gemm<int8_t>". `arch` is by default the GPU at hand, or
    "sm_75" where there is none. `options` go to the compiler: ["-DTILE=32"]. The source may include the
    headers in the course's kernels/ folder.
    """

    def __init__(
        self, source: str, name: str, arch: str | None = None, *, options: Sequence[str] = ()
    ) -> None:
        for what, value in [("source", source), ("name", name)]:
            if not isinstance(value, str):
                raise InputTypeError(f"A kernel's {what} must be a str, but is a {type(value).__name__}.")
        if isinstance(options, str) or not all(isinstance(option, str) for option in options):
            raise InputTypeError('options must be a list of strings, such as ["-DTILE=32"].')
        self.source, self.name = source, name
        self.arch = hardware.detect().arch if arch is None else arch
        self._build = compiler.build(source, name, self.arch, tuple(options))
        self._bind = Binder(name, self._build.parameters)
        self._launchers: dict[int, Launcher] = {}
        self._accepted: dict[tuple[Any, ...], Configuration] = {}

    def launch(self, grid: Size, block: Size, *args: Any, shared_bytes: int = 0) -> None:
        """Run the kernel on `grid` blocks of `block` threads, each with `shared_bytes` of dynamic memory.

        With CUDA tensors it is queued on PyTorch's current stream. With CPU tensors or NumPy arrays the
        simulator runs it. Either way the arguments are checked against the kernel's signature.
        """
        values, device = self._bind(args)
        if device is None:
            device = default_device()
        self._run(self._checked(grid, block, shared_bytes, device), args, values, device)

    def launch_isolated(
        self, grid: Size, block: Size, *args: Any, shared_bytes: int = 0, timeout: float = 30
    ) -> None:
        """As `launch`, but in a child process that is stopped after `timeout` seconds.

        A fault there cannot harm this process, and leaves the tensors as they were. Starting the child
        takes far longer than most kernels do, so never time this. CPU tensors are simulated as usual.
        """
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise InputError(f"timeout is {timeout!r}. Give a number of seconds, such as 30.")
        values, device = self._bind(args)
        if device is None:
            device = default_device()
        launch = self._checked(grid, block, shared_bytes, device)
        if device == CPU or 0 in launch.grid:
            return self._run(launch, args, values, device)
        from .launch.gpu import launch_in_child

        arguments = simulator_arguments(self._build, self._bind.layouts, args, values, for_gpu=True)
        launch_in_child(self._build, device, launch, args, arguments, timeout)

    def diagnose(
        self,
        grid: Size,
        block: Size,
        *args: Any,
        shared_bytes: int = 0,
        expected: Mapping[str, Any] | None = None,
        tolerance: float | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        quick: bool = False,
    ) -> Report:
        """Run the kernel in the simulator, on copies of the arguments, and report its faults and counters.

        `expected` maps an output parameter's name to its right value. Integers must match exactly. Floats
        may be off by `atol + rtol * |expected|`, which by default is what the formats that the kernel used
        can explain. With no `atol`, it is `rtol` times a typical value; `tolerance` is such an `rtol`.
        `quick` skips the second run, on a barely optimized build, which finds bugs that the optimizer hides.
        """
        values, _ = self._bind(args)
        launch = self._checked(grid, block, shared_bytes, CPU)
        asked = Asked(tolerance, rtol, atol)
        return diagnose(self._build, launch, self._bind.layouts, args, values, expected, asked, quick)

    def estimate(
        self, grid: Size, block: Size, *args: Any, shared_bytes: int = 0, gpu: str = "t4"
    ) -> Estimate:
        """How long this launch would take on a card, and what limits it. Calculated, not measured.

        It simulates a few blocks, so the launch may be of any size. The arguments are left as they are.
        """
        values, _ = self._bind(args)
        return estimate(self._build, (grid, block, shared_bytes), self._bind.layouts, args, values, gpu)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The kernel's parameters, in order."""
        return tuple(parameter.name for parameter in self._build.parameters)

    @property
    def resources(self) -> Resources:
        """Registers, static shared memory and spills, as the compiler reports them."""
        return self._build.resources

    def occupancy(self, block: Size, shared_bytes: int = 0) -> Occupancy:
        """How full blocks of this size keep a T4's multiprocessor, and what limits that."""
        return limits.occupancy_of(self._build, block, shared_bytes)

    @property
    def uses_tensor_cores(self) -> bool:
        """Whether the compiled code holds a matrix instruction. The source's text does not count."""
        return bool(re.search(r"\b(wmma\.mma|mma|wgmma\.mma_async|tcgen05\.mma)\.\w", self._instructions))

    @property
    def ptx(self) -> str:
        """The compiler's portable output, which the simulator runs."""
        return self._build.ptx

    @functools.cached_property
    def sass(self) -> str:
        """The machine code that the GPU runs, one instruction a line."""
        return compiler.disassemble(self._build)

    def __repr__(self) -> str:
        parameters = ", ".join(parameter.declaration for parameter in self._build.parameters)
        return f"<Kernel {self.name}({parameters}) for {self.arch}>"

    @property
    def _instructions(self) -> str:
        code = compiler.entry_text(self._build.ptx, self._build.entry)
        return re.sub(r"//.*|^\s*\.(file|loc)\b.*", "", code, flags=re.MULTILINE)

    def _checked(self, grid: Size, block: Size, shared_bytes: int, device: int) -> Configuration:
        """The launch in plain integers. Checking costs more than launching, so answers are remembered."""
        key = (grid, block, shared_bytes, device)
        try:
            return self._accepted[key]
        except KeyError:
            hashable = True
        except TypeError:
            hashable = False
        launch = limits.check_launch(self._build, grid, block, shared_bytes, on_gpu=device != CPU)
        if hashable:
            if len(self._accepted) >= _MAX_LAUNCHES_REMEMBERED:
                self._accepted.clear()
            self._accepted[key] = launch
        return launch

    def _run(self, launch: Configuration, args: Sequence[Any], values: Sequence[Any], device: int) -> None:
        if 0 in launch.grid:
            return
        if device == CPU:
            simulate(self._build, launch, simulator_arguments(self._build, self._bind.layouts, args, values))
        else:
            (self._launchers.get(device) or self._load(device))(launch, values)

    def _load(self, device: int) -> "Launcher":
        from .launch.gpu import Launcher

        self._launchers[device] = Launcher(self._build, self._bind.layouts, device)
        return self._launchers[device]


def unchecked_launcher(
    kernel: Kernel, grid: Size, block: Size, shared_bytes: int, device: int, *, early: bool = False
) -> Callable[[Sequence[Any]], None]:
    """A launch on a GPU as a function of plain numbers and addresses, for callers that check their own.

    An `early` kernel may start before the one ahead has ended, and must itself wait, with griddepcontrol.
    """
    launch = kernel._checked(grid, block, shared_bytes, device)
    if 0 in launch.grid:
        return lambda values: None
    launcher = kernel._launchers.get(device) or kernel._load(device)
    return functools.partial(launcher, launch, early=early)


def job_of(kernel: Kernel, grid: Size, block: Size, args: Sequence[Any], shared_bytes: int = 0) -> Job:
    """A launch on the first GPU as plain data, for `in_child`."""
    from .launch.gpu import image_for

    arguments = simulator_arguments(
        kernel._build, kernel._bind.layouts, args, kernel._bind(args)[0], for_gpu=True
    )
    launch = kernel._checked(grid, block, shared_bytes, 0)
    return Job.of(image_for(kernel._build, 0), kernel._build.entry, 0, launch, arguments)


def default_device() -> int:
    """Where a kernel runs that takes no tensor."""
    if not hardware.detect().has("kernels"):
        return CPU
    import torch

    return torch.cuda.current_device()
