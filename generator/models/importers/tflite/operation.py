"""One operator of a TFLite or Circle file, as its converter sees it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from flatbuffers import flexbuffers  # type: ignore[import-untyped,unused-ignore]

from acl_gen.dsl import Kernel, Operator, TensorInfo, ops

from ...errors import ModelError, need, printable
from ...graph import Graph, GraphTensor
from ..importer import MALFORMED
from ..operands import Operands
from ..variables import Variables
from . import schema
from .fields import Fields, as_in_schema
from .tensors import Declaration, Scaling, Tensors


class Surroundings(Protocol):
    """What a node sees of the graph that it lies in."""

    graph: Graph
    contents: schema.Contents
    tensors: Tensors

    @property
    def variables(self) -> Variables: ...

    def update(self, index: int, value: GraphTensor) -> None: ...

    def run_body(
        self, index: int, inputs: Sequence[GraphTensor], variables: Variables | None = None
    ) -> list[GraphTensor]: ...


Converter = Callable[["TfliteOperation"], GraphTensor | Sequence[GraphTensor]]

_CLAMPS = ("none", "relu", "relu_n1_to_1", "relu6")
_ACTIVATIONS = (*_CLAMPS, "tanh", "sign_bit")


class TfliteOperation(Operands):
    """`given` and `wanted` are what the file says of the inputs and the outputs.

    The outputs' types are used, and their shapes are inferred. A node is refused if its converter has not
    read one of its operands, a field that is set, or a scaling that an operand's type does not show.
    """

    def __init__(
        self,
        scope: Surroundings,
        kind: str,
        table: Any,
        operands: list[GraphTensor | None],
        given: list[Declaration | None],
        wanted: list[Declaration],
    ) -> None:
        super().__init__(scope.graph, operands)
        self.scope, contents, self._updates = scope, scope.contents, False
        self._contents, self._given, self._wanted = contents, given, wanted
        self.is_circle = contents.is_circle
        self.declared: list[TensorInfo] = [result.info for result in wanted]
        self.kind = kind
        self.result_kind = wanted[0].kind if wanted else ""  # the file's name for the first output's type
        self._fields = Fields(table)
        for name in ("opcodeIndex", "inputs", "outputs"):  # the reader has taken these
            self._fields.read(name)
        self._options = self._options_of(kind)
        self._unread_operands = {position for position, operand in enumerate(operands) if operand}
        self._unread_scalings = [each for each in (*given, *wanted) if each and each.hidden_scaling]

    def _options_of(self, kind: str) -> Fields:
        """LiteRT would skip a table of another operator's type, so one that says anything is refused."""
        options, number = self._fields.read("builtinOptions"), self._fields.read("builtinOptionsType")
        need(
            number in schema.OPTIONS,
            f"its options are of the unknown type {number}; convert the model for an older runtime",
        )
        if options is None or schema.is_options_of(kind, schema.OPTIONS[number]):
            return Fields(options)
        Fields(options).refuse_unread("it", f"that table is not for {kind}, so convert the model again")
        return Fields(None)

    def optional(self, position: int) -> GraphTensor | None:
        self._unread_operands.discard(position)
        return super().optional(position)

    def option(self, name: str, default: Any = 0) -> Any:
        """A file may leave out the whole table of options."""
        return self._options.read(name, default)

    def option_names(self) -> list[str]:
        return self._options.names()

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """An option that is an enumeration."""
        number: int = self.option(name)
        need(
            0 <= number < len(choices),
            f"its {as_in_schema(name)} is {number}, which is none of {', '.join(choices)}",
        )
        return choices[number]

    def confirm_count(self, name: str, count: int) -> None:
        """An option that repeats the number of inputs or outputs."""
        stated = self.option(name)
        need(
            stated in (0, count),
            f"its {as_in_schema(name)} is {stated}, but it has {count}; convert the model again",
        )

    def confirm_result_type(self, name: str) -> None:
        """An option that repeats the output's type."""
        stated = self.option(name)
        need(
            not stated or schema.type_name(stated) == self.result_kind,
            f"its {as_in_schema(name)} is {schema.type_name(stated)}, but its output is {self.result_kind}; "
            "convert the model again",
        )

    def custom_options(self) -> bytes:
        inline = self._fields.read("customOptions")
        offset, size = map(self._fields.read, ("largeCustomOptionsOffset", "largeCustomOptionsSize"))
        if offset > 1:
            return self._contents.bytes_at(offset, size).tobytes()
        return b"" if inline is None else bytes(inline.tobytes())

    def custom_map(self) -> dict[str, Any]:
        try:
            return dict(flexbuffers.Loads(self.custom_options()).items())
        except (struct.error, RecursionError, *MALFORMED):  # FlatBuffers has no error of its own
            raise ModelError("its options are no FlexBuffers map; take their bytes as `options`") from None

    def intermediates(self) -> list[Scaling | None]:
        """The scalings of the values inside a recurrent operator."""
        indices = schema.entries(self._fields.read("intermediates", None))
        return [self.scope.tensors.computed(index).scaling for index in indices]

    def update(self, position: int, value: GraphTensor) -> None:
        """Of an operand that is a variable."""
        self._updates = True
        self.scope.update(schema.entries(self._fields.read("inputs"))[position], value)

    def scaling(self, position: int) -> Scaling | None:
        """Of an operand. Who asks for it must honour it."""
        return self._scaling_of(self._given[position])

    def result_scaling(self) -> Scaling | None:
        return self._scaling_of(self._wanted[0])

    def _scaling_of(self, declaration: Declaration | None) -> Scaling | None:
        self._unread_scalings = [each for each in self._unread_scalings if each is not declaration]
        return declaration.scaling if declaration else None

    def ignore_scalings(self) -> None:
        """For an operator that takes the stored integers, whatever they stand for."""
        self._unread_scalings = []

    def as_result(self, tensor: GraphTensor) -> GraphTensor:
        """The stored values under the result's quantization, for operators that LiteRT does not rescale."""
        wanted = self.declared[0]
        is_alike = tensor.quantization and tensor.dtype == wanted.dtype
        return self.graph.retype(tensor, wanted.dtype, wanted.quantization) if is_alike else tensor

    def apply(
        self, operator: Operator | Kernel, *inputs: GraphTensor | None, **arguments: Any
    ) -> GraphTensor:
        """The node that gives the first output, with the declared quantization."""
        if self.declared[0].quantization:
            arguments["quantization"] = self.declared[0].quantization
        return self.graph.apply(operator, *inputs, **arguments)

    def activation(self) -> str:
        """The fused one."""
        function = self.choice("fusedActivationFunction", _ACTIVATIONS)
        need(
            function != "sign_bit",
            "its fused_activation_function SIGN_BIT is not supported; convert the model without it",
        )
        return function

    def activated(self, operator: Operator, *inputs: GraphTensor | None, **arguments: Any) -> GraphTensor:
        """As `apply`, then the fused activation."""
        function = self.activation()
        if function in _CLAMPS and "activation" in operator.parameters:
            return self.apply(operator, *inputs, **arguments, activation=function)
        result = self.apply(operator, *inputs, **arguments)
        return result if function == "none" else self.apply(ops.activation, result, function=function)

    def run(self, converter: Converter) -> list[GraphTensor]:
        made = converter(self)
        self._refuse_unread()
        results = [made] if isinstance(made, GraphTensor) else list(made)
        need(len(results) == len(self.declared), f"it has {len(results)} outputs, not {len(self.declared)}")
        for result, info in zip(results, self.declared, strict=True):
            same = result.dtype.storage == info.dtype.storage
            need(
                same,
                f"a {info.dtype} result is not supported for these operands; convert this node to floats",
            )
        return [
            self.graph.retype(result, info.dtype, info.quantization)
            for result, info in zip(results, self.declared, strict=True)
        ]

    def refuse_unread_options(self, advice: str | None = None) -> None:
        self._options.refuse_unread("it", advice)

    def _refuse_unread(self) -> None:
        self.refuse_unread_options()
        self.custom_options()  # LiteRT shows them to no builtin operator
        mutating = self._fields.read("mutatingVariableInputs")
        need(
            self._updates or mutating is None or not mutating.any(),
            "it sets mutating_variable_inputs, but this operator updates no input; "
            "export the model with its state as inputs and outputs, and pair those with --state",
        )
        self._fields.refuse_unread("it")
        for position in sorted(self._unread_operands):
            raise ModelError(f"its operand {position} is not supported; convert the model without it")
        for each in self._unread_scalings:
            raise ModelError(
                f"the tensor {printable(each.name)} has {each.hidden_scaling}, which is not supported here; "
                "quantize it symmetrically, or convert this node to floats"
            )
