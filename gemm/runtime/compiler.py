"""LLVM: from IR to object code, and from object code to addresses in this process."""

import functools
import os
import threading

import llvmlite.binding as llvm

from gemm.ir import Module, Target

# llvmlite has one global lock, so a child forked during a compile would wait for it for ever.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


@functools.cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()


@functools.cache
def _keep_loads_out_of_stores_packets() -> None:
    """Under qemu 7.2, a load can miss a store that comes before it in its packet (`mem_noshuf`)."""
    llvm.set_option("", "-slot1-store-slot0-load=false")


def _machine(target: Target) -> llvm.TargetMachine:
    _initialize()
    if target.arch == "hexagon":
        _keep_loads_out_of_stores_packets()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu,
        features=",".join(f"+{name}" for name in target.features),
        opt=2,
        reloc="pic",
        codemodel="small",
        abiname="lp64d" if target.arch == "riscv64" else "",
    )


def _translate(module: Module, assembly: bool) -> bytes:
    # A context of its own takes the module's types and constants with it when it is closed.
    with lock, llvm.create_context() as context, _machine(module.target) as machine:
        text = f'target triple = "{module.target.triple}"\ntarget datalayout = "{machine.target_data}"\n{module}'
        with llvm.parse_assembly(text, context) as parsed:
            parsed.verify()
            return machine.emit_assembly(parsed).encode() if assembly else machine.emit_object(parsed)


def object_code(module: Module) -> bytes:
    """A position-independent object file. LLVM aborts the process on an intrinsic that the target lacks."""
    return _translate(module, assembly=False)


def assembly(module: Module) -> str:
    return _translate(module, assembly=True).decode()


class Code:
    """Object code, loaded. It stays in memory for as long as anything refers to this."""

    def __init__(self, target: Target, object_bytes: bytes, fields: list[str]) -> None:
        self.slots = {name: slot for slot, name in enumerate(fields)}
        with lock:
            # An engine for each kernel: a shared one never gives memory back.
            self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target), use_lmm=True)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_bytes))
            self._engine.finalize_object()
        self._addresses: dict[str, int] = {}

    def address(self, function: str) -> int:
        if function not in self._addresses:
            with lock:
                self._addresses[function] = self._engine.get_function_address(function)
        return self._addresses[function]

    def __del__(self) -> None:
        with lock:
            self.__dict__.pop("_engine", None)


class Address(int):
    """Of a function, for other code to call. It keeps that function loaded."""

    code: Code

    def __new__(cls, code: Code, function: str) -> "Address":
        address = super().__new__(cls, code.address(function))
        address.code = code
        return address
