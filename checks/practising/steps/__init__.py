"""The operations that questions are made of, with one module for each topic.

Each step is made by a function that takes the `Draft`, chooses numbers that suit its tensor, and
returns a `QuestionStep`. For example:

    expression(f"$.flip({dim})", other_dim=f"$.flip({wrong_dim})")

`$` stands for the current tensor. The first argument is the code that the question shows. Each
keyword is a name from `MISCONCEPTIONS`, and its value is the code that does what a learner who has
that misconception expects. Variables such as `idx` and `mask` hold the names of tensors, which go
into the code.

The numbers and probabilities in these functions only shape the questions. But changing one, or the
order of the random draws or of the keywords, changes the question that a seed gives.
"""
