"""`torch` and `torch:DEVICE`: PyTorch's own functions or a user's, run in the case's data types with no conversion."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

from gscheck.backends.guards import Guard, GuardedInputs, checked_for_stray_reads, require_no_changes
from gscheck.backends.per_operator.torch_functions import (
    TorchCall,
    call_of_users_function,
    callable_of,
    forward_of,
    takes_options_by_keyword,
    torch_call,
)
from gscheck.backends.protocol import (
    Backend,
    BrokenBackendError,
    Stopwatch,
    first_line,
    host_stopwatch,
    import_optional,
    is_device_fault,
    wanted_outputs,
)
from gscheck.backends.pytorch.autograd import gradients
from gscheck.backends.pytorch.compiling import is_tracing_error
from gscheck.backends.pytorch.tensors import DeviceInput, name_in_errors, placement_of, read_output
from gscheck.backends.pytorch.unwritten import require_written
from gscheck.backends.user_modules import load_function
from gscheck.core.backend import Info, Options
from gscheck.core.dtypes import Array
from gscheck.core.node import Call
from gscheck.core.tensor import MemoryLayout
from gscheck.errors import BackendUnavailableError, GscheckError
from gscheck.ops import DEFAULT_OPERATOR, find_operator
from gscheck.text import either

#: PyTorch raises ordinary errors for what it does not support, so only their text tells them from failures.
_LIMITATION = re.compile(
    r"not implemented|only supports|n[o']t support|unsupported|non-empty spatial"
    r"|non-zero|expected scalar type|same dtype",
    re.IGNORECASE,
)
#: The AT_DISPATCH macros say this of a type that a kernel lacks, in PyTorch and in extensions alike.
_MISSING_TYPE = re.compile(r"not implemented for '(\w+)'")
_TORCH_ERRORS = (RuntimeError, TypeError, ValueError)


@dataclass(frozen=True)
class PreparedKernel:
    """A kernel whose inputs are on the device."""

    launch: Callable[[], object]  # It runs the kernel alone, and does not wait for the device.
    inputs: Mapping[str, DeviceInput]


class TorchBackend:
    def __init__(
        self,
        device: str,
        layout: MemoryLayout = MemoryLayout.CONTIGUOUS,
        function: str | None = None,
        op: str = DEFAULT_OPERATOR,
    ) -> None:
        """`function` names a user's function to run in place of PyTorch's for `op`, as FILE.py:NAME or MODULE:NAME."""
        torch = import_optional("torch")
        self.torch = torch
        self.layout = layout
        self._op = op
        self.setup: dict[str, Any] = {"op": op, "takes_layouts": True}
        self._inputs = GuardedInputs()
        try:
            self.device = torch.device(device)
            torch.zeros(1, device=self.device).cpu()  # A device that is missing fails only when it is used.
        except Exception as error:
            hint = f"to run your function, write -b torch -O function={device}" if ".py:" in device else ""
            cause = f'PyTorch cannot use the device "{device}": {first_line(error)}'
            raise BackendUnavailableError(cause, hint) from error
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)  # Triton launches on the current device, wherever the tensors are.
        # These would silently compute float32 in the less precise TensorFloat-32.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False

        self._users_function: Callable[..., Any] | None = None
        info = Info("PyTorch", str(torch.__version__))
        if function is not None:
            loaded, info = load_function(function)
            self._users_function = callable_of(torch, loaded)
            self._read_signature(self._users_function, function.rpartition(":")[2])
        self.info = self._completed(info)

    def _read_signature(self, function: Callable[..., Any], name: str) -> None:
        self.setup["options_by_position"] = not takes_options_by_keyword(function, name, self._op)

    def prepare(self, call: Call, altered: Collection[Guard] = ()) -> PreparedKernel:
        """Put the call's inputs on the device, in the chosen layout."""
        if self._users_function is None:
            return self._prepare_own(call)
        return self._bind(self._users_function, self._users_call(call), call, altered)

    def _prepare_own(self, call: Call) -> PreparedKernel:
        own = torch_call(call)
        return self._bind(_function_of(own), own, call)

    def _users_call(self, call: Call) -> TorchCall:
        return call_of_users_function(call, self._op, options_by_position=self.setup["options_by_position"])

    def run(self, call: Call) -> Sequence[Array]:
        try:
            return self._run_once(call) if self._users_function is None else self._run_users_function(call)
        except _TORCH_ERRORS as error:
            if is_device_fault(error):
                raise BrokenBackendError(first_line(error)) from error
            if reason := self._reason_to_decline(error, call):
                raise NotImplementedError(reason) from error
            if isinstance(error, NotImplementedError):  # The worker would take this class for a decline.
                raise RuntimeError(str(error)).with_traceback(error.__traceback__) from None
            raise

    def _run_users_function(self, call: Call) -> Sequence[Array]:
        run = partial(self._run_once, call)
        outputs = run()
        require_written(self.torch, run, call.outputs, outputs)
        return checked_for_stray_reads(run, call, outputs)

    def _run_once(self, call: Call, altered: Collection[Guard] = ()) -> list[Array]:
        kernel = self.prepare(call, altered)
        returned = self._as_outputs(kernel.launch(), call)
        outputs = [read_output(self.torch, self.device, tensor) for tensor in returned]
        require_no_changes([name for name, given in kernel.inputs.items() if given.was_changed()], outputs)
        return outputs

    def _as_outputs(self, returned: object, call: Call) -> Sequence[object]:
        is_backward = forward_of(call.op) != call.op
        return wanted_outputs(returned, call) if is_backward and isinstance(returned, list | tuple) else [returned]

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        kernel = self.prepare(call)
        runs_both_passes = call.op not in (forward_of(call.op), self._op)
        timed = "the function and its backward" if runs_both_passes else "the function"
        if self.device.type == "cuda":
            method = f"{timed}, by CUDA events before and after it, which count the wait for its launch too"
            yield Stopwatch(partial(self._time_by_events, kernel), method)
        else:
            run = kernel.launch if self.device.type == "cpu" else partial(self._run_to_end, kernel)
            yield host_stopwatch(run, f"{timed}, on tensors that are on the device")

    def _time_by_events(self, kernel: PreparedKernel) -> float:
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        kernel.launch()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000

    def _run_to_end(self, kernel: PreparedKernel) -> None:
        kernel.launch()
        getattr(self.torch, self.device.type).synchronize()

    def _bind(
        self, function: Callable[..., Any], mapped: TorchCall, call: Call, altered: Collection[Guard] = ()
    ) -> PreparedKernel:
        inputs = {}
        for position, (name, array) in enumerate(zip(call.input_names, call.inputs, strict=True)):
            if array is not None:
                placement = placement_of(call, position, self.layout)
                held = self._inputs.hold(position, name, placement.memory, altered)
                inputs[name] = DeviceInput(self.torch, self.device, array.shape, placement, held)
        arguments = mapped.arguments_with(
            lambda name: inputs[name].tensor, lambda inner, values: _function_of(inner)(*values)
        )
        launch = partial(function, *arguments, **mapped.stated_keywords)
        if mapped.backward:
            dy, wanted = mapped.backward
            tensors = [inputs[name].tensor for name in wanted]
            launch = partial(
                gradients, self.torch, launch, inputs[dy].tensor, tensors, inputs[call.input_names[1]].tensor
            )
        return PreparedKernel(launch, inputs)

    def _reason_to_decline(self, error: Exception, call: Call) -> str | None:
        """None unless the error says that the case is not supported, and is not a failure."""
        reason = first_line(error) or "the function gives no reason"
        is_limitation = bool(_LIMITATION.search(str(error)))
        if self._users_function is None:
            return reason if is_limitation or isinstance(error, NotImplementedError) else None
        if missing := _MISSING_TYPE.search(str(error)):
            # A type that the case does not have is one that the function chose, so that is the function's bug.
            has_type = any(name_in_errors(self.torch, array) == missing[1] for array in call.present_inputs)
            return reason if has_type else None
        if isinstance(error, NotImplementedError):
            return reason
        # A bug can use the same words, as in "unsupported operand" or in "expected scalar type" for a temporary.
        own = self._own_refusal(call) if is_limitation else None
        return own if own and (own in str(error) if is_tracing_error(error) else own == reason) else None

    def _own_refusal(self, call: Call) -> str | None:
        """The error with which PyTorch's own function refuses the call, if it does."""
        try:
            self._prepare_own(call).launch()
        except _TORCH_ERRORS as error:
            return first_line(error)
        return None

    def _completed(self, info: Info) -> Info:
        """Add the device, and what else decides the results. Reports give the version with every failure."""
        notes = []
        if self._users_function is not None:
            notes.append(f"PyTorch {self.torch.__version__}")
        if self.layout is not MemoryLayout.CONTIGUOUS:
            notes.append(f"layout={self.layout}")
        return replace(
            info,
            version=f"{info.version} ({', '.join(notes)})".lstrip() if notes else info.version,
            device=self._device_name(),
            gpu=self.device.type != "cpu",
            # Fixtures mark their float16 cases with this WebGPU feature, and PyTorch has float16 on every device.
            features=info.features | {"shader-f16"},
        )

    def _device_name(self) -> str:
        if self.device.type == "cuda":
            return str(self.torch.cuda.get_device_name(self.device))
        return str(self.device.type.upper())


def _function_of(mapped: TorchCall) -> Callable[..., Any]:
    """A package besides PyTorch is needed only for its own operators, so without it just those are declined."""
    try:
        package = import_optional(mapped.package)
    except BackendUnavailableError as error:
        raise NotImplementedError(error.cause) from error
    except RuntimeError as error:  # torchvision raises this if it was built for another PyTorch.
        raise NotImplementedError(f"{mapped.package} cannot be imported: {first_line(error)}") from error
    function: Callable[..., Any] = attrgetter(mapped.function.partition(".")[2])(package)
    return function


class _FusedKernelBackend(TorchBackend):
    """The user's function stands for a whole graph. It takes the graph's inputs in order, and may return a tuple."""

    def _read_signature(self, function: Callable[..., Any], name: str) -> None:
        """It has no options to pass."""

    def _users_call(self, call: Call) -> TorchCall:
        return TorchCall("", call.input_tensors)

    def _as_outputs(self, returned: object, call: Call) -> Sequence[object]:
        return returned if isinstance(returned, list | tuple) else [returned]

    def _own_refusal(self, call: Call) -> None:
        """PyTorch has no function for the graph."""


def start_for_model(argument: str, options: Options) -> Backend:
    return _start(_FusedKernelBackend if "function" in options else TorchBackend, argument, options)


def start(argument: str, options: Options) -> Backend:
    return _start(TorchBackend, argument, options)


def _start(backend_class: type[TorchBackend], argument: str, options: Options) -> Backend:
    layout = options.get("layout", MemoryLayout.CONTIGUOUS)
    if layout not in tuple(MemoryLayout):
        raise BackendUnavailableError(f'unknown layout "{layout}"', f"use {either(MemoryLayout)}")
    function = options.get("function")
    if function is not None:
        file_or_module, _, name = function.rpartition(":")
        if not file_or_module or not name:
            hint = "write function=FILE.py:NAME or function=MODULE:NAME"
            raise BackendUnavailableError(f'"{function}" does not name a function', hint)
    elif "op" in options:
        raise BackendUnavailableError(
            "-O op= says which operator a function stands for", "add -O function=FILE.py:NAME"
        )
    try:
        op = find_operator(options.get("op", DEFAULT_OPERATOR)).name
    except GscheckError as error:
        raise BackendUnavailableError(error.cause, error.hint) from None
    return backend_class(argument or "cpu", MemoryLayout(layout), function, op)
