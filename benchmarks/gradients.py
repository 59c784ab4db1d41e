"""What gradients buy on the synthetic data with 20 columns of noise added: 400 rows to learn from, 1,000 held out."""

import time

import numpy as np
import protocol
import torch
from gpytorch.kernels import RBFKernel
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import GPB2M, B2MHead, synthetic_dataset
from b2m_torch.evaluation.metrics import evaluate

N_ROWS, SEEDS = 400, (0, 1, 2)


def with_kernel(x: Tensor, y: Tensor, new: Tensor, learn: bool) -> Tensor:
    return GPB2M(kernel=RBFKernel(ard_num_dims=22), learn_kernel=learn).fit(x, y).predict_proba(new)


def through_head(x: Tensor, y: Tensor, new: Tensor, learn: bool) -> Tensor:
    net, head = torch.nn.Linear(22, 8), B2MHead(y.shape[1])
    optimiser = torch.optim.Adam([*net.parameters(), *head.parameters()], lr=0.01)
    for _ in range(30 * learn):
        for batch, labels in DataLoader(TensorDataset(x, y), batch_size=100, shuffle=True):
            optimiser.zero_grad()
            head.loss(net(batch), labels).backward()
            optimiser.step()
    return head.fit(net(x), y)(net(new)).probabilities.detach()


def main() -> None:
    protocol.print_header(["Method", "Log loss, untrained", "Trained", "Seconds"])
    for name, method in {"ARD kernel": with_kernel, "Linear(22, 8) under a head": through_head}.items():
        results = []
        for seed in SEEDS:
            data = synthetic_dataset(N_ROWS + 1000, seed=seed)
            noise = np.random.default_rng(seed + 100).uniform(-3, 3, (len(data), 20))
            x, y = torch.tensor(np.hstack([data.x, noise]), dtype=torch.float32), torch.tensor(data.y)
            losses = []
            for learn in (False, True):
                torch.manual_seed(seed)
                start = time.perf_counter()
                p = method(x[:N_ROWS], y[:N_ROWS], x[N_ROWS:], learn)
                losses.append(evaluate(data.y[N_ROWS:], p.numpy())["log_loss"])
            results.append([*losses, time.perf_counter() - start])
        protocol.print_row(name, *(f"{value:.2f}" for value in np.mean(results, 0)))


if __name__ == "__main__":
    main()
