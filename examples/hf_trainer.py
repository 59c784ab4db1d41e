"""Train a network through a B2MHead with the Hugging Face Trainer: python examples/hf_trainer.py"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, StackDataset
from transformers import Trainer, TrainerCallback, TrainingArguments

from b2m_torch import B2MHead, synthetic_dataset


class Classifier(nn.Module):
    def __init__(self, n_features: int, n_labels: int) -> None:
        super().__init__()
        self.net = nn.Linear(n_features, 4)
        self.head = B2MHead(n_labels)

    def forward(self, x: Tensor, labels: Tensor | None = None) -> dict[str, Tensor]:
        features = self.net(x)
        if self.training:
            return {"loss": self.head.loss(features, labels)}
        prediction = self.head(features)
        if labels is None:
            return {"probabilities": prediction.probabilities}
        return {"loss": -prediction.log_prob(labels).mean(), "probabilities": prediction.probabilities}


class Refit(TrainerCallback):
    """Fits the head to the network's present features of all labelled rows, before anything is evaluated or saved."""

    def __init__(self, labelled: StackDataset) -> None:
        self.batches = DataLoader(labelled, batch_size=256)

    @torch.no_grad()
    def refit(self, model: Classifier, device: torch.device) -> None:
        if model.head.is_fitted:
            return
        was_training = model.training
        model.eval()
        features = [model.net(batch["x"].to(device)) for batch in self.batches]
        model.head.fit(torch.cat(features), torch.cat([batch["labels"] for batch in self.batches]))
        model.train(was_training)

    def on_step_end(self, args: TrainingArguments, state: Any, control: Any, model: Classifier, **_: Any) -> None:
        if control.should_evaluate or control.should_save:
            self.refit(model, args.device)

    def on_epoch_end(self, args: TrainingArguments, state: Any, control: Any, model: Classifier, **_: Any) -> None:
        self.refit(model, args.device)


def rows(n_rows: int, seed: int) -> StackDataset:
    """Two features that matter, and six of noise."""
    data = synthetic_dataset(n_rows, seed=seed)
    x = torch.cat([torch.tensor(data.x).float(), 2 * torch.randn(n_rows, 6)], dim=1)
    return StackDataset(x=x, labels=torch.tensor(data.y))


def main(n_rows: int = 512, epochs: int = 10) -> tuple[Classifier, float, float]:
    """The trained model, and its held-out log loss in nats per row, before training and after."""
    torch.manual_seed(0)
    labelled = rows(n_rows, seed=0)
    model = Classifier(n_features=8, n_labels=19)
    arguments = TrainingArguments(
        "checkpoints",
        num_train_epochs=epochs,
        learning_rate=0.1,
        per_device_train_batch_size=64,
        per_device_eval_batch_size=250,
        eval_strategy="epoch",
        report_to="none",
        disable_tqdm=True,
    )
    hook = Refit(labelled)
    trainer = Trainer(model, arguments, train_dataset=labelled, eval_dataset=rows(500, seed=1), callbacks=[hook])

    hook.refit(model, arguments.device)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    after = trainer.evaluate()["eval_loss"]
    print(f"Held-out log loss: {before:.2f} before training, and {after:.2f} after")
    return model, before, after


if __name__ == "__main__":
    main()
