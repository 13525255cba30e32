"""Make the notebooks that learners get, copy them to a folder, and update them with corrections."""
