"""The methods of a `LabellingProject`, by topic. They import torch only if they need a model."""
