"""An LLM, or any callable, that guesses the tags of texts."""
