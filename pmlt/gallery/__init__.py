"""The people whom a door knows."""

from pmlt.gallery.attempt import Attempt
from pmlt.gallery.gallery import Gallery, is_gallery
from pmlt.gallery.results import Decision, Person, Picture, Summary, Transfer

__all__ = [
    "Attempt",
    "Decision",
    "Gallery",
    "Person",
    "Picture",
    "Summary",
    "Transfer",
    "is_gallery",
]
