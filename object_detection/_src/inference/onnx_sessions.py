"""Loads an ONNX file into ONNX Runtime, on the execution provider that a `Device` names."""

import contextlib
import threading
from typing import Any

from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module
from object_detection._src.base.wording import flag
from object_detection._src.inference.execution import GPU, Device

_SUFFIX = "ExecutionProvider"
_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_DIRECTML = "DmlExecutionProvider"
_TENSORRT = "TensorrtExecutionProvider"
# The providers that "gpu" stands for, in order of preference. TensorRT is used only on request,
# because it compiles a model for minutes.
_GPU_PROVIDERS = (_CUDA, "MIGraphXExecutionProvider", "ROCMExecutionProvider", _DIRECTML)
_REMOTE_PROVIDERS = ("AzureExecutionProvider",)  # These send their inputs to a server.
_ALIASES = {"directml": "dml"}
# The build of ONNX Runtime that has a provider, by the provider's short name.
_PACKAGES = {
    GPU: "onnxruntime-gpu (NVIDIA), onnxruntime-migraphx (AMD) or onnxruntime-directml (Windows)",
    "cuda": "onnxruntime-gpu",
    "tensorrt": "onnxruntime-gpu",
    "migraphx": "onnxruntime-migraphx",
    "rocm": "onnxruntime-rocm",
    "dml": "onnxruntime-directml",
    "openvino": "onnxruntime-openvino",
    "qnn": "onnxruntime-qnn",
}


class Session:
    """An ONNX model with one input, loaded on one provider. Several threads may call it at once.

    Attributes:
        provider: The execution provider's full name.
        input: The input's `name`, `type` and `shape`. A dynamic dimension is not an int.
        output_names: The names of the outputs, without the ":0" of a converted TensorFlow graph.
        metadata: The file's metadata, by key.
    """

    def __init__(self, session: Any) -> None:
        self._session = session
        self.provider: str = session.get_providers()[0]
        self.input = session.get_inputs()[0]
        self.output_names = [output.name.removesuffix(":0") for output in session.get_outputs()]
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        self._lock: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        if self.provider == _DIRECTML:  # It does not allow concurrent runs.
            self._lock = threading.Lock()

    @property
    def is_on_gpu(self) -> bool:
        return self.provider in (*_GPU_PROVIDERS, _TENSORRT)

    def __call__(self, images: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Runs the model on a batch [B, H, W, C], and returns the outputs by name."""
        with self._lock:
            values = self._session.run(None, {self.input.name: images})
        return dict(zip(self.output_names, values, strict=True))


class _LoadError(Exception):
    """A model could not be loaded on a provider. The message is the reason."""


def open_session(path: str, device: Device | None, findings: Findings) -> Session:
    """Loads an ONNX file on a device.

    Args:
        path: The ONNX file.
        device: The CPU, a GPU or an execution provider. If it is None, a GPU is used if one works,
            and otherwise the CPU.
        findings: Collects a warning if no device is given, and a GPU's provider fails.

    Raises:
        UserError: If the file is damaged, or if `device` is not available or does not work.
    """
    runtime = optional_module("onnxruntime", "onnx")
    available = [
        provider
        for provider in runtime.get_available_providers()
        if provider not in _REMOTE_PROVIDERS
    ]
    if device is None:
        candidates = [provider for provider in _GPU_PROVIDERS if provider in available]
        index = 0
    else:
        candidates = _providers_for(device, available)
        index = device.index
    # A local file is passed by its path, because the session would keep a copy of the bytes.
    model = files.read(path) if files.scheme(path) else path

    failures = []
    for provider in candidates:
        if provider == _CPU:
            break
        try:
            return _load(runtime, model, provider, index)
        except _LoadError as error:
            failures.append(f"{provider} did not start ({error}).")
    try:
        on_cpu = _load(runtime, model, _CPU, 0)
    except _LoadError as error:
        raise UserError(
            f"{path} is damaged or is not an ONNX model ({error}). Export the model again."
        ) from None
    if not failures:
        return on_cpu
    problem = (
        f"{' '.join(failures)} Check that the device exists, and install its driver and the "
        f"libraries that ONNX Runtime {runtime.__version__} needs, such as CUDA and cuDNN."
    )
    if device is not None:
        raise UserError(f"{flag('device')} is {device}, but {problem} {_listed(available)}")
    findings.warn(f"The model runs on the CPU, because {problem}")
    return on_cpu


def _providers_for(device: Device, available: list[str]) -> list[str]:
    """Returns the execution providers in `available` that match `device`, best first.

    Raises:
        UserError: If no provider matches.
    """
    name = _short_name(device.kind)
    name = _ALIASES.get(name, name)
    if name in map(_short_name, _REMOTE_PROVIDERS):
        raise UserError(
            f"{flag('device')} is {device}, which is a remote service. Models run only on this "
            f"machine. {_listed(available)}"
        )
    if name == GPU:
        providers = [provider for provider in _GPU_PROVIDERS if provider in available]
    else:
        providers = [provider for provider in available if _short_name(provider) == name]
    if not providers:
        advice = did_you_mean(name, [*map(_short_name, available), *_PACKAGES])
        if name in _PACKAGES:
            advice = f" Uninstall onnxruntime, and install {_PACKAGES[name]}."
        raise UserError(
            f"{flag('device')} is {device}, but the installed ONNX Runtime has no such execution "
            f"provider.{advice} {_listed(available)}"
        )
    if device.index and providers[0] not in (*_GPU_PROVIDERS, _TENSORRT):
        raise UserError(
            f"{flag('device')} is {device}, but only GPUs are chosen by number. Give {name}."
        )
    return providers


def _load(runtime: Any, model: str | bytes, provider: str, index: int) -> Session:
    """Loads a model, from a path or from bytes, on device number `index` of a provider.

    The ops that the provider lacks run on the CPU.

    Raises:
        _LoadError: If the model is damaged, or the provider does not start.
    """
    options = runtime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.log_severity_level = 4  # Fatal errors only.
    options.enable_mem_pattern = provider != _DIRECTML  # DirectML does not support it.
    # Without this entry, ONNX Runtime would infer the format from the file's extension.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    settings = {}
    if index:
        settings["device_id"] = str(index)
    providers = {provider: settings}
    if provider == _TENSORRT:  # CUDA runs the ops that TensorRT lacks.
        providers[_CUDA] = settings
    providers[_CPU] = {}
    try:
        session = runtime.InferenceSession(
            model, options, providers=list(providers.items()), enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise _LoadError(str(error)[:200]) from None
    # ONNX Runtime leaves out a provider whose libraries are missing, and raises no error.
    if session.get_providers()[0] != provider:
        raise _LoadError(f"ONNX Runtime fell back to {session.get_providers()[0]}")
    return Session(session)


def _short_name(provider: str) -> str:
    """Returns an execution provider's short name, such as "tensorrt", for the `device` option."""
    return provider.lower().removesuffix(_SUFFIX.lower())


def _listed(available: list[str]) -> str:
    """Returns a sentence that lists the available providers."""
    return f"The installed providers are: {', '.join(map(_short_name, available))}."
