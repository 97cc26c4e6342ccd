"""A page of Markdown for each plugin, made from its declarations and its fixtures."""

from sidx.authoring.pages.writing import decoded_examples, page, stand_in, write_pages

__all__ = ["decoded_examples", "page", "stand_in", "write_pages"]
