"""The people whom a door knows."""

from pmlt.gallery.attempt import Attempt
from pmlt.gallery.disk import is_gallery
from pmlt.gallery.enrolment import Enrolment, Refusal
from pmlt.gallery.gallery import Gallery
from pmlt.gallery.results import Decision, Person, Picture, Summary, Transfer

__all__ = [
    "Attempt",
    "Decision",
    "Enrolment",
    "Gallery",
    "Person",
    "Picture",
    "Refusal",
    "Summary",
    "Transfer",
    "is_gallery",
]
