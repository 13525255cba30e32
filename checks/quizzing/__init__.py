"""`tensor-course quiz`: make question banks and printed papers from generated questions.

`quiz` is the entry point. `class_list` reads who gets a paper, `sampling` draws the questions, and
`exports` writes them in each format.
"""
