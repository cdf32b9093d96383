"""Fills the HTML templates. Whatever a template shows is escaped."""

from pathlib import Path

import jinja2


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("landform.report"), autoescape=True)
    # Bokeh defines each model where it first occurs, so the order of keys matters.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    path.write_text(environment.get_template(template).render(**values), encoding="utf-8", errors="replace")
