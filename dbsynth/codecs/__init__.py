"""Codecs turn a column of text into small integer tokens, and tokens into new text."""

from dbsynth.codecs.dispatch import fit_codec

__all__ = ["fit_codec"]
