"""The notebooks that learners get: handed out, copied to a folder, and corrected."""
