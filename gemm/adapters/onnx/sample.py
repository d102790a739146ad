"""The form of every value in one run of the model as it is written.

Shape inference stops at the first computed Reshape and at ONNX Runtime's own ops. Its profiler does not.
"""

import json
from pathlib import Path

import onnxruntime
from onnx import GraphProto, ModelProto, NodeProto

from .files import Source
from .graph import Form, subgraphs
from .inputs import Arrays
from .sessions import open_session, running, session_options

_DTYPES = {"float": "float32", "double": "float64"}  # the profiler's names that are not NumPy's


class Sampler:
    """Raises RunError if ONNX Runtime does not load the model."""

    def __init__(self, source: Source, folder: Path) -> None:
        model, self._nodes = ModelProto(), list[list[str]]()
        model.CopyFrom(source.model)
        self._number_nodes(model.graph)
        source.save(model, path := folder / "sample.onnx")
        options = session_options(threads=0)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        options.add_session_config_entry("session.disable_prepacking", "1")
        with running():
            self._session = open_session(path, options)

    def _number_nodes(self, graph: GraphProto) -> None:
        node: NodeProto
        for node in graph.node:
            node.name = f"#{len(self._nodes)}"
            self._nodes.append([name for name in node.output if name])
            for inner in subgraphs(node):
                self._number_nodes(inner)

    def run(self, arrays: Arrays) -> None:
        with running():
            self._session.run(None, arrays)

    def forms(self, arrays: Arrays) -> dict[str, Form]:
        """Of the latest run, which was on these inputs."""
        forms = {name: Form(array.dtype.name, array.shape) for name, array in arrays.items()}
        for event in json.loads(Path(self._session.end_profiling()).read_text(errors="replace")):
            number = event["name"].removeprefix("#").removesuffix("_kernel_time")
            if not (event["name"].startswith("#") and number.isdecimal()):
                continue
            names, outputs = self._nodes[int(number)], event["args"].get("output_type_shape", ())
            for name, output in zip(names, outputs, strict=False) if len(names) == len(outputs) else ():
                ((dtype, shape),) = output.items()
                forms[name] = Form(_DTYPES.get(dtype, dtype), tuple(shape))
        return forms
