"""The labelling page and the tagging service: thin layers over a project and a tagger."""
