"""The three classifiers of the paper's Section 4. They read texts, take any number of classes, and have no sizes."""

from pipeline.learners._text._bert import Bert
from pipeline.learners._text._char_cnn import CharCnn
from pipeline.learners._text._tfidf import Tfidf

__all__ = ["Bert", "CharCnn", "Tfidf"]
