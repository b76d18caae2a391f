"""RNN, GRU and LSTM: one product over all steps' inputs, and then a Loop for each direction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onnx import TensorProto

from spokert.compiler.ir.graph import Body
from spokert.compiler.lowering.control_flow import loop_inputs
from spokert.compiler.lowering.rules import Emitter, InapplicableError, require, rule
from spokert.compiler.lowering.scan import position, reverse

_DIRECTIONS = {b"forward": [False], b"reverse": [True], b"bidirectional": [False, True]}
# ONNX's operator for each activation, and the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[str, dict[str, float]]] = {
    "affine": ("Affine", {"alpha": 1.0, "beta": 0.0}),
    "elu": ("Elu", {"alpha": 1.0}),
    "hardsigmoid": ("HardSigmoid", {"alpha": 0.2, "beta": 0.5}),
    "leakyrelu": ("LeakyRelu", {"alpha": 0.01}),
    "scaledtanh": ("ScaledTanh", {"alpha": 1.0, "beta": 1.0}),
    "thresholdedrelu": ("ThresholdedRelu", {"alpha": 1.0}),
    **{name.lower(): (name, {}) for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")},
}


@dataclass(frozen=True)
class _Activation:
    name: str
    parameters: dict[str, float]

    def __call__(self, emit: Emitter, x: str) -> str:
        if self.name not in {"Affine", "ScaledTanh"}:
            return emit(self.name, x, **self.parameters)
        alpha, beta = (emit.scalar(self.parameters[key], x) for key in ("alpha", "beta"))
        if self.name == "Affine":
            return emit("Add", emit("Mul", x, alpha), beta)
        return emit("Mul", emit("Tanh", emit("Mul", x, beta)), alpha)


@dataclass(frozen=True)
class _Direction:
    """Emits what one direction computes once, outside its Loop, and what it does at each step."""

    outer: Emitter
    step: Emitter
    index: int
    activations: Sequence[_Activation]

    def own(self, input_index: int) -> str:
        """This direction's part of an input, or an empty name."""
        name = self.outer.inputs(8)[input_index]
        return name and self.outer("Gather", name, self.index)

    def gate(self, activation: int, x: str) -> str:
        emit = self.step
        if (clip := emit.node.attribute("clip")) is not None:
            x = emit("Clip", x, emit.scalar(-clip, x), emit.scalar(clip, x))
        return self.activations[activation](emit, x)

    def recur(self, state: str, weights: str) -> str:
        return self.step("MatMul", state, self.outer("Transpose", weights, perm=[1, 0]))


# From a step's input, times W and plus its bias, and the states, to the new states.
_Cell: TypeAlias = Callable[[_Direction, str, Sequence[str]], list[str]]


def _split(emit: Emitter, x: str, count: int, axis: int = -1) -> list[str]:
    return emit.several("Split", [x], count, axis=axis, num_outputs=count)


def _biases(direction: _Direction) -> list[str]:
    """Those of W and of R."""
    both = direction.own(3)
    return _split(direction.outer, both, 2) if both else ["", ""]


def _recurrence(direction: _Direction, hidden: str) -> str:
    return direction.step.plus(direction.recur(hidden, direction.own(2)), _biases(direction)[1])


def _rnn_cell(direction: _Direction, x: str, states: Sequence[str]) -> list[str]:
    return [direction.gate(0, direction.step("Add", _recurrence(direction, states[0]), x))]


def _gru_cell(direction: _Direction, x: str, states: Sequence[str]) -> list[str]:
    emit, [hidden] = direction.step, states
    weights, bias = _split(direction.outer, direction.own(2), 3, axis=0), _biases(direction)[1]
    biases = _split(direction.outer, bias, 3) if bias else [""] * 3
    inputs = _split(emit, x, 3)

    def recurrence(gate: int, state: str) -> str:
        return emit.plus(direction.recur(state, weights[gate]), biases[gate])

    update, reset = (
        direction.gate(0, emit("Add", recurrence(gate, hidden), inputs[gate])) for gate in (0, 1)
    )
    if emit.node.attribute("linear_before_reset"):
        remembered = emit("Mul", reset, recurrence(2, hidden))
    else:
        remembered = recurrence(2, emit("Mul", reset, hidden))
    candidate = direction.gate(1, emit("Add", remembered, inputs[2]))
    return [emit("Add", candidate, emit("Mul", update, emit("Sub", hidden, candidate)))]


def _lstm_cell(direction: _Direction, x: str, states: Sequence[str]) -> list[str]:
    emit, (hidden, cell) = direction.step, states
    gates = _split(emit, emit("Add", _recurrence(direction, hidden), x), 4)
    given = direction.own(7)
    peepholes = _split(direction.outer, given, 3) if given else [""] * 3

    def gate(index: int, seen: str) -> str:
        peep = peepholes[index] and emit("Mul", peepholes[index], seen)
        return direction.gate(0, emit.plus(gates[index], peep))

    admit = gate(0, cell)
    is_coupled = emit.node.attribute("input_forget")
    keep = emit("Sub", emit.scalar(1, x), admit) if is_coupled else gate(2, cell)
    cell = emit("Add", emit("Mul", keep, cell), emit("Mul", admit, direction.gate(1, gates[3])))
    return [emit("Mul", gate(1, cell), direction.activations[2](emit, cell)), cell]


@rule("RNN", since=7)
def rnn(emit: Emitter) -> list[str]:
    return _layer(emit, _rnn_cell, 1, [b"Tanh"])


@rule("GRU", since=7)
def gru(emit: Emitter) -> list[str]:
    return _layer(emit, _gru_cell, 1, [b"Sigmoid", b"Tanh"])


@rule("LSTM", since=7)
def lstm(emit: Emitter) -> list[str]:
    return lstm_reading_hidden(emit, lambda _, hidden: hidden)


def lstm_reading_hidden(emit: Emitter, read: Callable[[Emitter, str], str]) -> list[str]:
    """An LSTM whose gates see the last hidden state through a function, such as a rounding."""

    def cell(direction: _Direction, x: str, states: Sequence[str]) -> list[str]:
        return _lstm_cell(direction, x, [read(direction.step, states[0]), states[1]])

    return _layer(emit, cell, 2, [b"Sigmoid", b"Tanh", b"Tanh"])


def _layer(emit: Emitter, cell: _Cell, states: int, defaults: list[bytes]) -> list[str]:
    senses = require(_DIRECTIONS.get(emit.node.attribute("direction", b"forward")))
    activations = list(_activations(emit, defaults * len(senses)))
    if len(activations) < len(defaults) * len(senses):
        raise InapplicableError

    def relayout(name: str, perm: Sequence[int] = (1, 0, 2)) -> str:
        is_batch_first = name and emit.node.attribute("layout")
        return emit("Transpose", name, perm=perm) if is_batch_first else name

    x, _, r, _, _, *given = emit.inputs(5 + states)
    x = relayout(x)
    batch, width = (emit("Shape", name, start=i, end=i + 1) for name, i in ((x, 1), (r, 2)))
    zeros = emit.filled(emit("Concat", [len(senses)], batch, width, axis=0), 0, emit.dtype(x))
    initial = [relayout(name) or zeros for name in given]

    results = []
    for index, backwards in enumerate(senses):
        direction = _Direction(emit, emit.nested(), index, activations[index * len(defaults) :])
        first = [emit("Gather", name, index) for name in initial]
        *last, y = _loop(direction, cell, x, first, backwards=backwards)
        # With no steps, the Loop cannot know the other extents.
        shape = emit("Concat", emit("Shape", x, end=1), [1], batch, width, axis=0)
        y = emit("Reshape", reverse(emit, y) if backwards else y, shape, allowzero=1)
        results.append([y, *(emit("Unsqueeze", name, [0]) for name in last)])
    y, *last = (
        emit("Concat", *parts, axis=int(index == 0)) if len(parts) > 1 else parts[0]
        for index, parts in enumerate(zip(*results, strict=True))
    )
    return [relayout(y, (2, 0, 1, 3)), *map(relayout, last)]


def _loop(
    direction: _Direction, cell: _Cell, x: str, initial: Sequence[str], *, backwards: bool
) -> list[str]:
    """The last states, and every step's output."""
    emit, step = direction.outer, direction.step
    products = emit("MatMul", x, emit("Transpose", direction.own(1), perm=[1, 0]))
    products = emit.plus(products, _biases(direction)[0])
    trips = emit.extent(x, 0)

    iteration, condition = loop_inputs(emit.builder)
    old = [emit.builder.value("state", x, (None, None)) for _ in initial]
    time = position(step, iteration, trips, backwards=backwards)
    new = cell(direction, step("Gather", products, time), old)
    y = new[0]
    if lengths := emit.inputs(5)[4]:
        column = emit("Unsqueeze", emit.cast(lengths, TensorProto.INT64), [1])
        is_live = step("Less", time, column)
        y = step("Where", is_live, y, step.scalar(0, x))
        new = [step("Where", is_live, *pair) for pair in zip(new, old, strict=True)]
    body = Body(tuple(step.nodes), (iteration, condition, *old), (condition, *new, y))
    return emit.loop(trips, initial, body)


def _activations(emit: Emitter, defaults: list[bytes]) -> Iterator[_Activation]:
    given = {key: iter(emit.node.attribute(f"activation_{key}", [])) for key in ("alpha", "beta")}
    for name in emit.node.attribute("activations", defaults):
        op_type, parameters = require(_ACTIVATIONS.get(name.decode(errors="replace").lower()))
        yield _Activation(op_type, {key: next(given[key], v) for key, v in parameters.items()})
