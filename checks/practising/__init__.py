"""Generate practice questions, record a learner's answers, and choose what to ask next.

A question is a short program made of steps, and each step is one tensor operation. A step also
lists misconceptions, each with the code that does what a learner who has it would expect. Running
the program with that code gives a misreading: a wrong answer whose cause is known.
"""
