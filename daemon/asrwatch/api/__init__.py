"""All that a plugin or a library user imports, besides `asrwatch.protocol`."""

from asrwatch.api.discovery import load_plugins
from asrwatch.api.scoring import Scored, score, score_events
from asrwatch.core.alignment import (
    Nearest,
    nearest_in_pairs,
    nearest_to_targets,
    search_pairs,
    search_targets,
)
from asrwatch.core.dialects.dialect import Dialect, Message
from asrwatch.core.dialects.pieces import Piece, Pieces, from_subwords, probability, seconds, words
from asrwatch.core.hooks import Normaliser, Offer, Sink, SinkHost, Spelling, hookimpl
from asrwatch.core.metric import Comparison, Metric, Notice, Settings, Summary
from asrwatch.core.scores import Bins, Derived, Distribution, Ratio
from asrwatch.core.sessions import Session
from asrwatch.core.sheets import Out, Outs
from asrwatch.core.slices import Slices
from asrwatch.core.tallies import Tally
from asrwatch.core.tokens import Tokens, Vocabulary, folded
from asrwatch.core.utterances import Revision, Step, Utterance
from asrwatch.offline.files import Problems, printable, replacing
from asrwatch.offline.graded import Graded, read_graded
from asrwatch.offline.lines import read_lines
from asrwatch.offline.tables import read_table, write_table

__all__ = [
    "Bins",
    "Comparison",
    "Derived",
    "Dialect",
    "Distribution",
    "Graded",
    "Message",
    "Metric",
    "Nearest",
    "Normaliser",
    "Notice",
    "Offer",
    "Out",
    "Outs",
    "Piece",
    "Pieces",
    "Problems",
    "Ratio",
    "Revision",
    "Scored",
    "Session",
    "Settings",
    "Sink",
    "SinkHost",
    "Slices",
    "Spelling",
    "Step",
    "Summary",
    "Tally",
    "Tokens",
    "Utterance",
    "Vocabulary",
    "folded",
    "from_subwords",
    "hookimpl",
    "load_plugins",
    "nearest_in_pairs",
    "nearest_to_targets",
    "printable",
    "probability",
    "read_graded",
    "read_lines",
    "read_table",
    "replacing",
    "score",
    "score_events",
    "search_pairs",
    "search_targets",
    "seconds",
    "words",
    "write_table",
]
