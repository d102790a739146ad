"""The shapes that the race and the benchmarks run, as M, N, K."""

Shape = tuple[int, int, int]

SHAPES: list[Shape] = [
    (1, 4096, 4096), (1, 2048, 2048), (4, 2048, 2048), (16, 2048, 2048),
    (64, 1536, 576), (128, 768, 768), (128, 3072, 768), (128, 768, 3072),
    (512, 2048, 2048), (1024, 1024, 1024), (3136, 64, 576), (196, 256, 2304),
    (64, 64, 64), (97, 333, 1001),
]  # fmt: skip


def parse_shape(text: str) -> Shape:
    m, n, k = map(int, text.lower().split("x"))
    return m, n, k


def shape_name(shape: Shape) -> str:
    return "x".join(map(str, shape))
