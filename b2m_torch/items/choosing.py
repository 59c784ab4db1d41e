"""The one chooser of what a table's columns are for, whether it is a data set, a project's pool or a tagger's."""

import re
from dataclasses import replace

from b2m_torch.data.images import looks_like_image
from b2m_torch.errors import InputError, how, listed, note
from b2m_torch.features.encoders import is_for_images
from b2m_torch.io.column_names import is_of_weights
from b2m_torch.io.table import YES_NO, Table, column_key, is_missing, spellings
from b2m_torch.items.feature_columns import describe_features, encode_features, kind_of, without_words
from b2m_torch.items.id_columns import ID_NAME, find_id_columns, our_outputs, worth_learning_from
from b2m_torch.items.label_columns import Answered
from b2m_torch.items.layout import Columns, Layout
from b2m_torch.items.private_columns import main_text, private_columns

# The sheets that we write have these columns, so an item's own gets another name.
RESERVED = re.compile("itemid|suggested|labels|tags|source|given|doubt|annotationid|by|question|tocheck")


def learnable_columns(table: Table, answered: Answered) -> tuple[list[str], list[str]]:
    """The ids, the best first, and all else but answers, times, private columns and our own predictions."""
    ids = find_id_columns(table, table.without(answered.columns).names)
    names = worth_learning_from(table, table.without([*ids, *answered.columns]).names)
    if private := private_columns(table, names):
        note(f"Left out as names or numbers that differ from row to row: {listed(private)}.")
    return ids, [name for name in names if name not in private]


def choose_layout(table: Table, named: Columns, answered: Answered, encoder: str | None = None) -> Layout:
    """If no column is named to learn from, and there are no embeddings, all that can be learned from is."""
    guesses, id_column = (name and table.find(name) for name in (named.guesses, named.id))
    own, optional = table.without([id_column, guesses, *answered.columns, *our_outputs(table)]), list[str]()
    if not (named.texts or named.features or named.image or table.embeddings is not None):
        named, optional = _guessed(own, named, encoder)
    texts, features = (list(map(table.find, names)) for names in (named.texts, named.features))
    image = named.image and table.find(named.image)
    if named.id is None:
        ids = find_id_columns(table, own.without([*texts, *features, image]).names)
        id_column = next((name for name in ids if ID_NAME.fullmatch(name) or _names_each_row(table, name)), None)
    others = {name for name in own.without([id_column]).names if kind_of(table.text(name)) != "vector"}
    kept = [name for name in table.names if name in others or name in (*texts, image)]
    shown = {name: name + " (item)" * bool(RESERVED.fullmatch(column_key(name))) for name in kept}
    is_beside = bool(texts or image or optional or table.embeddings is not None)
    described = describe_features(table, features, allow_gaps=is_beside) if features or not is_beside else None
    return Layout(
        source_columns=list(shown),
        columns=list(shown.values()),
        text_columns=[shown[name] for name in texts],
        image_column=shown[image] if image else None,
        feature_columns=described and without_words(described),
        vector_width=None if table.embeddings is None else table.embeddings.shape[1],
        id_column=id_column or None,
        label_column=answered.tag_column,
        guess_column=guesses or None,
        optional_columns=optional,
        main_text=main_text(table, texts),
    )


def _guessed(table: Table, named: Columns, encoder: str | None) -> tuple[Columns, list[str]]:
    """The columns to learn from, and those of them that only stand beside the vectors, images or main text."""
    images = [name for name in table.names if not ID_NAME.fullmatch(name) and _names_images(table, name)]
    kinds = {name: kind_of(table.text(name)) for name in learnable_columns(table.without(images), Answered())[1]}
    texts, image = [name for name in kinds if kinds[name] == "text"], named.image
    if images and image is None:
        if not any(kinds.values()) or (encoder and (not texts or is_for_images(encoder))):
            image = images[0]
        elif not encoder:
            advice = how("pass --encoder images", "give it the role “Image”")
            note(f"The column {images[0]!r} names images. To learn from the pictures, {advice}.")
    main = [name for name in kinds if kinds[name] == "vector"] or [image or main_text(table, list(kinds)) or ""]
    if not any(main):
        return replace(named, features=list(kinds)), []
    weights = [name for name in kinds if kinds[name] == "number" and _has_weights(table, name)]
    if weights:
        note(f"Not learned from, as a survey's weights say nothing of an item's tags: {listed(weights)}.")
    optional = [name for name in kinds if kinds[name] and name not in main + weights and is_readable(table, name)]
    texts, features = (
        [name for name in kinds if name in main + optional and (name in texts) == is_text] for is_text in (True, False)
    )
    return replace(named, texts=texts, image=image, features=features), optional


def is_readable(table: Table, name: str, described: list[dict[str, object]] | None = None) -> bool:
    """A column that nobody asked for must not stop the job."""
    try:
        if described or kind_of(table.column(name)) == "number":
            encode_features(table, described or describe_features(table, [name], allow_gaps=True), as_sparse=True)
    except InputError as error:
        note(f"The column {name!r} is not used. {error}")
        return False
    return True


def _has_weights(table: Table, name: str) -> bool:
    """For a column of numbers. One such as `overweight`, of yes and no, has none."""
    cells = table.text(name)
    return is_of_weights(name) and not spellings(cells[~is_missing(cells)]) <= YES_NO.keys()


def _names_images(table: Table, name: str) -> bool:
    return table.text(name)[:1000].map(looks_like_image).mean() > 0.5


def _names_each_row(table: Table, name: str) -> bool:
    return table.text(name).is_unique and all(table.text(name))
