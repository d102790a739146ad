"""Reading and writing model files, whose tensors may lie in files beside them."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, numpy_helper
from onnx.external_data_helper import uses_external_data

from gemm.spec.errors import BadValueError

_MAPPABLE_AT = 1 << 16  # ONNX Runtime maps a tensor that begins at a page, and pages are at most this large


class Source:
    """A model as it lies on disk. A tensor that is stored outside it is mapped when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path, self.model = path, ModelProto()
        try:
            self.model.ParseFromString(path.read_bytes())
        except OSError as error:
            raise BadValueError("model", f"{path} cannot be read: {error.strerror}") from None
        except DecodeError:
            raise BadValueError("model", "is not an ONNX model, or is damaged or cut short") from None
        if not self.model.graph.output:
            raise BadValueError("model", "is not an ONNX model: it has no graph with outputs")
        self.data_files = {self._data_file(tensor) for tensor in external_tensors(self.model.graph)}

    def array(self, tensor: TensorProto) -> np.ndarray:
        try:
            if not uses_external_data(tensor):
                return numpy_helper.to_array(tensor)
            data, dtype = self.external_bytes(tensor), onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            if dtype.kind in "iuf":
                return data.view(dtype).reshape(tuple(tensor.dims))
            packed = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes())
            return numpy_helper.to_array(packed)
        except (ValueError, TypeError, KeyError) as error:
            raise BadValueError("model", f"has a damaged tensor, {tensor.name!r}: {error}") from None

    def external_bytes(self, tensor: TensorProto) -> np.ndarray:
        entries, file = {entry.key: entry.value for entry in tensor.external_data}, self._data_file(tensor)
        try:
            offset = int(entries.get("offset", 0))
            length = int(entries["length"]) if "length" in entries else _nbytes(tensor)
            return np.memmap(file, np.uint8, "r", offset, (length,)) if length else np.zeros(0, np.uint8)
        except (ValueError, KeyError, OverflowError):
            raise BadValueError("model", f"has a tensor, {tensor.name!r}, that {file.name} does not hold") from None

    def _data_file(self, tensor: TensorProto) -> Path:
        location = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
        if (relative := PurePosixPath(location)).is_absolute() or ".." in relative.parts or "\0" in location:
            raise BadValueError("model", f"keeps a tensor outside its own folder, in {location!r}")
        file = self.path.parent / relative
        if not file.is_file():
            raise BadValueError("model", f"keeps tensors in {location!r}, which is not beside it")
        # Hugging Face's cache links a model and its data into one other folder.
        if not any(map(file.resolve().is_relative_to, (self.path.parent.resolve(), self.path.resolve().parent))):
            raise BadValueError("model", f"keeps tensors in {location!r}, which is a link out of its folder")
        return file

    def save(self, model: ModelProto, path: Path) -> None:
        """Writes a model that was made from this one, and changes it to name the data file that it gets, if any."""
        if tensors := list(external_tensors(model.graph)):
            with data_path(path).open("wb") as file:
                for tensor in tensors:
                    data = self.external_bytes(tensor)
                    file.write(bytes(-file.tell() % (_MAPPABLE_AT if data.size >= _MAPPABLE_AT else 64)))
                    place = {"location": data_path(path).name, "offset": file.tell(), "length": data.size}
                    file.write(data.data)
                    del tensor.external_data[:]
                    for key, value in place.items():
                        tensor.external_data.add(key=key, value=str(value))
        path.write_bytes(model.SerializeToString())


def data_path(model_path: Path) -> Path:
    return model_path.with_name(f"{model_path.name}.data")


def external_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    yield from filter(uses_external_data, (*graph.initializer, *(attribute.t for attribute in attributes)))
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from external_tensors(attribute.g)


def _nbytes(tensor: TensorProto) -> int:
    count = math.prod(tensor.dims)
    if tensor.data_type in (TensorProto.INT4, TensorProto.UINT4):
        return (count + 1) // 2
    return count * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
