"""The benchmark's subject for PyTorch and CuPy. Like worker.cu, it answers line by line.

Each workload prepares its data and returns a function that does the work once, checks the result
and returns the milliseconds that the work took.
"""
from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Run = Callable[[], float]

TENSOR_ELEMENTS = 64 << 20
BATCH_SHAPE = (64, 3, 224, 224)
CHECKPOINT_TENSORS = 40
CHECKPOINT_ELEMENTS = 12_500_000


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3, result


def expect(right: bool, what: str) -> None:
    if not right:
        sys.exit(f"wrong result: {what}")


def ramp(elements: int, first: int, device: str) -> Any:
    return torch.arange(first, first + elements, dtype=torch.int32, device=device)


def tensor_cuda() -> Run:
    sources = [ramp(TENSOR_ELEMENTS, first, "cpu") for first in (0, 1)]

    def run() -> float:
        sources.reverse()
        ms, result = timed(sources[0].cuda)
        expect(torch.equal(result, ramp(TENSOR_ELEMENTS, int(sources[0][0]), "cuda")), ".cuda()")
        return ms

    # These also take the shim past its warm-up.
    run()
    run()
    return run


def tensor_cpu() -> Run:
    source, expected = ramp(TENSOR_ELEMENTS, 1, "cuda"), ramp(TENSOR_ELEMENTS, 1, "cpu").numpy()

    def run() -> float:
        ms, result = timed(source.cpu)
        # NumPy compares on one thread. PyTorch's would spin on into the next subject's turn.
        expect(bool((result.numpy() == expected).all()), ".cpu()")
        return ms

    return run


@functools.cache
def resnet_step() -> Callable[[Any], Any]:
    import torchvision

    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    labels = torch.arange(BATCH_SHAPE[0], device="cuda")

    def step(images: Any) -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    for _ in range(3):
        step(torch.rand(BATCH_SHAPE, device="cuda"))
    torch.cuda.synchronize()
    return step


def training(batches: list[Any], references: list[Any]) -> Run:
    step = resnet_step()

    def epoch() -> list[Any]:
        seen = []
        for batch in batches:
            seen.append(batch.cuda())
            step(seen[-1])
        return seen

    def run() -> float:
        ms, seen = timed(epoch)
        expect(all(map(torch.equal, seen, references)), "a batch")
        for batch in seen:
            if not batches[0].is_cuda:
                batch.zero_()
        torch.cuda.synchronize()
        return ms / len(batches)

    return run


def training_step() -> Run:
    batches = [torch.rand(BATCH_SHAPE, device="cuda") for _ in range(4)]
    return training(batches, batches)


def unpinned_training() -> Run:
    references = [torch.rand(BATCH_SHAPE, device="cuda") for _ in range(6)]
    return training([batch.cpu() for batch in references], references)


def model_round_trip() -> Run:
    references = [torch.rand(5_000_000, device="cuda") for _ in range(200)]
    model = torch.nn.ParameterList(tensor.clone() for tensor in references)

    def run() -> float:
        with torch.no_grad():
            for tensor in (*model, *references):
                tensor.add_(1)
        ms, _ = timed(lambda: model.cpu().cuda())
        expect(all(map(torch.equal, model, references)), "the model")
        return ms

    return run


def checkpoint_path() -> str:
    return str(Path(sys.argv[1], "checkpoint.safetensors"))


def write_checkpoint() -> None:
    from safetensors.torch import save_file

    save_file({str(i): ramp(CHECKPOINT_ELEMENTS, i, "cpu") for i in range(CHECKPOINT_TENSORS)},
              checkpoint_path())


def checkpoint_loader(device: str) -> Run:
    from safetensors.torch import load_file

    def load() -> dict[str, Any]:
        return {name: tensor.cuda()
                for name, tensor in load_file(checkpoint_path(), device=device).items()}

    def run() -> float:
        ms, tensors = timed(load)
        for i in range(CHECKPOINT_TENSORS):
            expect(torch.equal(tensors[str(i)], ramp(CHECKPOINT_ELEMENTS, i, "cuda")), "the file")
            tensors[str(i)].zero_()
        torch.cuda.synchronize()
        return ms

    return run


def map_checkpoint() -> Run:
    return checkpoint_loader("cpu")


def load_checkpoint() -> Run:
    return checkpoint_loader("cuda")


def cupy_get() -> Run:
    import cupy

    expected = torch.rand(4000, 4000).numpy()
    array = cupy.asarray(expected)

    def run() -> float:
        ms, result = timed(array.get)
        expect(bool((result == expected).all()), ".get()")
        return ms

    return run


WORKLOADS = {workload.__name__: workload
             for workload in (tensor_cuda, tensor_cpu, training_step, unpinned_training,
                              model_round_trip, load_checkpoint, map_checkpoint, cupy_get)}


def main() -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    run: Run | None = None
    for line in sys.stdin:
        command, *arguments = line.split()
        if command == "prepare":
            run = WORKLOADS[arguments[0]]()
            torch.cuda.synchronize()
        elif command == "write_checkpoint":
            write_checkpoint()
        print(run() if command == "run" and run else "", file=answers, flush=True)


if __name__ == "__main__":
    main()
