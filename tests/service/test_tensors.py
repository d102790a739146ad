import io
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gemmtune.api.arrays import NPZ, as_accepted, place, read_arrays
from gemmtune.errors import ServiceError
from gemmtune.schemas import tensor
from gemmtune.schemas.base import Reply
from gemmtune.settings import Settings

SETTINGS = Settings(max_body_bytes=1 << 20)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz(**members):
    file = io.BytesIO()
    np.savez_compressed(file, **members)
    return file.getvalue()


@given(arrays(st.sampled_from(tensor.DTYPES), array_shapes(min_dims=0, min_side=0, max_dims=4)))
def test_every_form_gives_the_same_array(array):
    flat = {"dtype": array.dtype.name, "shape": list(array.shape), "data": array.ravel().tolist()}
    swapped = np.array(array, array.dtype.newbyteorder(">"), order="F")
    forms = [tensor.encode(array), flat, read_arrays(npy(swapped), "a", SETTINGS)["a"]]
    for form in (*forms, read_arrays(npz(x=array), "a", SETTINGS)["x"]):
        np.testing.assert_array_equal(tensor.decode(form, "int8"), array, strict=True)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[128]], "out of range for int8"),
        ([[10**30]], "out of range for int8"),
        ([[1.0]], "integer"),
        ([[True]], "integer"),
        ([["1"]], "integer"),
        ([[1], 2], "integer"),
        ([[1, 2], [3]], "equal length"),
        ([[[[[[[[[1]]]]]]]]], "deep"),
        ("/etc/hostname", "a tensor is"),
        ({"dtype": "int8", "shape": [1], "data": [1], "base64": "AQ=="}, "a tensor is"),
        ({"dtype": "object", "shape": [1], "data": [1]}, "dtype"),
        ({"dtype": "uint8", "shape": [1], "data": [-1]}, "out of range for uint8"),
        ({"dtype": "float16", "shape": [1], "data": [1e6]}, "out of range for float16"),
        ({"dtype": "int8", "shape": [-1], "data": [1]}, "shape"),
        ({"dtype": "int8", "shape": [2, 1], "data": [[1, 2]]}, "shape"),
        ({"dtype": "int8", "shape": [1 << 40, 1 << 40], "base64": "AQ=="}, "shape"),
        ({"dtype": "int8", "shape": [1], "base64": "A!Q=="}, "base64"),
        ({"dtype": "int32", "shape": [1], "base64": "AQ=="}, "whole number"),
    ],
)
def test_a_bad_tensor_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        tensor.decode(value, "int8")


def test_pickles_are_refused():
    objects = np.array([{}], object)
    for body in (npy(objects), npz(a=objects)):
        with pytest.raises(ServiceError, match="not object"):
            read_arrays(body, "a", SETTINGS)


def test_sizes_are_checked_before_they_are_allocated():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|i1", "fortran_order": False, "shape": (1 << 50,)})
    with pytest.raises(ServiceError, match="header states"):
        read_arrays(header.getvalue(), "a", SETTINGS)
    with pytest.raises(ServiceError, match="GEMMTUNE_MAX_BODY_BYTES"):
        read_arrays(npz(a=np.zeros(2 << 20, np.int8)), "a", SETTINGS)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.npy", npy(np.zeros(1)))
    with pytest.raises(ServiceError, match="stored or deflated"):
        read_arrays(file.getvalue(), "a", SETTINGS)


@pytest.mark.parametrize("write", [npy, lambda array: npz(a=array)])
def test_a_file_that_is_cut_short_is_refused(write):
    body = write(np.arange(6, dtype=np.int8))
    for length in range(6, len(body)):
        with pytest.raises(ServiceError, match="body"):
            read_arrays(body[:length], "a", SETTINGS)


def test_named_tensors_leave_under_dotted_paths():
    class Named(Reply):
        outputs: dict[str, tensor.FloatTensor]
        counts: dict[str, int]

    reply = Named(outputs={"q": [1.5]}, counts={"q": 1})
    files = np.load(io.BytesIO(as_accepted(SimpleNamespace(headers={"accept": NPZ}), reply).body))
    assert {name: files[name].tolist() for name in files} == {"reply": '{"counts":{"q":1}}', "outputs.q": [1.5]}


def test_members_go_to_dotted_paths():
    document, values = {"epilogue": [{"op": "mulf"}], "m": 1}, np.ones(2)
    for path, array in {"quant.b_scale": values, "epilogue.0.rhs": values, "threads": np.array(2)}.items():
        place(document, path, array)
    assert document == {"epilogue": [{"op": "mulf", "rhs": values}], "m": 1, "quant": {"b_scale": values}, "threads": 2}
    for path in ("m", "m.x", "epilogue.1.rhs", "epilogue.x.rhs", "epilogue.0"):
        with pytest.raises(ServiceError, match="no free place"):
            place(document, path, values)
