"""A text encoder, fine-tuned into a classifier that plain transformers can run."""
