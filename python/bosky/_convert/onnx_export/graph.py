"""Builds an ONNX graph one node at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from bosky import _core

INT64 = np.iinfo(np.int64)
ML_DOMAIN = "ai.onnx.ml"
#: The oldest operator sets in which a tree's thresholds are float64.
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML_DOMAIN, 5)]


def to_tensor(values: ArrayLike, dtype: DTypeLike | None = None) -> onnx.TensorProto:
    return numpy_helper.from_array(np.asarray(values, dtype=dtype))


class GraphBuilder:
    """Builds a graph whose tensors are identified by name.

    The first axis of every input and output is the batch axis, which `shape` omits.
    """

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="forest")
        self._names: set[str] = set()

    def add_input(
        self, name: str, dtype: DTypeLike, shape: Sequence[int] = (), doc: str = ""
    ) -> str:
        self._graph.input.append(self._make_value_info(name, dtype, shape, doc))
        return str(self._graph.input[-1].name)

    def add_output(
        self, name: str, source: str, dtype: DTypeLike, shape: Sequence[int] = ()
    ) -> None:
        self._graph.output.append(output := self._make_value_info(name, dtype, shape))
        self._graph.node.append(helper.make_node("Identity", [source], [output.name]))

    def add_node(
        self,
        operator: str,
        *operands: Any,
        domain: str = "",
        output_count: int = 1,
        **attributes: Any,
    ) -> str:
        """Add a node and return its first output. Each operand is a tensor name or a constant."""
        inputs = [
            operand if isinstance(operand, str) else self._add_constant(operand)
            for operand in operands
        ]
        outputs = [
            self._reserve_name(f"{operator}_{len(self._names)}") for _ in range(output_count)
        ]
        self._graph.node.append(
            helper.make_node(operator, inputs, outputs, domain=domain, **attributes)
        )
        return outputs[0]

    def build_model(self) -> onnx.ModelProto:
        return helper.make_model_gen_version(
            self._graph,
            opset_imports=_OPSETS,
            producer_name="bosky",
            producer_version=_core.__version__,
        )

    def _add_constant(self, values: ArrayLike) -> str:
        constant = to_tensor(values)
        constant.name = self._reserve_name(f"constant_{len(self._names)}")
        self._graph.initializer.append(constant)
        return str(constant.name)

    def _make_value_info(
        self, name: str, dtype: DTypeLike, shape: Sequence[int], doc: str = ""
    ) -> onnx.ValueInfoProto:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        name = self._reserve_name(name)
        return helper.make_tensor_value_info(name, element_type, ["rows", *shape], doc)

    def _reserve_name(self, name: str) -> str:
        """Append underscores to `name` until it is unique.

        Inputs are added first, so a column "label" keeps its name and the output becomes "label_".
        """
        while not name or name in self._names:
            name += "_"
        self._names.add(name)
        return name
