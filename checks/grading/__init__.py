"""Grade a class: from the download of its submissions to marks, feedback and a report.

`grade` is the entry point. The work passes through these modules in order:

- `downloads` groups the files, and `owners` decides which student each group belongs to.
- `submitted_code` reads the code out of those files.
- `find_answers` and `slicing` choose the statements to run for each exercise.
- `marking` judges each answer, while it runs in a confined worker process.
- `lateness` applies the rules for late work.
- `gradebook`, `reports` and `uploads` write the results.

`ledger` holds what is remembered between runs, and `class_run` coordinates one run.
"""
