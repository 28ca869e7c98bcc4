"""librcs-client, and the loops that time it."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

from native import declare


class LibraryCall(ctypes.Structure):
    _fields_ = (("client", c_void_p), ("request", c_void_p), ("results", c_void_p), ("results_size", c_size_t))


class WireCall(ctypes.Structure):
    _fields_ = (
        ("fd", c_int),
        ("head", c_char_p),
        ("head_size", c_size_t),
        ("data", c_void_p),
        ("data_size", c_size_t),
        ("answer", c_void_p),
        ("answer_room", c_size_t),
        ("answer_size", c_size_t),
    )


# The result of each function, and then its parameters.
SIGNATURES = {
    "rcs_connect": (c_int, c_char_p, c_void_p),
    "rcs_disconnect": (None, c_void_p),
    "rcs_error_message": (c_char_p, c_void_p),
    "rcs_buffer_attach": (c_int, c_void_p, c_int, c_void_p),
    "rcs_buffer_destroy": (None, c_void_p),
    "rcs_buffer_data": (c_void_p, c_void_p),
    "rcs_request_create": (c_void_p,),
    "rcs_request_destroy": (None, c_void_p),
    "rcs_request_set_matrix": (None, c_void_p, c_int, c_void_p, c_size_t, c_size_t),
    "rcs_request_set_buffer": (None, c_void_p, c_int, c_void_p, c_uint64, c_size_t, c_size_t),
    "rcs_request_set_name": (None, c_void_p, c_char_p),
    "rcs_request_set_per": (None, c_void_p, c_int),
    "rcs_request_set_device": (None, c_void_p, c_int),
    "rcs_request_answer_device": (c_int, c_void_p),
    "rcs_put_request": (c_int, c_void_p, c_char_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "rcs_drop": (c_int, c_void_p, c_char_p),
    "rcs_bench_round_trips": (c_double, POINTER(LibraryCall), c_int),
    "rcs_bench_pipeline": (c_double, POINTER(LibraryCall), c_int, c_int),
    "rcs_bench_crowd": (c_double, POINTER(LibraryCall), c_int, c_double),
    "rcs_bench_wire": (c_double, POINTER(WireCall), c_int),
    "rcs_bench_bare": (c_double, POINTER(WireCall), c_int),
    "rcs_bench_program": (c_double, POINTER(c_char_p), c_int),
}


def load_library(build: Path) -> ctypes.CDLL:
    """The loops link to librcs-client, so one handle finds both. Python's lock is free during a call."""
    library = ctypes.CDLL(str(build / "lib/librcs-bench-paths.so"))
    for name, signature in SIGNATURES.items():
        declare(getattr(library, name), *signature)
    return library
