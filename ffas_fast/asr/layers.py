"""Matrix products and layer norms over `(rows, channels)`. The only module that calls oneDNN directly."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ffas_fast.asr.backend import Backend

# oneDNN picks a layout for the packed weights from a typical number of rows; any number then works.
_TYPICAL_ROWS, _FEW_ROWS = 1024, 16


def apply_gelu_(rows: Tensor) -> Tensor:
    result: Tensor = torch.ops.aten.gelu_(rows)
    return result


class Linear:
    """`rows @ weight.T + bias`. oneDNN packs the weights once and fuses the operation after the product.

    With `few_rows`, oneDNN is used on AVX2 too: torch's BLAS would pack the weights again in each small product.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, backend: Backend, *, few_rows: bool = False) -> None:
        self._dtype, self._product_dtype = backend.dtype, backend.product_dtype
        self._onednn = backend.has_onednn if few_rows else backend.uses_onednn
        self._bias = None if bias is None else backend.copy_weight(bias).to(self._product_dtype)
        self._weight = backend.copy_weight(weight).to(self._product_dtype).contiguous()
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(
                self._weight, _FEW_ROWS if few_rows else _TYPICAL_ROWS
            )

    def __call__(self, rows: Tensor, *, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        """`gelu` and `residual` exclude each other."""
        rows = rows.to(self._product_dtype).contiguous()
        if not self._onednn:
            result = functional.linear(rows, self._weight, self._bias)
            result = (apply_gelu_(result) if gelu else result).to(self._dtype)
            if residual is not None:
                result += residual
            return result
        product = torch.ops.mkldnn._linear_pointwise
        if residual is None:
            result = product(rows, self._weight, self._bias, "gelu" if gelu else "none", [], "none")
        else:
            result = product.binary(rows, residual.to(self._product_dtype), self._weight, self._bias, "add")
        return cast("Tensor", result).to(self._dtype)


class LayerNorm:
    def __init__(self, source: nn.LayerNorm, backend: Backend) -> None:
        self._weight, self._bias = backend.copy_weight(source.weight), backend.copy_weight(source.bias)
        self._epsilon = source.eps

    def __call__(self, rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, self._weight.shape, self._weight, self._bias, self._epsilon)
