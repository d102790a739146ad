"""Seeded random graphs: products that share inputs, chains that fork and join, and every kind of operand."""

import numpy as np

import gemm
from tests.ops.views import FLOAT_BINARY, FLOAT_UNARY, INTEGER_BINARY

WIDTHS = (16, 24, 35)


class RandomGraph:
    def __init__(self, seed, size=12):
        self.rng = rng = np.random.default_rng(seed)
        self.rows = (*[(), (), (2,)][rng.integers(3)], self.pick([1, 5, 19]))
        self.nodes, self.inputs, self.forms = [], {}, {}  # forms: name -> (dtype, width) of what nodes may read
        self.new_input("float32", self.pick(WIDTHS))
        self.new_input(self.pick(["int8", "uint8"]), self.pick(WIDTHS))
        self.last_a = None
        for _ in range(size):
            self.pick([self.product, self.product, self.step, self.step, self.step, self.step, self.rope])()
        names = [node["name"] for node in self.nodes]
        read = {value for node in self.nodes for field, value in node.items() if field != "name" and type(value) is str}
        self.inputs = {name: array for name, array in self.inputs.items() if name in read}
        self.outputs = [name for name in names if name not in read or rng.random() < 0.2]
        self.nodes = [self.nodes[index] for index in rng.permutation(len(names))]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def recent(self, *dtypes, width=None):
        names = [name for name, form in self.forms.items() if form[0] in dtypes and width in (None, form[1])]
        return names[-min(self.rng.geometric(0.5), len(names))] if names else None

    def given(self, array):
        self.inputs[name := f"in{len(self.inputs)}"] = array
        return name

    def new_input(self, dtype, width):
        array = self.rng.normal(0, 2 if dtype == "float32" else 60, (*self.rows, 2 * width))
        array = (array if dtype == "float32" else array.astype(np.int32)).astype(dtype)
        name = self.given(array[..., ::2] if self.rng.random() < 0.2 else array[..., :width])
        self.forms[name] = dtype, width
        return name

    def add(self, result_type, width, **node):
        self.nodes.append({"name": (name := f"n{len(self.nodes)}"), **node})
        self.forms[name] = result_type, width

    def product(self):
        rng, n = self.rng, self.pick(WIDTHS)
        a = self.last_a if self.last_a and rng.random() < 0.6 else self.recent("float32", "int8", "uint8")
        self.last_a, (dtype, k) = a, self.forms[a]
        zeros = {"a_zero_point": self.pick([3, 3, 3, 0]), "b_zero_point": self.pick([0, 5, rng.integers(-9, 9, n)])}
        scales = {"a_scale": self.pick([0.02, 0.02, 0.02, 0.03]), "b_scale": rng.uniform(0.001, 0.004, n)}
        stages = [gemm.Dequantize(**zeros, **scales)] * 2
        if dtype != "float32":
            stages += [gemm.Accumulate(**zeros), gemm.Requantize(**zeros, **scales, c_scale=0.03, c_zero_point=7)]
        stage, bias = self.pick(stages), self.pick([None, rng.integers(-999, 999, n)])
        op = gemm.MatMul(rng.integers(-128, 128, (k, n), np.int8), stage, bias)
        per_row = {}
        if not isinstance(stage, gemm.Requantize) and rng.random() < 0.15:
            per_row["a_scale"] = self.given(rng.uniform(0.01, 0.03, self.rows).astype(np.float32))
            per_row["a_zero_point"] = self.given(rng.integers(0, 99, self.rows, np.int32))
        self.add(stage.out_type(dtype).name, n, op=op, a=a, **per_row)

    def step(self):
        lhs = self.recent("float32", "float16", "int32", "int8", "uint8")
        dtype, width = self.forms[lhs]
        chance = self.rng.random()
        if dtype == "int32" and chance < 0.5:
            self.add(dtype, width, op=self.pick(INTEGER_BINARY), lhs=lhs, rhs=self.pick([3, lhs]))
        elif dtype == "float16":
            self.add("float32", width, op="cast", lhs=lhs)
        elif dtype != "float32":
            self.add("float32", width, op="dequantize", lhs=lhs, scale=0.01, zero_point=2)
        elif chance < 0.3:
            self.add(dtype, width, op=self.pick(FLOAT_UNARY), lhs=lhs)
        elif chance < 0.4:
            self.add(byte := self.pick(["int8", "uint8"]), width, op="quantize", lhs=lhs, scale=0.05, dtype=byte)
        elif chance < 0.47:
            self.add("float16", width, op="cast", lhs=lhs, dtype="float16")
        else:
            self.add(dtype, width, op=self.pick(FLOAT_BINARY), lhs=lhs, rhs=self.float_operand(width))

    def float_operand(self, width):
        chance = self.rng.random()
        if chance < 0.6:
            return self.recent("float32", width=width)
        if chance < 0.7:
            return self.new_input("float32", width)
        values = self.rng.normal(0, 2, self.pick([(), (width,), (self.rows[-1], 1)])).astype(np.float32)
        if chance < 0.85 or values.ndim == 0:
            return values
        self.nodes.append({"name": (name := f"n{len(self.nodes)}"), "op": "negf", "lhs": self.given(values)})
        return name

    def rope(self):
        lhs, tokens = self.recent("float32", "float16"), self.rows[-1]
        dtype, width = self.forms[lhs]
        if width % 8:
            return self.step()
        head_dim = self.pick([8, width])
        if self.rng.random() < 0.25:
            weights = self.given(self.rng.uniform(-1, 1, (tokens + 1, head_dim)).astype(dtype))
            return self.add(dtype, width, op="rope_with_weights", lhs=lhs, weights=weights, head_dim=head_dim)
        positions = self.pick([None, self.given(self.rng.integers(0, 10**5, tokens, np.int32))])
        options = {"mode": self.pick(["neox", "normal"]), "n_dims": self.pick([None, 6]), "head_dim": head_dim}
        return self.add(dtype, width, op="rope", lhs=lhs, positions=positions, **options)
