"""Train a network through a B2MHead with Lightning: python examples/lightning_module.py"""

import lightning
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from b2m_torch import B2MHead, Prediction, synthetic_dataset


class Classifier(lightning.LightningModule):
    def __init__(self, labelled: TensorDataset, n_features: int, n_labels: int) -> None:
        super().__init__()
        self.labelled = labelled
        self.net = nn.Linear(n_features, 4)
        self.head = B2MHead(n_labels)

    def forward(self, x: Tensor) -> Prediction:
        return self.head(self.net(x))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        x, y = batch
        return self.head.loss(self.net(x), y)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        x, y = batch
        self.log("log_loss", -self(x).log_prob(y).mean())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.05)

    @torch.no_grad()
    def refit(self) -> None:
        """Fit the head to the network's present features of all labelled rows, if training has gone on."""
        if self.head.is_fitted:
            return
        was_training = self.net.training
        self.net.eval()
        batches = [(self.net(x.to(self.device)), y) for x, y in DataLoader(self.labelled, batch_size=256)]
        features, labels = zip(*batches, strict=True)
        self.head.fit(torch.cat(features), torch.cat(labels))
        self.net.train(was_training)

    def on_validation_start(self) -> None:
        self.refit()

    def on_train_epoch_end(self) -> None:
        self.refit()  # for checkpoints, and for after training, when an epoch had no validation


def rows(n_rows: int, seed: int) -> TensorDataset:
    """Two features that matter, and six of noise."""
    data = synthetic_dataset(n_rows, seed=seed)
    x = torch.cat([torch.tensor(data.x).float(), 2 * torch.randn(n_rows, 6)], dim=1)
    return TensorDataset(x, torch.tensor(data.y))


def main(n_rows: int = 512, epochs: int = 10) -> tuple[Classifier, float, float]:
    """The trained model, and its held-out log loss in nats per row, before training and after."""
    torch.manual_seed(0)
    labelled = rows(n_rows, seed=0)
    held_out = DataLoader(rows(500, seed=1), batch_size=250)
    model = Classifier(labelled, n_features=8, n_labels=19)
    trainer = lightning.Trainer(max_epochs=epochs, devices=1, logger=False, enable_progress_bar=False)

    before = trainer.validate(model, held_out, verbose=False)[0]["log_loss"]
    trainer.fit(model, DataLoader(labelled, batch_size=64, shuffle=True), held_out)
    after = trainer.callback_metrics["log_loss"].item()
    print(f"Held-out log loss: {before:.2f} before training, and {after:.2f} after")
    return model, before, after


if __name__ == "__main__":
    main()
