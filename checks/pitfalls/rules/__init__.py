"""The rules, by subject. Every module here is loaded, and its rules are tried in order."""
