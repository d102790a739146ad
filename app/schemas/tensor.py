"""Tensors in JSON. In a validated request, and in a reply before it is sent, a tensor is a NumPy array."""

import base64
import binascii
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from gemm.spec import BadValueError

DTYPES = ("int8", "uint8", "int32", "uint32", "int64", "float16", "float32")
MAX_RANK = 8


def encode(array: np.ndarray) -> dict[str, Any]:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "base64": base64.b64encode(data).decode()}


def decode(value: object, list_dtype: str) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value.astype(_dtype(value.dtype.name), copy=False)
    if isinstance(value, list):
        return _from_list(value, np.dtype(list_dtype))
    if not isinstance(value, dict) or set(value) not in ({"dtype", "shape", "base64"}, {"dtype", "shape", "data"}):
        raise BadValueError.saying(
            "tensor", "a tensor is a nested list, {dtype, shape, base64} or {dtype, shape, data}"
        )
    dtype, shape = _dtype(value["dtype"]), _shape(value["shape"])
    array = _from_base64(value["base64"], dtype) if "base64" in value else _from_list(value["data"], dtype)
    if array.size != math.prod(shape) or (array.ndim > 1 and array.shape != shape):
        raise BadValueError.saying(
            "tensor", f"shape is {list(shape)}, but the values sent have the shape {list(array.shape)}"
        )
    return array.reshape(shape)


def _dtype(name: object) -> np.dtype:
    if name not in DTYPES:
        raise BadValueError.saying("tensor", f"dtype must be one of {', '.join(DTYPES)}, not {name!r}")
    return np.dtype(str(name))


def _shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, list) or len(shape) > MAX_RANK or any(type(size) is not int or size < 0 for size in shape):
        raise BadValueError.saying("tensor", f"shape must be a list of up to {MAX_RANK} sizes")
    return tuple(shape)


def _from_base64(text: object, dtype: np.dtype) -> np.ndarray:
    if not isinstance(text, str):
        raise BadValueError.saying("tensor", "base64 must be a string")
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
    except ValueError as error:
        raise BadValueError.saying("tensor", f"base64 is not valid: {error}") from error
    if len(data) % dtype.itemsize:
        raise BadValueError.saying(
            "tensor", f"base64 holds {len(data)} bytes, which is no whole number of {dtype} values"
        )
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype, copy=False)


def _from_list(nested: object, dtype: np.dtype) -> np.ndarray:
    # Flattened here, because NumPy would take true for 1, "2" for 2 and 2.5 for 2.
    values: list[Any] = [nested]
    shape: list[int] = []
    while values and all(type(row) is list for row in values):
        if len({len(row) for row in values}) > 1 or len(shape) == MAX_RANK:
            raise BadValueError.saying("tensor", f"the lists must be of equal length, and at most {MAX_RANK} deep")
        shape.append(len(values[0]))
        values = [value for row in values for value in row]
    if not set(map(type, values)) <= ({int, float} if dtype.kind == "f" else {int}):
        raise BadValueError.saying(
            "tensor", f"every value must be {'a number' if dtype.kind == 'f' else 'an integer'}, for {dtype}"
        )
    try:
        with np.errstate(over="raise"):
            return np.array(values, dtype).reshape(shape)
    except (OverflowError, FloatingPointError) as error:
        raise BadValueError.saying(
            "tensor", f"a value is out of range for {dtype}; send {{dtype, shape, data}} for another type"
        ) from error


def _object_schema(field: str, schema: dict[str, Any]) -> dict[str, Any]:
    shape = {"type": "array", "items": {"type": "integer", "minimum": 0}, "maxItems": MAX_RANK}
    return {
        "type": "object",
        "properties": {"dtype": {"type": "string", "enum": list(DTYPES)}, "shape": shape, field: schema},
        "required": ["dtype", "shape", field],
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class TensorOf:
    """Marks a field as a tensor, and gives the type that a bare nested list is read as."""

    list_dtype: str

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: decode(value, self.list_dtype),
            serialization=core_schema.plain_serializer_function_ser_schema(encode, when_used="json"),
        )

    def __get_pydantic_json_schema__(self, schema: object, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        packed = _object_schema("base64", {"type": "string", "description": "Little-endian, row-major"})
        if handler.mode == "serialization":
            return packed
        nested = {"type": "array", "items": {}, "description": f"A nested list of {self.list_dtype}"}
        return {"anyOf": [packed, _object_schema("data", {"type": "array", "items": {}}), nested]}


Int8Tensor = Annotated[np.ndarray, TensorOf("int8")]
Int32Tensor = Annotated[np.ndarray, TensorOf("int32")]
FloatTensor = Annotated[np.ndarray, TensorOf("float32")]
