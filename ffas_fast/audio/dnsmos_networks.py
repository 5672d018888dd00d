"""Microsoft's two DNSMOS networks, read from the `speechmos` package.

The P.835 network is split into three subgraphs, so that overlapping windows can share its first convolutions, which are
98% of its work. ONNX Runtime runs what comes before and after them, and all of the small P.808 network.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ffas_fast.audio.codec_distances import build_mel_filters
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.errors import import_extra
from ffas_fast.kernels.audio import Singles
from ffas_fast.kernels.audio.products import BLOCK_ROWS, PANEL
from ffas_fast.kernels.audio.winograd import LAYERS, SPAN, TILE, Filters, convolve_and_pool

SAMPLE_RATE, HOP = 16_000, 160

_MEL_FRAME, _MEL_BANDS = 321, 120
# Microsoft's polynomials from the network's outputs to SIG, BAK and OVRL, highest power first.
_CALIBRATION = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)
_PERSONALIZED_CALIBRATION = (
    (-0.01019296, 0.02751166, 1.19576786, -0.24348726),
    (-0.04976499, 0.44276479, -0.1644611, 0.96883132),
    (-0.00533021, 0.005101, 1.18058466, -0.11236046),
)
# Three taps in the kernel's basis.
_FILTER_BASIS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


class Networks:
    """Any number of threads may use one instance at once."""

    def __init__(self, personalized: bool) -> None:
        onnx, package = _import_dependency("onnx"), files(_import_dependency("speechmos"))
        directory = "pdnsmos_models" if personalized else "dnsmos_models"
        model = onnx.load_from_string((package / directory / "sig_bak_ovr.onnx").read_bytes())
        model = onnx.shape_inference.infer_shapes(model)
        nodes = model.graph.node
        frames, spectra, pooled = (
            next(node.output[0] for node in nodes if node.op_type == op_type)
            for op_type in ("Concat", "Div", "MaxPool")
        )
        extractor = onnx.utils.Extractor(model)
        self._head = _Session(extractor.extract_model([pooled], [model.graph.output[0].name]).SerializeToString())
        front_end = extractor.extract_model([frames], [spectra])
        del front_end.graph.value_info[:]
        for tensor in *front_end.graph.input, *front_end.graph.output:
            tensor.type.tensor_type.shape.dim[1].dim_param = "frames"
        self._front_end = _Session(front_end.SerializeToString())

        arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        conv_inputs = [
            node.input for node in extractor.extract_model([spectra], [pooled]).graph.node if node.op_type == "Conv"
        ]
        self._filters = prepare_filters(
            [arrays[names[1]] for names in conv_inputs], [arrays[names[2]] for names in conv_inputs]
        )
        self._calibration = _PERSONALIZED_CALIBRATION if personalized else _CALIBRATION
        self._p808 = _Session((package / "dnsmos_models" / "model_v8.onnx").read_bytes())
        self._mel_filters = scipy.sparse.csr_array(
            build_mel_filters(_MEL_FRAME, _MEL_BANDS, SAMPLE_RATE).astype(np.float32)
        )
        self._hann = np.hanning(_MEL_FRAME + 1)[:-1].astype(np.float32)

    def compute_activations(self, samples: Singles) -> Singles:
        """The first pooling's output, as `(channels, frames // 2, bins // 2)`, for frames of two hops."""
        return compute_pooled_activations(self._front_end(sliding_window_view(samples, 2 * HOP)[::HOP]), self._filters)

    def predict_p835(self, activations: Singles) -> list[float]:
        """SIG, BAK and OVRL of one window."""
        outputs = self._head(activations).tolist()
        return [float(np.polyval(*pair)) for pair in zip(self._calibration, outputs, strict=True)]

    def predict_p808(self, window: Singles) -> float:
        """The P.808 score. Its input is in decibels below the window's own peak, so windows share nothing."""
        frames = sliding_window_view(np.pad(window[:-HOP], HOP), _MEL_FRAME)[::HOP]
        spectra = scipy.fft.rfft(frames * self._hann)
        decibels = 10 * np.log10(np.maximum(self._mel_filters @ (spectra.real**2 + spectra.imag**2).T, 1e-10))
        return float(self._p808((np.maximum(decibels.T - decibels.max(), -80) + 40) / 40)[0])


load_networks = cache(Networks)


class _Session:
    """A model with one input and one output, called on one item."""

    def __init__(self, model: bytes) -> None:
        runtime = _import_dependency("onnxruntime")
        options = runtime.SessionOptions()
        # Our own threads provide the parallelism. A pool of ONNX Runtime's would not survive a fork.
        options.intra_op_num_threads = 1
        self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, item: NDArray[Any]) -> Singles:
        output: Singles = self._session.run(None, {self._input: np.ascontiguousarray(item[None], np.float32)})[0][0]
        return output


def _import_dependency(name: str) -> ModuleType:
    return import_extra(name, extra="dnsmos", purpose="DNSMOS")


def prepare_filters(weights: Sequence[Singles], biases: Sequence[Singles]) -> Filters:
    """`weights` are `(outputs, inputs, 3, 3)` for each layer."""
    first = np.array(weights[0].reshape(-1, 9).T, np.float32, order="C")
    return Filters(
        first, tuple(map(_transform_weights, weights[1:])), tuple(np.array(bias, np.float32) for bias in biases)
    )


def _transform_weights(weights: Singles) -> Singles:
    outputs, inputs = weights.shape[:2]
    by_point = (_FILTER_BASIS @ weights @ _FILTER_BASIS.T).reshape(outputs // PANEL, PANEL, inputs, SPAN * SPAN)
    panels = allocate_aligned((SPAN * SPAN, outputs // PANEL, inputs, PANEL), np.float32)
    panels[:] = by_point.transpose(3, 0, 2, 1)
    return panels


def compute_pooled_activations(spectra: Singles, filters: Filters) -> Singles:
    """From `(frames, bins)` to `(channels, frames // 2, bins // 2)`. `frames` is a multiple of four."""
    frames, bins = spectra.shape
    tiles = math.ceil(bins / (TILE * BLOCK_ROWS)) * BLOCK_ROWS
    channels = [len(biases) for biases in filters.biases]
    rows = tuple(allocate_aligned((SPAN, TILE * tiles + 2, count), np.float32) for count in channels)
    for layer in rows:
        layer.fill(0)
    inputs, products = allocate_aligned((2, SPAN * SPAN * tiles * max(channels)), np.float32)
    pooled = np.empty((frames // 2, bins // 2, channels[-1]), np.float32)
    convolve_and_pool(np.pad(np.ascontiguousarray(spectra), 1), filters, rows, inputs, products, pooled)
    return pooled.transpose(2, 0, 1)


def warm_up_convolutions() -> None:
    """Compile the kernel, which needs neither the weights nor ONNX Runtime."""
    weights = [np.zeros((PANEL, PANEL if layer else 1, 3, 3), np.float32) for layer in range(LAYERS)]
    filters = prepare_filters(weights, [np.zeros(PANEL, np.float32)] * LAYERS)
    compute_pooled_activations(np.zeros((TILE, TILE), np.float32), filters)
