"""Call an answer and report what it did, as plain data. Nothing here knows what is right."""
