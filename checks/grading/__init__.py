"""Grade a class: from the download of its submissions to marks, feedback and a report.

`grade` is the entry point. The work passes through these modules in order:

- `downloads` groups the files, and `owners` decides which student each group belongs to.
- `submitted_code` reads the code out of those files.
- `find_answers` chooses the files to run, and `run_plans` the cells.
- `marking` has `replay` run those cells in a confined worker process, and judge each answer.
- `lateness` applies the rules for late work.
- `gradebook`, `reports` and `uploads` write the results.

`ledger` holds what is remembered between runs, and `class_run` coordinates one run.
"""
