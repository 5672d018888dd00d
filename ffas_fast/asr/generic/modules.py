"""A transformers model moved to its device, with our matrix products on a CPU."""

from functools import cached_property
from itertools import chain

from torch import Tensor, nn

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.layers import Linear


class _LinearModule(Linear, nn.Module):
    def __init__(self, source: nn.Linear, backend: Backend) -> None:
        nn.Module.__init__(self)
        # These models have few frames for their weights, so packing the weights once pays on AVX2 too.
        Linear.__init__(self, source.weight, source.bias, backend, few_rows=not backend.uses_onednn)
        self.in_features, self.out_features = source.in_features, source.out_features
        self.bias = None if source.bias is None else backend.copy_weight(source.bias)

    @cached_property
    def weight(self) -> Tensor:
        """Unpacked only for the models that read it."""
        return self._weight.to_dense().to(self._dtype)

    def __call__(self, values: Tensor) -> Tensor:  # type: ignore[override]
        rows = super().__call__(values.reshape(-1, self.in_features))
        return rows.view(*values.shape[:-1], self.out_features)


def move_to_device(model: nn.Module, backend: Backend) -> None:
    """Copy the weights, so that nothing keeps the checkpoint's file mapped. Those that must stay float32 do."""
    if backend.has_onednn or backend.product_dtype != backend.dtype:
        for parent in list(model.modules()):
            for name, layer in list(parent.named_children()):
                if type(layer) is nn.Linear and layer.weight.dtype == backend.dtype:
                    setattr(parent, name, _LinearModule(layer, backend))
    for tensor in chain(model.parameters(), model.buffers()):
        tensor.data = tensor.detach().to(backend.device, copy=True)
