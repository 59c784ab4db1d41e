"""What the report's and the codebook's templates share."""

from base64 import b64encode

import jinja2


def page_environment() -> jinja2.Environment:
    """Users' text stays text, and a name that a template lacks is an error."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("b2m_torch.analysis", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    return environment
