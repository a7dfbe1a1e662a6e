"""How kernels are compiled and cached."""

from collections.abc import Callable
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, void
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, register_jitable

from robustcli.threads import stop_if_abandoned

Function = TypeVar("Function", bound=Callable[..., Any])

# numba compiles a callee again for each integer type or literal, and adds signed to unsigned in floating point.
as_int = cast(Callable[[Any], int], np.int64)
lowest_bit = cast(Callable[[Any], int], trailing_zeros)


@cache
def _digest(folder: Path) -> str:
    package = Path(__file__).parent
    folders = [above for above in (folder, *folder.parents) if package in above.parents]
    sources = sorted({package / "model/ensemble.py", *(source for folder in folders for source in folder.glob("*.py"))})
    texts = (source.read_bytes() for source in sources)
    return sha256(b"".join(text for text in texts if b"robustcli.compiled" in text)).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls.

    It may use the functions and constants of `model.ensemble`, and of the modules in its folder or above that import
    this one.
    """
    # numba's cache watches the function's own file only, and would keep the old code of a callee edited elsewhere.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled = njit(cache=True, nogil=True, error_model="numpy")(function)

    @wraps(function)
    def interruptible(*arguments: Any) -> Any:
        stop_if_abandoned()
        try:
            return compiled(*arguments)
        except SystemError as error:  # Ctrl-C surfaces while numba wraps the result, which then reports it as a cause
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    vars(interruptible)["_numba_type_"] = compiled._numba_type_  # so that other kernels can call it
    return cast(Function, interruptible)


def inner(function: Function) -> Function:
    """Compile a function that kernels call. It cannot allocate, and so pays nothing for reference counting."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """As `inner`, for a function whose tuples of arrays take longer to pass than it takes to run."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def instruction(generator: Callable[..., Any]) -> Callable[..., None]:
    """Let kernels call code that `generator` writes in LLVM. They pass all its arguments but the first."""
    return cast(Callable[..., None], intrinsic(generator))


@instruction
def prefetch(typing: Any, table: Any, place: Any) -> Any:
    """Ask for a cell that is needed soon, by its flat index. One past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(table)(context, builder, arguments[0]).data, [arguments[1]])
        address, whole = builder.bitcast(address, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(call, [address, whole(0), whole(3), whole(1)])  # to read, into every cache, as data

    return void(table, place), generate
