"""A model of one engine, built or filled in another."""

from dbsynth.databases.translation.build import adapted_build, translated_build

__all__ = ["adapted_build", "translated_build"]
