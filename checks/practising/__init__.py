"""Generate practice questions, record a learner's answers, and choose what to ask next.

A question is a short program made of steps, and each step is one tensor operation. A step also
lists misconceptions. Each misconception has code that does what a learner with that misconception
expects. For example, a learner who counts from 1 expects `x[2]` to do what `x[1]` really does.
Running the program with such code gives a misreading: a wrong answer whose cause is known. We call
that program a misread program.
"""
