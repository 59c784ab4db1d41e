"""The columns that an earlier release took for texts, held against today's rules."""

from b2m_torch.io.table import TEXT, Table
from b2m_torch.labelling.store.queries import Store

N_SAMPLED = 5000


def choose_again(store: Store) -> None:
    """A private column stays with its item, but is no longer learned from. Any that the user named are left alone."""
    layout = store.layout()
    texts = dict(zip(layout.chosen.texts, layout.text_columns, strict=True))
    named = [name for name in texts if name not in layout.optional_columns]
    if len(named) == len(texts):
        return
    from b2m_torch.items.private_columns import is_held_back, main_text, private_columns  # it brings in torch

    cells = store.items(range(min(store.n_items(), N_SAMPLED)))[layout.text_columns]
    table = Table(list(texts), cells.set_axis(list(texts), axis=1).astype(TEXT))
    main, private = main_text(table, table.names), set(private_columns(table, table.names))
    optional = layout.optional_columns
    was_the_longest = len(named) == 1 and (named[0] in private or is_held_back(table, named[0]))
    if main and was_the_longest:
        optional = [name for name in dict.fromkeys([*optional, *named]) if name != main]
    else:
        private -= set(named)
    store.change_settings(
        text_columns=[column for name, column in texts.items() if name not in private],
        optional_columns=[name for name in optional if name not in private],
        main_text=main,
    )
