"""The public benchmark sets that can be asked for by name, from the Mulan repository."""

import os
from pathlib import Path

from b2m_torch.errors import InputError

MULAN_URL = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
)

# name: {file: SHA-256}, with the ARFF file first. The name is also the set's folder in the repository.
NAMED_SETS = {
    "enron": {
        "enron.arff": "d0889ef0576d4e7b5ec0df3b3e4760e476ac11a6e7d7ddeee4c4a34470dedf97",
        "enron.xml": "ed40c92d7f613eed51714912cab10dddc4ce456262137d8fef230d44c7f4457b",
    },
    "bibtex": {
        "bibtex.arff": "a282a6d1fb3cdaf39bde3f81cd4e6079850a7a538a6bc44f8b4ed95dfe1e5014",
        "bibtex.xml": "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
    },
    "corel5k": {
        "Corel5k-sparse.arff": "12c06161d2367f919f6da912089a6c9180c115cfcefa37afacfdeb903930eb7e",
        "Corel5k.xml": "54ef6a6ccb7ca9b77524052b34b306d5d501661a5609b9d1cc7085b2b597679d",
    },
    "delicious": {
        "delicious.arff": "b944de0bca910050c11d97eed57d17b073110ea3646a587f3d15d127cf581aab",
        "delicious.xml": "4e0c0f93c7d86a39b9fca4aaefaa00e9428f2c80277732dfbf03ca48e2c14da2",
    },
}


def fetch(name: str) -> Path:
    """The set's ARFF file in the cache, with its XML file beside it. What is absent or altered is downloaded."""
    import pooch

    folder = Path(os.environ.get("B2M_DATA_DIR") or pooch.os_cache("b2m_torch")).expanduser()
    base_url = (os.environ.get("B2M_DATA_URL") or MULAN_URL).rstrip("/")
    paths = []
    for file, checksum in NAMED_SETS[name].items():
        url = f"{base_url}/{name}/{file}"
        try:
            paths.append(pooch.retrieve(url, f"sha256:{checksum}", fname=file, path=folder))
        except (OSError, ValueError) as error:  # the errors of requests are OSErrors
            raise InputError(
                f"Could not download {url} to {folder}: {_cause(error)}. "
                "Put the file there yourself, or set B2M_DATA_URL to a mirror or B2M_DATA_DIR to another folder."
            ) from error
    return Path(paths[0])


def _cause(error: Exception) -> str:
    if "SHA256" in str(error):
        return "its checksum is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if getattr(error, "request", None) is not None:
        return "the server cannot be reached"
    return str(error).splitlines()[0].rstrip(".")
