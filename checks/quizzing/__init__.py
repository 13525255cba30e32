"""Make question banks and printed papers from generated questions, and mark the papers.

`quiz.py` directs the command `quiz`, and `mark_quiz.py` directs the command `mark-quiz`. `key.py`
has the files that the first command leaves for the second.
"""
