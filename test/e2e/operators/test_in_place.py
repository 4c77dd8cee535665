"""Scatters and appends overwrite their input where nothing needs it any more, and only there."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxc
from harness import check, parse, random_array

TARGETS = pytest.mark.parametrize("target", [{}, {"gpu": "sm_80"}], ids=["cpu", "gpu"])
CONSTANTS = {
    "go": True,
    "zero": 0,
    "two": 2,
    "last": -1,
    "axis0": [0],
    "pair": [1, 1],
    "first": [[0]],
    "none": np.zeros((0, 4), np.float32),
    "table": np.arange(64, dtype=np.float32).reshape(16, 4),
    "w": np.eye(4, k=1, dtype=np.float32) + np.eye(4, dtype=np.float32),
}
# The start of every body: `at` indexes row i for ScatterND, and `row` is that row of x, negated.
TRIP = """d = Identity(c)
    at = Reshape(i, pair)
    given = GatherND(x, at)
    row = Neg(given)
    parity = Mod(i, two)
    even = Equal(parity, zero)"""


def feeds(*trips):
    x = random_array(np.random.default_rng(0), (16, 4))
    return [{"n": np.array(n), "x": x} for n in trips]


def graph(outputs, nodes):
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", nodes)}
    return parse(f"(int64 n, float[16,4] x) => ({outputs}) {{ {nodes} }}", **used)


def loop(results, inits, carried, yields, body, trip=TRIP):
    return f""" {results} = Loop(n, go, {inits}) <body = b (int64 i, bool c, {carried})
        => (bool d, {yields}) {{ {trip} {body} }}>"""


def branch(result, kind, on_even, on_odd):
    """Each side computes `r`."""
    return f"""{result} = If(even) <
        then_branch = t () => ({kind} r) {{ {on_even} }},
        else_branch = e () => ({kind} r) {{ {on_odd} }}>"""


def updating(body, init="x", trip=TRIP):
    """A loop whose body makes `v` of the carried `u`."""
    nodes = loop("y", init, "float[16,4] u", "float[16,4] v", body, trip)
    return graph("float[16,4] y", nodes)


def growing(body, trip=TRIP):
    return graph("float[?,4] y", loop("y", "x", "float[?,4] u", "float[?,4] v", body, trip))


def listing(body):
    """The same for a sequence, which starts with one row."""
    kind = "seq(float[1,4])"
    return graph(
        "float[?,4] y",
        f"""top = GatherND(x, first)
        s = SequenceConstruct(top)
        {loop("all", "s", f"{kind} u", f"{kind} v", body)}
        y = ConcatFromSequence<axis=0>(all)""",
    )


WHILE = TRIP.replace("d = Identity(c)", "") + " limit = Add(two, two) d = Less(i, limit)"
INNER = """v = Loop(two, go, u) <body = inner (int64 j, bool c2, float[?,4] p)
    => (bool d2, float[?,4] q) {{ d2 = Identity(c2) {} }}>"""

IN_PLACE = {
    "scatter_nd": lambda: updating("v = ScatterND(u, at, row)"),
    "scatter_elements": lambda: updating(
        """shape = Shape(row)
        rows = Expand(at, shape)
        v = ScatterElements<reduction="add">(u, rows, row)"""
    ),
    "twice": lambda: updating("t = ScatterND(u, at, row) v = ScatterND(t, first, given)"),
    "from_a_constant": lambda: updating("v = ScatterND(u, at, row)", init="table"),
    "reads_its_own_row": lambda: updating(
        "old = GatherND(u, first) new = Add(old, row) v = ScatterND(u, at, new)"
    ),
    "swaps_rows": lambda: updating(
        """a = GatherND(u, first)
        b = GatherND(u, at)
        t = ScatterND(u, first, b)
        v = ScatterND(t, at, a)"""
    ),
    "while": lambda: updating("v = ScatterND(u, at, row)", trip=WHILE),
    "in_one_branch": lambda: updating(
        branch("v", "float[16,4]", "r = ScatterND(u, at, row)", "r = Identity(u)")
    ),
    "in_both_branches": lambda: updating(
        branch("v", "float[16,4]", "r = ScatterND(u, at, row)", "r = ScatterND(u, first, row)")
    ),
    "in_an_inner_loop": lambda: updating(
        INNER.format('q = ScatterND<reduction="add">(p, at, row)')
    ),
    "concat": lambda: growing("v = Concat<axis=0>(u, row, given)"),
    "concat_while": lambda: growing("v = Concat<axis=0>(u, row)", trip=WHILE),
    "concat_of_a_product_with_the_end": lambda: growing(
        """end = Gather(u, last)
        line = Unsqueeze(end, axis0)
        new = MatMul(line, w)
        v = Concat<axis=0>(u, new)"""
    ),
    "concat_in_a_branch": lambda: growing(
        branch("v", "float[?,4]", "r = Concat<axis=0>(u, row)", "r = Identity(u)")
    ),
    "concat_in_an_inner_loop": lambda: growing(INNER.format("q = Concat<axis=0>(p, row)")),
    "sequence": lambda: listing("v = SequenceInsert(u, row)"),
    "sequence_at_its_length": lambda: listing(
        "length = SequenceLength(u) v = SequenceInsert(u, row, length)"
    ),
    "sequence_that_is_read": lambda: listing(
        "end = SequenceAt(u, last) new = MatMul(end, w) v = SequenceInsert(u, new)"
    ),
    "sequence_in_a_branch": lambda: listing(
        branch("v", "seq(float[1,4])", "r = SequenceInsert(u, row)", "r = Identity(u)")
    ),
}


def schedule_of(model, folder, **options):
    onnxc.build(model, folder / "model.mlir", stop_after="schedule", **options)
    return (folder / "model.mlir").read_text().partition("func.func @main")[2]


def whole_copies(host):
    """The sizes of those that are no smaller than x, or that grow."""
    sizes = re.findall(r"schedule\.copy .* <(.*)>", host)
    return [size for size in sizes if not size.isdigit() or int(size) >= 16 * 4 * 4]


@TARGETS
@pytest.mark.parametrize("case", IN_PLACE)
def test_no_trip_copies_the_carried_value(case, target, tmp_path):
    model = IN_PLACE[case]()
    check(model, *feeds(0, 1, 16), **target)
    host = schedule_of(model, tmp_path, **target)
    [trips] = re.findall(r"(?ms)^    (?:%\w+ = )?scf\.while.*?^    }(?! do)", host)
    assert "schedule.launch" in trips and not whole_copies(trips)


def test_a_computed_tensor_is_updated_in_the_output(tmp_path):
    model = graph(
        "float[16,4] y",
        "row = GatherND(x, first) t = Relu(x) s = Neg(t) y = ScatterND(s, first, row)",
    )
    check(model, *feeds(0))
    assert not whole_copies(schedule_of(model, tmp_path))


def test_tensor_scatter_in_a_loop(tmp_path):
    model = parse(
        """(int64 n, float[1,16,4] x) => (float[1,16,4] y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[1,16,4] u)
                => (bool d, float[1,16,4] v) {
            d = Identity(c)
            start = Unsqueeze(i, axis0)
            end = Gather<axis=1>(u, last)
            row = Neg(end)
            v = TensorScatter(u, row, start) }> }""",
        opset=24,
        go=True,
        axis0=[0],
        last=[-1],
    )
    check(model, *({**feed, "x": feed["x"][None]} for feed in feeds(0, 16)))
    assert len(whole_copies(schedule_of(model, tmp_path))) == 2  # Into the loop, and out of it.


BOTH = "float[16,4] y, float[16,4] z"
TWO, NEXT = "float[16,4] u, float[16,4] p", "float[16,4] v, float[16,4] q"
STACKED = "float[16,4] y, float[?,16,4] z"

# In each of these, something needs the old value.
ON_A_COPY = {
    "input_and_constant": (
        BOTH,
        "row = GatherND(x, first) a = Neg(row) y = ScatterND(x, first, a)"
        " z = ScatterND(table, first, row)",
    ),
    "view_that_is_read_later": (
        "float[16,4] y, float[4] z",
        """t = Relu(x)
        z = Gather(t, zero)
        row = GatherND(table, first)
        y = ScatterND(t, first, row)""",
    ),
    "updates_from_the_same_tensor": (
        "float[16,4] y",
        """t = Relu(x)
        rows = Constant<value = int64[16,1] {15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0}>()
        y = ScatterND(t, rows, t)""",
    ),
    "part_of_a_concat": (
        "float[32,4] y, float[16,4] z",
        """a = MatMul(x, w)
        b = MatMul(a, w)
        both = Concat<axis=0>(a, b)
        row = GatherND(table, first)
        y = ScatterND(both, first, row)
        top = GatherND(y, first)
        z = Add(a, top)""",
    ),
    "needed_by_the_next_trip": (
        "float[16,4] y",
        "t = Relu(x)"
        + loop(
            "y", "x", "float[16,4] u", "float[16,4] v", "s = ScatterND(t, at, row) v = Add(s, u)"
        ),
    ),
    "initial_value_that_is_kept": (
        BOTH,
        "z = Relu(x)"
        + loop("y", "z", "float[16,4] u", "float[16,4] v", "v = ScatterND(u, at, row)"),
    ),
    "one_initial_value_for_two": (
        BOTH,
        "t = Relu(x)"
        + loop("y, z", "t, t", TWO, NEXT, "v = ScatterND(u, at, row) q = ScatterND(p, first, row)"),
    ),
    "two_that_swap": (
        BOTH,
        loop(
            "y, z", "x, table", TWO, NEXT, "q = ScatterND(u, at, row) v = ScatterND(p, first, row)"
        ),
    ),
    "old_one_is_carried_too": (
        BOTH,
        loop("y, z", "x, table", TWO, NEXT, "v = ScatterND(u, at, row) q = Identity(u)"),
    ),
    "old_one_is_stacked": (
        STACKED,
        loop("y, z", "x", "float[16,4] u", NEXT, "v = ScatterND(u, at, row) q = Identity(u)"),
    ),
    "new_one_is_stacked": (
        STACKED,
        loop("y, z", "x", "float[16,4] u", NEXT, "v = ScatterND(u, at, row) q = Identity(v)"),
    ),
    "carried_in_its_stack": (
        STACKED,
        loop(
            "final, z",
            "x",
            "float[16,4] u",
            NEXT,
            "t = ScatterND(u, at, row) v = Neg(t) q = Identity(v)",
        )
        + "top = GatherND(table, first) y = ScatterND(final, first, top)",
    ),
    "appended_to_twice": (
        "float[?,4] y, float[?,4] z",
        loop(
            "y, z",
            "none, none",
            "float[?,4] u, float[?,4] p",
            "float[?,4] v, float[?,4] q",
            "v = Concat<axis=0>(u, row) q = Concat<axis=0>(u, given)",
        ),
    ),
}


@TARGETS
@pytest.mark.parametrize("case", ON_A_COPY)
def test_old_values_survive(case, target):
    check(graph(*ON_A_COPY[case]), *feeds(1, 2, 7), **target)


class RandomProgram:
    """Updates, reads, branches and loops, over tensors that are shared at random.

    All tensors have four columns and at least four rows. If `grows`, some get more.
    """

    def __init__(self, seed, grows):
        self.rng, self.grows, self.count = np.random.default_rng(seed), grows, 0
        self.shape = [None if grows else 4, 4]

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def add(self, nodes, op_type, *inputs, outputs=1, **attributes):
        results = [self.name() for _ in range(outputs)]
        nodes.append(helper.make_node(op_type, inputs, results, **attributes))
        return results[0] if outputs == 1 else results

    def info(self, name, element=TensorProto.FLOAT):
        shape = self.shape if element == TensorProto.FLOAT else []
        return helper.make_tensor_value_info(name, element, shape)

    def choose(self, tensors):
        """Mostly a late one, so that many are used just once."""
        return tensors[-min(self.rng.geometric(0.55), len(tensors))]

    def position(self, nodes, counter):
        offset = self.add(nodes, "Constant", value_int=int(self.rng.integers(4)))
        return self.add(nodes, "Mod", self.add(nodes, "Add", counter, offset), "four")

    def row(self, nodes, tensors, counter):
        at = self.add(nodes, "Unsqueeze", self.position(nodes, counter), "axis0")
        row = self.add(nodes, "Gather", self.choose(tensors), at)
        return self.add(nodes, "Add", row, "one") if self.rng.random() < 0.7 else row

    def step(self, nodes, tensors, counter, depth):
        kinds = ["scatter", "scatter", "map", "append" if self.grows else "transpose"]
        kind = self.rng.choice(kinds + ["if", "loop"] * (depth < 2))
        if kind == "if":
            sides = [self.block(tensors, counter, depth + 1, 2) for _ in range(2)]
            then, other = (helper.make_graph(n, "side", [], map(self.info, r)) for n, r in sides)
            low = self.add(nodes, "Less", self.position(nodes, counter), "two")
            return self.add(nodes, "If", low, outputs=2, then_branch=then, else_branch=other)
        if kind == "loop":
            return self.loop(nodes, tensors, self.position(nodes, counter), depth)
        x = self.choose(tensors)
        if kind in ("map", "transpose"):
            return [self.add(nodes, "Neg" if kind == "map" else "Transpose", x)]
        row = self.row(nodes, tensors, counter)
        if kind == "append":
            return [self.add(nodes, "Concat", x, row, axis=0)]
        at = self.add(nodes, "Reshape", self.position(nodes, counter), "pair")
        return [self.add(nodes, "ScatterND", x, at, row)]

    def loop(self, nodes, tensors, trips, depth):
        counter, condition, *carried = (self.name() for _ in range(4))
        inner, results = self.block(tensors + carried, counter, depth + 1, 2)
        goes_on = self.add(inner, "Identity", condition)
        inputs = [self.info(counter, TensorProto.INT64), self.info(condition, TensorProto.BOOL)]
        outputs = [self.info(goes_on, TensorProto.BOOL), *map(self.info, results)]
        body = helper.make_graph(inner, "body", [*inputs, *map(self.info, carried)], outputs)
        inits = [self.choose(tensors) for _ in carried]
        return self.add(nodes, "Loop", trips, "go", *inits, outputs=2, body=body)

    def block(self, tensors, counter, depth, results):
        nodes, tensors = [], list(tensors)
        for _ in range(self.rng.integers(1, 4)):
            tensors += self.step(nodes, tensors, counter, depth)
        return nodes, [self.add(nodes, "Identity", self.choose(tensors)) for _ in range(results)]

    def model(self):
        constants = {name: CONSTANTS[name] for name in ("go", "two", "axis0", "pair")}
        model = parse("(int64 n, float[4,4] x) => () {}", four=4, one=1.0, **constants)
        nodes = []
        tensors = ["x", self.add(nodes, "Relu", "x"), self.add(nodes, "Neg", "x")]
        tensors += self.loop(nodes, tensors, "n", 0)
        rest, results = self.block(tensors, "n", 0, 2)
        model.graph.node.extend(nodes + rest)
        model.graph.output.extend(map(self.info, results))
        return model


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(seed):
    model = RandomProgram(seed, grows=seed % 2).model()
    check(model, *({**feed, "x": feed["x"][:4]} for feed in feeds(0, 1, 2, 3, 6)))
