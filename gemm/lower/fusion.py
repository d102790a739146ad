"""Which nodes run as one kernel.

Groups run in the order in which they were begun. A step only ever joins the last group that makes one of its
operands, and a loop is only moved later while nothing else reads it, so that order stays valid without a search.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gemm.spec import Dequantize
from gemm.spec.rope import MAX_HEAD_DIM
from gemm.steps import MAX_STEPS, Step

from .nodes import Node, ProductNode, StepNode
from .tensors import Shape, Types

MOST_STACKED = 8  # each product of a stack adds its own finishing code to the kernel


@dataclass(eq=False)
class Branch:
    """A product and the steps of its epilogue, or the steps of a loop. All their results have one shape."""

    shape: Shape
    nodes: list[Node]

    @property
    def product(self) -> ProductNode | None:
        return self.nodes[0] if isinstance(self.nodes[0], ProductNode) else None

    @property
    def steps(self) -> list[Step]:
        return [node.step for node in self.nodes if isinstance(node, StepNode)]

    @property
    def threads(self) -> int | None:
        return self.nodes[0].threads

    @property
    def results(self) -> list[str]:
        return [node.name for node in self.nodes]

    @property
    def reads(self) -> list[str]:
        """What comes from outside the branch, in order of first use."""
        names = [name for node in self.nodes for name in node.operands.values()]
        made = set(self.results)
        return [name for name in dict.fromkeys(names) if name not in made]


@dataclass(eq=False)
class Group:
    """One loop, or products that share their A."""

    position: int
    branches: list[Branch] = field(default_factory=list)
    is_read: bool = False  # by another group

    @property
    def products(self) -> list[ProductNode]:
        return [branch.product for branch in self.branches if branch.product]

    @property
    def results(self) -> list[str]:
        return [name for branch in self.branches for name in branch.results]

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(name for branch in self.branches for name in branch.reads))

    @property
    def n_multiple(self) -> int:
        """The stack has one n block, which must hold whole heads of every branch."""
        return math.lcm(*(step.n_multiple for branch in self.branches for step in branch.steps))


def groups_of(nodes: Sequence[Node], types: Types, fuse: bool) -> list[Group]:
    fusion = _Fusion(types, fuse)
    for node in nodes:
        if not types[node.name].size:
            continue
        if isinstance(node, ProductNode):
            fusion.add_product(node)
        else:
            fusion.add_step(node)
    return [group for group in fusion.groups if group.branches]


class _Fusion:
    def __init__(self, types: Types, fuse: bool) -> None:
        self.groups: list[Group] = []
        self._types, self._fuse = types, fuse
        self._makers: dict[str, tuple[Group, Branch]] = {}
        self._stacks: dict[tuple[object, ...], list[Group]] = {}  # those with room, by what their products share

    def add_product(self, node: ProductNode) -> None:
        stacks = self._stacks.setdefault(self._shared(node), []) if self._fuse else []
        group = next((stack for stack in stacks if len(self._scales([*stack.products, node])) <= 1), None)
        if group is None:
            stacks.append(group := self._begin())
        group.branches.append(branch := Branch(self._types[node.name].shape, [node]))
        if len(group.branches) == MOST_STACKED:
            stacks.remove(group)
        self._record(group, branch)

    def add_step(self, node: StepNode) -> None:
        step = node.step
        makers = list(dict.fromkeys(self._makers[name] for name in step.inputs if name in self._makers))
        makers.sort(key=lambda maker: maker[0].position)
        if self._fuse and makers and self._can_join(step, *makers[-1], makers[:-1]):
            group, branch = makers.pop()
        else:
            group, branch = self._begin(), Branch(self._types[step.result].shape, [])
            group.branches.append(branch)
        branch.nodes.append(node)
        if self._fuse and branch.product is None:
            for other, loop in self._movable_loops(branch, makers):
                branch.nodes[:0] = loop.nodes
                other.branches.clear()
        self._record(group, branch)

    def _begin(self) -> Group:
        self.groups.append(Group(len(self.groups)))
        return self.groups[-1]

    def _record(self, group: Group, branch: Branch) -> None:
        self._makers |= dict.fromkeys(branch.results, (group, branch))
        for name in branch.reads:
            if name in self._makers:
                self._makers[name][0].is_read = True

    def _shared(self, node: ProductNode) -> tuple[object, ...]:
        """What decides how A is prepared, its scale apart, and what the caller fixed of the plan."""
        from_stage = "a_zero_point" not in node.operands and self._types[node.operands["a"]].dtype.kind != "f"
        zero_point = node.layer.stage.a_zero_point if from_stage else None
        kernels = node.layer.encoding.is_grouped and node.layer.encoding
        return *node.operands.items(), zero_point, kernels, node.threads, frozenset(node.overrides.items())

    def _scales(self, nodes: list[ProductNode]) -> set[float | None]:
        """A's scale is kept with its rows, so the products that take it from their stage must agree on it."""
        operands = nodes[0].operands
        if "a_scale" in operands or self._types[operands["a"]].dtype.kind == "f":
            return set()
        return {node.layer.stage.a_scale for node in nodes if isinstance(node.layer.stage, Dequantize)}

    def _can_join(self, step: Step, group: Group, branch: Branch, others: list[tuple[Group, Branch]]) -> bool:
        if any(other is group for other, _ in others):  # a sibling's columns may be on another thread
            return False
        if self._types[step.result].shape != branch.shape or not _is_chain([*branch.steps, step], branch.results):
            return False
        if branch.product is None:
            return True
        if step.table and not (step.head_dim and math.lcm(group.n_multiple, step.head_dim) <= MAX_HEAD_DIM):
            return False
        return isinstance(branch.product.layer.stage, Dequantize)

    def _movable_loops(self, branch: Branch, makers: list[tuple[Group, Branch]]) -> Iterator[tuple[Group, Branch]]:
        for group, loop in makers:
            is_free = loop.product is None and not group.is_read and loop.shape == branch.shape
            if is_free and _is_chain(loop.steps + branch.steps, loop.results + branch.results):
                yield group, loop


def _is_chain(steps: list[Step], results: list[str]) -> bool:
    """A RoPE reads a whole row of positions or weights, so these must be in memory."""
    tables = [step.table for step in steps if step.table]
    return len(steps) <= MAX_STEPS and len(tables) <= 1 and not any(table in results for table in tables)
