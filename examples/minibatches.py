"""The three factors behind a small network: closed-form steps for them, and Adam for the rest.

Run it again, and it goes on from its checkpoint.
"""

from pathlib import Path

import torch
from gpytorch.kernels import MaternKernel
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import AuxiliaryVariables, BernoulliMixture, GPGate, synthetic_dataset

N_ROWS, N_COMPONENTS, N_INDUCING = 2000, 16, 48


def main(epochs: int = 12, checkpoint: Path = Path("checkpoint.pt")) -> float:
    torch.manual_seed(0)
    data = synthetic_dataset(N_ROWS + 1000)
    x = torch.cat([torch.tensor(data.x).float(), torch.randn(len(data.x), 6)], dim=1)  # six columns are noise
    (x, x_test), (y, y_test) = x.split(N_ROWS), torch.tensor(data.y).split(N_ROWS)

    net = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 4))
    mixture = BernoulliMixture().start(y[:500], N_COMPONENTS, prior=(0.1, 0.9))
    gate = GPGate().start(MaternKernel(), N_COMPONENTS, inducing=net(x[:N_INDUCING]), mean=-2.0, variance=16.0)
    auxiliary = AuxiliaryVariables()
    model = nn.ModuleDict({"net": net, "mixture": mixture, "gate": gate})
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)  # the network, the kernel and the inducing points

    first_epoch = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        first_epoch = saved["epochs"]

    for epoch in range(first_epoch, epochs):
        order = torch.Generator().manual_seed(epoch)  # so that a resumed run equals an unbroken one
        for batch, labels in DataLoader(TensorDataset(x, y), batch_size=100, shuffle=True, generator=order):
            features = net(batch)
            m, v = gate(features)
            auxiliary.update(m, v)
            mixture.update(labels, auxiliary.log_gate(m, v), n_rows=N_ROWS, step_size=0.1)
            phi = mixture.responsibilities
            bound = mixture.bound(labels, n_rows=N_ROWS) + auxiliary.bound(phi, m, v, n_rows=N_ROWS) + gate.bound()
            optimiser.zero_grad()
            (-bound / N_ROWS).backward()
            gate.update(*auxiliary.sites(phi), x=features, n_rows=N_ROWS, step_size=0.5)
            optimiser.step()
        torch.save({"model": model.state_dict(), "optimiser": optimiser.state_dict(), "epochs": epoch + 1}, checkpoint)
        print(f"Epoch {epoch + 1}: the bound is {bound.item() / N_ROWS:.2f} a row")

    with torch.no_grad():
        weights = nn.functional.normalize(gate(net(x_test))[0].sigmoid(), p=1)  # π at the gate's mean
        loss = nn.functional.binary_cross_entropy(weights @ mixture.mean, y_test, reduction="sum").item() / len(y_test)
    print(f"Held-out log loss: {loss:.2f} a row")
    return loss


if __name__ == "__main__":
    main()
