"""Short epochs of training. The DataLoader forks its workers anew for each, and the weights are
kept in the same host memory after every step."""
from __future__ import annotations

import torch
from timing import Timer, command_line

WIDTH = 2048
BATCH = 64
STEPS = 24


def main() -> None:
    timer = Timer(command_line(__doc__).parse_args(), torch.cuda.synchronize,
                  torch.cuda.nvtx.range)
    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH, bias=False, device="cuda")
                                  for _ in range(4)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    kept = [torch.zeros(WIDTH, WIDTH) for _ in model.parameters()]
    samples = torch.utils.data.TensorDataset(torch.randn(STEPS * BATCH, WIDTH))
    loader = torch.utils.data.DataLoader(samples, batch_size=BATCH, num_workers=2,
                                         multiprocessing_context="fork")
    for _ in timer.turns():
        with timer.timed(STEPS):
            for batch, in loader:
                optimizer.zero_grad()
                model(batch.cuda()).square().mean().backward()
                optimizer.step()
                for copy, weights in zip(kept, model.parameters()):
                    copy.copy_(weights.detach())
        timer.report(copy.numpy() for copy in kept)


if __name__ == "__main__":
    main()
