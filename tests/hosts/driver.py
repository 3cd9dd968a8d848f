"""The least CUDA program in Python: it needs only the driver."""
import ctypes
import os


def start_cuda(size):
    """Returns the driver, with a current context, and `size` bytes of device memory."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, device = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(size)) == 0
    return cuda, device


def round_trip(count=1, size=1 << 20):
    """Uploads and downloads `size` random bytes, `count` times, and checks them."""
    cuda, device = start_cuda(size)
    for _ in range(count):
        sent, received = os.urandom(size), ctypes.create_string_buffer(size)
        assert cuda.cuMemcpyHtoD_v2(device, sent, ctypes.c_size_t(size)) == 0
        assert cuda.cuMemcpyDtoH_v2(received, device, ctypes.c_size_t(size)) == 0
        assert received.raw == sent
