"""Turbo models for any data on a 2-D grid (thesis chapter 4, docs/turbo.md)."""

from pmlt.turbo.hmm import Hmm, HmmResult
from pmlt.turbo.schedule import Schedule
from pmlt.turbo.ssm import Ssm, SsmResult

__all__ = ["Hmm", "HmmResult", "Schedule", "Ssm", "SsmResult"]
