"""The logarithm and the exponential of vectors. LLVM's own would call libm for one lane at a time."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from ffas_fast.kernels.machine import intrinsic


class _Emitter:
    """Arithmetic on one type of float vector, and on its bits."""

    def __init__(self, builder: Any, floats: Any, width: int) -> None:
        self.builder, self.floats = builder, floats
        self.integers = ir.VectorType(ir.IntType(width), floats.count)
        self.format = np.finfo(f"float{width}")
        self.bias = self.format.maxexp - 1

    def make_float(self, value: float) -> Any:
        return self.floats([float(self.format.dtype.type(value))] * self.floats.count)

    def make_integer(self, value: int) -> Any:
        return self.integers([value] * self.floats.count)

    def get_bits(self, value: float) -> int:
        return int(np.array(value, self.format.dtype).view(f"int{self.format.bits}"))

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"])

    def evaluate_polynomial(self, argument: Any, coefficients: list[float]) -> Any:
        """With the constant term first."""
        value = self.make_float(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            value = self.multiply_add(value, argument, self.make_float(coefficient))
        return value


@intrinsic
def log(typing: Any, vector: Any) -> Any:
    """The natural logarithm of positive normal numbers, to within 1e-9 or their precision. Infinity gives NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ops = _Emitter(builder, values[0].type, vector.element.bitwidth)
        # Split into a power of two and a mantissa between the roots of 1/2 and 2.
        min_bits, digits = ops.get_bits(math.sqrt(0.5)), ops.format.nmant
        offset = builder.sub(builder.bitcast(values[0], ops.integers), ops.make_integer(min_bits))
        exponent = builder.sitofp(builder.ashr(offset, ops.make_integer(digits)), ops.floats)
        fraction = builder.and_(offset, ops.make_integer((1 << digits) - 1))
        mantissa = builder.bitcast(builder.add(fraction, ops.make_integer(min_bits)), ops.floats)
        # The series of 2 atanh((m - 1) / (m + 1)).
        ratio = builder.fdiv(builder.fsub(mantissa, ops.make_float(1)), builder.fadd(mantissa, ops.make_float(1)))
        series = ops.evaluate_polynomial(builder.fmul(ratio, ratio), [2 / power for power in range(1, 10, 2)])
        nan_unless_finite = builder.fsub(values[0], values[0])
        return ops.multiply_add(
            ratio, series, ops.multiply_add(exponent, ops.make_float(math.log(2)), nan_unless_finite)
        )

    return vector(vector), emit


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """To within 1e-11 of the result or its precision. The result must be a normal number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ops = _Emitter(builder, values[0].type, vector.element.bitwidth)
        # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
        rounder = ops.make_float(2.0**ops.format.nmant + ops.bias)
        rounded = ops.multiply_add(values[0], ops.make_float(1 / math.log(2)), rounder)
        power = builder.shl(builder.bitcast(rounded, ops.integers), ops.make_integer(ops.format.nmant))
        remainder = ops.multiply_add(builder.fsub(rounded, rounder), ops.make_float(-math.log(2)), values[0])
        term_count = 8 if ops.format.bits == 32 else 10
        series = ops.evaluate_polynomial(remainder, [1 / math.factorial(order) for order in range(term_count)])
        return builder.fmul(series, builder.bitcast(power, ops.floats))

    return vector(vector), emit
