"""Says what a binary file that no reader takes is, and what to send in its place."""

import re

from .refusals import unreadable
from .text import decode

START_BYTES = 4096

_TO_ONNX = "export the model to ONNX"
_CHECKPOINT = "give the model's config.json or .safetensors file, or export it to ONNX"
_SAVE_AS = "save the table as .xlsx or CSV"
_KINDS = (
    (rb".{4}TFL3", "a TensorFlow Lite model", "convert it to ONNX, as with `python -m tf2onnx.convert --tflite`"),
    (rb".{4}ORTM", "a model in ONNX Runtime's .ort format", "give the .onnx file that it was made from"),
    (rb".{4}ET\d\d", "an ExecuTorch program", _TO_ONNX),
    (rb"PK\x03\x04.{26}[^\x00]{0,200}(data\.pkl|\.format_version|byteorder)", "a PyTorch checkpoint", _CHECKPOINT),
    (rb"\x80[\x02-\x05]", "a Python pickle, such as an older PyTorch checkpoint", _CHECKPOINT),
    (rb"lmgg|fmgg|tjgg", "a ggml model from before GGUF", "convert it to GGUF, or give its config.json"),
    (rb"\x89HDF|PK\x03\x04.{26}metadata\.json", "an HDF5 or Keras file", _TO_ONNX),
    (rb"\x93NUMPY|PK\x03\x04.{26}[^\x00]{0,200}\.npy", "a file of NumPy arrays", "give a table of M, N and K"),
    (rb"\xd0\xcf\x11\xe0", "an older or encrypted Office file, such as .xls", _SAVE_AS),
    (rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "an OpenDocument file", _SAVE_AS),
    (rb"PAR1\x15|ARROW1\x00|SQLite format 3\x00", "a Parquet, Arrow or SQLite file", _SAVE_AS),
    (rb"%PDF-|\x89PNG|\xff\xd8\xff", "a PDF or a picture", _SAVE_AS),
    (rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[\x00 ]", "an archive", "unpack it first"),
)  # fmt: skip
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f\x7f]")


def refuse_known(start: bytes) -> None:
    for signature, kind, remedy in _KINDS:
        if re.match(signature, start, re.DOTALL):
            raise unreadable(f"the file is {kind}, which is not read; {remedy}")


def refuse_unless_text(start: bytes) -> None:
    content = decode(start)
    if len(_CONTROL.findall(content)) > 2 + len(content) / 50 or start.count(0) > 0.8 * len(start):
        raise unreadable(
            "the file is binary, and of no known format. Bare weights do not hold their sizes: give the model as "
            "ONNX, GGUF or safetensors, its config.json, or a table of M, N and K"
        )
