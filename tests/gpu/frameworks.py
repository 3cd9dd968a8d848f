"""frameworks.py NAME: runs one deterministic workload and prints its results as a line of JSON."""
import hashlib
import json
import sys
import tempfile
from pathlib import Path

import numpy

ELEMENTS = 3_000_001


def digest(*arrays):
    return [hashlib.sha256(numpy.ascontiguousarray(array).tobytes()).hexdigest()
            for array in arrays]


def data(seed, *shape):
    """Small whole numbers, whose sums do not depend on the order of addition."""
    return numpy.random.default_rng(seed).integers(0, 8, shape or ELEMENTS).astype("float32")


def torch_training():
    import torch

    torch.manual_seed(1)
    torch.use_deterministic_algorithms(True)
    model = torch.nn.Sequential(torch.nn.Linear(4096, 512), torch.nn.ReLU(),
                                torch.nn.Linear(512, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    examples = torch.utils.data.TensorDataset(torch.from_numpy(data(1, 2048, 4096)),
                                              torch.from_numpy(data(2, 2048, 8)))
    # The workers are forked anew for each epoch, after CUDA has started.
    loader = torch.utils.data.DataLoader(examples, batch_size=256, shuffle=True, num_workers=2,
                                         multiprocessing_context="fork", timeout=60)
    losses = []
    for epoch in range(2):
        for inputs, targets in loader:
            optimizer.zero_grad()
            outputs = model(inputs.cuda(non_blocking=epoch == 1))
            loss = torch.nn.functional.mse_loss(outputs, targets.cuda())
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return [torch.stack(losses).tolist(),
            digest(*(parameter.detach().cpu().numpy() for parameter in model.parameters()))]


def torch_inference():
    """Results are kept unread. Then a pinned staging buffer is filled again and again, with only a
    blocking copy to say that its last upload is over."""
    import torch

    def slowly(values):
        torch.cuda._sleep(20_000_000)
        return values * 3 + 1

    inputs = [torch.from_numpy(data(seed)) for seed in range(6)]
    slowly(torch.ones(1, device="cuda")).item()
    results = [slowly(values.cuda()).cpu() for values in inputs]
    staging = torch.empty(ELEMENTS).pin_memory()
    for values in inputs:
        staging.copy_(values)
        torch.cuda._sleep(20_000_000)
        results.append(slowly(staging.cuda(non_blocking=True)).cpu())
    assert all(torch.equal(result, values * 3 + 1) for result, values in zip(results, inputs * 2))
    return digest(*(result.numpy() for result in results))


def torch_compile():
    import torch

    compiled = torch.compile(lambda x, y: torch.relu(x * y - 9) + x)
    results = [compiled(torch.from_numpy(data(seed)).cuda(),
                        torch.from_numpy(data(seed + 10)).cuda()).cpu().numpy()
               for seed in range(3)]
    assert (results[0] == numpy.maximum(data(0) * data(10) - 9, 0) + data(0)).all()
    return digest(*results)


def torch_graph():
    import torch

    static_input = torch.from_numpy(data(9)).cuda()
    (static_input * 3 + 1).cpu()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        static_output = static_input * 3 + 1
    results = []
    for seed in range(4):
        static_input.copy_(torch.from_numpy(data(seed)))
        graph.replay()
        results.append(static_output.cpu().numpy())
        assert (results[-1] == data(seed) * 3 + 1).all()
    return digest(*results)


def torch_profiler():
    import torch

    def work(seed):
        matrix = torch.from_numpy(data(seed, 1024, 1024)).cuda()
        return (torch.relu(matrix @ matrix - 12000) + 1).cpu().numpy()

    results = [work(0)]
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        results += [work(1), work(2)]
        torch.cuda.synchronize()
    results.append(work(3))
    kernels = sorted(event.name for event in profile.events()
                     if event.device_type == torch.autograd.DeviceType.CUDA
                     and not event.name.startswith(("Memcpy", "Memset", "Activity Buffer")))
    return {"results": digest(*results), "kernels": kernels}


def cupy_sparse():
    import cupy
    import cupyx.scipy.sparse
    import scipy.sparse

    rows, entries = 200_000, 1_000_000
    places = numpy.random.default_rng(1).integers(0, rows, (2, entries))
    on_host = scipy.sparse.csr_matrix((data(2, entries) + 1, (places[0], places[1])), (rows, rows))
    matrix = cupyx.scipy.sparse.csr_matrix(on_host)
    product = (matrix @ cupy.asarray(data(3, rows))).get()
    square = (matrix @ matrix).get()
    transposed = matrix.tocsc().get()
    assert (product == on_host @ data(3, rows)).all()
    assert (square != on_host @ on_host).nnz == 0 and (transposed != on_host).nnz == 0
    square.sort_indices()
    return digest(product, square.data, square.indices, transposed.indptr)


def jax_work():
    import jax

    assert jax.default_backend() == "gpu"
    compiled = jax.jit(lambda x: jax.numpy.maximum(x * x - 9, 0) + x)

    def work(seed):
        values = data(seed)
        result = numpy.asarray(compiled(jax.device_put(values)))
        assert (result == numpy.maximum(values * values - 9, 0) + values).all()
        return result

    return work


def jax_jit():
    return digest(*map(jax_work(), range(3)))


def jax_profiler():
    import jax

    work = jax_work()
    results = [work(0)]
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            results += [work(1), work(2)]
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    results.append(work(3))
    kernels = sorted(event.name for plane in profile.planes if plane.name.startswith("/device:GPU")
                     for line in plane.lines if line.name.startswith("Stream")
                     for event in line.events if not event.name.startswith(("Memcpy", "Memset")))
    return {"results": digest(*results), "kernels": kernels}


def numba_kernel():
    # numba-cuda may still import names that NumPy has dropped.
    for old, new in ("row_stack", "vstack"), ("trapz", "trapezoid"), ("in1d", "isin"):
        if not hasattr(numpy, old):
            setattr(numpy, old, lambda *args, new=new: getattr(numpy, new)(*args))
    from numba import cuda

    @cuda.jit
    def scale(values):
        i = cuda.grid(1)
        if i < values.size:
            values[i] = values[i] * 3 + 1

    results = []
    for seed in range(3):
        values = cuda.to_device(data(seed))
        scale[(ELEMENTS + 255) // 256, 256](values)
        results.append(values.copy_to_host())
        assert (results[-1] == data(seed) * 3 + 1).all()
    return digest(*results)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
