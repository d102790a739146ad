"""The yardstick's loop: a plain float32 product that shares no code with the kernels.

Stored timings are measured against it. Whoever changes what it executes must raise `gemm.tune.yardstick.VERSION`.
"""

from dataclasses import dataclass

from gemm.ir import F32, Module, Target, entry_point

SUMS = 12  # vectors; they fit the registers of every CPU, and hide the latency of a multiply-add
MOST_HEIGHT = 4
BLOCK_BYTES = 12 << 10  # of B; one stays in L1 while the rows pass it


@dataclass(frozen=True)
class YardstickSpec:
    """An item multiplies `blocks` blocks of B, one after the other, by `tiles` tiles of A of `height` rows each."""

    target: Target
    height: int

    @property
    def a_tile_bytes(self) -> int:
        return BLOCK_BYTES // self._step_bytes * self.height * F32.nbytes

    @property
    def _step_bytes(self) -> int:
        return SUMS // self.height * self.target.lanes * F32.nbytes

    def build(self) -> Module:
        module, vector, width = Module(self.target), F32 * self.target.lanes, SUMS // self.height
        f, args, scratch, begin, end, _ = entry_point(module)
        a, b, blocks, tiles = args.pointer("a"), args.pointer("b"), args.integer("blocks"), args.integer("tiles")
        pieces = args.integer("pieces")  # of B; later items go through it again
        with f.loop(begin, end) as item, f.loop(0, blocks) as block, f.loop(0, tiles) as tile:
            b_block = b + (item.index % pieces * blocks + block.index) * BLOCK_BYTES
            a_tile = a + (block.index % args.integer("a_blocks") * tiles + tile.index) * self.a_tile_bytes
            with f.loop(0, BLOCK_BYTES // self._step_bytes, carry=[f.constant(vector, 0)] * SUMS) as step:
                a_step, b_step = (
                    a_tile + step.index * (self.height * F32.nbytes),
                    b_block + step.index * self._step_bytes,
                )
                rows = [(a_step + row * F32.nbytes).load(F32).splat(vector.lanes) for row in range(self.height)]
                columns = [(b_step + column * vector.nbytes).load(vector) for column in range(width)]
                pairs = [(row, column) for column in columns for row in rows]
                step.carry(*(x.intrinsic("fmuladd", y, old) for (x, y), old in zip(pairs, step.carried, strict=True)))
            for index, total in enumerate(step.results):
                (scratch + index * vector.nbytes).store(total)
        return module
